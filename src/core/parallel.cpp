#include "core/parallel.h"

#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "core/fork.h"
#include "core/refuse.h"

namespace unmix {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kReportInterval{50};

/// Ends a task because another has thrown.
struct Stopped {};

template <class Condition, class Meanwhile>
void poll(const Condition& is_done, const Meanwhile& meanwhile) {
  for (std::size_t spins = 0; !is_done(); ++spins) {
    if (spins > 2000) std::this_thread::sleep_for(std::chrono::microseconds(100));
    std::this_thread::yield();
    meanwhile();
  }
}

class Run;
thread_local Run* current_run = nullptr;

class Run {
 public:
  Run(std::size_t count, std::size_t total, const Execution& execution,
      const std::function<void(std::size_t)>& task)
      : count_(count), total_(total), execution_(execution), task_(task) {}

  void drain() {
    // A run without a callback of its own beats for the one that it is part of.
    const bool is_part = !execution_.progress && current_run != nullptr;
    Run* const outer = std::exchange(current_run, is_part ? current_run : this);
    try {
      for (std::size_t index = next_++; index < count_ && !stopped_; index = next_++) {
        task_(index);
        if (++done_ < count_) heartbeat();
      }
    } catch (const Stopped&) {
      if (is_part) fail(outer);
    } catch (...) {
      fail(outer);
    }
    current_run = outer;
  }

  void beat() {
    if (stopped_) throw Stopped{};
    if (!execution_.progress || std::this_thread::get_id() != caller_) return;
    if (next_report_ == Clock::time_point{}) next_report_ = Clock::now() + kReportInterval;
    if (Clock::now() < next_report_) return;
    const double share = static_cast<double>(done_) / static_cast<double>(count_);
    execution_.progress(static_cast<std::size_t>(share * static_cast<double>(total_)) + reported_,
                        total_);
    next_report_ = Clock::now() + kReportInterval;
  }

  void report(std::size_t units) { reported_ = std::max(reported_, std::min(units, total_)); }

  /// Keeps reporting while other threads finish their tasks.
  void wait_for_tasks() {
    try {
      poll([&] { return done_ == count_ || stopped_; }, [&] { beat(); });
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the task that threw reports it
    } catch (...) {
      fail(current_run);
    }
  }

 private:
  [[noreturn]] void fail(Run* outer) {
    stopped_ = true;
    current_run = outer;
    throw;
  }

  std::size_t count_;
  std::size_t total_;
  const Execution& execution_;
  const std::function<void(std::size_t)>& task_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_report_;
  std::size_t reported_ = 0;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<bool> stopped_ = false;
};

/// The fork generation in which oneTBB started its workers, or 0. Its child has none of them, and
/// can sleep for ever on a lock that one held.
std::atomic<unsigned> pool_generation = 0;

/// Runs `own` here, and `shared` on this many other threads.
template <class Shared, class Own>
void with_helpers(std::size_t helpers, const Shared& shared, const Own& own) {
#ifdef UNMIX_PLAIN_THREADS
  // ThreadSanitizer cannot see how oneTBB orders memory, and would report every task.
  std::vector<std::future<void>> group;
  while (group.size() < helpers) group.push_back(std::async(std::launch::async, shared));
  own();
  for (auto& helper : group) helper.get();
#else
  // Isolation keeps a waiting thread from taking a task that waits for what that thread is making.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group group;
    for (std::size_t helper = 0; helper < helpers; ++helper) group.run(shared);
    group.run_and_wait(own);
  });
#endif
}

}  // namespace

std::size_t thread_count(const Execution& execution) {
  if (execution.threads < 0) {
    refuse("threads is ", execution.threads, "; it must be positive, or 0 for all available");
  }
  const unsigned pool = pool_generation.load(std::memory_order_relaxed);
  if (execution.threads == 1 || (pool != 0 && pool != fork_generation())) return 1;
  const ForkBarrier barrier;  // The first call sets oneTBB up
  const int available = tbb::this_task_arena::max_concurrency();
  return execution.threads == 0 ? available : std::min(execution.threads, available);
}

void heartbeat() {
  if (current_run != nullptr) current_run->beat();
}

void wait_until(const std::function<bool()>& is_done) { poll(is_done, heartbeat); }

void report_done(std::size_t units) {
  if (current_run != nullptr) current_run->report(units);
}

void run_tasks(std::size_t count, std::size_t total, const Execution& execution,
               const std::function<void(std::size_t)>& task) {
  Run run(count, total, execution, task);
  // The caller drains the queue too, which keeps callbacks on its thread.
  const std::size_t threads = std::min(thread_count(execution), count);
  if (threads <= 1) {
    run.drain();
  } else {
    pool_generation = fork_generation();
    const auto drain = [&] { run.drain(); };
    with_helpers(threads - 1, drain, [&] {
      run.drain();
      if (execution.progress) run.wait_for_tasks();
    });
  }
  if (execution.progress) execution.progress(total, total);
}

}  // namespace unmix
