#include "gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <stdexcept>
#include <thread>

namespace unmix::python {
namespace {

/// The threads that are in the core without the GIL.
std::atomic<int> in_core = 0;
thread_local bool is_counted = false;
thread_local int traps = 0;

/// Returns whether the thread was counted before.
bool count_thread(bool counted) {
  in_core += static_cast<int>(counted) - static_cast<int>(is_counted);
  return std::exchange(is_counted, counted);
}

/// An exiting interpreter ends any other thread that asks for the GIL by unwinding its stack,
/// which C++ does not survive. This stops the unwinding, and leaves the thread asleep. It must not
/// be inlined into a destructor, where unwinding would abort first.
template <class Work>
[[gnu::noinline]] void sleeping_if_ended(const Work& work) {
  struct Trap {
    Trap() { ++traps; }
    ~Trap() {
      while (armed && Py_IsInitialized() == 0) pause();
      --traps;
    }
    bool armed = true;
  } trap;
  work();
  trap.armed = false;
}

}  // namespace

GilRelease::GilRelease() : state_(PyEval_SaveThread()) { count_thread(true); }

GilRelease::~GilRelease() {
  count_thread(false);
  sleeping_if_ended([&] { PyEval_RestoreThread(state_); });
}

void with_gil(const std::function<void()>& work) {
  if (Py_IsInitialized() == 0) throw std::runtime_error("Python is exiting");
  struct Uncounted {
    ~Uncounted() { count_thread(was_counted); }
    bool was_counted = count_thread(false);
  } const uncounted;
  sleeping_if_ended([&] {
    const nanobind::gil_scoped_acquire gil;
    sleeping_if_ended(work);
  });
}

void wait_for_calls_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { in_core = static_cast<int>(is_counted); });
  // A callback may be in a library, such as SciPy's FFT, that aborts before the unwinding gets
  // here.
  static const std::terminate_handler usual = std::set_terminate([] {
    while (traps > 0 && Py_IsInitialized() == 0) pause();
    usual();
  });
  // The libraries that they use are unloaded next. A call ends at its next report of progress,
  // unless it waits for a thread that now sleeps, so the wait is bounded.
  Py_AtExit([] {
    for (int turn = 0; in_core > 0 && turn < 3000; ++turn)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

}  // namespace unmix::python
