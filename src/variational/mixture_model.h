// The Gaussian mixture as a model for `coordinate_ascent`. Only components in use are held.
#pragma once

#include "variational/conjugate.h"

namespace unmix::variational {

struct MixtureSetting {
  Points points;
  NormalWishart prior;
  CovarianceType type;
  WeightPrior weight_prior;
  double concentration;
  Index truncation;
  Index first_components;
  bool moves;
  std::uint64_t seed;
  Matrix start;  ///< Statistics, or empty
};

class MixtureModel {
 public:
  explicit MixtureModel(const MixtureSetting& setting) : setting_(&setting) {}

  void initialise(int restart);
  /// q(assignments) from q(components), and then q(components) from that.
  void update_factors();
  /// In the units of the points.
  double elbo() const { return elbo_; }
  bool try_move(double gain);

  const Matrix& statistics() const { return statistics_; }

 private:
  WeightFactor weights_of(const Matrix& statistics) const;
  void sort_by_size();
  /// Takes the statistics as a start, and keeps the result if it overtakes the present one in time.
  bool try_from(Matrix statistics, int most_iterations);
  bool try_merges(std::size_t most_pairs, int most_iterations);
  bool try_deletions();
  bool try_splits();

  const MixtureSetting* setting_;
  Matrix statistics_;
  std::vector<NormalWishart> posteriors_;
  double elbo_ = -HUGE_VAL;
  int since_merging_ = 0;
  bool exhausted_ = false;
};

/// The statistics of a k-means partition, from k-means++ seeds.
Matrix seed_statistics(const Points& points, Index components, std::uint64_t seed, int restart);

}  // namespace unmix::variational
