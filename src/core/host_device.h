#pragma once

/// Marks a function that the CUDA back end also runs on the GPU. HWY_INLINE implies it.
#ifdef __CUDACC__
#define UNMIX_HD __host__ __device__
#else
#define UNMIX_HD
#endif
