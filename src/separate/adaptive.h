#pragma once

#include "separate/rotation.h"

namespace unmix::separation {

/// Gives each source the score that estimates it best, and solves the likelihood equations under
/// those scores, without holding the sources uncorrelated. If no score helps, returns `found`.
Standing refine_with_own_scores(const Recording& recording, const Score& usual,
                                const Standing& found);

/// The variance of g(u) about its best linear fit, for each source.
inline Eigen::ArrayXd score_noise(const Standing& standing) {
  return (standing.means.energy - standing.relative.diagonal().cwiseAbs2()).array().max(1e-9);
}

}  // namespace unmix::separation
