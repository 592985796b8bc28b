// The only file that names LAPACK's symbols. The Python extension compiles it again, for its
// private OpenBLAS.
#include "core/lapack.h"

#include <cstddef>
#include <vector>

#include "core/fork.h"

#ifdef UNMIX_SCIPY_OPENBLAS
#define UNMIX_LAPACK(name) scipy_##name##_
extern "C" int scipy_openblas_get_num_threads();
extern "C" void scipy_openblas_set_num_threads(int);
#else
#define UNMIX_LAPACK(name) name##_
#endif

// Fortran takes pointers, and then the length of each string.
using Int = const int*;
using Text = const char*;
using Length = std::size_t;
using Gemm = void(Text, Text, Int, Int, Int, const void*, const void*, Int, const void*, Int,
                  const void*, void*, Int, Length, Length);
using Gemv = void(Text, Int, Int, const void*, const void*, Int, const void*, Int, const void*,
                  void*, Int, Length);
using Herk = void(Text, Text, Int, Int, const double*, const void*, Int, const double*, void*, Int,
                  Length, Length);
using Trmm = void(Text, Text, Text, Text, Int, Int, const void*, const void*, Int, void*, Int,
                  Length, Length, Length, Length);
using Potrf = void(Text, Int, void*, Int, int*, Length);
using Trtri = void(Text, Text, Int, void*, Int, int*, Length, Length);
extern "C" {
Gemm UNMIX_LAPACK(dgemm), UNMIX_LAPACK(zgemm);
Gemv UNMIX_LAPACK(dgemv), UNMIX_LAPACK(zgemv);
Herk UNMIX_LAPACK(dsyrk), UNMIX_LAPACK(zherk);
Trmm UNMIX_LAPACK(dtrmm), UNMIX_LAPACK(ztrmm);
Potrf UNMIX_LAPACK(dpotrf), UNMIX_LAPACK(zpotrf);
Trtri UNMIX_LAPACK(dtrtri), UNMIX_LAPACK(ztrtri);
void UNMIX_LAPACK(dsyevd)(Text, Text, Int, void*, Int, double*, void*, Int, int*, Int, int*, Length,
                          Length);
void UNMIX_LAPACK(zheevd)(Text, Text, Int, void*, Int, double*, void*, Int, double*, Int, int*, Int,
                          int*, Length, Length);
}

namespace unmix::lapack {
namespace {

template <class E>
constexpr bool kIsReal = std::is_same_v<E, double>;

/// OpenBLAS takes locks for its memory, so no call may be under way during a fork.
struct Call : ForkBarrier {
#ifdef UNMIX_SCIPY_OPENBLAS
  /// OpenBLAS's own threads would ignore `Execution::threads`, and change bits.
  Call() {
    if (scipy_openblas_get_num_threads() != 1) scipy_openblas_set_num_threads(1);
  }
#endif
};

}  // namespace

template <class E>
void gemm(char op_a, char op_b, int rows, int columns, int depth, const E* a, int a_rows,
          const E* b, int b_rows, E* c) {
  const Call call;
  const E one = 1;
  const E zero = 0;
  // A product with one column would spend its time on packing the matrix.
  if (const int step = 1; columns == 1 && op_b == 'N') {
    return (kIsReal<E> ? UNMIX_LAPACK(dgemv) : UNMIX_LAPACK(zgemv))(
        &op_a, &a_rows, op_a == 'N' ? &depth : &rows, &one, a, &a_rows, b, &step, &zero, c, &step,
        1);
  }
  (kIsReal<E> ? UNMIX_LAPACK(dgemm) : UNMIX_LAPACK(zgemm))(
      &op_a, &op_b, &rows, &columns, &depth, &one, a, &a_rows, b, &b_rows, &zero, c, &rows, 1, 1);
}

template <class E>
void herk(char op, int size, int depth, const E* a, E* c) {
  const Call call;
  const double one = 1;
  (kIsReal<E> ? UNMIX_LAPACK(dsyrk) : UNMIX_LAPACK(zherk))(
      "L", &op, &size, &depth, &one, a, op == 'N' ? &size : &depth, &one, c, &size, 1, 1);
}

template <class E>
void trmm(int rows, int columns, const E* triangle, E* b) {
  const Call call;
  const E one = 1;
  (kIsReal<E> ? UNMIX_LAPACK(dtrmm) : UNMIX_LAPACK(ztrmm))(
      "L", "L", "N", "N", &rows, &columns, &one, triangle, &rows, b, &rows, 1, 1, 1, 1);
}

template <class E>
bool heevd(int size, E* a, double* values) {
  const Call call;
  const int length = 2 * size * size + 70 * size + 1;
  const int integer_length = 5 * size + 3;
  std::vector<E> work(length);
  std::vector<int> integer_work(integer_length);
  int info = 0;
  if constexpr (kIsReal<E>) {
    UNMIX_LAPACK(dsyevd)
    ("V", "L", &size, a, &size, values, work.data(), &length, integer_work.data(), &integer_length,
     &info, 1, 1);
  } else {
    std::vector<double> real_work(length);
    UNMIX_LAPACK(zheevd)
    ("V", "L", &size, a, &size, values, work.data(), &length, real_work.data(), &length,
     integer_work.data(), &integer_length, &info, 1, 1);
  }
  return info == 0;
}

template <class E>
bool potrf(int size, E* a) {
  const Call call;
  int info = 0;
  (kIsReal<E> ? UNMIX_LAPACK(dpotrf) : UNMIX_LAPACK(zpotrf))("L", &size, a, &size, &info, 1);
  return info == 0;
}

template <class E>
void trtri(int size, E* a) {
  const Call call;
  int info = 0;
  (kIsReal<E> ? UNMIX_LAPACK(dtrtri) : UNMIX_LAPACK(ztrtri))("L", "N", &size, a, &size, &info, 1,
                                                             1);
}

#define UNMIX_INSTANTIATE(E)                                                       \
  template void gemm(char, char, int, int, int, const E*, int, const E*, int, E*); \
  template void herk(char, int, int, const E*, E*);                                \
  template void trmm(int, int, const E*, E*);                                      \
  template bool heevd(int, E*, double*);                                           \
  template bool potrf(int, E*);                                                    \
  template void trtri(int, E*);
UNMIX_INSTANTIATE(double)
UNMIX_INSTANTIATE(std::complex<double>)
#undef UNMIX_INSTANTIATE

}  // namespace unmix::lapack
