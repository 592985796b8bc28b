#pragma once

#include <memory>
#include <span>
#include <vector>

namespace unmix {

/// A fixed array for kernels to read. Unlike a vector, it can point into a GPU's memory.
template <class T>
class Table : public std::span<const T> {
 public:
  Table() = default;
  Table(std::vector<T> values) : Table(std::make_shared<const std::vector<T>>(std::move(values))) {}
  /// Does not own the values.
  Table(const T* values, std::size_t size) : std::span<const T>(values, size) {}

 private:
  explicit Table(const std::shared_ptr<const std::vector<T>>& owner)
      : std::span<const T>(*owner), owner_(owner) {}

  std::shared_ptr<const void> owner_;
};

}  // namespace unmix
