// The loop over a pass's tiles, and the sorting of what they leave.
#pragma once

#include "detect/faults.h"

UNMIX_KERNEL_BEGIN

template <class V>
void note_leftovers(V code, MaskOf<V> doubtful, const LaneLayout& rows, Leftovers& left) {
  typename V::Scalar outcomes[V::kWidth];
  // A fault of a lane that is passed on does not count: it may come of work done for its
  // neighbours.
  select(doubtful, -1, code).store(outcomes);
  for (std::size_t lane = 0; lane < V::kWidth; ++lane) {
    const auto row = static_cast<std::size_t>(rows.start + rows.offsets[lane]);
    if (outcomes[lane] < 0) {
      left.doubtful.add(row);
    } else if (kIsSingle<V> && is_failure_of_precision(Status(static_cast<int>(outcomes[lane])))) {
      left.imprecise.add(row);
    } else if (outcomes[lane] > 0) {
      left.failed = true;
    }
  }
}

template <class Solver>
void drain(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch) {
  Solver solver(job, scratch);
  while (const Tile* tile = queue.next(solver.most_steps())) {
    if (solver.solve(*tile)) continue;
    for (std::size_t step = 0; step < tile->steps; ++step)
      note_leftovers(solver.faults(step).code, solver.doubtful(), tile->layout(kResult, step),
                     left);
  }
}

UNMIX_KERNEL_END

/// Defines one of `Kernels` for this instruction set, as the function template of the same name.
#define UNMIX_DETECTION_KERNEL(name)                                                             \
  namespace unmix::detection {                                                                   \
  template <class T, Isa kIsa>                                                                   \
  void Kernels<T, kIsa>::name(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch) { \
    HWY_NAMESPACE::name<HWY_NAMESPACE::Lane<T>>(job, queue, left, scratch);                      \
  }                                                                                              \
  template void Kernels<float, HWY_NAMESPACE::kIsa>::name(const Job&, Queue&, Leftovers&,        \
                                                          Scratch&);                             \
  template void Kernels<double, HWY_NAMESPACE::kIsa>::name(const Job&, Queue&, Leftovers&,       \
                                                           Scratch&);                            \
  }
