// Transmitting and counting, a vector a lane, compiled once for each instruction set.
#include <array>
#include <numbers>

#include "core/scratch.h"
#include "simd/bits.h"
#include "simd/load_lanes.h"
#include "simd/math.h"
#include "simd/store_lanes.h"
#include "simulate/link.h"

UNMIX_KERNEL_BEGIN

using namespace simulation;
using V = Lane<float>;
using C = Complex<V>;
using RowIndices = std::array<std::ptrdiff_t, V::kWidth>;

/// The vectors of one block. Spare lanes repeat the last.
RowIndices rows_from(std::size_t first, std::size_t count) {
  RowIndices rows;
  UNMIX_FOR(lane, 0, V::kWidth)
    rows[lane] = static_cast<std::ptrdiff_t>(std::min(first + lane, count - 1));
  return rows;
}

template <class Source, class E>
void load_vectors(const Source* table, RowIndices rows, std::size_t width, E* out) {
  for (std::ptrdiff_t& row : rows) row *= static_cast<std::ptrdiff_t>(width * sizeof(Source));
  load_lanes({.data = reinterpret_cast<const std::byte*>(table),
              .number = Number::kFloat32,
              .imaginary = kIsComplex<E> ? sizeof(float) : 0,
              .columns = width,
              .column_stride = sizeof(Source)},
             {rows.data()}, out);
}

void transmit_vectors(const Vectors& vectors, float deviation) {
  Scratch scratch;
  C* const h = scratch.take<C>(vectors.antennas * vectors.streams);
  C* const x = scratch.take<C>(vectors.streams);
  C* const y = scratch.take<C>(vectors.antennas);
  for (std::size_t first = 0; first < vectors.count; first += V::kWidth) {
    const RowIndices rows = rows_from(first, vectors.count);
    RowIndices channels = rows;
    if (vectors.span > 1) {
      for (std::ptrdiff_t& row : channels) row /= static_cast<std::ptrdiff_t>(vectors.span);
    }
    load_vectors(vectors.h, channels, vectors.antennas * vectors.streams, h);
    load_vectors(vectors.x, rows, vectors.streams, x);
    load_vectors(vectors.y, rows, vectors.antennas, y);
    for (std::size_t m = 0; m < vectors.antennas; ++m) y[m] = y[m] * V(deviation);
    for (std::size_t k = 0; k < vectors.streams; ++k) {
      for (std::size_t m = 0; m < vectors.antennas; ++m)
        y[m] = mul_add(h[m * vectors.streams + k], x[k], y[m]);
    }
    store_lanes(&y->re, 2 * vectors.antennas, {rows.data()}, reinterpret_cast<float*>(vectors.y));
  }
}

void add_lanes(V values, std::size_t lanes, Tally& tally) {
  float scalars[V::kWidth];
  values.store(scalars);
  Tally sum;
  for (std::size_t lane = 0; lane < lanes; ++lane) sum.add(scalars[lane]);
  tally = {tally.sum + sum.sum, tally.squares + sum.squares};
}

void count_vectors(const Vectors& vectors, std::size_t first, std::size_t end,
                   DetectionTallies& tallies) {
  using B = Bits<float>;
  Scratch scratch;
  V* const llr = scratch.take<V>(vectors.streams * vectors.bits);
  V* const sent = scratch.take<V>(vectors.streams);
  for (; first < end; first += V::kWidth) {
    const RowIndices rows = rows_from(first, end);
    load_vectors(vectors.llr, rows, vectors.streams * vectors.bits, llr);
    load_vectors(vectors.sent, rows, vectors.streams, sent);
    V bit_errors = 0, symbol_errors = 0, lost = 0;
    for (std::size_t k = 0; k < vectors.streams; ++k) {
      const V label = B::from_number(sent[k], 12);
      V errors = 0;
      V odds = 1;
      for (std::size_t bit = 0; bit < vectors.bits; ++bit) {
        const V value = llr[k * vectors.bits + bit];
        const auto one = B::to_number(B::bit_and(label, B::of(1U << (vectors.bits - 1 - bit)))) > 0;
        const V wrong = select(one, select(value > 0, 0, 1), select(value > 0, 1, 0));
        errors += wrong;
        lost = mul_add(wrong, abs(value), lost);
        odds = mul_add(odds, exp(-abs(value)), odds);
      }
      lost += log(odds);
      bit_errors += errors;
      symbol_errors += min(errors, 1);
    }
    const std::size_t lanes = std::min(V::kWidth, end - first);
    add_lanes(bit_errors, lanes, tallies.bit_errors);
    add_lanes(symbol_errors, lanes, tallies.symbol_errors);
    add_lanes(lost * std::numbers::log2e, lanes, tallies.lost_information);
    add_lanes(min(symbol_errors, 1), lanes, tallies.wrong);
  }
}

UNMIX_KERNEL_END

namespace unmix::simulation {

template <Isa kIsa>
void Kernels<kIsa>::transmit(const Vectors& vectors, float deviation) {
  HWY_NAMESPACE::transmit_vectors(vectors, deviation);
}

template <Isa kIsa>
void Kernels<kIsa>::count(const Vectors& vectors, std::size_t first, std::size_t end,
                          DetectionTallies& tallies) {
  HWY_NAMESPACE::count_vectors(vectors, first, end, tallies);
}

template struct Kernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix::simulation
