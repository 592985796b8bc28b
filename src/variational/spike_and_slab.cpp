#include "variational/spike_and_slab.h"

#include <utility>

namespace unmix::variational {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;

constexpr double kRatio = 2.5;  // Of neighbouring variances, and of neighbouring probabilities
/// This share of a slab is spread over t and the variances above, in inverse proportion to them.
constexpr double kTail = 0.1;

/// The sum of ln(p slab + (1 - p) spike), with a logarithm only where the product would underflow.
double log_likelihood(double p, const double* slab, const double* spike, Index size) {
  double sum = 0, even = 1, odd = 1;
  for (Index j = 0; j < size; ++j) {
    std::swap(even, odd);
    even *= p * slab[j] + (1 - p) * spike[j] + 1e-100;
    if (even < 1e-200) sum += std::log(std::exchange(even, 1));
  }
  return sum + std::log(even) + std::log(odd);
}

struct AveragePrior {
  ArrayXd weights;  ///< Of the spike, and then of each variance
  double offset;    ///< The mean of ln(p t) over the anchor
};

/// Step 1. `likelihoods` has a column for the spike and one for each variance, of which the first
/// is `lowest` steps from the anchor. If `keeps_power`, only pairs without offset count.
AveragePrior average_prior(const ArrayXXd& likelihoods, int lowest, bool keeps_power) {
  const Index size = likelihoods.rows(), slabs = likelihoods.cols() - 1;
  const double log_ratio = std::log(kRatio);
  // The first step of the grid of p is split in three, or one useless column among a few strong
  // ones could be explained only by p = 1.
  constexpr Index kSplit = 2;
  const auto shares = static_cast<Index>(std::log(size) / log_ratio) + 2 + kSplit;
  const ArrayXd steps =
      (ArrayXd::LinSpaced(shares, 0, static_cast<double>(shares - 1)) - kSplit).round().max(0);
  ArrayXd probability = (-log_ratio * steps).exp();
  probability.head<kSplit + 1>() << 0.97, 0.87, 0.7;
  // Its prior is Beta(3/4, 1), between uniform in p and uniform in its logarithm.
  ArrayXd log_prior = -0.75 * log_ratio * steps;
  log_prior.head<kSplit + 1>() -= std::log(kSplit + 1);
  ArrayXXd posterior(shares, slabs), offsets(shares, slabs);
  ArrayXd tail = ArrayXd::Zero(size), slab(size), tail_mass(slabs);
  double mass = 0;
  for (Index g = slabs; g-- > 0;) {
    tail = likelihoods.col(g + 1) + tail / kRatio;
    tail_mass[g] = mass = 1 + mass / kRatio;
    slab = (1 - kTail) * likelihoods.col(g + 1) + kTail / mass * tail;
    for (Index share = 0; share < shares; ++share) {
      offsets(share, g) = (static_cast<double>(lowest + g) - steps[share]) * log_ratio;
      posterior(share, g) = keeps_power && offsets(share, g) != 0
                                ? -HUGE_VAL
                                : log_prior[share] + log_likelihood(probability[share], slab.data(),
                                                                    likelihoods.data(), size);
    }
  }
  posterior = (posterior - posterior.maxCoeff()).max(-600).exp();
  posterior /= posterior.sum();

  AveragePrior prior{ArrayXd::Zero(slabs + 1), (posterior * offsets).sum()};
  double from_below = 0;
  for (Index g = 0; g < slabs; ++g) {
    double included = 0;
    for (Index share = 0; share < shares; ++share) {
      included += posterior(share, g) * probability[share];
      prior.weights[0] += posterior(share, g) * (1 - probability[share]);
    }
    from_below = from_below / kRatio + kTail * included / tail_mass[g];
    prior.weights[g + 1] = (1 - kTail) * included + from_below;
  }
  return prior;
}

}  // namespace

Tilted SpikeAndSlab::tilt(const ArrayXd& squares, const ArrayXd& variances, double finest,
                          double step) {
  const Index size = squares.size();
  const auto count = static_cast<double>(size);
  const double power = std::max(power_.value_or(finest), finest / count);
  const auto steps_to = [&](double variance) {
    return std::log(variance / power) / std::log(kRatio);
  };
  const int lowest = static_cast<int>(std::floor(steps_to(finest)));
  const int highest =
      static_cast<int>(std::ceil(std::max(steps_to(std::max(squares.maxCoeff(), finest)), 0.0))) +
      1;
  ArrayXd grid = ArrayXd::Zero(highest - lowest + 2);
  for (int g = lowest; g <= highest; ++g) grid[g - lowest + 1] = power * std::pow(kRatio, g);

  ArrayXXd inverses(size, grid.size()), shares(size, grid.size());
  const ArrayXd least_distance = squares / (variances + grid.maxCoeff());
  for (Index g = 0; g < grid.size(); ++g) {
    inverses.col(g) = (variances + grid[g]).inverse();
    shares.col(g) = variances * inverses.col(g);
    if (half_ < 1) shares.col(g) = shares.col(g).sqrt();
    shares.col(g) *= (half_ * (least_distance - squares * inverses.col(g))).max(-200).exp();
  }
  ArrayXd peaks = shares.col(0);
  for (const auto& column : shares.colwise()) peaks = peaks.max(column);
  shares.colwise() *= peaks.inverse().eval();

  const AveragePrior prior = average_prior(shares, lowest, power_.has_value());  // Step 1
  ArrayXd masses = ArrayXd::Zero(size), kept_back = masses;
  for (Index g = 0; g < grid.size(); ++g) {
    masses += shares.col(g) *= prior.weights[g] + 1e-100;
    kept_back += shares.col(g) * inverses.col(g);
  }
  shares.colwise() *= masses.inverse().eval();

  // Step 2. The gain varies over the grid as the shrinkage does, which has the more digits.
  Tilted tilted{ArrayXd::Zero(size), kept_back * variances / masses, ArrayXd::Zero(size),
                1 - shares.col(0), ((peaks * masses).log() - half_ * least_distance).sum()};
  double signal = 0;
  for (Index g = 0; g < grid.size(); ++g) {
    tilted.gain += shares.col(g) * inverses.col(g) * grid[g];
    tilted.variance += shares.col(g) * (variances * inverses.col(g) - tilted.shrinkage).square();
    signal += grid[g] * (shares.col(g) * inverses.col(g).square() * squares).sum();
  }
  tilted.variance = tilted.gain * variances + squares * tilted.variance;
  power_ = power * std::exp(prior.offset) *
           std::pow((signal + 1e-300) / (tilted.gain.sum() + 1e-300), step);  // Step 3
  return tilted;
}

}  // namespace unmix::variational
