// Checks of arguments that several jobs take.
#pragma once

#include <cmath>

#include "core/broadcast.h"
#include "core/refuse.h"

namespace unmix {

/// A bad entry of an array is left for its own problem to report.
inline void check_variance(const ArrayView& variance, const char* name) {
  if (is_complex(variance.type())) refuse(name, " is complex; a variance must be real");
  if (variance.rank() > 0) return;
  if (const double value = scalar_value(variance); !(value >= 0 && std::isfinite(value))) {
    refuse(name, " is ", value, "; it must be a finite variance, 0 or more (linear, not dB)");
  }
}

/// An output that is not wanted is left empty.
inline void check_output_size(const char* name, std::size_t size, std::size_t needed) {
  if (size != 0 && size != needed)
    refuse("the output ", name, " has ", size, " elements; it needs ", needed);
}

inline void check_damping(double damping) {
  if (!(damping >= 0 && damping < 1)) {
    refuse("damping is ", damping, "; the weight on the old value must be at least 0 and below 1");
  }
}

}  // namespace unmix
