#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "unmix/execution.h"

namespace unmix {

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// The number of threads that `execution` allows on this machine.
std::size_t thread_count(const Execution& execution);

/// Runs `task(0)` ... `task(count - 1)` in any order and on any thread, reporting progress in
/// units of which there are `total`. The first exception stops the rest and is rethrown.
/// Pass the task through `std::cref`, which keeps `std::function` off the heap.
void run_tasks(std::size_t count, std::size_t total, const Execution& execution,
               const std::function<void(std::size_t)>& task);

/// For a long task to call often: it reports progress when that is due, and throws if the work has
/// been stopped. Outside `run_tasks` it does nothing.
void heartbeat();

/// Waits for what another thread is doing, with heartbeats.
void wait_until(const std::function<bool()>& is_done);

/// For a run of one long task, on its thread: so many units of the total are done.
void report_done(std::size_t units);

}  // namespace unmix
