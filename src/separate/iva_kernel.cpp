// The steps that auxiva.h numbers, compiled once for each instruction set.
#include "core/scratch.h"
#include "separate/iva.h"
#include "simd/product.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN
namespace {

using separation::Band;
using V = Lane<float>;
using C = Complex<V>;
constexpr std::size_t kMostMicrophones = 8;

/// One register's worth of the frequencies of an array [rows, columns] of a band.
struct Entries {
  HWY_INLINE C operator()(std::size_t row, std::size_t column) const {
    const float* const entry = data + (row * columns + column) * Band::kEntry;
    return {V::load(entry), V::load(entry + Band::kWidth)};
  }
  HWY_INLINE void set(std::size_t row, std::size_t column, const C& value) const {
    float* const entry = data + (row * columns + column) * Band::kEntry;
    value.re.store(entry);
    value.im.store(entry + Band::kWidth);
  }
  void set_identity() const {
    for (std::size_t i = 0; i < columns * columns; ++i)
      set(0, i, C(i % (columns + 1) == 0 ? 1 : 0));
  }

  float* data;
  std::size_t columns;
};

/// Gram-Schmidt on the spectra themselves. Close microphones hear nearly the same low notes, and
/// their covariance would lose the difference in single precision.
void whiten_lanes(const Band& band, std::size_t lane, float floor) {
  const std::size_t size = band.microphones;
  const Entries z{band.spectra + lane, size};
  const Entries whitener{band.whitener + lane, size};
  const float per_frame = 1 / static_cast<float>(band.frames);
  whitener.set_identity();
  for (std::size_t i = 0; i < size; ++i) {
    V explained = 0;
    for (std::size_t j = 0; j < i; ++j) {
      C overlap = zero<C>();
      for (std::size_t t = 0; t < band.frames; ++t)
        overlap = conj_mul_add(z(t, j), z(t, i), overlap);
      overlap = overlap * V(per_frame);
      explained = norm_add(overlap, explained);
      for (std::size_t t = 0; t < band.frames; ++t)
        z.set(t, i, neg_mul_add(overlap, z(t, j), z(t, i)));
      for (std::size_t m = 0; m <= j; ++m)
        whitener.set(i, m, neg_mul_add(overlap, whitener(j, m), whitener(i, m)));
    }
    V energy = 0;
    for (std::size_t t = 0; t < band.frames; ++t) energy = norm_add(z(t, i), energy);
    // What lies 90 dB under the part that other microphones explain is rounding.
    const V gain = 1 / sqrt(mul_add(energy, per_frame, mul_add(explained, 1e-9, floor)));
    for (std::size_t t = 0; t < band.frames; ++t) z.set(t, i, z(t, i) * gain);
    for (std::size_t m = 0; m <= i; ++m) whitener.set(i, m, whitener(i, m) * gain);
  }
  Entries{band.unmixing + lane, size}.set_identity();
  Entries{band.mixing + lane, size}.set_identity();
}

/// Eq. 1, on a few frames at once, to hide the latency of each sum.
void measure_powers(const Band& band, float* powers) {
  constexpr std::size_t kFrames = kVectorRegisters / 8 + 1;
  const std::size_t size = band.microphones;
  for (std::size_t next = 0; next < band.frames; next += kFrames) {
    const std::size_t first = std::min(next, band.frames - kFrames);  // The last ones overlap
    for (std::size_t k = 0; k < band.sources; ++k) {
      V power[kFrames];
      UNMIX_FOR(t, 0, kFrames) power[t] = 0;
      for (std::size_t lane = 0; lane < Band::kWidth; lane += V::kWidth) {
        const Entries z{band.spectra + first * size * Band::kEntry + lane, size};
        const Entries w{band.unmixing + lane, size};
        C y[kFrames];
        UNMIX_FOR(t, 0, kFrames) y[t] = zero<C>();
        for (std::size_t m = 0; m < size; ++m)
          UNMIX_FOR(t, 0, kFrames) y[t] = mul_add(w(k, m), z(t, m), y[t]);
        UNMIX_FOR(t, 0, kFrames) power[t] = norm_add(y[t], power[t]);
      }
      UNMIX_FOR(t, 0, kFrames)
        powers[k * band.frames + first + t] = static_cast<float>(total(power[t])) / Band::kWidth;
    }
  }
}

/// Where a Hermitian matrix is packed as size^2 real numbers, the real part of entry (i, j) for
/// j <= i. Its imaginary part is at (j, i).
constexpr std::size_t packed(std::size_t i, std::size_t j, std::size_t size) {
  return (i * size + j) * Band::kWidth;
}

/// Eq. 3. All the sources weigh the same products zz', so this is one matrix product.
void weighted_covariances(const Band& band, float* weights, RowList<float> covariances) {
  const std::size_t size = band.microphones;
  const std::size_t width = size * size * Band::kWidth;
  const std::size_t stride = padded<float>(width) + 16;
  const std::size_t at_once = std::max<std::size_t>(4096 / width, 12);
  Scratch scratch;
  auto* const products = scratch.take<float>(at_once * stride);
  const std::span<float*> rows{scratch.take<float*>(band.sources), band.sources};
  for (std::size_t t = 0; t < at_once; ++t)
    std::fill(products + t * stride + width, products + (t + 1) * stride, 0);
  for (std::size_t first = 0; first < band.frames; first += at_once) {
    const std::size_t count = std::min(at_once, band.frames - first);
    for (std::size_t t = 0; t < count; ++t) {
      float* const frame = band.spectra + (first + t) * size * Band::kEntry;
      float* const out = products + t * stride;
      for (std::size_t i = 0; i < size; ++i) {
        UNMIX_FOR(group, 0, Band::kWidth / V::kWidth) {
          const std::size_t lane = group * V::kWidth;
          const Entries z{frame + lane, size};
          const C own = z(0, i);
          norm(own).store(out + packed(i, i, size) + lane);
          for (std::size_t j = 0; j < i; ++j) {
            const C cross = conj_mul_add(z(0, j), own, zero<C>());
            cross.re.store(out + packed(i, j, size) + lane);
            cross.im.store(out + packed(j, i, size) + lane);
          }
        }
      }
    }
    for (std::size_t k = 0; k < band.sources; ++k) rows[k] = weights + k * band.frames + first;
    multiply<float>(rows, {products, count, width, stride}, covariances, {.accumulate = first > 0});
  }
}

/// L with LL' = V, for a packed V, with the reciprocals of its diagonal.
struct Factor {
  void compute(const float* covariance, std::size_t size) {
    constexpr float kLoading = 1e-6;
    V trace = 1e-20;
    for (std::size_t i = 0; i < size; ++i) trace += V::load(covariance + packed(i, i, size));
    for (std::size_t i = 0; i < size; ++i) {
      V pivot = V::load(covariance + packed(i, i, size));
      for (std::size_t j = 0; j < i; ++j) {
        C sum{V::load(covariance + packed(i, j, size)), V::load(covariance + packed(j, i, size))};
        for (std::size_t m = 0; m < j; ++m) sum = conj_neg_mul_add(lower[j][m], lower[i][m], sum);
        lower[i][j] = sum * reciprocal[j];
        pivot = pivot - norm(lower[i][j]);
      }
      reciprocal[i] = 1 / sqrt(mul_add(trace, kLoading, max(pivot, 0)));
    }
  }

  /// x = V^-1 x.
  void solve(C* x, std::size_t size) const {
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j < i; ++j) x[i] = neg_mul_add(lower[i][j], x[j], x[i]);
      x[i] = x[i] * reciprocal[i];
    }
    for (std::size_t i = size; i-- > 0;) {
      for (std::size_t j = i + 1; j < size; ++j) x[i] = conj_neg_mul_add(lower[j][i], x[j], x[i]);
      x[i] = x[i] * reciprocal[i];
    }
  }

  C lower[kMostMicrophones][kMostMicrophones];
  V reciprocal[kMostMicrophones];
};

/// Makes x', at unit length, row k of W. Its inverse A follows by Sherman and Morrison's formula.
void replace_row(std::size_t k, const C* x, const Entries& w, const Entries& a) {
  const std::size_t size = w.columns;
  V square_norm = 0;
  for (std::size_t m = 0; m < size; ++m) square_norm = norm_add(x[m], square_norm);
  const V gain = 1 / sqrt(square_norm);
  for (std::size_t m = 0; m < size; ++m) w.set(k, m, conj(x[m]) * gain);
  const auto row_by_column = [&](std::size_t j) HWY_ATTR {
    C sum = zero<C>();
    for (std::size_t m = 0; m < size; ++m) sum = mul_add(w(k, m), a(m, j), sum);
    return sum;
  };
  const C pivot = row_by_column(k);
  const C inverse = conj(pivot) * (1 / norm(pivot));
  for (std::size_t m = 0; m < size; ++m) a.set(m, k, mul_add(a(m, k), inverse, zero<C>()));
  for (std::size_t j = 0; j < size; ++j) {
    if (j == k) continue;
    const C overlap = row_by_column(j);
    for (std::size_t m = 0; m < size; ++m) a.set(m, j, neg_mul_add(a(m, k), overlap, a(m, j)));
  }
}

/// Eq. 4. A sweep costs little beside Eq. 3, and the second one saves iterations. The background is
/// white, so its V is I.
void project(const Band& band, std::size_t lane, RowList<float> covariances, Factor* factors) {
  constexpr int kSweeps = 2;
  const std::size_t size = band.microphones;
  const Entries w{band.unmixing + lane, size};
  const Entries a{band.mixing + lane, size};
  for (std::size_t k = 0; k < band.sources; ++k) factors[k].compute(covariances[k] + lane, size);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t k = 0; k < size; ++k) {
      C x[kMostMicrophones];
      for (std::size_t m = 0; m < size; ++m) x[m] = a(m, k);
      if (k < band.sources) factors[k].solve(x, size);
      replace_row(k, x, w, a);
    }
  }
}

void update_band(const Band& band, float* weights) {
  Scratch scratch;
  const RowList<float> covariances =
      take_rows<float>(scratch, band.sources, band.microphones * band.microphones * Band::kWidth);
  auto* const factors = scratch.take<Factor>(band.sources);
  weighted_covariances(band, weights, covariances);
  for (std::size_t lane = 0; lane < Band::kWidth; lane += V::kWidth)
    project(band, lane, covariances, factors);
}

}  // namespace
UNMIX_KERNEL_END

namespace unmix::separation {

template <Isa kIsa>
void IvaKernels<kIsa>::whiten(const Band& band, float floor) {
  for (std::size_t lane = 0; lane < Band::kWidth; lane += HWY_NAMESPACE::kLanes<float>)
    HWY_NAMESPACE::whiten_lanes(band, lane, floor);
}

template <Isa kIsa>
void IvaKernels<kIsa>::measure(const Band& band, float* powers) {
  HWY_NAMESPACE::measure_powers(band, powers);
}

template <Isa kIsa>
void IvaKernels<kIsa>::update(const Band& band, float* weights) {
  HWY_NAMESPACE::update_band(band, weights);
}

template struct IvaKernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix::separation
