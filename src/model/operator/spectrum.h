#pragma once

#include <algorithm>
#include <vector>

namespace unmix {

/// The eigenvalues of AA', each with the number of dimensions that it stands for.
struct Spectrum {
  std::vector<double> values;
  std::vector<double> counts;

  double largest() const { return *std::max_element(values.begin(), values.end()); }
  /// The share of the energy that is left when the few strongest directions are cut down to size.
  double share_without_outliers() const;
  /// Whether the rows of A are orthogonal and of one length.
  bool is_flat() const {
    return *std::min_element(values.begin(), values.end()) > 0.999 * largest();
  }
};

}  // namespace unmix
