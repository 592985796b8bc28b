// Takes blocks through the decoder: undoes the rate matching, iterates until the checks hold, and
// writes the results.
#pragma once

#include <algorithm>

#include "code/interleaver.h"
#include "code/kernels.h"
#include "code/layers.h"
#include "code/llr_step.h"
#include "code/soft_values.h"
#include "core/parallel.h"

UNMIX_KERNEL_BEGIN

/// A block that is done gives its slot to the next at once, so that none waits for another.
template <Llr T>
class Decoder {
  using Count = code::Count;

 public:
  Decoder(const code::DecodeJob<T>& job, std::size_t blocks, Scratch& scratch)
      : job_(job),
        plan_(job.plan),
        schedule_(plan_.schedule),
        z_(schedule_.z),
        slot_count_(std::min(schedule_.slots, blocks)),
        layers_(schedule_, slot_count_, scratch),
        word_(scratch.take<Count>(plan_.graph.columns() * z_ + schedule_.column_stride())),
        sent_(scratch.take<Count>(plan_.length)),
        selected_(scratch.take<Count>(plan_.length)) {
    for (std::size_t i = 0; i < slot_count_; ++i)
      slots_[i] = {.index = i, .received = scratch.take<Count>(plan_.length)};
  }

  /// Returns how many of these blocks are not `kOk`.
  std::size_t decode(std::size_t next, std::size_t end) {
    while (true) {
      std::size_t in_use = 0;
      for (Slot& slot : std::span(slots_, slot_count_)) {
        while (!slot.is_busy && next < end) start(slot, next++);
        if (slot.is_busy) in_use = slot.index + 1;
      }
      if (in_use == 0) return failures_;
      heartbeat();
      layers_.iterate(in_use);
      for (Slot& slot : std::span(slots_, in_use)) {
        if (slot.is_busy) finish_if_done(slot);
      }
    }
  }

 private:
  struct Slot {
    std::size_t index = 0;
    Count* received = nullptr;  ///< In the order of the rate matching, before interleaving
    bool is_busy = false;
    std::size_t block = 0;
    float scale = 0;  ///< The counts in a unit of the caller's
    int iterations = 0;
  };

  float scale_for(const T* llr) const {
    double step = 1;
    if constexpr (!Precision<T>)
      step = job_.options.llr_step ? *job_.options.llr_step
                                   : code::estimate_llr_step({llr, plan_.length}, plan_.k);
    return static_cast<float>((job_.negates_llrs ? step : -step) * code::kCountsPerNat);
  }

  void start(Slot& slot, std::size_t block) {
    const T* const llr = job_.llr + block * plan_.length;
    slot = {slot.index, slot.received, true, block, scale_for(llr), 0};
    const bool is_interleaved = plan_.bits_per_symbol > 1;
    if (!to_counts(llr, plan_.length, slot.scale, is_interleaved ? sent_ : slot.received))
      return write_nothing_known(slot);
    if (is_interleaved) deinterleave(plan_, sent_, slot.received);

    std::fill_n(word_, plan_.graph.columns() * z_, 0);
    std::fill(word_ + plan_.k, word_ + plan_.graph.message_columns * z_, code::kKnown);
    for (const code::Run& run : plan_.runs)
      combine(slot.received + run.first, run.count, word_ + run.position);
    if (job_.out.state.empty()) {
      std::fill_n(layers_.messages(slot.index), schedule_.messages_a_slot(), 0);
    } else {
      restore_messages(slot);
    }
    for (std::size_t j = 0; j < plan_.graph.columns(); ++j) {
      Count* const column = layers_.column(slot.index, j);
      const std::size_t rotation = schedule_.rotations[j];
      copy_registers(word_ + j * z_ + rotation, z_ - rotation, column);
      copy_registers(word_ + j * z_, rotation, column + z_ - rotation);
      copy_registers(column, std::min(z_, code::Schedule::kStrip), column + z_);
    }
  }

  /// It is quicker than `memcpy` on short columns, and may go up to a register past their ends.
  static HWY_INLINE void copy_registers(const Count* from, std::size_t size, Count* to) {
    for (std::size_t i = 0; i < size; i += Counts::kWidth) Counts::load(from + i).store(to + i);
  }

  /// The caller's state is [block][edge][check].
  Count* saved_messages(const Slot& slot, std::size_t edge) const {
    return &job_.out.state[slot.block * plan_.state_size() + edge * z_];
  }

  /// Also turns what was received into the posteriors that go with the messages.
  void restore_messages(const Slot& slot) const {
    for (std::size_t edge = 0; edge < schedule_.steps.size(); ++edge) {
      const Count* const saved = saved_messages(slot, edge);
      const std::size_t shift = schedule_.steps[edge].shift;
      Count* const bits = word_ + schedule_.steps[edge].column * z_;
      std::transform(bits + shift, bits + z_, saved, bits + shift, std::plus());
      std::transform(bits, bits + shift, saved + z_ - shift, bits, std::plus());
      std::copy_n(saved, z_, layers_.messages(slot.index, edge));
    }
  }

  void finish_if_done(Slot& slot) {
    const bool is_last = ++slot.iterations == job_.options.iterations;
    if (!is_last && !job_.options.stop_early) return;
    const bool has_converged = layers_.checks_hold(slot.index) && is_decided(slot);
    if (has_converged || is_last) write(slot, has_converged ? Status::kOk : Status::kNotConverged);
  }

  /// Bits of which nothing is known read as 0, and a word of zeros satisfies every check.
  bool is_decided(const Slot& slot) const {
    for (std::size_t first = 0; first < z_; first += Counts::kWidth) {
      Counts least = 1;
      for (std::size_t j = 0; j < plan_.graph.message_columns; ++j)
        least = min(least, abs(Counts::load(layers_.column(slot.index, j) + first)));
      if (any(equal(least, 0) & first_lanes<Count>(z_ - first))) return false;
    }
    return true;
  }

  void write(Slot& slot, Status status) {
    const DecodingSpans<T>& out = job_.out;
    const std::size_t k = plan_.k;
    const std::size_t columns = out.extrinsic.empty() ? divide_up(k, z_) : plan_.graph.columns();
    for (std::size_t j = 0; j < columns; ++j) {
      const Count* const column = layers_.column(slot.index, j);
      const std::size_t rotation = schedule_.rotations[j];
      copy_registers(column + z_ - rotation, rotation, word_ + j * z_);
      copy_registers(column, z_ - rotation, word_ + j * z_ + rotation);
    }
    if (!out.bits.empty()) to_bits(word_, k, &out.bits[slot.block * k]);
    if (!out.llr.empty()) from_counts(word_, k, slot.scale, &out.llr[slot.block * k]);
    if (!out.extrinsic.empty()) write_extrinsic(slot, &out.extrinsic[slot.block * plan_.length]);
    for (std::size_t edge = 0; !out.state.empty() && edge < schedule_.steps.size(); ++edge)
      std::copy_n(layers_.messages(slot.index, edge), z_, saved_messages(slot, edge));
    finish(slot, status);
  }

  void write_extrinsic(const Slot& slot, T* extrinsic) {
    for (const code::Run& run : plan_.runs)
      subtract(word_ + run.position, slot.received + run.first, run.count, selected_ + run.first);
    const bool is_interleaved = plan_.bits_per_symbol > 1;
    if (is_interleaved) interleave(plan_, selected_, sent_);
    from_counts(is_interleaved ? sent_ : selected_, plan_.length, slot.scale, extrinsic);
  }

  void write_nothing_known(Slot& slot) {
    const auto clear = [&](auto array, std::size_t size) {
      if (!array.empty()) std::ranges::fill(array.subspan(slot.block * size, size), 0);
    };
    clear(job_.out.bits, plan_.k);
    clear(job_.out.llr, plan_.k);
    clear(job_.out.extrinsic, plan_.length);
    finish(slot, Status::kInvalidInput);
  }

  void finish(Slot& slot, Status status) {
    slot.is_busy = false;
    if (!job_.out.iterations.empty()) job_.out.iterations[slot.block] = slot.iterations;
    if (!job_.out.status.empty()) job_.out.status[slot.block] = status;
    if (status != Status::kOk) ++failures_;
  }

  const code::DecodeJob<T>& job_;
  const code::Plan& plan_;
  const code::Schedule& schedule_;
  std::size_t z_;
  std::size_t slot_count_;
  Layers layers_;
  Slot slots_[code::Schedule::kMostSlots];
  Count* word_;      ///< The graph's bits in their own order
  Count* sent_;      ///< The codeword's, interleaved
  Count* selected_;  ///< The codeword's, not interleaved
  std::size_t failures_ = 0;
};

UNMIX_KERNEL_END
