#pragma once

#include "unmix/operator.h"

namespace unmix {

/// Applies an orthonormal transform in place, through `function` if there is one that does it.
template <class T>
void transform(Transform kind, bool inverse, const TransformFunction& function, const Shape& shape,
               std::size_t parts, T* data);

}  // namespace unmix
