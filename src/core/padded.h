#pragma once

#include <cstddef>
#include <new>
#include <vector>

#include "core/parallel.h"

namespace unmix {

/// Kernels read and write long vectors in whole panels of this many elements.
template <class T>
inline constexpr std::size_t kPanel = 256 / sizeof(T);

template <class T>
constexpr std::size_t padded(std::size_t size) {
  return round_up(size, kPanel<T>);
}

template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  CacheLineAllocator() = default;
  template <class Other>
  CacheLineAllocator(const CacheLineAllocator<Other>&) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kAlignment));
  }
  void deallocate(T* memory, std::size_t) { ::operator delete(memory, kAlignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

/// Zeros, rounded up to whole panels. Kernels may leave anything in the padding.
template <class T>
class Padded {
 public:
  Padded() = default;
  explicit Padded(std::size_t size) : values_(padded<T>(size)) {}

  operator T*() { return values_.data(); }
  operator const T*() const { return values_.data(); }
  T* data() { return values_.data(); }
  const T* data() const { return values_.data(); }
  bool empty() const { return values_.empty(); }
  void fill(T value) { std::fill(values_.begin(), values_.end(), value); }

 private:
  std::vector<T, CacheLineAllocator<T>> values_;
};

template <class T, class Values>
Padded<T> padded_copy(const Values& values) {
  Padded<T> copy(values.size());
  std::copy(values.begin(), values.end(), copy.data());
  return copy;
}

/// Padded vectors of one size, with the list of their addresses that products take.
template <class T>
class Rows {
 public:
  Rows() = default;
  Rows(std::size_t count, std::size_t size) : stride_(padded<T>(size)), values_(count * stride_) {
    for (std::size_t row = 0; row < count; ++row) rows_.push_back(values_.data() + row * stride_);
  }
  Rows(Rows&&) noexcept = default;
  Rows& operator=(Rows&&) noexcept = default;

  T* operator[](std::size_t row) const { return rows_[row]; }
  const std::vector<T*>& all() const { return rows_; }
  std::size_t stride() const { return stride_; }

 private:
  std::size_t stride_ = 0;
  Padded<T> values_;
  std::vector<T*> rows_;
};

}  // namespace unmix
