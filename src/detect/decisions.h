// Turns a method's evidence into LLRs, symbols and moments.
#pragma once

#include "detect/results.h"
#include "model/gray_qam.h"

UNMIX_KERNEL_BEGIN

/// Evidence comes as a Gaussian message, as log-likelihoods or as weights, about an axis (`E` real)
/// or a stream (`E` complex). A stream's real axis is decided before its imaginary one.
template <class V>
class Decisions {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  UNMIX_HD Decisions(const Job& job, const Symbols<V>& symbols, std::size_t steps, Scratch& scratch)
      : symbols_(symbols),
        streams_(job.streams),
        exact_(job.plan.demap == Demap::kApp),
        results_(job, symbols, steps, scratch),
        evidence_(scratch.take<V>(std::size_t{1} << results_.bits)),
        sums_(scratch.take<LogSum<V>>(std::size_t{2} << results_.bits)),
        size_of_evidence_(scratch.take<V>(steps)) {
    for (std::size_t step = 0; step < steps; ++step) size_of_evidence_[step] = 0;
  }

  /// Decides every axis from the channel's message about it.
  UNMIX_HD void decide(const Gaussian<V>* messages) {
    for (std::size_t i = 0; i < symbols_.template unknowns<V>(); ++i) {
      const Slot slot = slot_of<V>(i);
      if (has_closed_form(slot.stream) && results_.wants_llr)
        closed_form(slot, messages[i], exact_);
      decide_axis(slot, messages[i]);
    }
  }

  /// Decides every stream of some steps from the channel's message about it. Runs of `held` steps
  /// have the same precisions.
  UNMIX_HD void decide(const Gaussian<C>* messages, std::size_t steps = 1, std::size_t held = 1) {
    const std::size_t streams = streams_;
    for (std::size_t k = 0; k < streams; ++k) {
      if (has_closed_form(k)) {
        const GrayMessages<C> batch{
            messages + k, llr_of(k), steps, streams, streams * results_.bits, held};
        if (results_.wants_llr) closed_form(k, batch, exact_);
        if (!wants_weights()) continue;
      }
      for (std::size_t step = 0; step < steps; ++step)
        decide_stream({step, k, 0}, messages[step * streams + k]);
    }
  }

  /// Decides an unknown from the log-likelihood of each of its values.
  template <class E>
  UNMIX_HD void decide_from_evidence(std::size_t unknown, const V* evidence) {
    record(slot_of<E>(unknown), symbols_.template posterior<E>(unknown), evidence);
  }

  /// Without priors: notes the max-log LLRs of a message, to stand in where weights fall short.
  template <class E>
  HWY_NOINLINE void approximate(std::size_t unknown, const Gaussian<E>& message) {
    const Slot slot = slot_of<E>(unknown);
    if (has_closed_form(slot.stream)) return closed_form(slot, message, false);
    const auto posterior = symbols_.template posterior<E>(unknown);
    posterior.score(message, evidence_);
    add_size(0, magnitude(evidence_, posterior.size()));
    posterior.extrinsics(evidence_, false, sums_, llr_of(slot.stream));
  }

  /// After `approximate`: decides an unknown from weights in proportion to its posterior.
  template <class E>
  HWY_INLINE void decide_from_weights(std::size_t unknown, AlphabetPosterior<E>& posterior,
                                      const FarLlr<V>& far) {
    const Slot slot = slot_of<E>(unknown);
    record_weights(slot, posterior);
    if (results_.wants_llr) posterior.sum_llrs(far, exact_, llr_of(slot.stream));
  }

  /// Writes the tile's results, and returns whether no lane has a fault. A caller that has seen
  /// none in `faults` says so, which spares a tile of cheap steps a look at each.
  UNMIX_HD bool store(const Tile& tile, Faults<V>* faults, bool faultless = false) {
    if (faultless && !is_sized_) {
      results_.store(tile, faults, true);
      return true;
    }
    bool clean = true;
    is_sized_ = false;
    // This leaves room for the LLRs, which are a few times the size of a message.
    constexpr T kLargest = std::numeric_limits<T>::max() / 64;
    for (std::size_t step = 0; step < tile.steps; ++step) {
      faults[step].require(size_of_evidence_[step] < kLargest, Status::kInvalidInput);
      size_of_evidence_[step] = 0;
      if (!any(faults[step].code > 0)) continue;
      results_.forget(step, faults[step].code > 0);
      clean = false;
    }
    results_.store(tile, faults, clean);
    return clean;
  }

  HWY_INLINE Lookahead lookahead(const Tile& tile) { return results_.lookahead(tile); }

  /// Instead of `store`.
  UNMIX_HD void discard() { size_of_evidence_[0] = 0; }

 private:
  struct Slot {
    std::size_t step;
    std::size_t stream;
    std::size_t part;
  };

  template <class E>
  HWY_INLINE Slot slot_of(std::size_t unknown) const {
    if constexpr (kIsComplex<E>) return {0, unknown, 0};
    return {0, symbols_.axis(unknown).stream, symbols_.axis(unknown).part};
  }
  HWY_INLINE std::size_t symbol_of(const Slot& slot) const {
    return slot.step * streams_ + slot.stream;
  }
  HWY_INLINE V* llr_of(std::size_t symbol) const { return results_.llr + symbol * results_.bits; }

  HWY_INLINE bool has_closed_form(std::size_t stream) const {
    return !symbols_.has_priors() && symbols_.modulation(stream).is_gray_qam;
  }

  HWY_INLINE void add_size(std::size_t step, V size) {
    size_of_evidence_[step] += size;
    is_sized_ = true;
  }

  HWY_INLINE bool wants_weights() const {
    return results_.wants_symbols || results_.wants_moments || results_.wants_logits;
  }

  template <class E>
  HWY_INLINE void closed_form(const Slot& slot, const Gaussian<E>& message, bool exact) {
    closed_form(slot.stream, GrayMessages<E>{&message, llr_of(slot.stream) + slot.part}, exact);
  }

  /// The messages are those of consecutive steps.
  template <class E>
  HWY_INLINE void closed_form(std::size_t stream, const GrayMessages<E>& batch, bool exact) {
    if (!any(!is_finite(gray_qam_llrs(symbols_.modulation(stream).axes[0], exact, batch)))) return;
    for (std::size_t step = 0; step < batch.count; ++step) {
      const Gaussian<E>& message = batch.messages[step * batch.stride];
      add_size(step, magnitude(&message.shift, 1) + message.precision);
    }
  }

  HWY_INLINE void decide_stream(Slot slot, const Gaussian<C>& message) {
    const Modulation<T>& modulation = symbols_.modulation(slot.stream);
    for (; slot.part < modulation.axes.size(); ++slot.part)
      decide_axis(slot, {component(message.shift, slot.part), message.precision});
    if (!modulation.axes.empty()) return;
    const auto posterior = symbols_.template posterior<C>(slot.stream);
    posterior.score(message, evidence_);
    record(slot, posterior, evidence_);
  }

  /// Where there is a closed form, its LLRs are in place already.
  HWY_NOINLINE void decide_axis(const Slot& slot, const Gaussian<V>& message) {
    const Alphabet<T>& alphabet = symbols_.modulation(slot.stream).axes[slot.part];
    if (!has_closed_form(slot.stream)) {
      const auto posterior = symbols_.template posterior<V>(alphabet, slot.stream);
      posterior.score(message, evidence_);
      return record(slot, posterior, evidence_);
    }
    if (!results_.wants_llr) add_size(slot.step, abs(message.shift) + message.precision);
    if (results_.wants_symbols)
      add_label(slot, gray_label(*alphabet.grid, message) * (slot.part == 0 ? 2 : 1));
    if (results_.wants_moments) add_moments(slot, pam_moments(*alphabet.grid, message));
    if (!results_.wants_logits) return;
    auto posterior = symbols_.template posterior<V>(alphabet, slot.stream);
    posterior.weigh(message);
    add_logits(slot, posterior);
  }

  template <class E>
  HWY_INLINE void record(const Slot& slot, AlphabetPosterior<E> posterior, const V* evidence) {
    add_size(slot.step, magnitude(evidence, posterior.size()));
    if (wants_weights()) posterior.weigh(evidence);
    record_weights(slot, posterior);
    if (results_.wants_llr) posterior.extrinsics(evidence, exact_, sums_, llr_of(symbol_of(slot)));
  }

  template <class E>
  HWY_INLINE void record_weights(const Slot& slot, const AlphabetPosterior<E>& posterior) {
    if (results_.wants_symbols) add_label(slot, posterior.likeliest_label());
    if (results_.wants_moments) add_moments(slot, posterior.moments());
    if (results_.wants_logits) add_logits(slot, posterior);
  }

  /// An axis settles some bits of the label, and its probability goes to every point with those.
  template <class E>
  HWY_NOINLINE void add_logits(const Slot& slot, AlphabetPosterior<E> posterior) {
    V* const logits = results_.logits + (symbol_of(slot) << results_.bits);
    const std::size_t points = symbols_.modulation(slot.stream).plane.points.size();
    const std::size_t free_bits = points - 1 - posterior.label(posterior.size() - 1);
    const V log_total = log(posterior.total_weight());
    for (std::size_t j = 0; j < posterior.size(); ++j) {
      const V log_share = log(posterior.weight(j)) - log_total;
      std::size_t rest = 0;
      do {
        V& logit = logits[posterior.label(j) + rest];
        logit = slot.part == 0 ? log_share : logit + log_share;
        rest = (rest - free_bits) & free_bits;  // The next subset of those bits
      } while (rest != 0);
    }
  }

  HWY_INLINE void add_label(const Slot& slot, V label) {
    V& sum = results_.label[symbol_of(slot)];
    sum = slot.part == 0 ? label : sum + label;
  }

  template <class E>
  HWY_INLINE void add_moments(const Slot& slot, const Moments<E>& moments) {
    const std::size_t symbol = symbol_of(slot);
    V& variance = results_.variance[symbol];
    variance = slot.part == 0 ? moments.variance : variance + moments.variance;
    if constexpr (kIsComplex<E>) {
      results_.mean[symbol] = moments.mean;
    } else {
      component(results_.mean[symbol], slot.part) = moments.mean;
    }
  }

  const Symbols<V>& symbols_;
  std::size_t streams_;
  bool exact_;
  Results<V> results_;
  V* evidence_;
  LogSum<V>* sums_;
  V* size_of_evidence_;  ///< At each step; a NaN or an infinity anywhere spoils it
  bool is_sized_ = false;
};

UNMIX_KERNEL_END
