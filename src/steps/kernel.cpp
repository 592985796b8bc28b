// The vector loops of the shared steps, compiled once for each instruction set.
#include "simd/sweep.h"
#include "steps/candidates.h"
#include "steps/linear_mmse.h"

UNMIX_KERNEL_BEGIN

template <class T>
LinearMmse weigh_rows(const T* energies, const T* counts, std::size_t size, double v2, double noise,
                      const T* residual, T* weighted) {
  using W = Wide<T>;
  W rows = 0, weights = 0, gain = 0, noise_gain = 0;
  for (const auto at : sweep<T>(size)) {
    const W count = at.only(counts != nullptr ? at(counts) : W(1));
    const W weight = at.only(1 / mul_add(at(energies), v2, noise));
    const W row_gain = at(energies) * weight * count;
    if (residual != nullptr) at.put(weighted, weight * at(residual));
    rows += count;
    weights = mul_add(weight, count, weights);
    gain += row_gain;
    noise_gain = mul_add(row_gain, weight * noise, noise_gain);  // The square alone may overflow
  }
  return {noise, total(rows), total(weights), total(gain), total(noise_gain) / noise};
}

/// One snapshot at a time, so that memory is read in order. The first also updates the sparsity.
template <class E, bool kIsFirst>
HWY_INLINE void change_snapshot(const Candidates& from, const RankOneChange& change,
                                std::size_t snapshot, Candidates& to) {
  using V = Lane<double>;
  const double* directions[kParts<E>];
  const double* before[kParts<E>];
  double* after[kParts<E>];
  E coefficient;
  UNMIX_FOR(part, 0, kParts<E>) {
    directions[part] = change.direction[part];
    before[part] = from.quality(snapshot, part);
    after[part] = to.quality(snapshot, part);
    component(coefficient, part) = change.coefficients[snapshot * kParts<E> + part];
  }
  const V weight = change.weight;
  const double* const old_sparsity = from.sparsity;
  double* const sparsity = to.sparsity;
  double* const power = to.power;
  for (const auto at : sweep<double, V>(from.size)) {
    E direction, quality;
    UNMIX_FOR(part, 0, kParts<E>) {
      component(direction, part) = at(directions[part]);
      component(quality, part) = at(before[part]);
    }
    quality = mul_add(direction, coefficient, quality);
    UNMIX_FOR(part, 0, kParts<E>) at.put(after[part], component(quality, part));
    at.put(power, kIsFirst ? norm(quality) : norm_add(quality, at(power)));
    if (kIsFirst) at.put(sparsity, mul_add(norm(direction), weight, at(old_sparsity)));
  }
}

template <class E>
void change_candidates(const Candidates& from, const RankOneChange& change, Candidates& to) {
  change_snapshot<E, true>(from, change, 0, to);
  for (std::size_t l = 1; l < from.snapshots; ++l) change_snapshot<E, false>(from, change, l, to);
}

inline double weigh_candidates(const Candidates& candidates, const BayesFactors factors,
                               double* weights) {
  using W = Wide<double>;
  constexpr double kNever = -1e300;
  W peak = kNever;
  // Most columns explain far too little to count, which shows without a logarithm.
  const double most_left = factors.energy * std::exp(-factors.least_log_factor / factors.exponent);
  for (const auto at : sweep<double>(candidates.size)) {
    const W sparsity = at(candidates.sparsity);
    const W ratio = at(factors.multipliers) * factors.scale;
    const W growth = mul_add(ratio, sparsity, 1);
    const W left =
        max(factors.energy - ratio * at(candidates.power) / growth, factors.least_energy);
    const W margin = min(sparsity - at(factors.least_sparsity), most_left - left);
    const auto counts =
        at.only(select(at(candidates.qualities) * factors.sign >= 0, margin, 0)) > 0;
    W log_factor = kNever;
    if (any(counts)) {
      log_factor = select(counts,
                          mul_add(log(growth), -factors.dimensions,
                                  log(left * (1 / factors.energy)) * -factors.exponent),
                          kNever);
      peak = max(peak, log_factor);
    }
    at.put(weights, log_factor);
  }
  const double highest = std::max(largest(peak), kNever / 2);
  for (const auto at : sweep<double>(candidates.size))
    at.put(weights, any(at(weights) > kNever) ? exp(at(weights) - highest) : W(0));
  return highest;
}

UNMIX_KERNEL_END

namespace unmix {

template <class T, Isa kIsa>
LinearMmse LinearMmseKernels<T, kIsa>::weigh(const T* energies, const T* counts, std::size_t size,
                                             double v2, double noise, const T* residual,
                                             T* weighted) {
  return HWY_NAMESPACE::weigh_rows(energies, counts, size, v2, noise, residual, weighted);
}

template <Isa kIsa>
void CandidateKernels<kIsa>::change(const Candidates& from, const RankOneChange& change,
                                    Candidates& to) {
  using namespace HWY_NAMESPACE;
  from.parts == 1 ? change_candidates<Lane<double>>(from, change, to)
                  : change_candidates<Complex<Lane<double>>>(from, change, to);
}

template <Isa kIsa>
double CandidateKernels<kIsa>::weigh(const Candidates& candidates, const BayesFactors& factors,
                                     double* weights) {
  return HWY_NAMESPACE::weigh_candidates(candidates, factors, weights);
}

template struct LinearMmseKernels<float, HWY_NAMESPACE::kIsa>;
template struct LinearMmseKernels<double, HWY_NAMESPACE::kIsa>;
template struct CandidateKernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix
