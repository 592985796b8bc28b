// Each job on several threads, called from several at once. ThreadSanitizer runs these.
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "core/lazy.h"
#include "support.h"
#include "unmix/cluster.h"
#include "unmix/code.h"
#include "unmix/convolutive.h"
#include "unmix/detect.h"
#include "unmix/recover.h"
#include "unmix/regress.h"
#include "unmix/separate.h"
#include "unmix/unfolded.h"

namespace {

using namespace unmix;

/// Two callers with helpers and progress go first, so that they race to fill what is shared.
template <class Job>
void expect_one_result(const Job& job) {
  const Execution busy{.progress = [](std::size_t, std::size_t) {}};
  auto other = std::async(std::launch::async, job, busy);
  const auto found = job(busy);
  EXPECT_EQ(other.get(), found);
  EXPECT_EQ(job({.threads = 1}), found);
}

/// Independent columns with heavy tails.
std::vector<float> peaked(std::size_t count) {
  std::mt19937 random(1);
  std::vector<float> values = gaussians<float>(count, random);
  for (float& value : values) value *= std::abs(value);
  return values;
}

TEST(Threads, Detection) {
  const std::vector<float> data = peaked(2000UL * 20);
  const DetectProblem problem{
      .y = {data.data(), {2000, 4}}, .h = {&data[8000], {2000, 4, 4}}, .noise = 0.1};
  const Constellation modulation = Constellation::named("qpsk");
  expect_one_result([&](const Execution& run) { return detect(problem, modulation, {}, run).llr; });
}

TEST(Threads, Decoding) {
  const Ldpc code(1000, 4000);
  const std::vector<float> llr = peaked(130UL * 4000);
  expect_one_result([&](const Execution& run) {
    std::vector<float> extrinsic(llr.size());
    std::vector<Status> status(130);
    code.decode<float>(llr, {.extrinsic = extrinsic, .status = status}, {.iterations = 1}, run);
    return extrinsic;
  });
}

TEST(Threads, RecoveryThroughOneOperator) {
  const std::vector<float> data = peaked(12UL * 20);
  for (const auto method : {RecoverMethod::kAuto, RecoverMethod::kSbl, RecoverMethod::kFista}) {
    const Operator a(ArrayView(data.data(), {12, 20}));
    expect_one_result([&](const Execution& run) {
      return recover<float>({.y = {data.data(), {20, 12}}}, a, {.method = method, .max_iter = 9},
                            run)
          .x;
    });
  }
}

TEST(Threads, TrainingAndOneNetwork) {
  const std::vector<float> data = peaked(400UL * 8);
  const Operator a(ArrayView(data.data(), {8, 12}));
  const auto trained = [&](const Execution& run) {
    Unfolded network(a, {.layers = 2});
    network.fit({.prior = Mixture::bernoulli_gaussian(0.2), .snr_db = 30}, {.steps = 2}, run);
    return network;
  };
  expect_one_result([&](const Execution& run) { return trained(run).to_bytes(); });
  const Unfolded network = trained({});
  expect_one_result([&](const Execution& run) {
    std::vector<float> x(400UL * 12);
    std::vector<Status> status(400);
    network.predict({data.data(), {400, 8}}, std::span(x), status, run);
    return x;
  });
}

TEST(Threads, Separation) {
  const std::vector<float> data = peaked(40'000UL * 2);
  expect_one_result([&](const Execution& run) {
    return separate({data.data(), {40'000, 2}}, {.max_iter = 2}, run).unmixing;
  });
  expect_one_result([&](const Execution& run) {
    return separate_convolutive({data.data(), {4000, 2}}, {.frame = 64, .iterations = 1}, run)
        .filters;
  });
}

TEST(Threads, VariationalModels) {
  const std::vector<float> data = peaked(10'000UL * 3);
  const ArrayView table(data.data(), {10'000, 2});
  expect_one_result([&](const Execution& run) {
    return cluster(table, {.components = 2, .ascent = {.max_iter = 3}}, {}, run).counts;
  });
  expect_one_result([&](const Execution& run) {
    return regress(table, {&data[20'000], {10'000}}, {}, {}, run).coefficients;
  });
}

TEST(Threads, AChildMakesWhatAnotherThreadWasMaking) {
  Lazy<int> value;
  std::promise<void> started;
  std::promise<void> forked;
  auto maker = std::async(std::launch::async, [&] {
    return value.get([&] {
      started.set_value();
      forked.get_future().wait();
      return 1;
    });
  });
  started.get_future().wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(value.get([] { return 2; }));
  }
  forked.set_value();
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 2);
  EXPECT_EQ(value.get([] { return 3; }), maker.get());
}

}  // namespace
