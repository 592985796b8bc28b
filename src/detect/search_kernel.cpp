// The tree search, compiled once for each instruction set.
#include "detect/block_solver.h"
#include "detect/drain.h"
#include "detect/hybrid.h"

UNMIX_KERNEL_BEGIN

template <class V>
void search(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch) {
  if (job.plan.all_on_grids) return drain<BlockSolver<V, Hybrid<V>>>(job, queue, left, scratch);
  drain<BlockSolver<V, Hybrid<Complex<V>>>>(job, queue, left, scratch);
}

UNMIX_KERNEL_END

UNMIX_DETECTION_KERNEL(search)
