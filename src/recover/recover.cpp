// The entry point: checks the call, makes room for its results, and hands its problems on.
#include <numeric>

#include "core/large_memory.h"
#include "core/read.h"
#include "recover/job.h"
#include "recover/validate.h"

namespace unmix {
namespace {

using namespace recovery;

template <class T>
void allocate(Recovery<T>& out, std::size_t signals, const Layout& layout, bool with_priors) {
  out.is_complex = layout.parts == 2;
  resize_output(out.x, Shape(signals, layout.elements, layout.parts).elements());
  resize_output(out.var, signals * layout.elements);
  resize_output(out.active, signals / layout.snapshots * layout.elements);
  out.status.resize(signals);
  out.iterations.resize(signals);
  out.solver.resize(signals);
  out.attempts.resize(signals);
  out.prior.resize(with_priors ? signals : 0);
  out.prior_is_scaled.assign(out.prior.size(), 0);
  out.column_scale.clear();
  for (auto* values : {&out.noise, &out.lam, &out.objective, &out.gap}) values->resize(signals);
}

/// Moves out of `indices` the problems that list some measurements twice.
template <class T>
Indices take_those_with_copies(const Call<T>& call, Indices& indices) {
  // A convex objective counts every row, and a quantiser gives equal values by chance.
  if (minimises_lasso(call.options) || !call.likelihood.is_additive()) return {};
  const Layout& layout = call.layout;
  const RepeatedRows& rows = call.a.template repeated_rows<T>(layout.parts);
  if (rows.repeats.empty()) return {};
  const std::size_t size = call.a.rows() * layout.parts;
  std::vector<double> y(layout.snapshots * size);
  Indices taken;
  std::erase_if(indices, [&](std::size_t index) {
    read_measurements(call.problem.y, index, layout, y.data());
    for (std::size_t first = 0; first < y.size(); first += size) {
      if (!rows.are_copied_in({&y[first], size}, layout.parts)) return false;
    }
    taken.push_back(index);
    return true;
  });
  return taken;
}

}  // namespace

template <Precision T>
std::size_t recover(const RecoverProblem& problem, const Operator& a, const RecoverOptions& asked,
                    Recovery<T>& result, const Execution& execution) {
  const Layout layout = validate(problem, a, asked);
  const RecoverOptions options = with_agreeing_bounds(asked);
  const LikelihoodPointer<T> likelihood = make_likelihood<T>(options.quantiser);
  const auto* mixture = options.prior ? std::get_if<Mixture>(&*options.prior) : nullptr;
  const bool learns =
      !minimises_lasso(options) && (!options.prior || (mixture != nullptr && mixture->learn));
  const std::size_t signals = row_count(problem.y);
  allocate(result, signals, layout, learns);
  Indices indices(signals / layout.snapshots);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<Findings> findings(indices.size());

  const auto solve_all = [&](const Call<T>& call, const Indices& some) {
    (options.pooled ? solve_pooled<T> : solve<T>)(call, some);
    const auto is_scaled = [&](std::size_t index) {
      return learns && result.prior_is_scaled[index * layout.snapshots];
    };
    if (std::ranges::any_of(some, is_scaled))
      result.column_scale.assign(call.a.column_scale().begin(), call.a.column_scale().end());
  };
  const Call<T> call{problem, a.model(), options, layout, *likelihood, result, findings, execution};
  if (const Indices with_copies = take_those_with_copies(call, indices); !with_copies.empty()) {
    solve_all({problem, a.model().without_repeats<T>(layout.parts), options, layout, *likelihood,
               result, findings, execution, a.model().repeated_rows<T>(layout.parts).kept},
              with_copies);
  }
  solve_all(call, indices);
  return signals - static_cast<std::size_t>(std::ranges::count(result.status, Status::kOk));
}

template std::size_t recover(const RecoverProblem&, const Operator&, const RecoverOptions&,
                             Recovery<float>&, const Execution&);
template std::size_t recover(const RecoverProblem&, const Operator&, const RecoverOptions&,
                             Recovery<double>&, const Execution&);

}  // namespace unmix
