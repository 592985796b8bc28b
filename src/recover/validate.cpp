#include "recover/validate.h"

#include "core/checks.h"
#include "core/read.h"
#include "model/operator_model.h"
#include "model/prior_model.h"

namespace unmix::recovery {
namespace {

constexpr std::size_t kMostEpEntries = std::size_t{1} << 24U;

void check_shapes(const RecoverProblem& problem, const Operator& a) {
  const Shape& y = problem.y.shape();
  const Shape matrix(a.rows(), a.columns());
  if (y.rank() == 0 || y.from_end(1) != matrix[0]) {
    const char* hint = y.rank() > 0 && y.from_end(1) == matrix[1] ? " (is A transposed?)"
                       : y.rank() > 1 && y.from_end(2) == matrix[0]
                           ? " (does y hold its signals as columns?)"
                           : "";
    refuse("y has shape ", y, " and A has shape ", matrix, "; they must be [..., M] and [M, N]",
           hint);
  }
  const std::size_t signals = row_count(problem.y);
  if (const ArrayView& x0 = problem.x0) {
    if (x0.rank() == 0 || x0.shape().from_end(1) != matrix[1] ||
        (row_count(x0) != 1 && row_count(x0) != signals)) {
      refuse("x0 has shape ", x0.shape(), "; it must be [", matrix[1],
             "], or that for each of the ", signals, " signals");
    }
  }
  if (const ArrayView& noise = problem.noise) {
    check_variance(noise, "noise");
    if (noise.rank() > 0 && noise.shape() != Shape(signals))
      refuse("noise has shape ", noise.shape(), "; it must be a scalar, or one for each of the ",
             signals, " signals");
  }
}

void check_options(const RecoverOptions& options) {
  if (is_convex(options.method) || (options.method == RecoverMethod::kAuto && options.lam)) {
    if (options.prior || options.quantiser || options.damping || options.pooled) {
      refuse(
          "lam and the methods 'ista', 'fista' and 'twist' take no prior (such as non-negative), "
          "quantiser, damping or pooling");
    }
  } else if (options.lam || options.textbook) {
    refuse("lam and variant 'textbook' apply only to the methods 'ista', 'fista' and 'twist'");
  }
  if (options.lam && !(*options.lam > 0 && std::isfinite(*options.lam)))
    refuse("lam is ", *options.lam, "; it must be positive");
  if (options.damping) check_damping(*options.damping);
  if (options.max_iter.value_or(1) < 1)
    refuse("max_iter is ", *options.max_iter, "; it must be at least 1");
  if (!(options.tol.value_or(0) >= 0)) refuse("tol is ", *options.tol, "; it must be 0 or more");
  if (options.quantiser) check(*options.quantiser);
}

void check_combination(const OperatorModel& a, const RecoverOptions& options) {
  if (options.method == RecoverMethod::kEp) {
    if (options.quantiser) refuse("method 'ep' takes no likelihood; use 'vamp' or 'amp'");
    if (a.rows * std::max(a.rows, a.columns()) > kMostEpEntries)
      refuse("method 'ep' needs M max(M, N) to be at most ", kMostEpEntries, "; use 'vamp'");
  }
  if (a.basis && options.prior && std::holds_alternative<Denoiser>(*options.prior)) {
    refuse("a denoiser works on the signal itself; leave out the basis");
  }
}

}  // namespace

std::size_t validate(const RecoverProblem& problem, const Operator& a,
                     const RecoverOptions& options) {
  check_shapes(problem, a);
  check_options(options);
  check_combination(a.model(), options);
  if (a.is_complex() || unmix::is_complex(problem.y.type())) return 2;
  if (options.prior && is_complex(*options.prior))
    refuse("the prior is complex, but y and A are real");
  if (unmix::is_complex(problem.x0.type())) refuse("x0 is complex, but y and A are real");
  return 1;
}

}  // namespace unmix::recovery
