// A child of `fork` has only the thread that called it, and whatever the others held stays held.
#pragma once

namespace unmix {

/// 1 in a process that was not forked, and one more than its parent's in a child.
unsigned fork_generation();

/// While one lives, `fork` waits. It is for calls into a library that takes locks of its own, and
/// they must not wait for any other thread.
class ForkBarrier {
 public:
  ForkBarrier();
  ~ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
};

}  // namespace unmix
