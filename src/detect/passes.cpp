#include "detect/passes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/parallel.h"

namespace unmix::detection {
namespace {

constexpr std::size_t kMostProblemsATask = 8192;

Efforts efforts_of(const Job& job) {
  return job.plan.efforts(job.antennas, job.streams, static_cast<bool>(job.inputs[kPrior]),
                          static_cast<bool>(job.inputs[kHError]));
}

/// A rough count of the vector operations in a block, leaving out what a shared channel saves.
double block_cost(const Job& job) {
  const auto m = static_cast<double>(job.antennas);
  const auto k = static_cast<double>(job.streams);
  const Solver first = job.effort.solver;
  if (first == Solver::kMl)
    return (std::exp2(job.plan.bits_per_vector(job.streams)) + 50) * 40 + 4 * m * k;
  const double scalar_step =
      (job.plan.all_gray_qam ? 20 : 40) * k *
      std::exp2(static_cast<double>(job.plan.bits_per_symbol) / (job.plan.all_on_axes ? 2 : 1));
  const int iterations = first == Solver::kEqualiser ? 1 : job.plan.iterations;
  return 300 + 2 * m * k * k + iterations * (3 * k * k * k + scalar_step);
}

template <class T>
void run_pass(Isa isa, const Job& job, Queue queue, Leftovers& left, Scratch& outer) {
  Scratch scratch(&outer);
  dispatch(isa, [&](auto tag) {
    using Kernel = Kernels<T, tag>;
    switch (job.effort.solver) {
      case Solver::kEqualiser:
        return Kernel::equalise(job, queue, left, scratch);
      case Solver::kMessagePassing:
        return Kernel::pass_messages(job, queue, left, scratch);
      case Solver::kHybrid:
        return Kernel::search(job, queue, left, scratch);
      default:
        return Kernel::enumerate(job, queue, left, scratch);
    }
  });
}

/// Takes the problems out of a list.
template <class T>
Queue regrouped(Isa isa, const Batch& batch, Rows& rows) {
  return {batch, std::exchange(rows, {rows.rows}), vector_bytes(isa) / sizeof(T)};
}

template <class T>
void run_passes(Isa isa, Job job, const Batch& batch, const Queue& all, Leftovers& left,
                Scratch& scratch) {
  run_pass<T>(isa, job, all, left, scratch);
  for (std::size_t pass = 1; left.doubtful.count > 0; ++pass) {
    job.effort = efforts_of(job)[pass];
    job.status_is_preset = false;
    run_pass<T>(isa, job, regrouped<T>(isa, batch, left.doubtful), left, scratch);
  }
}

Leftovers no_leftovers(Scratch& scratch) {
  return {{scratch.take<std::size_t>(kMostProblemsATask)},
          {scratch.take<std::size_t>(kMostProblemsATask)}};
}

}  // namespace

Job make_job(const Plan& plan, const DetectProblem& problem, const Batch& batch,
             const decltype(Job::out)& out) {
  const auto antennas = static_cast<std::size_t>(problem.h.shape().from_end(2));
  const auto streams = static_cast<std::size_t>(problem.h.shape().from_end(1));
  Job job{
      .plan = plan,
      .antennas = antennas,
      .streams = streams,
      .shares_channels = batch.shares_channels(),
      .is_real = plan.all_real && !is_complex(problem.y.type()) && !is_complex(problem.h.type()),
      .inputs = {matrix_layout(problem.y, 1, 1, antennas),
                 matrix_layout(problem.h, 2, antennas, streams),
                 matrix_layout(problem.noise, 0, 1, 1),
                 matrix_layout(problem.noise_diag, 1, 1, antennas),
                 matrix_layout(problem.noise_cov, 2, antennas, antennas),
                 matrix_layout(problem.h_error, 2, antennas, streams),
                 matrix_layout(problem.prior_llr, 2, streams, plan.bits_per_symbol)},
      .out = out};
  job.effort = efforts_of(job)[0];
  return job;
}

/// Tasks of about 0.2 ms hide the cost of waking a thread. Each sets up its channels anew, so they
/// are longer where channels are shared. Where passes regroup their problems, they are as long as
/// the threads allow, since the later passes of a short task would leave most lanes empty.
template <class T>
std::size_t blocks_a_task(Isa isa, const Job& job, const Batch& batch, std::size_t threads) {
  const double operations = static_cast<double>(batch.blocks()) * block_cost(job);
  const std::size_t most_blocks = kMostProblemsATask / (vector_bytes(isa) / sizeof(T));
  auto tasks = static_cast<std::size_t>(std::ceil(operations / (job.shares_channels ? 2e6 : 4e5)));
  if (job.effort.pass_on != PassOn::kNone) tasks = std::min(tasks, threads == 1 ? 1 : 2 * threads);
  tasks = std::max({tasks, divide_up(batch.blocks(), most_blocks), std::size_t{1}});
  if (tasks > threads) tasks = round_up(tasks, threads);  // So that the threads end together
  return std::max<std::size_t>(divide_up(batch.blocks(), tasks), 1);
}

template <class T>
bool run_task(Isa isa, const Job& job, const Batch& batch, std::size_t first, std::size_t blocks,
              Scratch& outer) {
  Scratch scratch(&outer);
  Leftovers left = no_leftovers(scratch);
  run_passes<T>(isa, job, batch, {batch, first, blocks}, left, scratch);
  if (left.imprecise.count > 0) {
    Job again = job;
    again.status_is_preset = false;
    run_passes<double>(isa, again, batch, regrouped<double>(isa, batch, left.imprecise), left,
                       scratch);
  }
  return left.failed;
}

template <class T>
void take_memory(Isa isa, Job job, const Batch& batch, Scratch& outer) {
  Scratch scratch(&outer);
  Leftovers left = no_leftovers(scratch);
  for (const bool shares_channels : {false, true}) {
    job.shares_channels = shares_channels;
    for (const Effort& effort : efforts_of(job)) {
      job.effort = effort;
      run_pass<T>(isa, job, {batch, 0, 0}, left, scratch);
      run_pass<double>(isa, job, {batch, 0, 0}, left, scratch);
      if (effort.pass_on == PassOn::kNone) break;
    }
  }
}

template std::size_t blocks_a_task<float>(Isa, const Job&, const Batch&, std::size_t);
template std::size_t blocks_a_task<double>(Isa, const Job&, const Batch&, std::size_t);
template bool run_task<float>(Isa, const Job&, const Batch&, std::size_t, std::size_t, Scratch&);
template bool run_task<double>(Isa, const Job&, const Batch&, std::size_t, std::size_t, Scratch&);
template void take_memory<float>(Isa, Job, const Batch&, Scratch&);
template void take_memory<double>(Isa, Job, const Batch&, Scratch&);

}  // namespace unmix::detection
