// Leaving Python and calling back into it, even while the interpreter exits.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace unmix::python {

/// Lets other Python threads run while it lives. Anything that may wait for another thread needs
/// one, since that thread may be waiting for the GIL.
class GilRelease {
 public:
  GilRelease();
  ~GilRelease();
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

 private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(const Work& work) {
  const GilRelease released;
  return work();
}

/// Runs `work` with the GIL, from any thread. Once the interpreter exits, it throws instead.
void with_gil(const std::function<void()>& work);

/// Makes the process wait at its exit until daemon threads have left the core.
void wait_for_calls_at_exit();

}  // namespace unmix::python
