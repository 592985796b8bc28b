// TISTA (Ito, Takabe and Wadayama 2019) and learned VAMP, whose scalar step is the prior's own.
#pragma once

#include "steps/extrinsic.h"
#include "steps/linear_mmse.h"
#include "unfold/layer.h"

UNMIX_KERNEL_BEGIN

template <class T>
class PosteriorLayer : public Layer<T> {
 public:
  using Layer<T>::Layer;

 protected:
  Noisy<T> noisy(const Spot& spot) const { return {this->r(spot), this->note(spot).v1}; }

  /// Of the residual over the noise. It is about N times the iterate's mean squared error.
  double excess_energy(const Spot& spot) const {
    const T* const residual = this->residual(spot);
    return dot(residual, residual, this->rows_) -
           static_cast<double>(this->rows_) * this->engine_.noise;
  }

  void denoise(const Spot& spot) {
    this->note(spot).variance =
        this->engine_.prior->denoise_one({noisy(spot), {this->out(spot), this->tape_.work[0]}});
  }
};

template <class T>
class TistaLayer final : public PosteriorLayer<T> {
  using Layer<T>::engine_, Layer<T>::note, Layer<T>::residual, Layer<T>::rows_, Layer<T>::columns_;
  static constexpr double kLeastError = 1e-9;

 public:
  using PosteriorLayer<T>::PosteriorLayer;

  void weigh(const Spot& spot) override {
    const double step = this->positive(spot, kLogStep);
    note(spot).v2 =
        std::max(this->excess_energy(spot) / static_cast<double>(columns_), kLeastError);
    note(spot).v1 =
        note(spot).v2 * error_gain(step) + step * step * engine_.noise * engine_.trace_ww;
    scale<T>(step, residual(spot), rows_, this->weighted(spot));
  }
  void shrink(const Spot& spot) override { this->denoise(spot); }

  void shrink_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    adjoint.note.v1 = engine_.prior->pull_back(this->noisy(spot), 0, adjoint.out);
  }
  void weigh_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    const double step = this->positive(spot, kLogStep);
    const double v1_slope = 2 * (note(spot).v2 * (step * engine_.trace_zz - engine_.trace_z) +
                                 step * engine_.noise * engine_.trace_ww);
    adjoint.scalars[kLogStep] +=
        dot(adjoint.weighted, this->weighted(spot), rows_) + adjoint.note.v1 * v1_slope * step;
    const double energy_adjoint = note(spot).v2 > kLeastError ? adjoint.note.v1 * error_gain(step) /
                                                                    static_cast<double>(columns_)
                                                              : 0;
    combine<T>(step, adjoint.weighted, 2 * energy_adjoint, residual(spot), rows_, adjoint.residual);
  }

 private:
  /// |I - step WA|^2 / N.
  double error_gain(double step) const {
    return std::max(1 - 2 * step * engine_.trace_z + step * step * engine_.trace_zz, 0.0);
  }
};

/// The iterate is r2, except that the last layer gives the posterior mean.
template <class T>
class VampLayer final : public PosteriorLayer<T> {
  using W = Wide<T>;
  using Layer<T>::engine_, Layer<T>::note, Layer<T>::positive, Layer<T>::rows_, Layer<T>::columns_,
      Layer<T>::tape_;

 public:
  using PosteriorLayer<T>::PosteriorLayer;

  void weigh(const Spot& spot) override {
    Note& kept = note(spot);
    const T* const residual = this->residual(spot);
    // With few unknowns the predicted error can fall far behind the true one, which then grows
    // without bound. The residual shows that.
    const double predicted = spot.layer == 0 ? engine_.start_variance : kept.v2;
    const double excess = this->excess_energy(spot);
    const double shown = excess / (1.5 * static_cast<double>(columns_));
    kept.energy = shown > predicted ? excess : 0;
    kept.v2 = std::max(predicted, shown) * positive(spot, kLogV2Scale);
    T* const weighted = this->weighted(spot);
    const LinearMmse step =
        weigh_residual<T>(engine_.row_energy, rows_, kept.v2, engine_.noise, residual, weighted);
    kept.gain = step.gain;
    kept.v1 = positive(spot, kLogV1Scale) * step.error_variance(static_cast<double>(columns_));
    scale<T>(static_cast<double>(columns_) / kept.gain, weighted, rows_, weighted);
  }

  void shrink(const Spot& spot) override {
    this->denoise(spot);
    if (spot.last) return;
    const Extrinsic extrinsic(note(spot).variance, note(spot).v1);
    const double damping = this->scalar(spot, kDamping);
    const T* const x = tape_.x(spot.layer)[spot.signal];
    const T* const r = this->r(spot);
    T* const out = this->out(spot);
    for (const auto at : sweep<T>(columns_)) {
      at.put(out, mul_add(neg_mul_add(at(r), extrinsic.slope, at(out)),
                          (1 - damping) * extrinsic.boost, at(x) * damping));
    }
    tape_.note(spot.layer + 1, spot.signal).v2 = extrinsic.variance;
  }

  void shrink_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    if (spot.last) {
      adjoint.note.v1 = engine_.prior->pull_back(this->noisy(spot), 0, adjoint.out);
      return;
    }
    const double v1 = note(spot).v1;
    const Extrinsic extrinsic(note(spot).variance, v1);
    const double damping = this->scalar(spot, kDamping);
    const double along_x = dot(adjoint.out, tape_.x(spot.layer)[spot.signal], columns_);
    const double along_fresh =
        (dot(adjoint.out, this->out(spot), columns_) - damping * along_x) / (1 - damping);
    adjoint.scalars[kDamping] += along_x - along_fresh;
    combine<T>(1, adjoint.x, damping, adjoint.out, columns_, adjoint.x);

    const double v2_adjoint = adjoint.note.v2;
    const double slope_adjoint =
        extrinsic.slope != note(spot).variance / v1
            ? 0
            : extrinsic.boost *
                  ((1 - damping) * (along_fresh - dot(adjoint.out, this->r(spot), columns_)) +
                   v2_adjoint * v1 * extrinsic.boost);
    T* const mean_adjoint = tape_.work[0];
    scale<T>((1 - damping) * extrinsic.boost, adjoint.out, columns_, mean_adjoint);
    adjoint.note.v1 =
        engine_.prior->pull_back(this->noisy(spot), slope_adjoint / v1, mean_adjoint) +
        (v2_adjoint * extrinsic.variance - slope_adjoint * extrinsic.slope) / v1;
    combine<T>(1, mean_adjoint, -(1 - damping) * extrinsic.boost * extrinsic.slope, adjoint.out,
               columns_, adjoint.out);
  }

  void weigh_back(const Spot& spot, const Adjoints<T>& adjoint) override {
    const Note& kept = note(spot);
    const T* const weighted = this->weighted(spot);
    // The derivatives in ln v2, less their sign, of the gain, the weights and the weighted
    // residual.
    W gain = 0, weights = 0, through = 0, along = 0;
    for (const auto at : sweep<T>(rows_)) {
      const W weight = weight_at(at, kept.v2);
      const W fall = weight * at(engine_.row_energy) * kept.v2;
      const W given = at.only(at(adjoint.weighted) * at(weighted));
      gain = mul_add(fall * weight, at(engine_.row_energy), gain);
      weights = mul_add(fall, weight, weights);
      through = mul_add(fall, given, through);
      along += given;
      at.put(adjoint.residual,
             at(adjoint.weighted) * weight * (static_cast<double>(columns_) / kept.gain));
    }
    const double log_v1 = adjoint.note.v1 * kept.v1;
    const double log_v2 =
        ((total(along) + log_v1) * total(gain) -
         adjoint.note.v1 * positive(spot, kLogV1Scale) * engine_.noise * total(weights)) /
            kept.gain -
        total(through);
    adjoint.scalars[kLogV1Scale] += log_v1;
    adjoint.scalars[kLogV2Scale] += log_v2;
    const bool from_residual = kept.energy > 0;
    adjoint.note.v2 = from_residual ? 0 : log_v2 * positive(spot, kLogV2Scale) / kept.v2;
    if (from_residual)
      combine<T>(1, adjoint.residual, 2 * log_v2 / kept.energy, this->residual(spot), rows_,
                 adjoint.residual);
  }

 private:
  HWY_INLINE W weight_at(const Stretch<T, W>& at, double v2) const {
    return at.only(1 / mul_add(at(engine_.row_energy), v2, engine_.noise));
  }
};

UNMIX_KERNEL_END
