// Coordinate ascent on an evidence lower bound. examples/cpp/own_model.cpp adds a model to it.
#pragma once

#include <cmath>
#include <concepts>
#include <optional>
#include <stdexcept>
#include <vector>

#include "unmix/execution.h"

namespace unmix {

/// A model holds its data, or a view of them, and its factors q. No step may lower the ELBO.
/// It may also have:
///
///   void maximise();             the M step, for parameters that have no factor
///   bool try_move(double gain);  a jump, such as a merge, given what the last iteration gained;
///                                returns whether it made one
///   bool has_settled(double gain, double tol);  in place of |gain| < tol
template <class Model>
concept VariationalModel = std::copy_constructible<Model> && requires(Model model, int restart) {
  model.initialise(restart);
  model.update_factors();
  { model.elbo() } -> std::convertible_to<double>;
};

struct AscentOptions {
  int max_iter = 1000;
  double tol = 1e-3;  ///< Stops when an iteration gains less than this, in nats
  int starts = 1;     ///< The best is kept
  /// Where an earlier ascent left off, for the first iteration of a warm start to be judged
  /// against.
  double elbo_before = -HUGE_VAL;
};

struct AscentSummary {
  std::vector<double> elbo;  ///< After each iteration
  bool converged = false;
};

template <class Model>
struct Ascent : AscentSummary {
  Model model;
};

template <VariationalModel Model>
Ascent<Model> coordinate_ascent(const Model& model, const AscentOptions& options = {},
                                const Execution& execution = {}) {
  if (options.max_iter < 0 || options.starts < 1 || !(options.tol >= 0)) {
    throw std::invalid_argument(
        "max_iter and tol must be 0 or more, and the number of starts positive");
  }
  const auto most = static_cast<std::size_t>(options.max_iter);
  const std::size_t total = most * static_cast<std::size_t>(options.starts);
  std::optional<Ascent<Model>> best;
  for (int start = 0; start < options.starts; ++start) {
    Ascent<Model> run{{}, model};
    run.model.initialise(start);
    while (!run.converged && run.elbo.size() < most) {
      if (execution.progress)
        execution.progress(static_cast<std::size_t>(start) * most + run.elbo.size(), total);
      run.model.update_factors();
      if constexpr (requires { run.model.maximise(); }) run.model.maximise();
      const double gain =
          run.model.elbo() - (run.elbo.empty() ? options.elbo_before : run.elbo.back());
      bool moved = false;
      if constexpr (requires { run.model.try_move(gain); }) moved = run.model.try_move(gain);
      run.elbo.push_back(run.model.elbo());
      bool settled = std::abs(gain) < options.tol;
      if constexpr (requires { run.model.has_settled(gain, gain); })
        settled = run.model.has_settled(gain, options.tol);
      run.converged = settled && !moved;
    }
    if (!best || (most > 0 && run.elbo.back() > best->elbo.back())) best.emplace(std::move(run));
  }
  if (execution.progress) execution.progress(total, total);
  return std::move(*best);
}

}  // namespace unmix
