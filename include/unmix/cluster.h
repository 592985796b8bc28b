#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "unmix/array.h"
#include "unmix/ascent.h"

namespace unmix {

enum class CovarianceType : std::uint8_t { kFull, kTied, kDiagonal, kSpherical };
enum class WeightPrior : std::uint8_t { kDirichletProcess, kDirichlet };

/// A value that is given is held. The others are learned by the ELBO, except as noted.
struct ClusterPrior {
  std::optional<double> concentration = std::nullopt;  ///< 1 / components, if those are given
  std::optional<double> mean_precision = std::nullopt;
  std::optional<double> degrees_of_freedom = std::nullopt;  ///< D, if `covariance` is given
  std::vector<double> mean = {};                            ///< [D]
  std::vector<double> covariance = {};  ///< The inverse Wishart scale: [D, D], [D] or [1]
};

/// The posterior of K Gaussians in D dimensions. Arrays are row-major, and a NaN in the data is a
/// missing cell, which is integrated out.
struct Clusters {
  /// q(component | x), [samples, K].
  std::vector<double> responsibilities(const ArrayView& data,
                                       const Execution& execution = {}) const;
  /// ln of the posterior predictive density, a mixture of Student's t.
  std::vector<double> log_density(const ArrayView& data, const Execution& execution = {}) const;

  CovarianceType type = CovarianceType::kFull;
  std::vector<double> weights = {};             ///< [K] posterior means
  std::vector<double> log_weights = {};         ///< [K] E ln weight
  std::vector<double> means = {};               ///< [K, D]
  std::vector<double> mean_precision = {};      ///< [K]
  std::vector<double> degrees_of_freedom = {};  ///< [K]
  std::vector<double> covariances =
      {};                   ///< The inverse of the mean precision: [K, D, D], [D, D], [K, D] or [K]
  ClusterPrior prior = {};  ///< As used
};

struct ClusterOptions {
  /// The truncation; components that are not needed keep their prior. Unset, only those that are
  /// needed are returned, up to 256.
  std::optional<int> components = std::nullopt;
  CovarianceType covariance = CovarianceType::kFull;
  WeightPrior weight_prior = WeightPrior::kDirichletProcess;
  ClusterPrior prior = {};
  /// Each value is taken to have noise of this share of its column's robust variance, and more if
  /// the column repeats its values. That keeps flags, constants and duplicated columns from
  /// deciding the result. With 0 there is no noise of either kind.
  double regularisation = 1e-6;
  /// Merge, delete, split and add components where that raises the ELBO.
  bool moves = true;
  AscentOptions ascent = {};  ///< `tol` is in nats for each 100 cells of the data
  std::optional<Clusters> start = std::nullopt;
  std::uint64_t seed = 0;
};

/// The ELBO has every constant, so it compares models and, with one component, is the log evidence.
struct Clustering : Clusters, AscentSummary {
  std::vector<double> counts;  ///< [K] the weight of the samples in each
  /// [K] the group of each, numbered from the heaviest. Components are in one group when no valley
  /// of density parts them, as those of a skewed or heavy-tailed cluster are.
  std::vector<std::size_t> groups;
};

/// Fits a Bayesian mixture of Gaussians to real data [samples, D]; `weights` is optional.
/// A wrong call, or infinite data, throw `std::invalid_argument`.
Clustering cluster(const ArrayView& data, const ClusterOptions& options = {},
                   const ArrayView& weights = {}, const Execution& execution = {});

}  // namespace unmix
