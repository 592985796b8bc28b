#pragma once

#include "variational/mixture_model.h"

namespace unmix::variational {

struct MixtureFit {
  MixtureSetting setting;
  AscentSummary summary;
  Matrix statistics;
};

MixtureFit fit_mixture(const MixtureSetting& setting, const AscentOptions& options);

/// The usual prior expects each cluster to be as wide as all the data. That hides clusters which
/// are many and tight, or have few points for their dimension. Where it might, this fits again with
/// a prior shaped by a k-means partition, and returns that fit if it finds more and is far better.
MixtureFit look_for_tight_clusters(MixtureFit usual, const AscentOptions& options);

}  // namespace unmix::variational
