// Deals the problems of one attempt out to threads.
#include "recover/sbl.h"

namespace unmix::recovery {
namespace {

/// Enough signals to fill the product tile several times, but few enough to stay in cache.
template <class T>
std::size_t slots_for(const Job<T>& job) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 23U;
  if (job.settings.solver == Solver::kEp || job.settings.solver == Solver::kSbl) return 1;
  return std::clamp<std::size_t>(kMostBytes / (sizeof(T) * (job.rows() + job.columns()) * 10), 1,
                                 48);
}

}  // namespace

template <class T>
void run_attempt(const Call<T>& call, const AttemptSettings& settings, const Indices& indices) {
  if (indices.empty()) return;
  Job<T> job(call, settings);
  std::function<void(std::span<const std::size_t>)> solve_some = [&](auto some) {
    dispatch(active_isa(), [&](auto tag) { Kernels<T, tag>::solve(job, some); });
  };
  if (settings.solver == Solver::kSbl) solve_some = make_sbl(job);
  if (settings.solver == Solver::kVamp &&
      call.a.template spectral<T>(call.layout.parts).row_energy.empty())
    job.settings.solver = Solver::kVampCg;

  const bool calls_back = call.a.calls_back() || job.prior->calls_back();
  const std::size_t threads = thread_count(call.execution);
  job.slots = calls_back ? indices.size() : slots_for(job);
  const std::size_t share =
      calls_back ? indices.size() : std::min(divide_up(indices.size(), threads), 16 * job.slots);
  const std::size_t tasks = divide_up(indices.size(), share);
  if (tasks == 1) job.products.threads = static_cast<int>(threads);
  const auto task = [&](std::size_t index) {
    solve_some(
        std::span(indices).subspan(index * share, std::min(share, indices.size() - index * share)));
  };
  run_tasks(tasks, indices.size(), call.execution, std::cref(task));
}

template void run_attempt(const Call<float>&, const AttemptSettings&, const Indices&);
template void run_attempt(const Call<double>&, const AttemptSettings&, const Indices&);

}  // namespace unmix::recovery
