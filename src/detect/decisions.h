// Turns a method's evidence into LLRs, symbols and moments, and writes them out.
#pragma once

#include "detect/symbols.h"

UNMIX_KERNEL_BEGIN

template <class V>
class Decisions {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  UNMIX_HD Decisions(const Job& job, const Symbols<V>& symbols, Scratch& scratch)
      : job_(job),
        symbols_(symbols),
        bits_(job.plan.bits_per_symbol),
        evidence_(scratch.take<V>(std::size_t{1} << bits_)),
        sums_(scratch.take<LogSum<V>>(std::size_t{2} << bits_)),
        llr_(scratch.take<V>(job.streams * bits_)),
        label_(scratch.take<V>(job.streams)),
        mean_(scratch.take<C>(job.streams)),
        variance_(scratch.take<V>(job.streams)) {
    if (const auto* single = std::get_if<DetectionSpans<float>>(&job.out)) note_wanted(*single);
    if (const auto* full = std::get_if<DetectionSpans<double>>(&job.out)) note_wanted(*full);
  }

  UNMIX_HD void clear() {
    size_of_evidence_ = 0;
    for (std::size_t i = 0; i < job_.streams * bits_; ++i) llr_[i] = 0;
    for (std::size_t k = 0; k < job_.streams; ++k) {
      label_[k] = variance_[k] = 0;
      mean_[k] = zero<C>();
    }
  }

  /// Decides an axis from the channel's message about it.
  HWY_INLINE void decide(std::size_t unknown, const Gaussian<V>& message) {
    decide_axis(symbols_.axis(unknown), message);
  }

  /// Decides a stream from the channel's message about it.
  HWY_INLINE void decide(std::size_t stream, const Gaussian<C>& message) {
    const Modulation<T>& modulation = symbols_.modulation(stream);
    for (std::size_t part = 0; part < modulation.axes.size(); ++part) {
      decide_axis({stream, part}, {component(message.shift, part), message.precision});
    }
    if (!modulation.axes.empty()) return;
    symbols_.template posterior<C>(modulation.plane, stream).score(message, evidence_);
    decide_stream(stream, evidence_);
  }

  /// Decides an axis from the log-likelihood of each of its levels.
  UNMIX_HD void decide_axis(std::size_t unknown, const V* evidence) {
    const Axis& axis = symbols_.axis(unknown);
    record(symbols_.template alphabet<V>(unknown), axis.stream, evidence,
           component(mean_[axis.stream], axis.part));
  }

  /// Decides a stream from the log-likelihood of each of its points.
  UNMIX_HD void decide_stream(std::size_t stream, const V* evidence) {
    record(symbols_.modulation(stream).plane, stream, evidence, mean_[stream]);
  }

  /// Writes the block's results. A lane with a fault says "nothing known".
  UNMIX_HD void store(const Place* block, Faults<V>& faults) {
    faults.require(is_finite(size_of_evidence_), Status::kInvalidInput);
    const auto failed = faults.code > 0;
    if (any(failed)) forget(failed);
    if (!job_.plan.all_unit_energy) restore_constellation_gains();
    const LaneOffsets<V> rows = offsets_of<V>(block, kResult);
    if (const auto* out = std::get_if<DetectionSpans<float>>(&job_.out)) {
      store_to(*out, rows, faults);
    } else if constexpr (!kIsSingle<V>) {
      store_to(*std::get_if<DetectionSpans<double>>(&job_.out), rows, faults);
    }
  }

 private:
  template <class Out>
  UNMIX_HD void note_wanted(const DetectionSpans<Out>& out) {
    wants_llr_ = !out.llr.empty() || !out.extrinsic.empty() || !out.bits.empty();
    wants_symbols_ = !out.symbols.empty();
    wants_moments_ = !out.mean.empty() || !out.var.empty();
  }

  UNMIX_HD void decide_axis(const Axis& axis, const Gaussian<V>& message) {
    const Alphabet<T>& alphabet = symbols_.modulation(axis.stream).axes[axis.part];
    symbols_.template posterior<V>(alphabet, axis.stream).score(message, evidence_);
    record(alphabet, axis.stream, evidence_, component(mean_[axis.stream], axis.part));
  }

  template <class E>
  HWY_INLINE void record(const Alphabet<T>& alphabet, std::size_t stream, const V* evidence,
                         E& mean) {
    size_of_evidence_ += magnitude(evidence, alphabet.points.size());
    AlphabetPosterior<E> posterior = symbols_.template posterior<E>(alphabet, stream);
    if (wants_symbols_ || wants_moments_) posterior.weigh(evidence);
    if (wants_symbols_) label_[stream] += posterior.likeliest_label();
    if (wants_moments_) {
      const Moments<E> moments = posterior.moments();
      mean = moments.mean;
      variance_[stream] += moments.variance;
    }
    if (wants_llr_) {
      posterior.extrinsics(evidence, job_.plan.demap == Demap::kApp, sums_, llr_ + stream * bits_);
    }
  }

  UNMIX_HD void forget(MaskOf<V> failed) {
    for (std::size_t i = 0; i < job_.streams * bits_; ++i) llr_[i] = select(failed, 0, llr_[i]);
    for (std::size_t k = 0; k < job_.streams; ++k) {
      const Alphabet<T>& plane = symbols_.modulation(k).plane;
      label_[k] = select(failed, 0, label_[k]);
      mean_[k] = select(failed, C(plane.mean.real(), plane.mean.imag()), mean_[k]);
      variance_[k] = select(failed, plane.variance, variance_[k]);
    }
  }

  UNMIX_HD void restore_constellation_gains() {
    for (std::size_t k = 0; k < job_.streams; ++k) {
      const T gain = symbols_.modulation(k).gain;
      mean_[k] = mean_[k] * gain;
      variance_[k] *= gain * gain;
    }
  }

  UNMIX_HD void add_priors(MaskOf<V> failed) {
    for (std::size_t k = 0; k < job_.streams; ++k) {
      for (const std::size_t position : symbols_.modulation(k).plane.bit_position) {
        llr_[k * bits_ + position] += select(failed, 0, symbols_.prior_llr(k)[position]);
      }
    }
  }

  template <class Out>
  UNMIX_HD void store_to(const DetectionSpans<Out>& out, const LaneOffsets<V>& rows,
                         const Faults<V>& faults) {
    const std::size_t streams = job_.streams;
    const std::size_t bits = streams * bits_;
    if (!out.extrinsic.empty()) store_lanes(llr_, bits, rows, out.extrinsic.data());
    if (symbols_.has_priors()) add_priors(faults.code > 0);
    if (!out.llr.empty()) store_lanes(llr_, bits, rows, out.llr.data());
    if (!out.bits.empty()) {
      for (std::size_t i = 0; i < bits; ++i) llr_[i] = select(llr_[i] > 0, 1, 0);
      store_lanes(llr_, bits, rows, out.bits.data());
    }
    if (!out.symbols.empty()) store_lanes(label_, streams, rows, out.symbols.data());
    if (!out.mean.empty()) {
      store_lanes(&mean_->re, 2 * streams, rows, reinterpret_cast<Out*>(out.mean.data()));
    }
    if (!out.var.empty()) store_lanes(variance_, streams, rows, out.var.data());
    store_lanes(&faults.code, 1, rows, reinterpret_cast<std::uint8_t*>(out.status.data()));
  }

  const Job& job_;
  const Symbols<V>& symbols_;
  std::size_t bits_;
  bool wants_llr_ = false;
  bool wants_symbols_ = false;
  bool wants_moments_ = false;
  V size_of_evidence_;
  V* evidence_;
  LogSum<V>* sums_;
  V* llr_;  ///< Extrinsic until the priors are added on the way out
  V* label_;
  C* mean_;
  V* variance_;
};

UNMIX_KERNEL_END
