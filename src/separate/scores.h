// The nonlinearities, applied to a row of a block while it is in cache.
#pragma once

#include "separate/recording.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

using namespace separation;

template <class W>
struct Scored {
  W value;
  W slope;
};

template <class W>
HWY_INLINE Scored<W> real_score(const Score& score, const W& u) {
  const W square = u * u;
  switch (score.shape) {
    case Score::kTanh: {
      const W value = tanh(u * score.alpha);
      return {value, neg_mul_add(value, value, 1) * score.alpha};
    }
    case Score::kGauss: {
      const W bell = exp(max(square * -0.5, -30));
      return {u * bell, neg_mul_add(square, bell, bell)};
    }
    case Score::kCube:
      return {u * square, square * 3};
    case Score::kSeventh:
      return {u * square * square * square, square * square * square * 7};
    default:
      return {u, 1};
  }
}

/// f(p) and f(p) + p f'(p), for the power p of a complex source (Bingham and Hyvarinen 2000).
template <class W>
HWY_INLINE Scored<W> circular_score(const Score& score, const W& power) {
  if (score.shape == Score::kCube) return {power, power * 2};
  const W inverse = 1 / (power + 0.1);
  if (score.shape == Score::kGauss) return {inverse, inverse * inverse * 0.1};
  const W root = sqrt(inverse);
  return {root, neg_mul_add(power * inverse, root * 0.5, root)};
}

/// Writes g(u) to `g`, or for `curvature` g'(u) there and u^2 over u. `u` is one real row, or
/// the two parts of a complex one.
template <class T>
HWY_INLINE void score_row(const Score score, T* const* u, T* const* g, std::size_t parts,
                          std::size_t count, bool curvature, double* slope, double* energy) {
  using W = Wide<T>;
  W slopes = 0, energies = 0;
  for (const auto at : sweep<T>(count)) {
    const W re = at(u[0]);
    if (parts == 1) {
      const Scored<W> scored = real_score(score, re);
      slopes += at.only(scored.slope);
      energies = mul_add(scored.value, scored.value, energies);
      at.put(g[0], curvature ? scored.slope : scored.value);
      if (curvature) at.put(u[0], re * re);
    } else {
      const W im = at(u[1]);
      const W power = mul_add(re, re, im * im) * 0.5;
      const Scored<W> scored = circular_score(score, power);
      slopes += at.only(scored.slope);
      energies = mul_add(scored.value * scored.value, power, energies);
      at.put(g[0], curvature ? scored.slope : scored.value * re);
      at.put(g[1], curvature ? scored.slope : scored.value * im);
      for (std::size_t part = 0; curvature && part < 2; ++part) at.put(u[part], power);
    }
  }
  for (std::size_t part = 0; part < parts; ++part) {
    slope[part] += total(slopes);
    energy[part] += total(energies);
  }
}

/// The usual score has a loop of its own. Its slopes follow from its energy, as tanh' = 1 - tanh^2.
template <class T>
void apply_score(const Score& score, T* const* u, T* const* g, std::size_t parts, std::size_t count,
                 bool curvature, double* slope, double* energy) {
  if (score.shape != Score::kTanh || score.alpha != 1 || parts != 1 || curvature)
    return score_row(score, u, g, parts, count, curvature, slope, energy);
  const T* const in = *u;
  T* const out = *g;
  Wide<T> energies = 0;
  for (const auto at : sweep<T>(count)) {
    const Wide<T> value = at.only(tanh(at(in)));
    energies = mul_add(value, value, energies);
    at.put(out, value);
  }
  const double sum = total(energies);
  *energy += sum;
  *slope += static_cast<double>(count) - sum;
}

UNMIX_KERNEL_END
