// How nearly the other columns of an operator repeat one of them.
#pragma once

#include "model/operator/linear_map.h"

namespace unmix {

/// For each of `columns`, its largest squared correlation with any other, beyond what it has with
/// all of them, as through a common mean. Where that is high, it is the share of the column that
/// its two nearest explain, since on a grid it has a neighbour on either side. Without the
/// `energies` of all columns, the nearest are those of the largest inner products.
template <class T>
std::vector<double> find_coherence(const LinearMap<T>& map, std::size_t parts,
                                   std::span<const std::size_t> columns, const Vector& energies);

}  // namespace unmix
