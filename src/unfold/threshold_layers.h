// LISTA (Gregor and LeCun 2010), with S = I - BA, and LAMP (Borgerding, Schniter and Rangan 2017).
#pragma once

#include "model/soft_threshold.h"
#include "unfold/layer.h"

UNMIX_KERNEL_BEGIN

template <class T>
class ThresholdLayer : public Layer<T> {
  using W = Wide<T>;

 public:
  using Layer<T>::Layer;

 protected:
  /// out = scale soft(r, threshold).
  void soft(const Spot& spot, double threshold, double scale) {
    const T* const r = this->r(spot);
    T* const out = this->out(spot);
    W active = 0;
    for (const auto at : sweep<T>(this->columns_)) {
      const Shrunk<W> shrunk(at.only(at(r)), threshold, this->engine_.parts);
      at.put(out, shrunk.value * scale);
      active += shrunk.slope;
    }
    this->note(spot).active = total(active);
  }

  /// Returns the derivative in the logarithm of the threshold.
  double soft_back(const Spot& spot, double threshold, double scale, double active_adjoint,
                   T* adjoint) {
    const std::size_t parts = this->engine_.parts;
    // A real element's slope is 0 or 1, whatever r and the threshold; a complex one's is not.
    const double slope_adjoint = parts == 2 ? active_adjoint : 0;
    const T* const r = this->r(spot);
    W sum = 0;
    for (const auto at : sweep<T>(this->columns_)) {
      const W value = at.only(at(r));
      const W modulus = parts == 1 ? abs(value) : sqrt(sum_of_parts(value * value, 2));
      const W inverse = select(modulus > threshold, 1 / modulus, 0);
      const W direction = value * inverse;
      const W given = at.only(at(adjoint)) * scale;
      const W radial = mul_add(inverse, slope_adjoint, sum_of_parts(direction * given, parts));
      at.put(adjoint,
             select(modulus > threshold,
                    mul_add(mul_add(direction, radial, -given), inverse * threshold, given), 0));
      sum += radial;
    }
    return -threshold * total(sum) / static_cast<double>(parts);
  }
};

template <class T>
class ListaLayer final : public ThresholdLayer<T> {
  using Layer<T>::positive, Layer<T>::rows_;

 public:
  using ThresholdLayer<T>::ThresholdLayer;

  void weigh(const Spot& spot) override {
    scale<T>(positive(spot, kLogStep), this->residual(spot), rows_, this->weighted(spot));
  }
  void shrink(const Spot& spot) override { this->soft(spot, positive(spot, kLogThreshold), 1); }

  void shrink_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    adjoint.scalars[kLogThreshold] +=
        this->soft_back(spot, positive(spot, kLogThreshold), 1, 0, adjoint.out);
  }
  void weigh_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    adjoint.scalars[kLogStep] += dot(adjoint.weighted, this->weighted(spot), rows_);
    scale<T>(positive(spot, kLogStep), adjoint.weighted, rows_, adjoint.residual);
  }
};

/// The weighted residual is AMP's v, with its Onsager term.
template <class T>
class LampLayer final : public ThresholdLayer<T> {
  using Layer<T>::positive, Layer<T>::note, Layer<T>::weighted, Layer<T>::rows_;

 public:
  using ThresholdLayer<T>::ThresholdLayer;

  void weigh(const Spot& spot) override {
    if (spot.layer == 0) {
      std::copy_n(this->residual(spot), rows_, weighted(spot));
    } else {
      combine<T>(1, this->residual(spot), onsager(before(spot)), weighted(before(spot)), rows_,
                 weighted(spot));
    }
    note(spot).energy = dot(weighted(spot), weighted(spot), rows_) + 1e-30;
  }
  void shrink(const Spot& spot) override {
    this->soft(spot, threshold(spot), positive(spot, kLogBeta));
  }

  void shrink_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    const double beta = positive(spot, kLogBeta);
    const double onsager_adjoint = spot.last ? 0 : dot(adjoint.residual, weighted(spot), rows_);
    adjoint.scalars[kLogBeta] +=
        dot(adjoint.out, this->out(spot), this->columns_) + onsager_adjoint * onsager(spot);
    const double log_threshold =
        this->soft_back(spot, threshold(spot), beta,
                        onsager_adjoint * beta / static_cast<double>(rows_), adjoint.out);
    adjoint.scalars[kLogAlpha] += log_threshold;
    adjoint.note.energy = log_threshold / (2 * note(spot).energy);
  }
  void weigh_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    combine<T>(1, adjoint.weighted, spot.last ? 0 : onsager(spot), adjoint.residual, rows_,
               adjoint.residual);
    combine<T>(1, adjoint.residual, 2 * adjoint.note.energy, weighted(spot), rows_,
               adjoint.residual);
  }

 private:
  static Spot before(const Spot& spot) { return {spot.layer - 1, spot.signal, false}; }
  /// The weight of this layer's v in the next.
  double onsager(const Spot& spot) const {
    return positive(spot, kLogBeta) * note(spot).active / static_cast<double>(rows_);
  }
  double threshold(const Spot& spot) const {
    return positive(spot, kLogAlpha) *
           std::sqrt(note(spot).energy * static_cast<double>(this->engine_.parts) /
                     static_cast<double>(rows_));
  }
};

UNMIX_KERNEL_END
