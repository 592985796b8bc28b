#include <cuda_runtime.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "detect/device/thread.h"

namespace unmix::detection {
namespace {

constexpr unsigned kThreadsABlock = 64;

void check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Clears it for the process's other users of CUDA
  throw std::runtime_error(std::string("CUDA could not ") + action + ": " +
                           cudaGetErrorString(error));
}

template <class Solver>
__global__ __launch_bounds__(kThreadsABlock) void run_threads(
    const __grid_constant__ Launch launch) {
  const std::size_t thread = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread < launch.threads) plain::run_thread<Solver>(launch, thread);
}

/// Works on the calling thread's own stream, so that calls from several threads overlap.
class Cuda final : public Accelerator {
 public:
  Cuda() {
    int device = 0;
    check(cudaGetDevice(&device), "find a GPU");
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, device),
          "query the GPU");
  }

  std::byte* allocate(std::size_t bytes) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<std::size_t>(bytes, 1)), "allocate memory");
    std::unique_ptr<void, Free> owner(memory);
    memory_.push_back(std::move(owner));
    return static_cast<std::byte*>(memory);
  }

  // From pageable memory this returns once the source has been read.
  void upload(void* device, const void* host, std::size_t bytes) override {
    check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread),
          "copy to the GPU");
  }

  void download(void* host, const void* device, std::size_t bytes) override {
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, cudaStreamPerThread),
          "copy from the GPU");
    check(cudaStreamSynchronize(cudaStreamPerThread), "finish detecting");
  }

  void solve(const Job& job, const Launch& launch) override {
    const auto blocks = static_cast<unsigned>(divide_up(launch.threads, kThreadsABlock));
    plain::with_solver(job, launch.in_double, [&]<class Solver>(std::type_identity<Solver>) {
      run_threads<Solver><<<blocks, kThreadsABlock, 0, cudaStreamPerThread>>>(launch);
    });
    check(cudaGetLastError(), "start the detector");
  }

  /// A thread may take 255 of a multiprocessor's 65,536 registers.
  std::size_t most_threads() const override { return 256 * std::size_t(multiprocessors_); }

 private:
  /// It can fail only with an error that an earlier call has thrown.
  struct Free {
    void operator()(void* memory) const { cudaFree(memory); }
  };

  int multiprocessors_ = 0;
  std::vector<std::unique_ptr<void, Free>> memory_;
};

}  // namespace

std::unique_ptr<Accelerator> open_cuda() { return std::make_unique<Cuda>(); }

}  // namespace unmix::detection
