#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "unmix/array.h"

namespace unmix {

/// The caller's own operator. It gets the whole batch, on the calling thread.
struct MatrixFree {
  /// `in` and `out` hold `count` vectors each, one after another. Those of a complex operator
  /// interleave their real and imaginary parts.
  using Function =
      std::function<void(std::size_t count, std::span<const double> in, std::span<double> out)>;

  std::size_t rows = 0;
  std::size_t columns = 0;
  bool is_complex = false;
  Function forward;
  Function adjoint;
};

/// A matrix in compressed sparse rows.
struct SparseMatrix {
  std::size_t columns = 0;
  std::span<const std::int64_t> row_starts;  ///< One more than there are rows
  std::span<const std::int64_t> column_of;
  ArrayView values;
};

enum class Transform : std::uint8_t { kFourier, kDct, kHadamard };

/// Applies the orthonormal Fourier transform or DCT-II, or its inverse, in place to a row-major
/// array. Any thread may call it. Left empty, Eigen's FFT does the work.
using TransformFunction = std::function<void(Transform transform, bool inverse, void* data,
                                             ElementType type, const Shape& shape)>;

/// Some of the coefficients of an orthonormal transform, in row-major order.
struct Sampling {
  Transform transform = Transform::kFourier;
  Shape shape;
  std::span<const std::uint8_t> mask;  ///< Non-zero where a coefficient is measured
  /// For Fourier: frequency 0, and the origin of the signal, lie at the middle, as in MRI.
  bool centred = false;
  /// For Fourier, optional: sensitivities [coils, elements]. y lists one coil after another.
  ArrayView coils = {};
  TransformFunction function = nullptr;
};

/// An orthonormal basis in which a signal is sparse.
struct Basis {
  /// The low-pass filter of an orthogonal wavelet, with periodic ends; empty for the DCT-II.
  std::vector<double> wavelet_filter = {};
  int levels = 0;    ///< 0 goes on until the coarsest band is small
  Shape shape = {};  ///< Of the signal; by default the operator's own
  TransformFunction function = nullptr;
};

class OperatorModel;
class OperatorSource;

/// The A of y = Ax + w. It owns a copy of its data, and keeps what solvers derive from it, so
/// reuse it. Copies share all that, and so may threads. A wrong call throws
/// `std::invalid_argument`.
class Operator {
 public:
  explicit Operator(const ArrayView& matrix);
  explicit Operator(const SparseMatrix& matrix);
  explicit Operator(const MatrixFree& functions);
  explicit Operator(const Sampling& sampling);

  /// The same measurements, of a signal that is sparse in `basis`.
  Operator in_basis(const Basis& basis) const;

  std::size_t rows() const;
  std::size_t columns() const;
  bool is_complex() const;

  /// Ax, or A'y, of the vectors along the last axis. Any basis plays no part.
  std::vector<std::complex<double>> apply(const ArrayView& vectors, bool adjoint = false) const;

  /// The entries of A, a row after another, with a complex one as its two parts.
  std::vector<double> entries() const;

  const OperatorModel& model() const { return *model_; }

 private:
  explicit Operator(std::shared_ptr<const OperatorSource> source,
                    std::optional<Basis> basis = std::nullopt);

  std::shared_ptr<const OperatorModel> model_;
};

}  // namespace unmix
