// A matrix that is stored whole.
#include "core/lazy.h"
#include "core/read.h"
#include "core/refuse.h"
#include "model/operator/source.h"
#include "simd/coarse_product.h"

namespace unmix {
namespace {

/// Both orientations are packed for the product tile. A complex vector goes through it as two real
/// ones, which halves the memory of a real matrix with the same action.
template <class T, class E>
class DenseMap final : public LinearMap<T> {
  static constexpr std::size_t kEntryParts = sizeof(E) / sizeof(double);

 public:
  template <class Entries>
  DenseMap(const Entries& a, std::size_t parts, double scale)
      : LinearMap<T>(a.rows() * parts, a.cols() * parts),
        parts_(parts),
        transposed_(a.cols(), a.rows() * kEntryParts,
                    [&](Index k, Index j) { return part(a(j / kEntryParts, k), j) * scale; }),
        conjugate_(a.rows(), a.cols() * kEntryParts, [&](Index k, Index j) {
          return part(Eigen::numext::conj(a(k, j / kEntryParts)), j) * scale;
        }) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    const Panels<T> matrix = transposed_.panels();
    apply(in, matrix, out,
          [&](RowList<T> left, RowList<T> result) { multiply(left, matrix, result, options); });
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    const Panels<T> matrix = conjugate_.panels();
    apply(in, matrix, out, [&](RowList<T> left, RowList<T> result) {
      if (!options.may_be_coarse) return multiply(left, matrix, result, options);
      coarse_.get([&] { return CoarseMatrix(matrix); }).multiply(left, result, options.threads);
    });
  }

 private:
  static double part(E entry, Index position) {
    return position % kEntryParts == 0 ? std::real(entry) : std::imag(entry);
  }

  template <class Multiply>
  void apply(RowList<T> in, const Panels<T>& matrix, RowList<T> out,
             const Multiply& times_matrix) const {
    if (parts_ == 1) return times_matrix(in, out);
    Scratch scratch;
    const RowList<T> halves = take_rows<T>(scratch, 2 * in.size(), matrix.depth);
    const RowList<T> products = take_rows<T>(scratch, 2 * in.size(), matrix.width);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t k = 0; k < matrix.depth; ++k) {
        halves[2 * row][k] = in[row][2 * k];
        halves[2 * row + 1][k] = in[row][2 * k + 1];
      }
    }
    times_matrix(halves, products);
    for (std::size_t row = 0; row < in.size(); ++row)
      join(products[2 * row], products[2 * row + 1], matrix.width / kEntryParts, out[row]);
  }

  /// out = of_real + i of_imaginary.
  static void join(const T* of_real, const T* of_imaginary, std::size_t size, T* out) {
    for (std::size_t j = 0; j < size; ++j) {
      out[2 * j] = kEntryParts == 1 ? of_real[j] : of_real[2 * j] - of_imaginary[2 * j + 1];
      out[2 * j + 1] =
          kEntryParts == 1 ? of_imaginary[j] : of_real[2 * j + 1] + of_imaginary[2 * j];
    }
  }

  std::size_t parts_;
  PackedMatrix<T> transposed_;
  PackedMatrix<T> conjugate_;
  mutable Lazy<CoarseMatrix> coarse_;
};

template <class E>
class DenseSource final : public SourceOf<DenseSource<E>> {
  static constexpr std::size_t kEntryParts = sizeof(E) / sizeof(double);

 public:
  explicit DenseSource(const ArrayView& matrix)
      : SourceOf<DenseSource>(OperatorSource::Storage::kDense, matrix.shape()[0],
                              {matrix.shape()[1]}, kEntryParts == 2),
        transposed_(matrix.shape()[1], matrix.shape()[0]) {
    for (Index row = 0; row < transposed_.cols(); ++row)
      read_row(matrix, row, kEntryParts, 1, reinterpret_cast<double*>(&transposed_(0, row)));
    norm_ = transposed_.norm();
    if (norm_ > 1e-100 && norm_ < 1e100) return;  // No square overflowed or vanished
    if (!transposed_.allFinite()) refuse("A holds a NaN or an infinity");
    norm_ = VectorOf<E>::Map(transposed_.data(), transposed_.size()).stableNorm();
  }

  template <class T>
  MapPointer<T> make(std::size_t parts, double scale) const {
    return std::make_shared<DenseMap<T, E>>(transposed_.transpose(), parts, scale);
  }

  double norm() const override { return norm_; }

  std::optional<Vector> column_energies(double scale) const override {
    Vector energies = Vector::Zero(transposed_.rows());
    for (const auto& row : transposed_.colwise()) energies += (row * scale).cwiseAbs2();
    return energies;
  }

  Matrix matrix(std::size_t parts, double scale) const override {
    if (parts == 1) return transposed_.transpose().real() * scale;
    return as_real(ComplexMatrix(transposed_.transpose() * std::complex(scale)));
  }

 private:
  MatrixOf<E> transposed_;  ///< So that a row of A is contiguous
  double norm_;
};

SourcePointer dense_source(const ArrayView& matrix) {
  if (matrix.rank() != 2) refuse("A has shape ", matrix.shape(), "; it must be a matrix [M, N]");
  if (is_complex(matrix.type())) return std::make_shared<DenseSource<std::complex<double>>>(matrix);
  return std::make_shared<DenseSource<double>>(matrix);
}

}  // namespace

Operator::Operator(const ArrayView& matrix) : Operator(dense_source(matrix)) {}

template <class T>
MapPointer<T> make_map(const Matrix& matrix) {
  return std::make_shared<DenseMap<T, double>>(matrix, 1, 1);
}

template MapPointer<float> make_map(const Matrix&);
template MapPointer<double> make_map(const Matrix&);

}  // namespace unmix
