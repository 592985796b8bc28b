// y says only between which thresholds z + w lies.
#pragma once

#include <algorithm>

#include "core/refuse.h"
#include "model/likelihood/likelihood.h"
#include "model/truncation.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

template <class T>
class QuantisedLikelihood final : public Likelihood<T> {
  using V = Lane<T>;

 public:
  explicit QuantisedLikelihood(const Quantiser& quantiser) : thresholds_(quantiser.thresholds) {
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (thresholds_.empty() || !std::ranges::all_of(thresholds_, is_finite) ||
        std::ranges::adjacent_find(thresholds_, std::greater_equal()) != thresholds_.end()) {
      refuse("the quantiser's thresholds must be one or more finite numbers, ascending");
    }
  }

  bool reveals_scale() const override { return thresholds_ != std::vector{0.0}; }

  /// The lower edges of the cells, and then the upper. A value on a threshold belongs below it.
  void observe(std::span<const double> y, double scale, Padded<T>& edges) const override {
    const std::size_t stride = padded<T>(y.size());
    if (edges.empty()) edges = Padded<T>(2 * stride);
    for (std::size_t k = 0; k < y.size(); ++k) {
      const auto above = std::ranges::lower_bound(thresholds_, y[k]);
      edges.data()[k] =
          static_cast<T>(above == thresholds_.begin() ? -HUGE_VAL : above[-1] * scale);
      edges.data()[stride + k] =
          static_cast<T>(above == thresholds_.end() ? HUGE_VAL : *above * scale);
    }
  }

  Scores score(const T* edges, const T* predicted, double variance, std::size_t size,
               T* score) const override {
    const V precision = 1 / variance;
    V narrowing = 0;
    V energy = 0;
    V log_mass = 0;
    for (const auto at : sweep<T, V>(size)) {
      const V p = at(predicted);
      const auto inside = truncate<V>(p, variance, at(edges), at(edges + padded<T>(size)));
      const V slope = (inside.mean - p) * precision;
      at.put(score, slope);
      narrowing += at.only(neg_mul_add(inside.variance, precision, 1));
      energy += at.only(slope * slope);
      log_mass += at.only(neg_mul_add(norm(inside.mode - p), precision * 0.5, inside.log_mass));
    }
    const auto count = static_cast<double>(size);
    // The cells' probability falls as a Gaussian density does with the root of its squared error.
    const double inverse_squared_probability =
        2 * std::numbers::pi * variance * std::exp(-2 * total(log_mass) / count);
    return {std::max(total(narrowing) / count, 1e-6) / variance, total(energy) / count,
            inverse_squared_probability};
  }

 private:
  std::vector<double> thresholds_;
};

UNMIX_KERNEL_END
