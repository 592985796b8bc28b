#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "unmix/prior.h"

namespace unmix::python {

inline std::optional<Prior> prior_of(nanobind::handle object) {
  using nanobind::cast, nanobind::isinstance;
  if (object.is_none()) return std::nullopt;
  if (isinstance<Mixture>(object)) return cast<Mixture>(object);
  if (isinstance<Laplace>(object)) return cast<Laplace>(object);
  if (isinstance<SoftThreshold>(object)) return cast<SoftThreshold>(object);
  if (isinstance<Constellation>(object)) return cast<Constellation>(object);
  return cast<Denoiser>(object);
}

}  // namespace unmix::python
