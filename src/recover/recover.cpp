// The driver: chooses a solver, deals the signals out to threads, and pools what they learn.
#include <numeric>

#include "core/large_memory.h"
#include "core/read.h"
#include "recover/job.h"
#include "recover/validate.h"

namespace unmix {
namespace {

using namespace recovery;
using Indices = std::vector<std::size_t>;

template <class T>
struct Call {
  const RecoverProblem& problem;
  const OperatorModel& a;
  std::size_t parts;
  Recovery<T>& out;
  const Execution& execution;
};

bool is_small_enough_for_ep(const OperatorModel& a, std::size_t parts) {
  const auto rows = static_cast<double>(a.rows * parts);
  return rows * rows * std::max(rows, static_cast<double>(a.columns() * parts)) <= 0x1p28;
}

/// Where one variance cannot describe all the unknowns, `auto` does not start with VAMP.
template <class T>
RecoverMethod first_method(const Call<T>& call, const RecoverOptions& options) {
  if (options.method != RecoverMethod::kAuto || options.quantiser) return options.method;
  const bool fista_can = !options.prior && !options.pooled;
  if (options.lam || (fista_can && call.a.is_coherent())) return RecoverMethod::kFista;
  if (call.a.is_coherent() || !call.a.template has_twins<T>(call.parts))
    return RecoverMethod::kAuto;
  const bool has_denoiser = options.prior && std::holds_alternative<Denoiser>(*options.prior);
  if (has_denoiser) return RecoverMethod::kAuto;
  if (is_small_enough_for_ep(call.a, call.parts)) return RecoverMethod::kEp;
  return fista_can ? RecoverMethod::kFista : RecoverMethod::kAuto;
}

template <class T>
void choose_solver(RecoverMethod method, Job<T>& job) {
  const OperatorModel& a = job.a;
  const std::size_t parts = job.prior.parts;
  if (is_convex(method)) {
    job.solver = method == RecoverMethod::kIsta    ? Solver::kIsta
                 : method == RecoverMethod::kFista ? Solver::kFista
                                                   : Solver::kTwist;
    job.spectrum = &a.spectrum<T>(parts);
  } else if (method == RecoverMethod::kAmp) {
    job.solver = Solver::kAmp;
    job.spectrum = &a.spectrum<T>(parts);
  } else if (method == RecoverMethod::kEp) {
    job.solver = Solver::kEp;
    job.matrix = &a.matrix(parts);
  } else {
    job.spectral = &a.spectral<T>(parts);
    job.solver = job.spectral->row_energy.empty() ? Solver::kVampCg : Solver::kVamp;
    if (const T* scale = job.column_scale(); scale != nullptr && !job.options.prior) {
      job.out.column_scale.resize(a.columns());
      for (std::size_t j = 0; j < a.columns(); ++j) job.out.column_scale[j] = scale[j * parts];
    }
  }
}

/// Enough signals to fill the product tile several times, but few enough to stay in cache.
template <class T>
std::size_t slots_for(const Job<T>& job) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 23U;
  return std::clamp<std::size_t>(kMostBytes / (sizeof(T) * (job.rows() + job.columns()) * 10), 1,
                                 48);
}

template <class T>
void run_pass(const Call<T>& call, const RecoverOptions& options, RecoverMethod method,
              const Indices& indices, bool proposes = false) {
  if (indices.empty()) return;
  Mixture learned = Mixture::bernoulli_gaussian(0.5);
  learned.learn = true;
  const PriorModel<T> prior(options.prior.value_or(learned), call.a.columns(), call.parts);
  Job<T> job{call.problem, call.a,  options, prior, call.a.template plain<T>(call.parts),
             call.out,     proposes};
  choose_solver(method, job);

  const bool calls_back = call.a.calls_back() || std::holds_alternative<Denoiser>(prior.prior);
  const std::size_t threads = thread_count(call.execution);
  job.slots = calls_back ? indices.size() : job.solver == Solver::kEp ? 1 : slots_for(job);
  const std::size_t share =
      calls_back ? indices.size() : std::min(divide_up(indices.size(), threads), 16 * job.slots);
  const std::size_t tasks = divide_up(indices.size(), share);
  if (tasks == 1) job.products.threads = static_cast<int>(threads);
  const auto task = [&](std::size_t index) {
    const auto own =
        std::span(indices).subspan(index * share, std::min(share, indices.size() - index * share));
    dispatch(active_isa(), [&](auto tag) { Kernels<T, tag>::solve(job, own); });
  };
  run_tasks(tasks, indices.size(), call.execution, std::cref(task));
}

template <class T>
Indices with_status(const Recovery<T>& out, Indices indices, Status status) {
  std::erase_if(indices, [&](std::size_t index) { return out.status[index] != status; });
  return indices;
}

/// Gives `auto` a second solver for the signals on which the first did not settle.
template <class T>
void run_with_fallback(const Call<T>& call, const RecoverOptions& options, RecoverMethod method,
                       const Indices& indices) {
  constexpr std::size_t kEpOftenSettles = std::size_t{1} << 16U;
  run_pass(call, options, method, indices);
  if (options.method != RecoverMethod::kAuto || is_convex(method) || options.quantiser ||
      options.max_iter)
    return;
  const Indices unsettled = with_status(call.out, indices, Status::kNotConverged);
  if (!options.prior) {
    run_pass(call, {}, RecoverMethod::kFista, unsettled);
  } else if (method != RecoverMethod::kEp &&
             call.a.rows * std::max(call.a.rows, call.a.columns()) <= kEpOftenSettles) {
    run_pass(call, options, RecoverMethod::kEp, unsettled);
  }
}

/// Twin columns make AMP and VAMP sure of a smeared answer. A user's denoiser or a Gaussian prior
/// does not try to tell neighbours apart.
template <class T>
void flag_unsuited(const Call<T>& call, const RecoverOptions& options) {
  if (options.prior) {
    const auto* mixture = std::get_if<Mixture>(&*options.prior);
    if (std::holds_alternative<Denoiser>(*options.prior) ||
        (mixture != nullptr && mixture->components == 1))
      return;
  }
  for (std::size_t index = 0; index < call.out.status.size(); ++index) {
    const Solver solver = call.out.solver[index];
    const bool one_variance =
        solver == Solver::kVamp || solver == Solver::kVampCg || solver == Solver::kAmp;
    if (one_variance && call.out.status[index] == Status::kOk &&
        call.a.template has_twins<T>(call.parts))
      call.out.status[index] = Status::kUnsuited;
  }
}

/// The mixture whose components have the mean weights and moments of the signals' own.
Mixture average(const std::vector<Mixture>& priors, const Indices& indices) {
  Mixture pooled = priors[indices.front()];
  for (std::size_t c = 0; c < pooled.components; ++c) {
    double weight = 0;
    double energy = 0;
    std::complex<double> shift = 0;
    for (const std::size_t index : indices) {
      const Mixture& own = priors[index];
      weight += own.weights[c];
      shift += own.weights[c] * (own.means[c] - pooled.means[c]);
      energy += own.weights[c] * (own.variances[c] + std::norm(own.means[c] - pooled.means[c]));
    }
    pooled.weights[c] = weight / static_cast<double>(indices.size());
    pooled.variances[c] = std::max(energy / weight - std::norm(shift / weight), 0.0);
    pooled.means[c] += shift / weight;
  }
  return pooled;
}

/// The prior of the commonest form, averaged over the signals that learned one of that form.
Mixture commonest_prior(const std::vector<Mixture>& priors, Indices indices) {
  std::ranges::sort(indices, {},
                    [&](std::size_t index) { return std::pair(priors[index].components, index); });
  const std::size_t components = priors[indices[indices.size() / 2]].components;
  std::erase_if(indices, [&](std::size_t index) { return priors[index].components != components; });
  return average(priors, indices);
}

/// EM over a sample of the batch, started from what its signals learn alone.
template <class T>
void run_pooled(const Call<T>& call, RecoverOptions options, RecoverMethod method,
                const Indices& all) {
  constexpr std::size_t kSample = 1000;
  constexpr int kRounds = 12;
  Indices sample;
  for (std::size_t index = 0; index < all.size(); index += divide_up(all.size(), kSample))
    sample.push_back(index);
  run_pass(call, options, method, sample);
  sample = with_status(call.out, sample, Status::kOk);

  const bool learns_prior = !call.out.prior.empty();
  RecoverProblem problem = call.problem;
  const Call<T> pooled{problem, call.a, call.parts, call.out, call.execution};
  for (int round = 0; round <= kRounds && !sample.empty(); ++round) {
    if (learns_prior) options.prior = commonest_prior(call.out.prior, sample);
    double noise = 0;
    for (const std::size_t index : sample)
      noise += call.out.noise[index] / static_cast<double>(sample.size());
    if (!call.problem.noise) problem.noise = noise;
    if (round < kRounds) run_pass(pooled, options, method, sample, true);
  }
  call.out.column_scale.clear();
  std::ranges::fill(call.out.iterations, 0);
  run_with_fallback(pooled, options, method, all);
}

template <class T>
void allocate(Recovery<T>& out, std::size_t signals, std::size_t elements, std::size_t parts,
              bool with_priors) {
  out.is_complex = parts == 2;
  resize_output(out.x, Shape(signals, elements, parts).elements());
  resize_output(out.var, signals * elements);
  out.status.resize(signals);
  out.iterations.assign(signals, 0);
  out.solver.resize(signals);
  out.prior.resize(with_priors ? signals : 0);
  out.column_scale.clear();
  for (auto* values : {&out.noise, &out.lam, &out.objective, &out.gap}) values->resize(signals);
}

}  // namespace

template <Precision T>
std::size_t recover(const RecoverProblem& problem, const Operator& a, const RecoverOptions& options,
                    Recovery<T>& result, const Execution& execution) {
  const Call<T> call{problem, a.model(), validate(problem, a, options), result, execution};
  const RecoverMethod method = first_method(call, options);
  const auto* mixture = options.prior ? std::get_if<Mixture>(&*options.prior) : nullptr;
  const bool learns =
      !is_convex(method) && (!options.prior || (mixture != nullptr && mixture->learn));
  Indices all(row_count(problem.y));
  std::iota(all.begin(), all.end(), 0);
  allocate(result, all.size(), a.columns(), call.parts, learns);

  if (options.pooled) {
    run_pooled(call, options, method, all);
  } else {
    run_with_fallback(call, options, method, all);
  }
  flag_unsuited(call, options);
  return all.size() - static_cast<std::size_t>(std::ranges::count(result.status, Status::kOk));
}

template std::size_t recover(const RecoverProblem&, const Operator&, const RecoverOptions&,
                             Recovery<float>&, const Execution&);
template std::size_t recover(const RecoverProblem&, const Operator&, const RecoverOptions&,
                             Recovery<double>&, const Execution&);

}  // namespace unmix
