// The few BLAS and LAPACK routines in use, on column-major double or complex<double> matrices.
#pragma once

#include <complex>

namespace unmix::lapack {

/// c = op(a) op(b), where an operation is 'N' or 'C'.
template <class E>
void gemm(char op_a, char op_b, int rows, int columns, int depth, const E* a, int a_rows,
          const E* b, int b_rows, E* c);

/// Adds op(a) op(a)' to the lower triangle of c, where op(a) is size x depth.
template <class E>
void herk(char op, int size, int depth, const E* a, E* c);

/// Overwrites b with a lower triangle times b.
template <class E>
void trmm(int rows, int columns, const E* triangle, E* b);

/// Overwrites a Hermitian matrix, given by its lower triangle, with its eigenvectors. The values
/// ascend. False on failure.
template <class E>
bool heevd(int size, E* a, double* values);

/// Overwrites the lower triangle with the Cholesky factor. False if it is not positive definite.
template <class E>
bool potrf(int size, E* a);

/// Overwrites a lower triangle with its inverse.
template <class E>
void trtri(int size, E* a);

}  // namespace unmix::lapack
