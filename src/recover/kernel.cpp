// The signal loop, compiled once for each instruction set.
#include <deque>

#include "recover/message_passing.h"
#include "recover/proximal.h"

UNMIX_KERNEL_BEGIN

/// Keeps a few signals in flight, so that they share each pass over the matrix. Each stops by
/// itself, and a new one takes its place.
template <class Method, class T>
void solve_with(const Job<T>& job, std::span<const std::size_t> indices) {
  using State = typename Method::State;
  Method method(job);
  std::deque<State> states;
  std::vector<State*> idle;
  std::vector<State*> flying;
  while (!indices.empty() || !flying.empty()) {
    const std::size_t old = flying.size();
    for (; !indices.empty() && flying.size() < job.slots; indices = indices.subspan(1)) {
      if (idle.empty()) idle.push_back(&states.emplace_back(job));
      if (!job.load(indices.front(), *idle.back())) continue;
      flying.push_back(idle.back());
      idle.pop_back();
    }
    if (flying.size() > old) method.start(std::span(flying).subspan(old));
    if (!flying.empty()) method.iterate(flying);
    for (State* signal : flying) {
      if (!signal->finished) continue;
      job.store(*signal);
      idle.push_back(signal);
    }
    std::erase_if(flying, [](const State* signal) { return signal->finished; });
    heartbeat();
  }
}

UNMIX_KERNEL_END

namespace unmix::recovery {

template <class T, Isa kIsa>
void Kernels<T, kIsa>::solve(const Job<T>& job, std::span<const std::size_t> indices) {
  using namespace HWY_NAMESPACE;
  job.solver >= Solver::kIsta ? solve_with<Proximal<T>>(job, indices)
                              : solve_with<MessagePassing<T>>(job, indices);
}

template struct Kernels<float, HWY_NAMESPACE::kIsa>;
template struct Kernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix::recovery
