// The signal loop, compiled once for each instruction set.
#include <deque>

#include "recover/amp.h"
#include "recover/ep.h"
#include "recover/fista.h"
#include "recover/ista.h"
#include "recover/twist.h"
#include "recover/vamp.h"

UNMIX_KERNEL_BEGIN

/// Keeps a few signals active, so that they share each pass over the matrix. Each stops by itself,
/// and a new one takes its place.
template <class Method, class T>
void solve_with(const Job<T>& job, std::span<const std::size_t> indices) {
  using State = typename Method::State;
  Method method(job);
  std::deque<State> states;
  std::vector<State*> idle;
  std::vector<State*> active;
  std::vector<Signal<T>*> finished;
  while (!indices.empty() || !active.empty()) {
    const std::size_t old = active.size();
    for (; !indices.empty() && active.size() < job.slots; indices = indices.subspan(1)) {
      if (idle.empty()) idle.push_back(&states.emplace_back(job));
      if (!job.load(indices.front(), *idle.back())) continue;
      active.push_back(idle.back());
      idle.pop_back();
    }
    if (active.size() > old) method.start(std::span(active).subspan(old));
    if (!active.empty()) method.iterate(active);
    finished.clear();
    for (State* signal : active) {
      if (!signal->finished) continue;
      finished.push_back(signal);
      idle.push_back(signal);
    }
    if (!finished.empty()) job.conclude(finished);
    std::erase_if(active, [](const State* signal) { return signal->finished; });
    heartbeat();
  }
}

UNMIX_KERNEL_END

namespace unmix::recovery {

template <class T, Isa kIsa>
void Kernels<T, kIsa>::solve(const Job<T>& job, std::span<const std::size_t> indices) {
  using namespace HWY_NAMESPACE;
  switch (job.settings.solver) {
    case Solver::kAmp:
      return solve_with<Amp<T>>(job, indices);
    case Solver::kEp:
      return solve_with<Ep<T>>(job, indices);
    case Solver::kIsta:
      return solve_with<Ista<T>>(job, indices);
    case Solver::kFista:
      return solve_with<Fista<T>>(job, indices);
    case Solver::kTwist:
      return solve_with<Twist<T>>(job, indices);
    default:
      return solve_with<Vamp<T>>(job, indices);
  }
}

template struct Kernels<float, HWY_NAMESPACE::kIsa>;
template struct Kernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix::recovery
