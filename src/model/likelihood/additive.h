// y = z + w.
#pragma once

#include "model/likelihood/likelihood.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

template <class T>
class AdditiveLikelihood final : public Likelihood<T> {
 public:
  bool is_additive() const override { return true; }

  void observe(std::span<const double> y, double scale, Padded<T>& observed) const override {
    if (observed.empty()) observed = Padded<T>(y.size());
    for (std::size_t k = 0; k < y.size(); ++k) observed.data()[k] = static_cast<T>(y[k] * scale);
  }

  Scores score(const T* y, const T* predicted, double variance, std::size_t size,
               T* score) const override {
    Wide<T> energy = 0;
    for (const auto at : sweep<T>(size)) {
      const Wide<T> error = at.only(at(y) - at(predicted));
      energy = mul_add(error, error, energy);
      at.put(score, error * (1 / variance));
    }
    const double mean_square = total(energy) / static_cast<double>(size);
    return {1 / variance, mean_square / (variance * variance), mean_square};
  }
};

UNMIX_KERNEL_END
