// What detection needs of a GPU.
#pragma once

#include <memory>

#include "detect/job.h"

namespace unmix::detection {

/// A chunk of problems, with everything that it points to in the device's memory.
struct Launch {
  Job job;
  std::size_t problems;
  std::size_t record_bytes;  ///< From one problem's inputs to the next's
  std::byte* workspace;
  std::size_t workspace_bytes;  ///< For each thread
  std::size_t threads;
  bool in_double;
  bool retries;  ///< Only the problems that single precision could not do justice to
};

/// Its calls take effect in order. A failure throws `std::runtime_error`.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  /// The memory lasts as long as this object.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  virtual void upload(void* device, const void* host, std::size_t bytes) = 0;
  /// Returns when the bytes have arrived.
  virtual void download(void* host, const void* device, std::size_t bytes) = 0;
  /// `job` is the host's copy of the one in `launch`.
  virtual void solve(const Job& job, const Launch& launch) = 0;
  /// As many as are worth running at once.
  virtual std::size_t most_threads() const = 0;
};

/// The calling thread's current CUDA device. It exists only in a build with UNMIX_CUDA.
std::unique_ptr<Accelerator> open_cuda();

/// The same kernels on the calling thread.
std::unique_ptr<Accelerator> open_host();

/// The workspace that one thread needs.
std::size_t workspace_bytes(const Job& job, bool in_double);

}  // namespace unmix::detection
