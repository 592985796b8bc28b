#pragma once

#include "model/linear_map.h"

namespace unmix {

/// Whether a typical column nearly repeats a few others, as under a blur or on a fine grid of
/// angles. One variance for all the unknowns cannot then say which of them is the non-zero one.
template <class T>
bool has_twin_columns(const LinearMap<T>& map, std::size_t parts);

}  // namespace unmix
