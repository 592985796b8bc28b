// All the policy of `recover`: what `auto` tries, in what order, and when. Every answer is checked,
// and the one with the lowest score is kept. Sizes and spectra decide only what is worth trying.
#include "recover/check.h"
#include "recover/validate.h"

namespace unmix::recovery {
namespace {

template <class T>
struct Situation {
  explicit Situation(const Call<T>& call) : call(call) {}

  // What the call allows, whatever its signals are.

  /// AMP takes more iterations than VAMP, but saves a factorisation, which for a lone signal of
  /// over a hundred rows is most of the time. Its extra iterations grow with M / N.
  bool amp_is_quickest() const {
    const double rate = static_cast<double>(a.rows()) / static_cast<double>(a.columns());
    if (!learns_sparsity || a.rows() < 128 || rate > 0.55 ||
        a.source->storage == OperatorModel::Storage::kTransform)
      return false;
    const bool has_orthogonal_rows = a.spectral_spread<T>(call.layout.parts) < 1 + rate / 2;
    return !has_orthogonal_rows && suits_amp<T>(a, call.layout.parts);
  }

  /// No one variance describes all the bands of a basis when a transform is sampled.
  bool lasso_comes_first() const {
    return lasso_can_run() && !options.prior && !options.pooled && a.samples_transform_in_basis();
  }
  bool lasso_can_run() const {
    return learns_sparsity && call.layout.snapshots == 1 &&
           !(a.basis && options.bounds != Bounds{});
  }
  bool vamp_can_run() const { return true; }
  bool levels_can_run() const {
    return learns_sparse_prior(options) && call.layout.parts * call.layout.snapshots == 1;
  }
  bool offset_can_run() const { return learns_sparsity && !a.basis; }
  bool sbl_can_run() const {
    return is_additive && has_sparse_prior(options) && a.column_energies().size() > 0;
  }
  bool ep_can_run() const {
    constexpr double kMostOperations = 0x1p28;  // Of an iteration
    const auto rows = static_cast<double>(a.rows() * call.layout.parts);
    return is_additive &&
           rows * rows * std::max(rows, static_cast<double>(call.layout.snapshot_size())) <=
               kMostOperations;
  }
  bool has_successor() const { return lasso_can_run() || (learns_sparsity && a.can_factorise()); }
  bool damping_can_rise() const { return !options.damping; }

  // What the best answer so far calls for.

  /// No other solver can mend a prior that the data contradict.
  bool failed(const Findings& best) const {
    return best.status != Status::kOk && !best.contradicts_prior;
  }
  /// A sparse prior that is used nearly everywhere has not found a sparse answer.
  bool is_overwhelmed(const Findings& best) const {
    return best.imprecise && best.crowded && best.prior != PriorForm::kLevels;
  }
  /// Coherent columns defeat every form of VAMP, so it gives way where another solver can follow.
  bool vamp_has_hope(const Findings& best) const {
    return !is_convex(best.solver) && !(best.coherent && has_successor());
  }

  bool nothing_more(const Findings&) const { return false; }
  bool amp_fell_short(const Findings& best) const {
    return best.solver == Solver::kAmp && vamp_has_hope(best) &&
           (failed(best) || (is_overwhelmed(best) && !(best.has_levels && levels_can_run())));
  }
  bool may_have_levels(const Findings& best) const {
    if (!vamp_has_hope(best)) return false;
    return failed(best) || best.imprecise ? has_many_rows || best.has_levels
                                          : best.crowded && best.has_levels;
  }
  bool is_off_centre(const Findings& best) const { return best.off_centre; }
  bool is_in_doubt(const Findings& best) const {
    const bool doubtful =
        best.coherent || best.uneven || is_overwhelmed(best) || (best.imprecise && !has_many_rows);
    // A sweep of SBL costs N k^2 operations, and mere doubt is worth only so many.
    const bool is_cheap =
        static_cast<double>(a.columns()) * best.non_zeros * best.non_zeros <= 0x1p25;
    return failed(best) || (doubtful && is_cheap && learns_sparsity && !is_convex(best.solver));
  }
  bool vamp_failed(const Findings& best) const { return failed(best) && vamp_has_hope(best); }
  bool all_but_lasso_failed(const Findings& best) const {
    return failed(best) && !is_convex(best.solver);
  }

  const Call<T>& call;
  const OperatorModel& a = call.a;
  const RecoverOptions& options = call.options;
  const bool is_additive = call.likelihood.is_additive();
  const bool learns_sparsity = is_additive && learns_sparse_prior(options);
  /// Enough for the many parameters of levels, and for message passing to be near its large limit.
  const bool has_many_rows = a.rows() >= 64;
};

/// A problem takes the first step that can run, and then each that its best answer calls for.
template <class T>
struct Step {
  Solver solver;
  PriorForm prior;  ///< `kGiven` stands for `kSparse` if none was given
  double least_damping;
  bool (Situation<T>::*can_run)() const;
  bool (Situation<T>::*is_called_for)(const Findings&) const;
};

// clang-format off
template <class T, class S = Situation<T>>
constexpr Step<T> kSteps[] = {
    {Solver::kFista, PriorForm::kNone,   0,   &S::lasso_comes_first, &S::nothing_more},
    {Solver::kAmp,   PriorForm::kGiven,  0,   &S::amp_is_quickest,   &S::nothing_more},
    {Solver::kVamp,  PriorForm::kGiven,  0,   &S::vamp_can_run,      &S::amp_fell_short},
    {Solver::kVamp,  PriorForm::kLevels, 0.2, &S::levels_can_run,    &S::may_have_levels},
    {Solver::kVamp,  PriorForm::kOffset, 0.2, &S::offset_can_run,    &S::is_off_centre},
    {Solver::kSbl,   PriorForm::kSparse, 0,   &S::sbl_can_run,       &S::is_in_doubt},
    {Solver::kEp,    PriorForm::kGiven,  0.2, &S::ep_can_run,        &S::failed},
    {Solver::kVamp,  PriorForm::kGiven,  0.6, &S::damping_can_rise,  &S::vamp_failed},
    {Solver::kFista, PriorForm::kNone,   0,   &S::lasso_can_run,     &S::all_but_lasso_failed},
};
// clang-format on

PriorForm form_for(PriorForm form, const RecoverOptions& options) {
  return form == PriorForm::kGiven && !options.prior ? PriorForm::kSparse : form;
}

AttemptSettings named(const RecoverOptions& options) {
  const PriorForm prior = form_for(PriorForm::kGiven, options);
  switch (options.method) {
    case RecoverMethod::kVamp:
      return {Solver::kVamp, prior, 0, options.tol};
    case RecoverMethod::kEp:
      return {Solver::kEp, prior, 0.2, options.tol};
    case RecoverMethod::kAmp:
      return {Solver::kAmp, prior, 0, options.tol};
    case RecoverMethod::kSbl:
      return {Solver::kSbl, PriorForm::kSparse, 0, options.tol};
    case RecoverMethod::kIsta:
      return {Solver::kIsta, PriorForm::kNone, 0, options.tol};
    case RecoverMethod::kTwist:
      return {Solver::kTwist, PriorForm::kNone, 0, options.tol};
    default:
      return {Solver::kFista, PriorForm::kNone, 0, options.tol};
  }
}

}  // namespace

template <class T>
void solve(const Call<T>& call, const Indices& indices) {
  const RecoverOptions& options = call.options;
  for (const std::size_t index : indices) {
    for (std::size_t row = index * call.layout.snapshots; row < (index + 1) * call.layout.snapshots;
         ++row) {
      call.out.attempts[row].clear();
      call.out.iterations[row] = 0;
    }
  }
  if (options.method != RecoverMethod::kAuto || options.lam)
    return run_attempt(call, named(options), indices);

  const Situation<T> situation(call);
  bool is_first = true;
  for (const Step<T>& step : kSteps<T>) {
    Indices chosen;
    std::ranges::copy_if(indices, std::back_inserter(chosen), [&](std::size_t index) {
      const Findings& best = call.findings[index];
      return is_first ||
             (best.status != Status::kInvalidInput && (situation.*step.is_called_for)(best));
    });
    if (chosen.empty() || !(situation.*step.can_run)()) continue;
    run_attempt(call,
                {.solver = step.solver,
                 .prior = form_for(step.prior, options),
                 .least_damping = step.least_damping,
                 // A tol was meant for the first solver, and means something else to the others.
                 .tol = is_first || step.solver == Solver::kVamp ? options.tol : std::nullopt,
                 .yields_to_coherence = is_first && situation.has_successor()},
                chosen);
    is_first = false;
  }
}

template void solve(const Call<float>&, const Indices&);
template void solve(const Call<double>&, const Indices&);

}  // namespace unmix::recovery
