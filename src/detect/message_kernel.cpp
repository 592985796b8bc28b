// EP and AMP, compiled once for each instruction set.
#include "detect/drain.h"
#include "detect/message_passing.h"

UNMIX_KERNEL_BEGIN

template <class V>
void pass_messages(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch) {
  if constexpr (kIsSingle<V>) {  // Four layers of QAM, unrolled
    if (job.plan.method == DetectMethod::kEp && job.plan.all_gray_qam && job.streams == 4)
      return drain<BlockSolver<V, ExpectationPropagation<V, 8>>>(job, queue, left, scratch);
  }
  with_message_passing<V>(job.plan, [&]<class Solver>(std::type_identity<Solver>) {
    drain<Solver>(job, queue, left, scratch);
  });
}

UNMIX_KERNEL_END

UNMIX_DETECTION_KERNEL(pass_messages)
