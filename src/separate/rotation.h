// The search for the rotation W that makes the whitened data independent.
#pragma once

#include "separate/recording.h"

namespace unmix::separation {

/// What one pass says of a rotation.
struct Standing {
  Standing(const Recording& recording, Matrix rotation, const std::vector<Score>& scores,
           const Pass& pass);

  Matrix w;
  Expectations means;
  Matrix relative;  ///< E[g(u) u']
  Vector excess;    ///< E[g'(u) - u g(u)], positive for a super-Gaussian source
  Matrix gradient;  ///< Of the contrast, signed for each source, along each plane of rotation
  double steepest;
};

struct Search {
  const Recording& recording;
  std::vector<Score> score;
  std::size_t parts;
  const SeparateOptions& options;
  int iterations = 0;
  bool converged = false;

  Standing run(const Matrix& start);

 private:
  Standing at(Matrix w, std::size_t stride = 1) const {
    return {recording, in_own_field(std::move(w)), score, {stride}};
  }
  /// Rounding gives a complex W a part that no complex matrix has, which the steps would amplify.
  Matrix in_own_field(Matrix w) const;
  /// W+ = E[g(u) z'] - diag(E g'(u)) W, before it is made orthogonal.
  Matrix fixed_point_of(const Expectations& means, const Matrix& w) const;
  bool spend();
  Standing parallel(Matrix w);
  Standing deflation(Matrix w);
  Standing fixed_points(Standing now, std::size_t stride, double tol);
  Standing picard(Standing now, double tol);
  Matrix start_from_kurtosis(const Matrix& w);
  /// Along each plane, without assuming that the sources are independent.
  Matrix true_curvature(const Standing& now, std::size_t stride) const;
  bool leave_saddles(Standing& now) const;
};

/// (WW')^(-1/2) W.
Matrix nearest_rotation(const Matrix& w);

}  // namespace unmix::separation
