// LMMSE and ZF, compiled once for each instruction set.
#include "detect/drain.h"
#include "detect/equaliser.h"

UNMIX_KERNEL_BEGIN

/// In single precision, each number of layers that a base station gives one user has its own
/// instance, whose vectors stay in registers.
template <class V, std::size_t kStreams = kIsSingle<V> ? 4 : 0>
void equalise(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch) {
  if constexpr (kStreams > 0) {
    if (job.streams != kStreams) return equalise<V, kStreams - 1>(job, queue, left, scratch);
  }
  drain<Equaliser<V, kStreams>>(job, queue, left, scratch);
}

UNMIX_KERNEL_END

UNMIX_DETECTION_KERNEL(equalise)
