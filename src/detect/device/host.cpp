// The GPU's kernels on the host, where they can be tested and measured for size.
#include <vector>

#include "detect/device/thread.h"

namespace unmix::detection {
namespace {

class Host final : public Accelerator {
 public:
  std::byte* allocate(std::size_t bytes) override {
    return memory_.emplace_back(std::max<std::size_t>(bytes, 1)).data();
  }
  void upload(void* device, const void* host, std::size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void download(void* host, const void* device, std::size_t bytes) override {
    std::memcpy(host, device, bytes);
  }
  void solve(const Job& job, const Launch& launch) override {
    plain::with_solver(job, launch.in_double, [&]<class Solver>(std::type_identity<Solver>) {
      for (std::size_t thread = 0; thread < launch.threads; ++thread)
        plain::run_thread<Solver>(launch, thread);
    });
  }
  std::size_t most_threads() const override { return 7; }

 private:
  std::vector<std::vector<std::byte>> memory_;
};

}  // namespace

std::unique_ptr<Accelerator> open_host() { return std::make_unique<Host>(); }

std::size_t workspace_bytes(const Job& job, bool in_double) {
  // Twice what the largest problem takes. Setting up a solver touches few of these pages.
  constexpr std::size_t kPlenty = std::size_t{1} << 27U;
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(kPlenty);
  return plain::with_solver(job, in_double, [&]<class Solver>(std::type_identity<Solver>) {
    plain::Scratch scratch(memory.get());
    const Solver solver(job, scratch);
    return scratch.used();
  });
}

}  // namespace unmix::detection
