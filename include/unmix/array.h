#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace unmix {

/// Extents or strides, held inline so that describing an array allocates nothing.
class Shape {
 public:
  static constexpr std::size_t kMaxRank = 16;

  Shape() = default;
  template <class... Integers>
  requires(sizeof...(Integers) > 0 && (std::is_integral_v<Integers> && ...))
      Shape(Integers... extents) {
    (push_back(static_cast<std::ptrdiff_t>(extents)), ...);
  }

  std::size_t rank() const { return rank_; }
  std::ptrdiff_t operator[](std::size_t axis) const { return values_[axis]; }
  std::ptrdiff_t& operator[](std::size_t axis) { return values_[axis]; }
  /// `from_end(1)` is the last extent.
  std::ptrdiff_t from_end(std::size_t position) const { return values_[rank_ - position]; }
  const std::ptrdiff_t* begin() const { return values_.data(); }
  const std::ptrdiff_t* end() const { return values_.data() + rank_; }

  void push_back(std::ptrdiff_t value);
  /// What is left without the last `count` axes.
  Shape without_last(std::size_t count) const;
  /// The product of the extents.
  std::size_t elements() const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::ptrdiff_t, kMaxRank> values_{};
  std::size_t rank_ = 0;
};

std::ostream& operator<<(std::ostream& stream, const Shape& shape);

enum class ElementType : std::uint8_t { kFloat32, kFloat64, kComplex64, kComplex128 };

template <class T>
concept Precision = std::is_same_v<T, float> || std::is_same_v<T, double>;

template <class T>
concept Element = Precision<T> || std::is_same_v<T, std::complex<float>> ||
    std::is_same_v<T, std::complex<double>>;

template <Element T>
inline constexpr ElementType kElementType =
    std::is_same_v<T, float>                 ? ElementType::kFloat32
    : std::is_same_v<T, double>              ? ElementType::kFloat64
    : std::is_same_v<T, std::complex<float>> ? ElementType::kComplex64
                                             : ElementType::kComplex128;

constexpr bool is_complex(ElementType type) {
  return type == ElementType::kComplex64 || type == ElementType::kComplex128;
}

constexpr bool is_single(ElementType type) {
  return type == ElementType::kFloat32 || type == ElementType::kComplex64;
}

constexpr std::ptrdiff_t element_bytes(ElementType type) {
  return std::ptrdiff_t{is_single(type) ? 4 : 8} * (is_complex(type) ? 2 : 1);
}

/// A read-only strided view of the caller's memory. Solvers convert elements as they read them,
/// so no input is ever copied whole. A default-constructed view means "not given".
class ArrayView {
 public:
  ArrayView() = default;

  /// A scalar, held by the view itself.
  ArrayView(double value) : scalar_(value), given_(true) {}

  /// A row-major array.
  template <Element T>
  ArrayView(const T* data, const Shape& shape)
      : ArrayView(data, kElementType<T>, shape, row_major_strides(shape, sizeof(T))) {}

  /// Any layout. Strides are in bytes, and may be negative or zero.
  ArrayView(const void* data, ElementType type, const Shape& shape, const Shape& byte_strides);

  explicit operator bool() const { return given_; }
  const std::byte* data() const {
    return static_cast<const std::byte*>(data_ != nullptr ? data_ : &scalar_);
  }
  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  const Shape& byte_strides() const { return byte_strides_; }
  std::size_t rank() const { return shape_.rank(); }

 private:
  static Shape row_major_strides(const Shape& shape, std::ptrdiff_t element_size);

  const void* data_ = nullptr;
  Shape shape_;
  Shape byte_strides_;
  double scalar_ = 0;
  ElementType type_ = ElementType::kFloat64;
  bool given_ = false;
};

}  // namespace unmix
