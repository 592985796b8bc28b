// A tile's results, and their way out to the caller's arrays.
#pragma once

#include <numbers>

#include "core/lookahead.h"
#include "detect/symbols.h"
#include "simd/store_lanes.h"

UNMIX_KERNEL_BEGIN

/// The arrays are indexed by symbol, which is step * streams + stream.
template <class V>
class Results {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  UNMIX_HD Results(const Job& job, const Symbols<V>& symbols, std::size_t steps, Scratch& scratch)
      : bits(job.plan.bits_per_symbol),
        llr(scratch.take<V>(steps * job.streams * bits)),
        label(scratch.take<V>(steps * job.streams)),
        mean(scratch.take<C>(steps * job.streams)),
        variance(scratch.take<V>(steps * job.streams)),
        job_(job),
        symbols_(symbols) {
    // Nothing else writes the last LLRs of a smaller constellation, or a real symbol's other part.
    for (std::size_t i = 0; i < steps * job.streams * bits; ++i) llr[i] = 0;
    for (std::size_t symbol = 0; symbol < steps * job.streams; ++symbol) {
      label[symbol] = variance[symbol] = 0;
      mean[symbol] = zero<C>();
    }
    if (const auto* single = std::get_if<DetectionSpans<float>>(&job.out)) note_wanted(*single);
    if (const auto* full = std::get_if<DetectionSpans<double>>(&job.out)) note_wanted(*full);
    if (!wants_logits) return;
    logits = scratch.take<V>(steps * job.streams << bits);
    for (std::size_t i = 0; i < steps * job.streams << bits; ++i)
      logits[i] = -std::numeric_limits<T>::infinity();
  }

  /// The rows of a tile's LLRs, to be fetched while they are worked out.
  HWY_INLINE Lookahead lookahead(const Tile& tile) {
    if (tile.is_first_and_even(kResult))
      lines_ =
          CacheLines(llr_row_bytes_, 1, tile.lanes->spacing[kResult] * llr_row_bytes_, V::kWidth);
    return {lines_, llr_table_ + tile.start[kResult] * llr_row_bytes_,
            tile.stride[kResult] * llr_row_bytes_};
  }

  /// Makes these lanes say "nothing known".
  UNMIX_HD void forget(std::size_t step, MaskOf<V> failed) {
    for (std::size_t k = 0, symbol = step * job_.streams; k < job_.streams; ++k, ++symbol) {
      const Alphabet<T>& plane = symbols_.modulation(k).plane;
      for (std::size_t i = symbol * bits; i < (symbol + 1) * bits; ++i)
        llr[i] = select(failed, 0, llr[i]);
      label[symbol] = select(failed, 0, label[symbol]);
      mean[symbol] = select(failed, C(plane.mean.real(), plane.mean.imag()), mean[symbol]);
      variance[symbol] = select(failed, plane.variance, variance[symbol]);
      for (std::size_t j = 0; wants_logits && j < plane.points.size(); ++j) {
        V& logit = logits[(symbol << bits) + j];
        logit = select(failed, -std::numbers::ln2 * static_cast<double>(plane.bit_position.size()),
                       logit);
      }
    }
  }

  /// `clean` is whether no lane has a fault.
  UNMIX_HD void store(const Tile& tile, const Faults<V>* faults, bool clean) {
    if (wants_moments && !job_.plan.all_unit_energy) restore_constellation_gains(tile.steps);
    if (const auto* out = std::get_if<DetectionSpans<float>>(&job_.out)) {
      store_to(*out, tile.layout(kResult), faults, clean);
    } else if constexpr (!kIsSingle<V>) {
      store_to(*std::get_if<DetectionSpans<double>>(&job_.out), tile.layout(kResult), faults,
               clean);
    }
  }

  const std::size_t bits;
  V* const llr;  ///< Extrinsic until the priors are added on the way out
  V* const label;
  C* const mean;
  V* const variance;
  V* logits = nullptr;
  bool wants_logits = false;
  bool wants_llr = false;
  bool wants_symbols = false;
  bool wants_moments = false;

 private:
  template <class Out>
  UNMIX_HD void note_wanted(const DetectionSpans<Out>& out) {
    wants_llr = !out.llr.empty() || !out.extrinsic.empty() || !out.bits.empty() ||
                !out.quantised_llr.empty() || !out.quantised_extrinsic.empty();
    llr_table_ = out.llr.empty() ? reinterpret_cast<const std::byte*>(out.quantised_llr.data())
                                 : reinterpret_cast<const std::byte*>(out.llr.data());
    if (llr_table_ != nullptr)
      llr_row_bytes_ =
          static_cast<std::ptrdiff_t>(job_.streams * bits * (out.llr.empty() ? 1 : sizeof(Out)));
    wants_logits = !out.logits.empty();
    wants_symbols = !out.symbols.empty();
    wants_moments = !out.mean.empty() || !out.var.empty();
  }

  UNMIX_HD void restore_constellation_gains(std::size_t steps) {
    for (std::size_t k = 0; k < job_.streams; ++k) {
      const T gain = symbols_.modulation(k).gain;
      for (std::size_t symbol = k; symbol < steps * job_.streams; symbol += job_.streams) {
        mean[symbol] = mean[symbol] * gain;
        variance[symbol] *= gain * gain;
      }
    }
  }

  /// A tile with priors has one step.
  UNMIX_HD void add_priors(MaskOf<V> failed) {
    for (std::size_t k = 0; k < job_.streams; ++k) {
      for (const std::size_t position : symbols_.modulation(k).plane.bit_position) {
        llr[k * bits + position] += select(failed, 0, symbols_.prior_llr(k)[position]);
      }
    }
  }

  template <class Out>
  HWY_INLINE void store_llrs(std::span<Out> whole, std::span<std::int8_t> quantised,
                             const LaneLayout& rows) {
    const std::size_t count = job_.streams * bits;
    if (!quantised.empty()) {
      const V scale = job_.negates_llrs ? -job_.plan.llr_scale : job_.plan.llr_scale;
      store_bytes(llr, count, scale, rows, quantised.data());
    }
    if (whole.empty()) return;
    for (std::size_t i = 0; job_.negates_llrs && i < rows.steps * count; ++i) llr[i] = -llr[i];
    store_lanes(llr, count, rows, whole.data());
  }

  template <class Out>
  UNMIX_HD void store_to(const DetectionSpans<Out>& out, const LaneLayout& rows,
                         const Faults<V>* faults, bool clean) {
    const std::size_t streams = job_.streams;
    store_llrs(out.extrinsic, out.quantised_extrinsic, rows);
    if (symbols_.has_priors()) add_priors(faults->code > 0);
    store_llrs(out.llr, out.quantised_llr, rows);
    if (!out.bits.empty()) {
      for (std::size_t i = 0; i < rows.steps * streams * bits; ++i)
        llr[i] = select(llr[i] > 0, 1, 0);
      store_bytes(llr, streams * bits, V(1), rows, out.bits.data());
    }
    if (!out.symbols.empty()) store_lanes(label, streams, rows, out.symbols.data());
    if (!out.mean.empty())
      store_lanes(&mean->re, 2 * streams, rows, reinterpret_cast<Out*>(out.mean.data()));
    if (!out.var.empty()) store_lanes(variance, streams, rows, out.var.data());
    if (wants_logits) store_lanes(logits, streams << bits, rows, out.logits.data());
    if (!out.status.empty() && !(clean && job_.status_is_preset))
      store_bytes(&faults->code, 1, V(1), rows, out.status.data());
  }

  const Job& job_;
  const Symbols<V>& symbols_;
  const std::byte* llr_table_ = nullptr;
  std::ptrdiff_t llr_row_bytes_ = 0;
  CacheLines lines_;
};

UNMIX_KERNEL_END
