// The passes over the data.
#pragma once

#include <memory>

#include "core/dense.h"
#include "core/isa.h"
#include "separate/table.h"
#include "unmix/separate.h"

namespace unmix::separation {

struct SampleMoments {
  Vector mean;
  Matrix covariance;
  Matrix of_parts;  ///< For complex data, before it is made circular
  /// Side by side, each stretch's sum of xx' about the mean of all.
  Matrix by_stretch;
};

/// A score g. For complex u it is u f(|u|^2), with the f that corresponds.
struct Score {
  enum Shape : std::uint8_t { kTanh, kGauss, kCube, kSeventh, kLinear, kCallers };
  Shape shape;
  double alpha = 1;
};

/// Which samples a pass takes, and which product it sums.
struct Pass {
  enum Product : std::uint8_t {
    kScoreByData,   ///< g(u) z'
    kSlopeByPower,  ///< g'(u) (u^2)'
  };

  /// The first blocks of each stretch of the training half.
  static Pass training(std::size_t blocks = kAll) { return {2, blocks}; }

  static constexpr std::size_t kAll = ~std::size_t{0};
  std::size_t stretch_step = 1;
  std::size_t most_blocks = kAll;
  Product product = kScoreByData;
};

/// Means over samples, for each row of u = Wz.
struct Expectations {
  Matrix product;
  Vector slope;   ///< g'(u)
  Vector energy;  ///< g(u)^2
  /// Side by side, the sum of the product over each stretch that the pass took.
  Matrix by_stretch;
};

/// Sums over each of the short pieces of the held-out half: [rows of u, pieces].
struct HeldOutSums {
  static constexpr std::size_t kPiecesAStretch = 4;

  Eigen::ArrayXXd slope;       ///< g'(u)
  Eigen::ArrayXXd score_by_u;  ///< g(u) u
  Eigen::ArrayXXd power;       ///< u^2
  Eigen::Array<double, 1, Eigen::Dynamic> samples;
};

struct FarSample {
  std::size_t index;
  double square_norm;
};

/// The whitened data z.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual const Table& table() const = 0;
  /// Otherwise `Pass::kSlopeByPower` means nothing.
  virtual bool is_circular() const { return true; }
  /// `scores` has one for all rows, or one for each.
  virtual Expectations expect(const Matrix& w, const std::vector<Score>& scores,
                              const Pass& pass) const = 0;
  virtual HeldOutSums held_out(const Matrix& w, const Score& score) const = 0;
  /// Those whose |z|^2 is over `square_norm`, in order.
  virtual std::vector<FarSample> beyond(double square_norm) const = 0;
  /// u = Wz, [samples, rows].
  virtual Matrix outputs(const Matrix& w, const Table::Span& samples) const = 0;
};

template <Isa kIsa>
struct Kernels {
  static SampleMoments moments(const Table& table);
  static std::unique_ptr<Recording> whitened(const Table& table, const Vector& mean,
                                             const Matrix& to_white, const SeparateOptions& options,
                                             bool single);
};

/// For complex data, the nearest matrix that acts on the parts as a complex one does.
inline Matrix in_field(Matrix matrix, std::size_t parts) {
  if (parts == 2) return as_real(as_complex(matrix));
  return matrix;
}

inline ComplexMatrix complex_form(const Matrix& matrix, std::size_t parts) {
  return parts == 2 ? as_complex(matrix) : matrix.cast<std::complex<double>>();
}

}  // namespace unmix::separation
