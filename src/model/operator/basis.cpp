// Orthonormal bases: the DCT, and periodic wavelets in one or two dimensions.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/scratch.h"
#include "model/operator/linear_map.h"
#include "model/operator/transform.h"

namespace unmix {
namespace {

template <class T>
class CosineSynthesis final : public LinearMap<T> {
 public:
  CosineSynthesis(const Basis& basis, std::size_t parts)
      : LinearMap<T>(basis.shape.elements() * parts, basis.shape.elements() * parts),
        basis_(basis),
        parts_(parts) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    apply(true, in, out);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    apply(false, in, out);
  }

 private:
  void apply(bool inverse, RowList<T> in, RowList<T> out) const {
    for (std::size_t row = 0; row < in.size(); ++row) {
      std::copy_n(in[row], this->rows, out[row]);
      transform(Transform::kDct, inverse, basis_.function, basis_.shape, parts_, out[row]);
    }
  }

  Basis basis_;
  std::size_t parts_;
};

/// One level of a wavelet along a line of `length` items, each `width` adjacent reals. In
/// polyphase form every output is a weighted sum of shifted arrays, whatever the width.
/// The last item of an odd line joins the low band as it is, which keeps the basis orthonormal.
template <class T>
class FilterBank {
 public:
  explicit FilterBank(const std::vector<double>& filter)
      : low_(filter.begin(), filter.end()), taps_(filter.size() / 2) {
    for (std::size_t t = 0; t < low_.size(); ++t)
      high_.push_back((t % 2 == 0 ? 1 : -1) * low_[low_.size() - 1 - t]);
  }

  void split(const T* line, std::size_t length, std::size_t width, T* low, T* high) const {
    const std::size_t half = length / 2;
    if (length % 2 == 1) std::copy_n(line + 2 * half * width, width, low + half * width);
    if (half == 0) return;
    Scratch scratch;
    T* const phases[] = {extended(scratch, half, width), extended(scratch, half, width)};
    for (std::size_t phase = 0; phase < 2; ++phase) {
      copy_items(line + phase * width, 2, half, width, phases[phase], 1);
      wrap(phases[phase], half, width);
    }
    Term<T>* const terms = scratch.take<Term<T>>(2 * taps_);
    for (const auto& [filter, band] : {std::pair{&low_, low}, std::pair{&high_, high}}) {
      for (std::size_t t = 0; t < 2 * taps_; ++t)
        terms[t] = {(*filter)[t], phases[t % 2] + t / 2 * width};
      weighted_sum<T>({terms, 2 * taps_}, half * width, band);
    }
  }

  void merge(const T* low, const T* high, std::size_t length, std::size_t width, T* line) const {
    const std::size_t half = length / 2;
    if (length % 2 == 1) std::copy_n(low + half * width, width, line + 2 * half * width);
    if (half == 0) return;
    Scratch scratch;
    T* const bands[] = {extended(scratch, half, width), extended(scratch, half, width)};
    for (std::size_t band = 0; band < 2; ++band) {
      std::copy_n(band == 0 ? low : high, half * width, bands[band]);
      wrap(bands[band], half, width);
    }
    Term<T>* const terms = scratch.take<Term<T>>(2 * taps_);
    T* const sum = scratch.take<T>(half * width);
    for (std::size_t phase = 0; phase < 2; ++phase) {
      for (std::size_t t = 0; t < taps_; ++t) {
        terms[2 * t] = {low_[2 * t + phase], bands[0] - t * width};
        terms[2 * t + 1] = {high_[2 * t + phase], bands[1] - t * width};
      }
      weighted_sum<T>({terms, 2 * taps_}, half * width, sum);
      copy_items(sum, 1, half, width, line + phase * width, 2);
    }
  }

 private:
  /// Room for `count` items with a margin on either side.
  T* extended(Scratch& scratch, std::size_t count, std::size_t width) const {
    return scratch.take<T>((count + 2 * taps_) * width) + taps_ * width;
  }

  void wrap(T* items, std::size_t count, std::size_t width) const {
    const auto period = static_cast<std::ptrdiff_t>(count * width);
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(taps_ * width); ++i) {
      items[period + i] = items[i];
      items[-1 - i] = items[period - 1 - i];
    }
  }

  static void copy_items(const T* from, std::size_t from_step, std::size_t count, std::size_t width,
                         T* to, std::size_t to_step) {
    const auto copy = [&](auto known_width) {
      for (std::size_t i = 0; i < count; ++i)
        std::memcpy(to + i * to_step * known_width, from + i * from_step * known_width,
                    known_width * sizeof(T));
    };
    if (width == 1) return copy(std::integral_constant<std::size_t, 1>());
    if (width == 2) return copy(std::integral_constant<std::size_t, 2>());
    copy(width);
  }

  std::vector<T> low_;
  std::vector<T> high_;
  std::size_t taps_;  ///< Of each phase
};

/// A level splits an image into a low band and three of details. A line is an image of one row.
struct Level {
  std::size_t height;
  std::size_t width;
  std::size_t details[3];  ///< Where they start among the coefficients
};

struct Pyramid {
  Pyramid(const Basis& basis, std::size_t parts) {
    constexpr std::size_t kSmallBand = 256;
    std::size_t height = basis.shape.rank() == 2 ? basis.shape[0] : 1;
    std::size_t width = basis.shape.from_end(1);
    std::size_t size = 0;
    const auto place = [&](std::size_t elements) {
      return std::exchange(size, size + elements * parts);
    };
    while (height * width > 1 &&
           (basis.levels > 0
                ? std::ssize(levels) < basis.levels
                : height * width > std::min(kSmallBand, basis.shape.elements() / 32))) {
      const std::size_t top = divide_up(height, 2);
      const std::size_t left = divide_up(width, 2);
      levels.push_back({height,
                        width,
                        {place(top * (width - left)), place((height - top) * left),
                         place((height - top) * (width - left))}});
      height = top;
      width = left;
    }
    coarsest = size;
  }

  std::vector<Level> levels;
  std::size_t coarsest;  ///< Where the last low band starts
};

template <class T>
class WaveletSynthesis final : public LinearMap<T> {
 public:
  WaveletSynthesis(const Basis& basis, std::size_t parts)
      : LinearMap<T>(basis.shape.elements() * parts, basis.shape.elements() * parts),
        bank_(basis.wavelet_filter),
        pyramid_(basis, parts),
        parts_(parts) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    Scratch scratch;
    T* const halves = scratch.take<T>(this->rows);
    for (std::size_t row = 0; row < in.size(); ++row) {
      T* const image = out[row];
      std::copy_n(in[row] + pyramid_.coarsest, this->rows - pyramid_.coarsest, image);
      for (auto level = pyramid_.levels.rbegin(); level != pyramid_.levels.rend(); ++level) {
        for_each_line(*level, image, in[row], halves, [&](T* line, const T* low, const T* high) {
          bank_.merge(low, high, level->width, parts_, line);
        });
        bank_.merge(halves, lower_half(*level, halves), level->height, level->width * parts_,
                    image);
      }
    }
  }

  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    Scratch scratch;
    T* const halves = scratch.take<T>(this->rows);
    T* const low_band = scratch.take<T>(this->rows);
    for (std::size_t row = 0; row < in.size(); ++row) {
      const T* image = in[row];
      for (const Level& level : pyramid_.levels) {
        bank_.split(image, level.height, level.width * parts_, halves, lower_half(level, halves));
        for_each_line(level, low_band, out[row], halves, [&](const T* line, T* low, T* high) {
          bank_.split(line, level.width, parts_, low, high);
        });
        image = low_band;
      }
      std::copy_n(image, this->rows - pyramid_.coarsest, out[row] + pyramid_.coarsest);
    }
  }

 private:
  T* lower_half(const Level& level, T* halves) const {
    return halves + divide_up(level.height, 2) * level.width * parts_;
  }

  /// Visits each row of the column-filtered image, with the rows of the two bands it splits into.
  template <class Visitor>
  void for_each_line(const Level& level, T* low_band, T* coefficients, T* halves,
                     const Visitor& visit) const {
    const std::size_t top = divide_up(level.height, 2);
    const std::size_t left = divide_up(level.width, 2) * parts_;
    const std::size_t right = level.width / 2 * parts_;
    for (std::size_t i = 0; i < level.height; ++i) {
      T* const line = halves + i * (left + right);
      if (i < top) {
        visit(line, low_band + i * left, coefficients + level.details[0] + i * right);
      } else {
        visit(line, coefficients + level.details[1] + (i - top) * left,
              coefficients + level.details[2] + (i - top) * right);
      }
    }
  }

  FilterBank<T> bank_;
  Pyramid pyramid_;
  std::size_t parts_;
};

}  // namespace

template <class T>
MapPointer<T> make_synthesis(const Basis& basis, std::size_t parts) {
  if (basis.wavelet_filter.empty()) return std::make_shared<CosineSynthesis<T>>(basis, parts);
  return std::make_shared<WaveletSynthesis<T>>(basis, parts);
}

template MapPointer<float> make_synthesis(const Basis&, std::size_t);
template MapPointer<double> make_synthesis(const Basis&, std::size_t);

}  // namespace unmix
