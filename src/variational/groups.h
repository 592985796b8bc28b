// Joins the components that no valley of density parts, by the persistence of its peaks:
//
//   the pass between two components is the lowest density on their ridgeline        (1)
//   from the highest pass down, two groups join if it is near the lower one's peak  (2)
//   unless the points themselves thin out between the two components                (3)
//
// Judging a pass by the groups' peaks keeps a wide, low component from bridging two groups.
// Gaussians that tile a flat or sharp-edged group ripple as deeply as two clusters three
// deviations apart do, and only step 3 tells those cases apart.
#pragma once

#include "variational/mixture_model.h"

namespace unmix::variational {

/// The group of each component, numbered from the heaviest group.
std::vector<std::size_t> groups_of(const std::vector<Cloud>& clouds, const Components& components,
                                   CovarianceType type, const Points& points);

}  // namespace unmix::variational
