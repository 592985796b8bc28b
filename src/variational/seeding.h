// Partitions by k-means, from which a mixture or a part of one starts.
#pragma once

#include "variational/assignment.h"

namespace unmix::variational {

/// Greedy k-means++ on some of the points. Its first seeds are those of any smaller number.
class Seeds {
 public:
  Seeds(const Points& points, Index count, RandomStream& random);

  /// The mean squared distance to the nearest of the first `count`.
  double distortion(Index count) const { return distortions_[count - 1]; }
  /// The cells of the first `count`, after some rounds of Lloyd's iteration. None is empty.
  Assignment cells(const Points& points, Index count, bool full, int rounds) const;

 private:
  Matrix centres_;  ///< A column each
  Vector distortions_;
};

}  // namespace unmix::variational
