#include "recover/validate.h"

#include "core/checks.h"
#include "core/read.h"
#include "model/operator/operator_model.h"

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
  if (minimises_lasso(options)) {
    if (!learns_sparse_prior(options) || options.quantiser || options.damping || options.pooled ||
        options.joint) {
      refuse(
          "lam and the methods 'ista', 'fista' and 'twist' take no prior (but they do take "
          "bounds), "
          "quantiser, damping, pooling or joint");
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
  if (options.method == RecoverMethod::kSbl &&
      (!learns_sparse_prior(options) || options.quantiser || options.damping || options.pooled)) {
    refuse(
        "method 'sbl' learns its own prior; it takes bounds, but no prior, quantiser, damping or "
        "pooling");
  }
  if (options.joint && options.prior && !std::holds_alternative<Mixture>(*options.prior))
    refuse(
        "joint needs a prior that is a mixture of Gaussians, such as BernoulliGaussian, or none");
}

void check_combination(const OperatorModel& a, const RecoverOptions& options) {
  if (options.method == RecoverMethod::kSbl && a.column_energies().size() == 0)
    refuse(
        "method 'sbl' needs the norms of A's columns, which are too costly to find for an operator "
        "of this size; give a matrix, or use 'fista'");
  if (a.basis && options.bounds != Bounds{}) refuse("bounds cannot be combined with a basis");
  if (options.method == RecoverMethod::kEp) {
    if (options.quantiser) refuse("method 'ep' takes no likelihood; use 'vamp' or 'amp'");
    if (a.rows() * std::max(a.rows(), a.columns()) > kMostEpEntries)
      refuse("method 'ep' needs M max(M, N) to be at most ", kMostEpEntries, "; use 'vamp'");
  }
  if (a.basis && options.prior && std::holds_alternative<Denoiser>(*options.prior)) {
    refuse("a denoiser works on the signal itself; leave out the basis");
  }
}

/// Null for a kind of prior that has none.
Bounds* bounds_of(Prior& prior) {
  return std::visit(
      [](auto& kind) -> Bounds* {
        if constexpr (requires { kind.bounds; })
          return &kind.bounds;
        else
          return nullptr;
      },
      prior);
}

}  // namespace

bool minimises_lasso(const RecoverOptions& options) {
  const RecoverMethod method = options.method;
  return method == RecoverMethod::kIsta || method == RecoverMethod::kFista ||
         method == RecoverMethod::kTwist || (method == RecoverMethod::kAuto && options.lam);
}

bool has_sparse_prior(const RecoverOptions& options) {
  if (!options.prior) return true;
  const auto* mixture = std::get_if<Mixture>(&*options.prior);
  return mixture != nullptr && mixture->components >= 2 &&
         mixture->weights.size() == mixture->components &&
         mixture->variances.size() == mixture->components && mixture->variances[0] == 0 &&
         std::ranges::all_of(mixture->means, [](const auto& mean) { return mean == 0.0; });
}

bool learns_sparse_prior(const RecoverOptions& options) {
  return has_sparse_prior(options) && (!options.prior || std::get<Mixture>(*options.prior).learn);
}

RecoverOptions with_agreeing_bounds(RecoverOptions options) {
  if (!options.prior) return options;
  Bounds* const own = bounds_of(*options.prior);
  if (options.bounds == Bounds{}) {
    if (own != nullptr) options.bounds = *own;
  } else if (own == nullptr) {
    refuse("bounds need a prior that is a mixture of Gaussians or Laplace, or none");
  } else if (*own != Bounds{} && *own != options.bounds) {
    refuse("bounds and the prior's own bounds differ; give only one of them");
  } else {
    *own = options.bounds;
  }
  return options;
}

Layout validate(const RecoverProblem& problem, const Operator& a, const RecoverOptions& options) {
  check_shapes(problem, a);
  check_options(options);
  check_combination(a.model(), options);
  Layout layout{a.columns(), a.is_complex() || unmix::is_complex(problem.y.type()) ? 2U : 1U};
  if (options.joint && problem.y.rank() > 1)
    layout.snapshots = std::max<std::size_t>(problem.y.shape().from_end(2), 1);
  check(options.bounds, layout.parts);
  if (!minimises_lasso(options) && learns_sparse_prior(options) &&
      (options.bounds.lower > 0 || options.bounds.upper < 0)) {
    refuse("bounds is (", options.bounds.lower, ", ", options.bounds.upper,
           "), which leaves out the 0 of a sparse x; give a prior, or use a convex method");
  }
  if (layout.parts == 2) return layout;
  if (options.prior && is_complex(*options.prior))
    refuse("the prior is complex, but y and A are real");
  if (unmix::is_complex(problem.x0.type())) refuse("x0 is complex, but y and A are real");
  return layout;
}

}  // namespace unmix::recovery
