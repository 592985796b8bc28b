// One iteration of layered sum-product decoding. A layer is a row of the base graph, whose Z checks
// share no bit and so take a lane each. With L a bit's posterior and r a check's message to it:
//
//   1. q = L - r                      what the bit knows without this check
//   2. r = [+] of the other bits' q   where a [+] b = 2 atanh(tanh(a/2) tanh(b/2))
//   3. L = q + r
//
// Eq. 2 is followed as it stands for the check's least sure bit. The others get the [+] of all the
// q, their own included, which changes little since it is not the least. That is the rule known as
// approximate min*, and takes one [+] an edge where the exact one takes three.
#pragma once

#include <span>

#include "code/fixed_point.h"
#include "code/schedule.h"
#include "core/scratch.h"
#include "simd/integers.h"

UNMIX_KERNEL_BEGIN

using Counts = Lane<code::Count>;

/// a [+] b for a, b >= 0. It is min(a, b) - f(|a - b|) + f(a + b), where f(x) = ln(1 + e^-x) is
/// taken to be max(0.6 - x / 4, 0), and so the middle one of three straight lines.
HWY_INLINE Counts box_plus(Counts a, Counts b) {
  constexpr int kIntercept = 6 * code::kCountsPerNat / 10;
  const Counts low = min(a, b);
  const Counts sloping = excess(average(average(a, b), low), Counts(kIntercept));
  return max(min(sloping, low), average(low, Counts(0)));
}

/// The posteriors and messages of the blocks in the slots, laid out as `Schedule` says.
class Layers {
  using Count = code::Count;
  using Schedule = code::Schedule;
  static constexpr std::size_t kStrip = Schedule::kStrip;
  static constexpr std::size_t kRegistersAStrip = kStrip / Counts::kWidth;
  /// Each [+] waits for the last, so four registers' worth are needed to keep the core busy.
  static constexpr std::size_t kStripsAtOnce = 4 / kRegistersAStrip;

 public:
  Layers(const Schedule& schedule, std::size_t slots, Scratch& scratch)
      : schedule_(schedule),
        z_(schedule.z),
        posteriors_(scratch.take<Count>(slots * schedule.posteriors_a_slot())),
        messages_(scratch.take<Count>(slots * schedule.messages_a_slot())),
        checks_(scratch.take<Check>(slots * schedule.strips_a_block * kRegistersAStrip)) {}

  HWY_INLINE Count* column(std::size_t slot, std::size_t j) const {
    return posteriors_ + slot * schedule_.posteriors_a_slot() + j * schedule_.column_stride();
  }
  HWY_INLINE Count* messages(std::size_t slot, std::size_t edge = 0) const {
    return messages_ + slot * schedule_.messages_a_slot() + edge * schedule_.padded_z();
  }

  /// Visits every layer once, in the first `slots` slots.
  HWY_NOINLINE void iterate(std::size_t slots) const {
    const std::size_t strips = slots * schedule_.strips_a_block;
    Layer layer{0, 0};
    for (const std::size_t degree : schedule_.degrees) {
      layer = {layer.end, layer.end + degree};
      in_tiles(strips, [&](auto size, std::size_t strip)
                           HWY_ATTR UNMIX_INLINE { gather<size>(layer, strip); });
      in_tiles(strips, [&](auto size, std::size_t strip)
                           HWY_ATTR UNMIX_INLINE { scatter<size>(layer, strip); });
    }
  }

  /// Whether the decisions in a slot satisfy every check.
  bool checks_hold(std::size_t slot) const {
    Layer layer{0, 0};
    for (const std::size_t degree : schedule_.degrees) {
      layer = {layer.end, layer.end + degree};
      for (std::size_t first = 0; first < z_; first += Counts::kWidth) {
        Counts parity = 0;
        for (const Schedule::Step& step : steps_of(layer)) {
          const std::size_t bit = first + step.shift_at_rest;
          parity = parity ^ Counts::load(column(slot, step.column) + (bit < z_ ? bit : bit - z_));
        }
        if (any((parity < 0) & first_lanes<Count>(z_ - first))) return false;
      }
    }
    return true;
  }

 private:
  /// Its edges.
  struct Layer {
    std::size_t first;
    std::size_t end;
  };

  struct Check {
    Counts least;   ///< The smallest |q|
    Counts others;  ///< The [+] of the other |q|
    Counts parity;  ///< In the sign bit
  };

  HWY_INLINE std::span<const Schedule::Step> steps_of(Layer layer) const {
    return {schedule_.steps.data() + layer.first, layer.end - layer.first};
  }

  /// Calls `visit(strips, first strip)` for each tile. A column's last strip may run into the copy
  /// of its first, so the first comes last.
  template <std::size_t kStrips = kStripsAtOnce, class Visit>
  static HWY_INLINE void in_tiles(std::size_t end, const Visit& visit) {
    for (; end >= kStrips; end -= kStrips)
      visit(std::integral_constant<std::size_t, kStrips>{}, end - kStrips);
    if constexpr (kStrips > 1) in_tiles<kStrips - 1>(end, visit);
  }

  /// Calls `visit(register, its strip, its first check in that strip)` for those of a tile.
  template <std::size_t kStrips, class Visit>
  static HWY_INLINE void for_registers(const Visit& visit) {
    UNMIX_FOR(i, 0, kStrips * kRegistersAStrip)
      visit(i, i / kRegistersAStrip, i % kRegistersAStrip * Counts::kWidth);
  }

  /// Eq. 1, whose q takes the place of the message, and the sums of Eq. 2.
  template <std::size_t kStrips>
  HWY_INLINE void gather(Layer layer, std::size_t first) const {
    const std::size_t strips = schedule_.strips.size();
    const std::size_t stride = schedule_.padded_z();
    const std::uint16_t* reads = &schedule_.reads[layer.first * strips + first];
    const Count* const posteriors = posteriors_;
    Count* messages[kStrips];
    UNMIX_FOR(s, 0, kStrips) messages[s] = messages_ + schedule_.strips[first + s].messages;
    std::size_t at = layer.first * stride;
    const auto incoming = [&](std::size_t s, std::size_t check) HWY_ATTR UNMIX_INLINE {
      Count* const message = messages[s] + at + check;
      const Counts q = Counts::load(posteriors + reads[s] + check) - Counts::load(message);
      q.store(message);
      return q;
    };
    Check sums[kStrips * kRegistersAStrip];
    for_registers<kStrips>([&](auto i, auto s, auto check) HWY_ATTR UNMIX_INLINE {
      const Counts q = incoming(s, check);
      sums[i] = {abs(q), code::kMostMessage, q};
    });
    for (std::size_t edge = layer.first + 1; edge < layer.end; ++edge) {
      reads += strips;
      at += stride;
      for_registers<kStrips>([&](auto i, auto s, auto check) HWY_ATTR UNMIX_INLINE {
        const Counts q = incoming(s, check);
        const auto [least, others, parity] = sums[i];
        sums[i] = {min(least, abs(q)), box_plus(others, max(least, abs(q))), parity ^ q};
      });
    }
    UNMIX_FOR(i, 0, kStrips * kRegistersAStrip) checks_[first * kRegistersAStrip + i] = sums[i];
  }

  /// Eqs. 2 and 3.
  template <std::size_t kStrips>
  HWY_INLINE void scatter(Layer layer, std::size_t first) const {
    constexpr std::size_t kSize = kStrips * kRegistersAStrip;
    Counts least[kSize], to_least[kSize], to_others[kSize];
    UNMIX_FOR(i, 0, kSize) {
      const Check& check = checks_[first * kRegistersAStrip + i];
      least[i] = check.least;
      to_least[i] = negate_where(check.parity < 0, check.others);
      to_others[i] = negate_where(check.parity < 0, box_plus(check.others, check.least));
    }
    Count* messages[kStrips];
    Count* posteriors[kStrips];
    unsigned firsts = 0;  // A bit for each strip
    UNMIX_FOR(s, 0, kStrips) {
      const Schedule::Strip& strip = schedule_.strips[first + s];
      messages[s] = messages_ + strip.messages;
      posteriors[s] = posteriors_ + strip.posteriors;
      firsts |= static_cast<unsigned>(strip.is_first) << s;
    }
    const std::size_t z = z_;
    const std::size_t stride = schedule_.padded_z();
    const std::size_t column_stride = schedule_.column_stride();
    std::size_t at = layer.first * stride;
    for (const Schedule::Step& step : steps_of(layer)) {
      const std::size_t column = step.column * column_stride;
      Counts updated[kSize];
      for_registers<kStrips>([&](auto i, auto s, auto check) HWY_ATTR UNMIX_INLINE {
        const Counts q = Counts::load(messages[s] + at + check);
        const Counts r =
            negate_where(q < 0, select(equal(abs(q), least[i]), to_least[i], to_others[i]));
        r.store(messages[s] + at + check);
        updated[i] = q + r;
        updated[i].store(posteriors[s] + column + check);
      });
      at += stride;
      if (firsts == 0) continue;
      for_registers<kStrips>([&](auto i, auto s, auto check) HWY_ATTR UNMIX_INLINE {
        if (((firsts >> s) & 1U) != 0) updated[i].store(posteriors[s] + column + z + check);
      });
    }
  }

  const Schedule& schedule_;
  std::size_t z_;
  Count* posteriors_;
  Count* messages_;
  Check* checks_;
};

UNMIX_KERNEL_END
