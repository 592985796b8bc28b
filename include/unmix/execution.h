#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace unmix {

/// How a call runs. Nothing here changes a bit of its result.
struct Execution {
  /// The most threads to use, counting the caller's; 0 means all available.
  int threads = 0;
  /// Called on the calling thread, about every 50 ms and once at the end. An exception thrown
  /// from it stops the work and reaches the caller.
  std::function<void(std::size_t done, std::size_t total)> progress = nullptr;
};

/// The instruction sets that this build has and this CPU runs, best first:
/// "avx512", "avx2", "baseline".
std::vector<std::string> instruction_sets();

/// The one in use: the best, unless the environment variable UNMIX_ISA names another.
std::string instruction_set();

/// Switches the whole process to another of `instruction_sets()`, for tests and benchmarks.
void set_instruction_set(std::string_view name);

}  // namespace unmix
