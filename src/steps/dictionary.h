// A matrix as sparse Bayesian learning reads it: a column at a time.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "core/dense.h"
#include "core/padded.h"

namespace unmix {

/// Keeps the columns that were asked for. Threads may share one.
template <class E>
class Dictionary {
 public:
  static constexpr std::size_t kParts = sizeof(E) / sizeof(double);

  struct Column {
    /// The inner product of column `other` with this one.
    E overlap(Index other) const {
      if constexpr (kParts == 1)
        return overlaps[0][other];
      else
        return {overlaps[0][other], overlaps[1][other]};
    }

    Index index;
    VectorOf<E> values;
    Rows<double> overlaps;  ///< A' times the values: the real parts, and then any imaginary ones
  };
  using ColumnPointer = std::shared_ptr<const Column>;

  Dictionary(Vector energies, std::function<VectorOf<E>(Index)> column,
             std::function<VectorOf<E>(const VectorOf<E>&)> adjoint)
      : energies(std::move(energies)),
        column_(std::move(column)),
        adjoint_(std::move(adjoint)),
        kept_(size()) {}

  std::size_t size() const { return energies.size(); }

  /// Writes A' times `vector` to `parts` rows.
  void correlate(const VectorOf<E>& vector, double* const* parts) const {
    const VectorOf<E> product = adjoint_(vector);
    Vector::Map(parts[0], product.size()) = product.real();
    if constexpr (kParts == 2) Vector::Map(parts[1], product.size()) = product.imag();
  }

  ColumnPointer column(Index index) const {
    constexpr std::size_t kMostBytesKept = std::size_t{1} << 28U;
    {
      const std::scoped_lock lock(mutex_);
      if (kept_[index]) return kept_[index];
    }
    auto made = std::make_shared<Column>(Column{index, column_(index), {kParts, size()}});
    correlate(made->values, made->overlaps.all().data());
    const std::scoped_lock lock(mutex_);
    bytes_kept_ += (size() + made->values.size()) * sizeof(E);
    if (bytes_kept_ > kMostBytesKept) {
      std::ranges::fill(kept_, nullptr);
      bytes_kept_ = 0;
    }
    return kept_[index] = made;
  }

  const Vector energies;  ///< Of the columns

 private:
  std::function<VectorOf<E>(Index)> column_;
  std::function<VectorOf<E>(const VectorOf<E>&)> adjoint_;
  mutable std::mutex mutex_;
  mutable std::vector<ColumnPointer> kept_;
  mutable std::size_t bytes_kept_ = 0;
};

}  // namespace unmix
