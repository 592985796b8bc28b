#include "core/parallel.h"

#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <chrono>

#include "core/refuse.h"

namespace unmix {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kReportInterval{50};

class TaskQueue {
 public:
  TaskQueue(std::size_t count, const std::function<void(std::size_t)>& task)
      : count_(count), task_(task) {}

  template <class Callback>
  void drain(const Callback& after_each) {
    try {
      for (std::size_t index = next_++; index < count_; index = next_++) {
        task_(index);
        after_each(index);
      }
    } catch (...) {
      next_ = count_;
      throw;
    }
  }

 private:
  std::size_t count_;
  const std::function<void(std::size_t)>& task_;
  std::atomic<std::size_t> next_ = 0;
};

}  // namespace

std::size_t thread_count(const Execution& execution) {
  if (execution.threads < 0) {
    refuse("threads is ", execution.threads, "; it must be positive, or 0 for all available");
  }
  if (execution.threads == 1) return 1;
  const int available = tbb::this_task_arena::max_concurrency();
  return execution.threads == 0 ? available : std::min(execution.threads, available);
}

void run_tasks(std::size_t count, std::size_t total, const Execution& execution,
               const std::function<void(std::size_t)>& task) {
  TaskQueue queue(count, task);
  Clock::time_point next_report = count > 1 ? Clock::now() + kReportInterval : Clock::time_point{};
  const auto report = [&](std::size_t index) {
    if (!execution.progress || index + 1 == count || Clock::now() < next_report) return;
    const double share = static_cast<double>(index) / static_cast<double>(count);
    execution.progress(static_cast<std::size_t>(share * static_cast<double>(total)), total);
    next_report = Clock::now() + kReportInterval;
  };

  // The caller drains the queue too, which keeps callbacks on its thread, and finishes the work
  // alone in a forked child, where the pool's workers no longer exist.
  const std::size_t threads = std::min(thread_count(execution), count);
  if (threads <= 1) {
    queue.drain(report);
  } else {
    tbb::task_group group;
    for (std::size_t helper = 1; helper < threads; ++helper) {
      group.run([&] { queue.drain([](std::size_t) {}); });
    }
    group.run_and_wait([&] { queue.drain(report); });
  }
  if (execution.progress) execution.progress(total, total);
}

}  // namespace unmix
