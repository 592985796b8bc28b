// The passes over the data.
#pragma once

#include <memory>

#include "core/dense.h"
#include "core/isa.h"
#include "unmix/separate.h"

namespace unmix::separation {

struct Table {
  std::size_t samples() const { return data.shape()[0] - (differences ? 1 : 0); }
  std::size_t parts() const { return is_complex(data.type()) ? 2 : 1; }
  std::size_t rows() const { return data.shape()[1] * parts(); }

  ArrayView data;
  bool differences;
  int threads;
};

struct SampleMoments {
  Vector mean;
  Matrix covariance;
  Matrix of_parts;  ///< For complex data, before it is made circular
};

/// A score g. For complex u it is u f(|u|^2), with the f that corresponds.
struct Score {
  enum Shape : std::uint8_t { kTanh, kGauss, kCube, kSeventh, kLinear, kCallers };
  Shape shape;
  double alpha = 1;
};

/// Means over samples, for each row of u = Wz.
struct Expectations {
  Matrix product;  ///< g(u) z', or with `Pass::curvature` g'(u) (u^2)'
  Vector slope;    ///< g'(u)
  Vector energy;   ///< g(u)^2
  double samples = 0;

  void operator+=(const Expectations& other) {
    product += other.product;
    slope += other.slope;
    energy += other.energy;
    samples += other.samples;
  }
};

/// Which blocks a pass takes.
struct Pass {
  std::size_t stride = 1;
  std::size_t first = 0;
  std::size_t end = ~std::size_t{0};
  bool curvature = false;
};

/// The whitened data z.
class Recording {
 public:
  static constexpr std::size_t kBlock = 512;

  virtual ~Recording() = default;
  virtual std::size_t blocks() const = 0;
  /// Otherwise `Pass::curvature` means nothing.
  virtual bool is_circular() const { return true; }
  /// `scores` has one for all rows, or one for each.
  virtual Expectations expect(const Matrix& w, const std::vector<Score>& scores,
                              const Pass& pass = {}) const = 0;
};

template <Isa kIsa>
struct Kernels {
  static SampleMoments moments(const Table& table);
  static std::unique_ptr<Recording> whitened(const Table& table, const Vector& mean,
                                             const Matrix& to_white, const SeparateOptions& options,
                                             bool single);
};

}  // namespace unmix::separation
