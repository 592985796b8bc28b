// A matrix in compressed sparse rows.
#include <Eigen/SparseCore>

#include "core/refuse.h"
#include "model/operator/source.h"

namespace unmix {
namespace {

using ComplexRows = Eigen::SparseMatrix<std::complex<double>, Eigen::RowMajor>;

template <class T>
class SparseMap final : public LinearMap<T> {
  using Sparse = Eigen::SparseMatrix<T, Eigen::RowMajor>;

 public:
  SparseMap(const ComplexRows& a, std::size_t parts, double scale)
      : LinearMap<T>(a.rows() * parts, a.cols() * parts), matrix_(this->rows, this->columns) {
    std::vector<Eigen::Triplet<T>> entries;
    const auto add = [&](std::size_t row, std::size_t column, double value) {
      if (value != 0) entries.emplace_back(row, column, static_cast<T>(value * scale));
    };
    for (Index row = 0; row < a.rows(); ++row) {
      for (ComplexRows::InnerIterator entry(a, row); entry; ++entry) {
        const std::size_t i = row * parts;
        const std::size_t j = entry.col() * parts;
        add(i, j, entry.value().real());
        if (parts == 1) continue;
        add(i + 1, j + 1, entry.value().real());
        add(i + 1, j, entry.value().imag());
        add(i, j + 1, -entry.value().imag());
      }
    }
    matrix_.setFromTriplets(entries.begin(), entries.end());
    transposed_ = matrix_.transpose();
  }

  void forward(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    apply(matrix_, transposed_, in, out, options.maybe_sparse);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    apply(transposed_, matrix_, in, out, options.maybe_sparse);
  }

 private:
  static void apply(const Sparse& a, const Sparse& transposed, RowList<T> in, RowList<T> out,
                    bool maybe_sparse) {
    for (std::size_t row = 0; row < in.size(); ++row) {
      const auto x = VectorOf<T>::Map(in[row], a.cols());
      auto y = VectorOf<T>::Map(out[row], a.rows());
      if (!maybe_sparse || 3 * (x.array() != 0).count() > x.size()) {
        y.noalias() = a * x;
        continue;
      }
      y.setZero();
      for (Index j = 0; j < x.size(); ++j) {
        if (x[j] == 0) continue;
        for (typename Sparse::InnerIterator entry(transposed, j); entry; ++entry)
          y[entry.col()] += entry.value() * x[j];
      }
    }
  }

  Sparse matrix_;
  Sparse transposed_;
};

const SparseMatrix& checked(const SparseMatrix& matrix) {
  constexpr std::size_t kMostEntries = std::size_t{1} << 28U;
  const auto& starts = matrix.row_starts;
  const std::size_t entries = matrix.column_of.size();
  if (std::max({entries, matrix.columns, starts.size()}) > kMostEntries)
    refuse("a sparse A may have at most ", kMostEntries, " rows, columns and entries");
  const auto in_range = [&](std::int64_t column) {
    return static_cast<std::size_t>(column) < matrix.columns;
  };
  if (starts.empty() || starts.front() != 0 || starts.back() != std::ssize(matrix.column_of) ||
      !std::ranges::is_sorted(starts) || !std::ranges::all_of(matrix.column_of, in_range) ||
      matrix.values.shape() != Shape(entries)) {
    refuse("the row starts, columns and values of the sparse A do not fit together");
  }
  return matrix;
}

class SparseSource final : public SourceOf<SparseSource> {
 public:
  explicit SparseSource(const SparseMatrix& a)
      : SourceOf(Storage::kSparse, a.row_starts.size() - 1, {a.columns},
                 unmix::is_complex(a.values.type())),
        matrix_(static_cast<Index>(rows), static_cast<Index>(a.columns)) {
    const auto values = complex_values(a.values);
    std::vector<Eigen::Triplet<std::complex<double>>> entries;
    for (std::size_t row = 0; row < rows; ++row) {
      for (auto entry = a.row_starts[row]; entry < a.row_starts[row + 1]; ++entry)
        entries.emplace_back(row, a.column_of[entry], values[entry]);
    }
    matrix_.setFromTriplets(entries.begin(), entries.end());  // It sums repeated entries
  }

  template <class T>
  MapPointer<T> make(std::size_t parts, double scale) const {
    return std::make_shared<SparseMap<T>>(matrix_, parts, scale);
  }

  double norm() const override { return matrix_.coeffs().matrix().stableNorm(); }

  std::optional<Vector> column_energies(double scale) const override {
    Vector energies = Vector::Zero(matrix_.cols());
    for (Index entry = 0; entry < matrix_.nonZeros(); ++entry)
      energies[matrix_.innerIndexPtr()[entry]] += std::norm(matrix_.valuePtr()[entry] * scale);
    return energies;
  }

 private:
  ComplexRows matrix_;
};

}  // namespace

Operator::Operator(const SparseMatrix& matrix)
    : Operator(std::make_shared<SparseSource>(checked(matrix))) {}

}  // namespace unmix
