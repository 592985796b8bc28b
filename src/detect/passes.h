// Runs a checked call's passes over a part of its batch, on the calling thread.
#pragma once

#include <algorithm>

#include "detect/job.h"

namespace unmix::detection {

Job make_job(const Plan& plan, const DetectProblem& problem, const Batch& batch,
             const decltype(Job::out)& out);

/// Marks every problem `kOk`, so that the first pass need write only the failures.
template <class T>
void preset_status(Job& job) {
  std::ranges::fill(std::get<DetectionSpans<T>>(job.out).status, Status::kOk);
  job.status_is_preset = true;
}

/// How many of the batch's blocks to solve at a time.
template <class T>
std::size_t blocks_a_task(Isa isa, const Job& job, const Batch& batch, std::size_t threads);

/// Solves up to `blocks_a_task` blocks, and returns whether any problem failed.
template <class T>
bool run_task(Isa isa, const Job& job, const Batch& batch, std::size_t first, std::size_t blocks,
              Scratch& outer);

/// Takes all the memory that `run_task` may, for any values and any batch.
template <class T>
void take_memory(Isa isa, Job job, const Batch& batch, Scratch& outer);

}  // namespace unmix::detection
