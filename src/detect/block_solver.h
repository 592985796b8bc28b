// The steps of one block, from the caller's inputs to the caller's results.
#pragma once

#include "detect/channel.h"
#include "detect/decisions.h"

UNMIX_KERNEL_BEGIN

/// A `Method` that may want more effort for some lanes has `doubtful()`.
template <class V, class Method>
class BlockSolver {
 public:
  UNMIX_HD BlockSolver(const Job& job, Scratch& scratch)
      : channel_(job, 1, scratch),
        symbols_(job, scratch),
        decisions_(job, symbols_, 1, scratch),
        method_(job, channel_, symbols_, scratch) {}

  static constexpr std::size_t most_steps() { return 1; }

  /// Returns whether every lane is settled.
  UNMIX_HD bool solve(const Tile& tile) {
    channel_.load_block(tile);
    symbols_.load_block(tile, channel_.faults);
    decisions_.lookahead(tile).fetch(0);
    method_.solve(decisions_);
    if (!any(!doubtful())) {
      decisions_.discard();
      return false;
    }
    return decisions_.store(tile, &channel_.faults) && !any(doubtful());
  }

  UNMIX_HD const Faults<V>& faults(std::size_t) const { return channel_.faults; }

  HWY_INLINE MaskOf<V> doubtful() const {
    if constexpr (requires { method_.doubtful(); }) {
      return method_.doubtful();
    } else {
      return V(0) > 0;
    }
  }

 private:
  Channel<V> channel_;
  Symbols<V> symbols_;
  Decisions<V> decisions_;
  Method method_;
};

UNMIX_KERNEL_END
