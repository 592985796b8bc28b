// The search for the rotation W that makes the whitened data independent.
#pragma once

#include "separate/objective.h"
#include "separate/whitening.h"

namespace unmix::separation {

struct Solution {
  Matrix w;
  /// The last pass over all the data, at `w` or one small step before it.
  Iterate last;
  double gradient;
  /// A rotation that was fitted to the training half alone, for the diagnostics.
  Matrix trained = {};
  int iterations = 0;
  bool converged = false;
};

Solution search(const WhiteData& data, const Score& score, const Matrix& start,
                const SeparateOptions& options);

}  // namespace unmix::separation
