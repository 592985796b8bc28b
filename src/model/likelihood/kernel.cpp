// The list of likelihoods, compiled once for each instruction set.
#include "model/likelihood/additive.h"
#include "model/likelihood/quantised.h"

namespace unmix {

template <class T, Isa kIsa>
LikelihoodPointer<T> LikelihoodKernels<T, kIsa>::make(const std::optional<Quantiser>& quantiser) {
  using namespace HWY_NAMESPACE;
  if (quantiser) return std::make_shared<QuantisedLikelihood<T>>(*quantiser);
  return std::make_shared<AdditiveLikelihood<T>>();
}

template struct LikelihoodKernels<float, HWY_NAMESPACE::kIsa>;
template struct LikelihoodKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
