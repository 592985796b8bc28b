#include "simd/random.h"

#include <algorithm>

namespace unmix {

void RandomStream::fill_bits(std::uint32_t* out, std::size_t count) {
  std::uint32_t run[kRun];
  for (std::size_t first = 0; first < count; first += kRun) {
    dispatch(active_isa(), [&](auto tag) { RandomKernels<tag>::philox(key_, counter_, run); });
    std::copy_n(run, std::min(kRun, count - first), out + first);
  }
}

template <class T>
void RandomStream::fill_normal(T* out, std::size_t count) {
  std::uint32_t run[kRun];
  float normals[kRun];
  for (std::size_t first = 0; first < count; first += kRun) {
    float* target = normals;
    if constexpr (std::is_same_v<T, float>) target = count - first >= kRun ? out + first : normals;
    dispatch(active_isa(), [&](auto tag) {
      RandomKernels<tag>::philox(key_, counter_, run);
      RandomKernels<tag>::box_muller(run, target);
    });
    if (target == normals) std::copy_n(normals, std::min(kRun, count - first), out + first);
  }
}

template void RandomStream::fill_normal(float*, std::size_t);
template void RandomStream::fill_normal(double*, std::size_t);

}  // namespace unmix
