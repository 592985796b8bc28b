#pragma once

#include "variational/mixture_model.h"

namespace unmix::variational {

struct MixtureFit {
  MixtureState state;
  AscentSummary summary;
};

/// Searches for the components on a sample if the table is long, and then fits them to all of it.
/// It reports its iterations as done, of at most `most_iterations`.
MixtureFit fit_mixture(const MixtureSetting& setting, const AscentOptions& options);

/// Each start, and then the whole table.
inline std::size_t most_iterations(const AscentOptions& options) {
  return static_cast<std::size_t>(std::max(options.max_iter, 1)) * (options.starts + 1);
}

}  // namespace unmix::variational
