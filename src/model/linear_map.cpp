// Dense, sparse, matrix-free and composite maps.
#include "model/linear_map.h"

#include <Eigen/SparseCore>

#include "core/scratch.h"

namespace unmix {
namespace {

template <class T>
class DenseMap final : public LinearMap<T> {
 public:
  DenseMap(const Matrix& a, double scale)
      : LinearMap<T>(a.rows(), a.cols()),
        transposed_(a.cols(), a.rows(), [&](Index k, Index j) { return a(j, k) * scale; }),
        matrix_(a.rows(), a.cols(), [&](Index k, Index j) { return a(k, j) * scale; }) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    multiply(in, transposed_.panels(), out, options);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    multiply(in, matrix_.panels(), out, options);
  }

 private:
  PackedMatrix<T> transposed_;
  PackedMatrix<T> matrix_;
};

template <class T>
class SparseMap final : public LinearMap<T> {
  using Sparse = Eigen::SparseMatrix<T, Eigen::RowMajor>;

 public:
  SparseMap(const SparseRows& a, std::size_t parts, double scale)
      : LinearMap<T>((a.row_starts.size() - 1) * parts, a.columns * parts),
        matrix_(this->rows, this->columns) {
    std::vector<Eigen::Triplet<T>> entries;
    const auto add = [&](std::size_t row, std::size_t column, double value) {
      if (value != 0) entries.emplace_back(row, column, static_cast<T>(value * scale));
    };
    for (std::size_t row = 0; row + 1 < a.row_starts.size(); ++row) {
      for (auto entry = a.row_starts[row]; entry < a.row_starts[row + 1]; ++entry) {
        const std::size_t i = row * parts;
        const std::size_t j = a.column_of[entry] * parts;
        add(i, j, a.values[entry].real());
        if (parts == 1) continue;
        add(i + 1, j + 1, a.values[entry].real());
        add(i + 1, j, a.values[entry].imag());
        add(i, j + 1, -a.values[entry].imag());
      }
    }
    matrix_.setFromTriplets(entries.begin(), entries.end());
    transposed_ = matrix_.transpose();
  }

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    apply(matrix_, in, out);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    apply(transposed_, in, out);
  }

 private:
  static void apply(const Sparse& a, RowList<T> in, RowList<T> out) {
    for (std::size_t row = 0; row < in.size(); ++row) {
      VectorOf<T>::Map(out[row], a.rows()).noalias() = a * VectorOf<T>::Map(in[row], a.cols());
    }
  }

  Sparse matrix_;
  Sparse transposed_;
};

template <class T>
class FunctionMap final : public LinearMap<T> {
 public:
  FunctionMap(const MatrixFree& functions, std::size_t parts, double scale)
      : LinearMap<T>(functions.rows * parts, functions.columns * parts),
        functions_(functions),
        split_(functions.is_complex ? 1 : parts),
        scale_(scale) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    call(functions_.forward, in, this->columns, out, this->rows);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    call(functions_.adjoint, in, this->rows, out, this->columns);
  }

 private:
  void call(const MatrixFree::Function& function, RowList<T> in, std::size_t in_size,
            RowList<T> out, std::size_t out_size) const {
    const auto place = [&](std::size_t row, std::size_t i, std::size_t size) {
      return row * size + (split_ == 1 ? i : i % 2 * size / 2 + i / 2);
    };
    std::vector<double> given(in.size() * in_size);
    std::vector<double> returned(in.size() * out_size);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t i = 0; i < in_size; ++i) given[place(row, i, in_size)] = in[row][i];
    }
    if (!in.empty()) function(in.size() * split_, given, returned);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t i = 0; i < out_size; ++i) {
        out[row][i] = static_cast<T>(returned[place(row, i, out_size)] * scale_);
      }
    }
  }

  MatrixFree functions_;
  std::size_t split_;  ///< A real operator takes a complex vector as two real ones
  double scale_;
};

template <class T>
class DiagonalMap final : public LinearMap<T> {
 public:
  explicit DiagonalMap(const Vector& diagonal)
      : LinearMap<T>(diagonal.size(), diagonal.size()), diagonal_(diagonal.cast<T>()) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    for (std::size_t row = 0; row < in.size(); ++row) {
      VectorOf<T>::Map(out[row], this->rows) =
          diagonal_.cwiseProduct(VectorOf<T>::Map(in[row], this->rows));
    }
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    forward(in, out, options);
  }

 private:
  VectorOf<T> diagonal_;
};

template <class T>
class CompositeMap final : public LinearMap<T> {
 public:
  CompositeMap(MapPointer<T> outer, MapPointer<T> inner)
      : LinearMap<T>(outer->rows, inner->columns),
        outer_(std::move(outer)),
        inner_(std::move(inner)) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    Scratch scratch;
    const RowList<T> between = take_rows(scratch, in.size());
    inner_->forward(in, between, options);
    outer_->forward(between, out, {.threads = options.threads});
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    Scratch scratch;
    const RowList<T> between = take_rows(scratch, in.size());
    outer_->adjoint(in, between, options);
    inner_->adjoint(between, out, options);
  }

 private:
  RowList<T> take_rows(Scratch& scratch, std::size_t count) const {
    const std::size_t stride = padded<T>(inner_->rows);
    T* const values = scratch.take<T>(count * stride);
    T** const list = scratch.take<T*>(count);
    for (std::size_t row = 0; row < count; ++row) list[row] = values + row * stride;
    return {list, count};
  }

  MapPointer<T> outer_;
  MapPointer<T> inner_;
};

}  // namespace

template <class T>
MapPointer<T> make_map(const Matrix& matrix, double scale) {
  return std::make_shared<DenseMap<T>>(matrix, scale);
}

template <class T>
MapPointer<T> make_map(const SparseRows& matrix, std::size_t parts, double scale) {
  return std::make_shared<SparseMap<T>>(matrix, parts, scale);
}

template <class T>
MapPointer<T> make_map(const MatrixFree& functions, std::size_t parts, double scale) {
  return std::make_shared<FunctionMap<T>>(functions, parts, scale);
}

template <class T>
MapPointer<T> make_diagonal(const Vector& diagonal) {
  return std::make_shared<DiagonalMap<T>>(diagonal);
}

template <class T>
MapPointer<T> compose(MapPointer<T> outer, MapPointer<T> inner) {
  return std::make_shared<CompositeMap<T>>(std::move(outer), std::move(inner));
}

Matrix probe_matrix(const LinearMap<double>& map) {
  const bool by_rows = map.rows <= map.columns;
  const std::size_t count = std::min(map.rows, map.columns);
  const std::size_t size = std::max(map.rows, map.columns);
  const Rows<double> impulses(count, count);
  const Rows<double> responses(count, size);
  for (std::size_t i = 0; i < count; ++i) impulses[i][i] = 1;
  by_rows ? map.adjoint(impulses.all(), responses.all())
          : map.forward(impulses.all(), responses.all());
  Matrix result(size, count);
  for (std::size_t i = 0; i < count; ++i) std::copy_n(responses[i], size, result.data() + i * size);
  if (by_rows) return result.transpose();
  return result;
}

#define UNMIX_INSTANTIATE(T)                                               \
  template MapPointer<T> make_map(const Matrix&, double);                  \
  template MapPointer<T> make_map(const SparseRows&, std::size_t, double); \
  template MapPointer<T> make_map(const MatrixFree&, std::size_t, double); \
  template MapPointer<T> make_diagonal(const Vector&);                     \
  template MapPointer<T> compose(MapPointer<T>, MapPointer<T>);
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)

}  // namespace unmix
