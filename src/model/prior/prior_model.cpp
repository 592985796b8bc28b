#include "model/prior/prior_model.h"

#include <algorithm>

namespace unmix {

template <class T>
PriorPointer<T> make_prior(const Prior& prior, const Layout& layout) {
  return dispatch(active_isa(),
                  [&](auto tag) { return PriorKernels<T, tag>::make(prior, layout); });
}

template PriorPointer<float> make_prior(const Prior&, const Layout&);
template PriorPointer<double> make_prior(const Prior&, const Layout&);

bool is_complex(const Prior& prior) {
  const auto any_complex = [](const auto& values) {
    return std::ranges::any_of(values, [](const auto& value) { return value.imag() != 0; });
  };
  if (const auto* mixture = std::get_if<Mixture>(&prior)) return any_complex(mixture->means);
  const auto* constellation = std::get_if<Constellation>(&prior);
  return constellation != nullptr && any_complex(constellation->points());
}

void check(const Bounds& bounds, std::size_t parts) {
  if (!(bounds.lower < bounds.upper))
    refuse("bounds is (", bounds.lower, ", ", bounds.upper, "); the lower must be below the upper");
  if (parts == 2 && bounds != Bounds{}) refuse("x has bounds, but the signal is complex");
}

}  // namespace unmix
