#include <algorithm>
#include <atomic>
#include <functional>

#include "code/kernels.h"
#include "core/checks.h"
#include "core/parallel.h"
#include "core/refuse.h"

namespace unmix {
namespace {

using namespace code;

std::size_t count_blocks(const char* name, std::size_t size, std::size_t block) {
  if (size % block != 0)
    refuse(name, " has ", size, " elements; it must be a whole number of blocks of ", block);
  return size / block;
}

/// Calls `work(first, end, scratch)` on ranges of blocks with about this many edges in all.
template <class Work>
void for_block_ranges(const Plan& plan, std::size_t blocks, std::size_t edges,
                      const Execution& execution, const Work& work) {
  const std::size_t step = divide_up(edges, plan.state_size());
  const auto task = [&](std::size_t index) {
    Scratch scratch;
    work(index * step, std::min(blocks, (index + 1) * step), scratch);
  };
  run_tasks(divide_up(blocks, step), blocks, execution, std::cref(task));
}

}  // namespace

Ldpc::Ldpc(std::size_t k, std::size_t n, const LdpcOptions& options)
    : plan_(std::make_shared<Plan>(k, n, options)) {}

std::size_t Ldpc::k() const { return plan_->k; }
std::size_t Ldpc::n() const { return plan_->n; }
std::size_t Ldpc::length() const { return plan_->length; }
std::size_t Ldpc::bits_per_symbol() const { return plan_->bits_per_symbol; }
int Ldpc::base_graph() const { return plan_->graph.base_graph; }
std::size_t Ldpc::lifting_size() const { return plan_->graph.z; }
std::size_t Ldpc::state_size() const { return plan_->state_size(); }

void Ldpc::encode(std::span<const std::uint8_t> bits, std::span<std::uint8_t> codewords,
                  const Execution& execution) const {
  const std::size_t blocks = count_blocks("bits", bits.size(), k());
  check_output_size("codewords", codewords.size(), blocks * length());
  if (codewords.size() != blocks * length()) refuse("the output codewords is required");
  const auto work = [&](std::size_t first, std::size_t end, Scratch& scratch) {
    const auto own = bits.subspan(first * k(), (end - first) * k());
    const bool is_binary = dispatch(active_isa(), [&](auto tag) {
      return Kernels<tag>::encode(*plan_, own.data(), end - first, &codewords[first * length()],
                                  scratch);
    });
    if (!is_binary) refuse("bits holds ", int{std::ranges::max(own)}, "; each must be 0 or 1");
  };
  for_block_ranges(*plan_, blocks, std::size_t{1} << 21U, execution, work);
}

template <Llr T>
std::size_t Ldpc::decode(std::span<const T> llr, const DecodingSpans<T>& out,
                         const DecodeOptions& options, const Execution& execution) const {
  validate(options, !Precision<T>);
  const std::size_t blocks = count_blocks("llr", llr.size(), length());
  check_output_size("bits", out.bits.size(), blocks * k());
  check_output_size("llr", out.llr.size(), blocks * k());
  check_output_size("extrinsic", out.extrinsic.size(), blocks * length());
  check_output_size("iterations", out.iterations.size(), blocks);
  check_output_size("status", out.status.size(), blocks);
  check_output_size("state", out.state.size(), blocks * state_size());
  if (out.status.size() != blocks) refuse("the output status is required");
  const DecodeJob<T> job{*plan_, options, llr.data(), out};
  std::atomic<std::size_t> failures = 0;
  const auto work = [&](std::size_t first, std::size_t end, Scratch& scratch) {
    failures += dispatch(active_isa(),
                         [&](auto tag) { return Kernels<tag>::decode(job, first, end, scratch); });
  };
  for_block_ranges(*plan_, blocks, std::size_t{1} << 20U, execution, work);
  return failures;
}

template std::size_t Ldpc::decode(std::span<const float>, const DecodingSpans<float>&,
                                  const DecodeOptions&, const Execution&) const;
template std::size_t Ldpc::decode(std::span<const double>, const DecodingSpans<double>&,
                                  const DecodeOptions&, const Execution&) const;
template std::size_t Ldpc::decode(std::span<const std::int8_t>, const DecodingSpans<std::int8_t>&,
                                  const DecodeOptions&, const Execution&) const;

}  // namespace unmix
