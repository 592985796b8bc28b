#pragma once

#include "core/dense.h"
#include "core/read.h"
#include "core/refuse.h"

namespace unmix::variational {

/// Checked weights, or ones.
inline Vector sample_weights(const ArrayView& weights, Index samples) {
  Vector values = Vector::Ones(samples);
  if (!weights) return values;
  if (weights.shape() != Shape(samples) || is_complex(weights.type()))
    refuse("sample_weight has shape ", weights.shape(), "; it must be ", samples, " real numbers");
  read_row(weights, 0, 1, 1, values.data());
  if (!values.allFinite() || values.minCoeff() < 0 || values.sum() == 0)
    refuse("sample_weight must be finite and 0 or more, and not all weights may be zero");
  return values;
}

}  // namespace unmix::variational
