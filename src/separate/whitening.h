// Complex data are worked on as real ones, with real and imaginary parts in alternate rows.
#pragma once

#include "separate/objective.h"

namespace unmix::separation {

/// A basis of the data's numerical range, or of a part of it, in which they are white.
struct Whitening {
  Matrix to_white;
  Matrix from_white;
  Vector scale;  ///< Once channels are divided by these, each matrix is the other's pseudo-inverse
};

/// The data without some of their rows: centred, whitened and cut to the components asked for.
class WhiteData {
 public:
  /// `rows_out` must ascend. Rows that hold a NaN are added to them.
  WhiteData(const ArrayView& data, std::vector<std::size_t> rows_out,
            const SeparateOptions& options, int threads);

  std::size_t parts() const { return recording->table().parts(); }

  /// Of z over the training half.
  Matrix training_covariance() const;

  /// Calls `visit(relative, covariance, share)` for each stretch that has samples, with its part of
  /// the sums in E[g(u) u'] and E[uu'], and its share of the samples. `whole` is of a full pass.
  void for_stretches(const Iterate& whole,
                     const std::function<void(const Matrix&, const Matrix&, double)>& visit) const;

  std::vector<std::size_t> left_out;
  SampleMoments moments;
  /// Of the data themselves, where `moments` are of their differences.
  Vector mean;
  Matrix covariance;
  Index rank = 0;  ///< Before any cut
  Whitening basis;
  /// The same range on the principal axes, strongest first, signed as scikit-learn signs them.
  Whitening principal;
  std::unique_ptr<Recording> recording;

 private:
  Table measure(const ArrayView& data, bool differences, int threads);
  void choose_basis(const Table& table, const SeparateOptions& options);
};

}  // namespace unmix::separation
