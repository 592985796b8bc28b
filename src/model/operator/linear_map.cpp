// Maps that are made of other maps, and the simplest ones.
#include "model/operator/linear_map.h"

namespace unmix {
namespace {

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
class SelectionMap final : public LinearMap<T> {
 public:
  SelectionMap(std::vector<std::size_t> kept, std::size_t size, std::size_t parts)
      : LinearMap<T>(kept.size() * parts, size * parts), kept_(std::move(kept)), parts_(parts) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t i = 0; i < kept_.size(); ++i)
        std::copy_n(in[row] + kept_[i] * parts_, parts_, out[row] + i * parts_);
    }
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    for (std::size_t row = 0; row < in.size(); ++row) {
      std::fill_n(out[row], this->columns, 0);
      for (std::size_t i = 0; i < kept_.size(); ++i)
        std::copy_n(in[row] + i * parts_, parts_, out[row] + kept_[i] * parts_);
    }
  }

 private:
  std::vector<std::size_t> kept_;
  std::size_t parts_;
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
    const RowList<T> between = take_rows<T>(scratch, in.size(), inner_->rows);
    inner_->forward(in, between, options);
    outer_->forward(between, out, {.threads = options.threads});
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    Scratch scratch;
    const RowList<T> between = take_rows<T>(scratch, in.size(), inner_->rows);
    outer_->adjoint(in, between, options);
    inner_->adjoint(between, out, options);
  }

 private:
  MapPointer<T> outer_;
  MapPointer<T> inner_;
};

template <class T>
class BlockDiagonalMap final : public LinearMap<T> {
 public:
  BlockDiagonalMap(MapPointer<T> block, std::size_t count)
      : LinearMap<T>(count * block->rows, count * block->columns),
        block_(std::move(block)),
        count_(count) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    apply(&LinearMap<T>::forward, in, block_->columns, out, block_->rows, options);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options) const override {
    apply(&LinearMap<T>::adjoint, in, block_->rows, out, block_->columns, options);
  }

 private:
  /// Maps write whole panels, so each piece gets padded memory of its own.
  template <class Product>
  void apply(Product product, RowList<T> in, std::size_t in_size, RowList<T> out,
             std::size_t out_size, const ProductOptions& options) const {
    Scratch scratch;
    const RowList<T> given = take_rows<T>(scratch, in.size() * count_, in_size);
    const RowList<T> results = take_rows<T>(scratch, given.size(), out_size);
    for (std::size_t i = 0; i < given.size(); ++i)
      std::copy_n(in[i / count_] + i % count_ * in_size, in_size, given[i]);
    ((*block_).*product)(given, results, options);
    for (std::size_t i = 0; i < given.size(); ++i)
      std::copy_n(results[i], out_size, out[i / count_] + i % count_ * out_size);
  }

  MapPointer<T> block_;
  std::size_t count_;
};

}  // namespace

template <class T>
MapPointer<T> make_diagonal(const Vector& diagonal) {
  return std::make_shared<DiagonalMap<T>>(diagonal);
}

template <class T>
MapPointer<T> make_selection(std::vector<std::size_t> kept, std::size_t size, std::size_t parts) {
  return std::make_shared<SelectionMap<T>>(std::move(kept), size, parts);
}

template <class T>
MapPointer<T> compose(MapPointer<T> outer, MapPointer<T> inner) {
  return std::make_shared<CompositeMap<T>>(std::move(outer), std::move(inner));
}

template <class T>
MapPointer<T> block_diagonal(MapPointer<T> map, std::size_t count) {
  if (!map || count == 1) return map;
  return std::make_shared<BlockDiagonalMap<T>>(std::move(map), count);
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

#define UNMIX_INSTANTIATE(T)                                                                 \
  template MapPointer<T> make_diagonal(const Vector&);                                       \
  template MapPointer<T> make_selection(std::vector<std::size_t>, std::size_t, std::size_t); \
  template MapPointer<T> compose(MapPointer<T>, MapPointer<T>);                              \
  template MapPointer<T> block_diagonal(MapPointer<T>, std::size_t);
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)
#undef UNMIX_INSTANTIATE

}  // namespace unmix
