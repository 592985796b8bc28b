// Solves (v2 AA' + noise) dual = residual.
#pragma once

#include "recover/linear_step.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

using namespace recovery;

/// With D the inverse of that matrix, the traces of D, A'DA and A'D^2 A.
struct Traces {
  double weight = 0;
  double gain = 0;
  double noise_gain = 0;
};

/// D is diagonal where the rows of A are orthogonal. Otherwise conjugate gradients apply it, and
/// its traces come from an estimate of the spectrum.
template <class T>
class ResidualSolver {
  using W = Wide<T>;

 public:
  explicit ResidualSolver(const Job<T>& job)
      : job_(job), form_(*job.spectral), rows_(form_.map->rows) {}

  bool is_diagonal() const { return !form_.row_energy.empty(); }

  /// If D is diagonal, this also solves for the signal's `dual`.
  Traces weigh(Messages<T>& signal, double noise) const {
    if (!is_diagonal()) return over_spectrum(signal.v2, noise);
    W weights = 0, gain = 0, noise_gain = 0;
    for (const auto at : sweep<T>(rows_)) {
      const W weight = at.only(1 / mul_add(at(form_.row_energy), signal.v2, noise));
      const W row_gain = at(form_.row_energy) * weight;
      at.put(signal.dual, weight * (at(signal.target) - at(signal.fitted)));
      weights += weight;
      gain += row_gain;
      noise_gain = mul_add(row_gain, weight * noise, noise_gain);
    }
    return {total(weights), total(gain), total(noise_gain) / noise};
  }

  /// |A'dual|^2, for a diagonal D.
  double seen_by_columns(const T* dual) const {
    W sum = 0;
    for (const auto at : sweep<T>(rows_))
      sum += at.only(at(form_.row_energy) * at(dual) * at(dual));
    return total(sum);
  }

  /// Solves for every signal's `dual`, at its `target_noise`, unless D is diagonal.
  void iterate(Flight<T> signals) const {
    if (is_diagonal()) return;
    constexpr int kMostSteps = 100;
    constexpr double kLeftOver = 1e-5;
    struct Search {
      Messages<T>* signal;
      T *residual, *direction, *image;
      double energy, goal;
    };
    const Rows<T> vectors(3 * signals.size(), rows_);
    std::vector<Search> open;
    for (Messages<T>* signal : signals) {
      T* const* own = &vectors.all()[3 * open.size()];
      combine<T>(1, signal->target, -1, signal->fitted, rows_, own[0]);
      std::copy_n(own[0], rows_, own[1]);
      signal->dual.fill(0);
      const double energy = dot(own[0], own[0], rows_);
      open.push_back({signal, own[0], own[1], own[2], energy, kLeftOver * energy});
    }
    for (int step = 0; step < kMostSteps; ++step) {
      std::erase_if(open, [](const Search& search) { return !(search.energy > search.goal); });
      if (open.empty()) return;
      heartbeat();
      std::vector<T*> directions, between, images;
      for (const Search& search : open) {
        directions.push_back(search.direction);
        between.push_back(search.signal->r1);
        images.push_back(search.image);
      }
      form_.map->adjoint(directions, between, job_.products);
      form_.map->forward(between, images, job_.products);
      for (auto& [signal, residual, direction, image, energy, goal] : open) {
        combine<T>(signal->v2, image, signal->target_noise, direction, rows_, image);
        const double length = energy / dot(direction, image, rows_);
        combine<T>(1, signal->dual, length, direction, rows_, signal->dual);
        combine<T>(1, residual, -length, image, rows_, residual);
        const double before = std::exchange(energy, dot(residual, residual, rows_));
        combine<T>(1, residual, energy / before, direction, rows_, direction);
      }
    }
  }

 private:
  Traces over_spectrum(double v2, double noise) const {
    Traces traces;
    for (std::size_t i = 0; i < form_.spectrum.values.size(); ++i) {
      const double value = form_.spectrum.values[i];
      const double weight = 1 / (value * v2 + noise);
      const double counted = form_.spectrum.counts[i] * weight;
      traces = {traces.weight + counted, traces.gain + counted * value,
                traces.noise_gain + counted * value * weight};
    }
    return traces;
  }

  const Job<T>& job_;
  const SpectralForm<T>& form_;
  std::size_t rows_;
};

UNMIX_KERNEL_END
