// The block loop, compiled once for each instruction set.
#include "detect/block_solver.h"
#include "detect/hybrid.h"
#include "detect/ml.h"

UNMIX_KERNEL_BEGIN

/// Moves the lanes that deserve another pass to `places[retries...]`.
template <class V>
void collect_retries(const Faults<V>& faults, const Place* block, Place* places,
                     std::size_t& retries) {
  const auto failed = is_failure_of_precision(faults.code);
  const auto retry = kIsSingle<V> ? failed | faults.doubtful : faults.doubtful;
  if (!any(retry)) return;
  typename V::Scalar wanted[V::kWidth];
  select(retry, 1, 0).store(wanted);
  for (std::size_t lane = 0; lane < V::kWidth; ++lane) {
    const bool repeats = retries > 0 && places[retries - 1][kResult] == block[lane][kResult];
    if (wanted[lane] != 0 && !repeats) places[retries++] = block[lane];
  }
}

template <class V, class Method>
std::size_t solve_with(const Job& job, std::span<Place> places) {
  Scratch scratch;
  BlockSolver<V, Method> solver(job, scratch);
  std::size_t retries = 0;
  const Place* previous = nullptr;
  for (std::size_t first = 0; first < places.size(); first += V::kWidth) {
    const Place* block = &places[first];
    collect_retries(solver.solve(block, previous), block, places.data(), retries);
    previous = retries <= first ? block : nullptr;  // Retries may have overwritten it
  }
  return retries;
}

template <class V>
std::size_t solve(const Job& job, std::span<Place> places) {
  const Plan& plan = job.plan;
  if (plan.method == DetectMethod::kMl) return solve_with<V, MaximumLikelihood<V>>(job, places);
  if (plan.method == DetectMethod::kAuto || plan.method == DetectMethod::kKbest)
    return solve_with<V, Hybrid<V>>(job, places);
  return with_gaussian_method<V>(plan, [&]<class Method>(std::type_identity<Method>) {
    return solve_with<V, Method>(job, places);
  });
}

UNMIX_KERNEL_END

namespace unmix::detection {

template <class T, Isa kIsa>
std::size_t solve_blocks(IsaTag<kIsa>, const Job& job, std::span<Place> places) {
  return HWY_NAMESPACE::solve<HWY_NAMESPACE::Lane<T>>(job, places);
}

template std::size_t solve_blocks<float>(IsaTag<HWY_NAMESPACE::kIsa>, const Job&, std::span<Place>);
template std::size_t solve_blocks<double>(IsaTag<HWY_NAMESPACE::kIsa>, const Job&,
                                          std::span<Place>);

}  // namespace unmix::detection
