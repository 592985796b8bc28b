// The detectors that try every likely candidate, compiled once for each instruction set.
#include "detect/block_solver.h"
#include "detect/drain.h"
#include "detect/ml.h"
#include "detect/stream_pair.h"

UNMIX_KERNEL_BEGIN

template <class V>
void enumerate(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch) {
  if (job.effort.solver == Solver::kStreamPair)
    return drain<BlockSolver<V, StreamPair<V>>>(job, queue, left, scratch);
  drain<BlockSolver<V, MaximumLikelihood<V>>>(job, queue, left, scratch);
}

UNMIX_KERNEL_END

UNMIX_DETECTION_KERNEL(enumerate)
