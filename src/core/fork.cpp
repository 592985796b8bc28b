#include "core/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace unmix {
namespace {

// A shared mutex would not do: a child cannot unlock it, and readers can starve the fork.
std::atomic<unsigned> generation = 1;
std::atomic<int> barriers = 0;
std::atomic<int> forks = 0;

void before_fork() {
  ++forks;
  while (barriers > 0) std::this_thread::yield();
}

void in_parent() { --forks; }

void in_child() {
  ++generation;
  barriers = 0;
  forks = 0;
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

unsigned fork_generation() { return generation.load(std::memory_order_relaxed); }

ForkBarrier::ForkBarrier() {
  for (++barriers; forks > 0; ++barriers) {
    --barriers;
    while (forks > 0) std::this_thread::yield();
  }
}

ForkBarrier::~ForkBarrier() { --barriers; }

}  // namespace unmix
