// A problem's vectors as Eigen's arrays, for the work that is done once a signal.
#pragma once

#include "core/dense.h"
#include "model/prior/prior_model.h"

namespace unmix::recovery {

template <class T>
auto view(T* values, std::size_t size) {
  return Eigen::ArrayX<std::remove_const_t<T>>::Map(values, static_cast<Index>(size));
}

/// For each element, the sum over its parts and snapshots.
template <class Values>
Eigen::ArrayX<typename Values::Scalar> sum_by_element(const Values& values, const Layout& layout) {
  if (layout.parts * layout.snapshots == 1) return values;
  Eigen::ArrayX<typename Values::Scalar> sums =
      Eigen::ArrayX<typename Values::Scalar>::Zero(layout.elements);
  for (std::size_t first = 0; first < layout.size(); first += layout.snapshot_size()) {
    for (std::size_t part = 0; part < layout.parts; ++part)
      sums += values(Eigen::seqN(first + part, layout.elements, layout.parts));
  }
  return sums;
}

template <class Values>
std::complex<double> sum_over_elements(const Values& values, const Layout& layout) {
  if (layout.parts == 1) return values.sum();
  return {values(Eigen::seq(0, Eigen::last, 2)).sum(), values(Eigen::seq(1, Eigen::last, 2)).sum()};
}

}  // namespace unmix::recovery
