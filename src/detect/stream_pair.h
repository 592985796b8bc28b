// Two QAM streams, next to exactly. For each stream in turn:
//
//   1. |y - Hx|^2 splits into the stream's distance from its ZF estimate, and the other stream's
//      distance from its own estimate given the first.
//   2. The second term splits again, into two axes, each summed over its levels in closed form.
//   3. The points tried are a window about the ZF estimate, so wide that the first term alone makes
//      every point outside negligible. At worst it is the whole constellation.
#pragma once

#include "detect/channel.h"
#include "detect/decisions.h"

UNMIX_KERNEL_BEGIN

template <class V>
class StreamPair {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  StreamPair(const Job& job, Channel<V>& channel, const Symbols<V>& symbols, Scratch& scratch)
      : channel_(channel),
        symbols_(symbols),
        most_width_(job.effort.window),
        defers_(job.effort.pass_on == PassOn::kWide),
        gram_(2, scratch),
        lines_{scratch.take<Line>(job.plan.branches), scratch.take<Line>(job.plan.branches)},
        sums_{scratch.take<V>(job.plan.branches), scratch.take<V>(job.plan.branches)},
        costs_(scratch.take<V>(job.plan.branches * job.plan.branches)) {}

  void solve(Decisions<V>& decisions) {
    if (channel_.new_h) gram(channel_.h, channel_.antennas, gram_);
    C matched[2];
    matched_filter(channel_.h, channel_.y, channel_.antennas, matched);
    doubtful_ = V(0) > 0;
    for (std::size_t stream = 0; stream < 2; ++stream) {
      const Split split = split_distance(stream, matched);  // Eq. 1
      const V least = other_cost(split.other, split.other_at(nearest(split)), 0);
      const Window windows[2] = {open_window(split, 0, least), open_window(split, 1, least)};
      if (!any(!doubtful_)) return;
      const V best = weigh(split, windows);
      const V outside = min(windows[0].cost_outside + windows[1].least_cost,
                            windows[1].cost_outside + windows[0].least_cost);
      const FarLlr<V> far{0, clamp(outside - best, kLeastRange, FarLlr<V>::kRange)};
      for (std::size_t part = 0; part < 2; ++part)
        decide(2 * stream + part, split, windows[part], far, decisions);
    }
  }

  /// The lanes that need a wider window than this pass has.
  MaskOf<V> doubtful() const { return doubtful_; }

 private:
  /// In nats above the best candidate: from where points are left out, and where a window that the
  /// effort has cut short is still believed.
  static constexpr double kNegligible = 14;
  static constexpr double kLeastRange = 6;
  static constexpr double kWideCurvature = 0.35;  ///< A deviation of 1.2 spacings
  static constexpr std::size_t kLeastWidth = 4;

  /// The other stream's axes, in spacings, with the boundaries between levels at 0, 1, ... An
  /// estimate costs the square of how far it is over `flat` from the nearest of those from `first`
  /// to `last`, less a relief.
  struct Other {
    V first;
    V last;
    V flat;
    V root_curvature;
    V relief;
    V relief_slope;
  };

  /// The stream's points are counted in spacings from its lowest level.
  struct Split {
    HWY_INLINE C other_at(C point) const { return neg_mul_add(coupling, point, origin); }

    Gaussian<C> zf;
    C centre;
    V curvature;
    std::size_t levels;
    C origin;
    C coupling;
    Other other;
  };

  /// The levels of one axis that are tried. `width` is the most that any lane tries.
  struct Window {
    V first;
    std::size_t width;
    V least_cost;
    V cost_outside;
  };

  /// What a level of one axis adds to the cost and to the other stream's estimate.
  struct Line {
    V cost;
    V inside;  ///< 1, or 0 beyond the lane's own window
    C shift;
  };

  const PamGrid<T>& grid(std::size_t stream) const {
    return *symbols_.modulation(stream).axes[0].grid;
  }

  Split split_distance(std::size_t k, const C* matched) {
    constexpr T kTiny = std::numeric_limits<T>::min();
    const std::size_t other = 1 - k;
    const V noise = channel_.noise_variance;
    const V energy = gram_.at(k, k).re;
    const V other_energy = gram_.at(other, other).re;
    const C cross = k == 0 ? gram_.at(1, 0) : conj(gram_.at(1, 0));
    const V inverse = 1 / max(other_energy, kTiny);
    const C coupling = cross * inverse;
    const V unexplained = max(conj_neg_mul_add(coupling, cross, C(energy)).re,
                              mul_add(energy, 8 * std::numeric_limits<T>::epsilon(), kTiny));
    channel_.faults.require_for_single(energy < kMaxVarianceInflation<V> * (unexplained + noise));
    const C projection = conj_neg_mul_add(coupling, matched[other], matched[k]);

    const PamGrid<T>& own = grid(k);
    const PamGrid<T>& next = grid(other);
    const C lowest(own.lowest, own.lowest);
    const V boundary = next.lowest + next.spacing / 2;
    const C origin =
        neg_mul_add(coupling, lowest, matched[other] * inverse) - C(boundary, boundary);
    const V precision = 1 / noise;
    const V other_curvature = other_energy * precision * (next.spacing * next.spacing);
    return {.zf = widened(Gaussian<C>{projection, unexplained}, precision),
            .centre = (projection * (1 / unexplained) - lowest) * own.inverse_spacing,
            .curvature = unexplained * precision * (own.spacing * own.spacing),
            .levels = static_cast<std::size_t>(own.steps + 1),
            .origin = origin * next.inverse_spacing,
            .coupling = coupling * (own.spacing * next.inverse_spacing),
            .other = describe_other(other_curvature, next.steps)};
  }

  /// Eq. 2. The second level, z nats less likely than the nearest, takes off ln(1 + e^-z), which is
  /// (0.8326 - 0.27 z)^2 to within 0.05 until that reaches 0.
  ///
  /// Noise that spans more levels sees them as an interval, and the sum is a normal integral. With
  /// the estimate z deviations outside, that costs about 0.33 (z + 1.42)^2; in still wider noise it
  /// is the Gaussian of both variances.
  static Other describe_other(V curvature, int steps) {
    const double middle = (steps - 1) / 2.0;
    const auto is_wide = curvature < (steps > 1 ? kWideCurvature : 0);
    const V variance = 0.5 / max(curvature, 1e-30);
    const V half_width = max(neg_mul_add(sqrt(variance), 1.42, middle + 1), 0);
    const V reach = select(is_wide, max(half_width - 0.5, 0), middle);
    const V share = max(variance / (variance + steps * (steps + 2) / 12.0), 0.66);
    return {.first = middle - reach,
            .last = middle + reach,
            .flat = select(is_wide, min(half_width, 0.5), 0.5),
            .root_curvature = sqrt(select(is_wide, curvature * share, curvature)),
            .relief = select(is_wide, 0, 0.8326),
            .relief_slope = curvature * 0.54};
  }

  static HWY_INLINE C nearest(const Split& split) {
    return {clamp(round(split.centre.re), 0, split.levels - 1),
            clamp(round(split.centre.im), 0, split.levels - 1)};
  }

  /// Eq. 2, added to `cost`.
  static HWY_INLINE V other_cost(const Other& other, C estimate, V cost) {
    UNMIX_FOR(part, 0, 2) {
      const V position = component(estimate, part);
      const V from_boundary = abs(position - clamp(round(position), other.first, other.last));
      const V miss = (from_boundary - other.flat) * other.root_curvature;
      const V relief = max(neg_mul_add(from_boundary, other.relief_slope, other.relief), 0);
      cost = neg_mul_add(relief, relief, mul_add(miss, miss, cost));
    }
    return cost;
  }

  /// Eq. 3. `excess` is the other stream's cost at the nearest point, which bounds the best.
  Window open_window(const Split& split, std::size_t part, V excess) {
    constexpr double kNever = 1e30;
    const std::size_t most = std::min(split.levels, most_width_);
    const V top = split.levels - 1;
    const V centre = component(split.centre, part);
    const V miss = norm(clamp(round(centre), 0, top) - centre);
    const V radius = sqrt(miss + (max(excess, 0) + kNegligible) / split.curvature);
    const V within = min(floor(centre + radius), top) + min(floor(radius - centre), 0) + 1;
    if (defers_) doubtful_ = doubtful_ | (within > most);
    const V count = clamp(select(doubtful_, 0, within), std::min(kLeastWidth, most), most);
    const V first = clamp(round(neg_mul_add(count - 1, 0.5, centre)), 0, split.levels - count);
    const C direction = part == 0 ? -split.coupling : C(split.coupling.im, -split.coupling.re);
    std::size_t width = 0;
    for (V level = first; width < most && any(count > width); ++width, level += 1) {
      const auto inside = count > width;
      lines_[part][width] = {select(inside, split.curvature * norm(level - centre), kNever),
                             select(inside, 1, 0), direction * level};
    }
    const V below = select(first > 0, split.curvature * norm(first - 1 - centre), kNever);
    const V above =
        select(first + count > top, kNever, split.curvature * norm(first + count - centre));
    return {first, width, split.curvature * miss, min(below, above)};
  }

  /// Sums the weights of the window's points along each axis, and returns the least cost.
  V weigh(const Split& split, const Window* windows) {
    const Other other = split.other;
    const Line* const rows = lines_[0];
    const Line* const columns = lines_[1];
    const std::size_t width = windows[1].width;
    V best = std::numeric_limits<T>::max();
    V* cost = costs_;
    for (std::size_t i = 0; i < windows[0].width; ++i) {
      const C origin = split.origin + rows[i].shift;
      const V row_cost = rows[i].cost;
      for (std::size_t j = 0; j < width; ++j, ++cost) {
        *cost = other_cost(other, origin + columns[j].shift, row_cost + columns[j].cost);
        best = min(best, *cost);
      }
    }
    V* const column_sums = sums_[1];
    std::fill_n(sums_[0], split.levels, V(0));
    std::fill_n(column_sums, split.levels, V(0));
    cost = costs_;
    for (std::size_t i = 0; i < windows[0].width; ++i) {
      const V inside = rows[i].inside;
      V sum = 0;
      for (std::size_t j = 0; j < width; ++j, ++cost) {
        const V weight = weight_of(best - *cost) * columns[j].inside;
        sum += weight;
        column_sums[j] = mul_add(weight, inside, column_sums[j]);
      }
      sums_[0][i] = sum * inside;
    }
    return best;
  }

  void decide(std::size_t unknown, const Split& split, const Window& window, const FarLlr<V>& far,
              Decisions<V>& decisions) {
    // Each lane's sums move up to their levels, by one power of two at a time.
    V* const sums = sums_[unknown % 2];
    V rest = window.first;
    for (std::size_t shift = 1, used = window.width; shift < split.levels && any(rest > 0);
         shift *= 2) {
      const V half = rest * 0.5;
      rest = floor(half);
      const auto moves = half > rest;
      used = std::min(used + shift, split.levels);
      for (std::size_t j = used; j-- > shift;) sums[j] = select(moves, sums[j - shift], sums[j]);
      for (std::size_t j = 0; j < shift; ++j) sums[j] = select(moves, 0, sums[j]);
    }
    const Alphabet<T>& alphabet = symbols_.template alphabet<V>(unknown);
    auto posterior = symbols_.template posterior<V>(unknown);
    for (std::size_t j = 0; j < split.levels; ++j)
      posterior.weight(j) = sums[alphabet.points[j].level];
    decisions.approximate(unknown,
                          Gaussian<V>{component(split.zf.shift, unknown % 2), split.zf.precision});
    decisions.decide_from_weights(unknown, posterior, far);
  }

  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  std::size_t most_width_;
  bool defers_;
  MaskOf<V> doubtful_;
  Triangle<C, 2> gram_;
  Line* lines_[2];
  V* sums_[2];
  V* costs_;
};

UNMIX_KERNEL_END
