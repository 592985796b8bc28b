// The code's part of unmix/unmix.h. All that can throw or allocate is done when a code is made.
#include "core/c_interface.h"

#include <algorithm>
#include <cmath>

#include "code/kernels.h"
#include "unmix/unmix.h"

struct unmix_ldpc {  // NOLINT(readability-identifier-naming)
  unmix::code::Plan plan;
  unmix::DecodeOptions options;
  bool is_quantised;
  bool negates_llrs;
  unmix::Isa isa;
  std::size_t workspace_bytes = 0;
};

namespace unmix::code {
namespace {

static_assert(UNMIX_STATUS_NOT_CONVERGED == static_cast<int>(Status::kNotConverged));

std::size_t size_from(const char* name, int value) {
  if (value < 0) refuse(name, " is ", value, "; it must not be negative");
  return static_cast<std::size_t>(value);
}

Plan plan_of(const unmix_ldpc_config& config) {
  LdpcOptions options{.redundancy_versions = {config.redundancy_version}};
  if (config.bits_per_symbol != 0)
    options.bits_per_symbol = size_from("bits_per_symbol", config.bits_per_symbol);
  if (config.base_graph != 0) options.base_graph = config.base_graph;
  const std::span later(config.later_versions);
  const std::size_t count = size_from("retransmissions", config.retransmissions);
  if (count > later.size())
    refuse("retransmissions is ", count, "; it must be at most ", later.size());
  for (const int version : later.first(count)) options.redundancy_versions.push_back(version);
  return {size_from("k", config.k), size_from("n", config.n), options};
}

template <class T, class Given>
std::span<T> span_or_empty(Given* data, std::size_t size) {
  return {reinterpret_cast<T*>(data), data != nullptr ? size : 0};
}

/// Returns how many blocks failed.
template <Llr T>
std::size_t decode_as(const unmix_ldpc& code, const unmix_blocks& blocks, Scratch& scratch) {
  const DecodeJob<T> job{
      code.plan,
      code.options,
      static_cast<const T*>(blocks.llr),
      {.bits = span_or_empty<std::uint8_t>(blocks.bits, blocks.count * code.plan.k),
       .extrinsic = span_or_empty<T>(blocks.extrinsic, blocks.count * code.plan.length),
       .iterations = span_or_empty<std::int32_t>(blocks.iterations, blocks.count),
       .status = span_or_empty<Status>(blocks.status, blocks.count)},
      code.negates_llrs};
  return dispatch(code.isa,
                  [&](auto tag) { return Kernels<tag>::decode(job, 0, blocks.count, scratch); });
}

bool encode_with(const unmix_ldpc& code, const std::uint8_t* bits, std::size_t blocks,
                 std::uint8_t* codewords, Scratch& scratch) {
  return dispatch(code.isa, [&](auto tag) {
    return Kernels<tag>::encode(code.plan, bits, blocks, codewords, scratch);
  });
}

/// Blocks of NaN take the memory of every slot, and no iteration.
std::size_t measure_workspace(const unmix_ldpc& code) {
  const std::vector<float> llr(code.plan.schedule.slots * code.plan.length, NAN);
  Scratch decoding;
  decode_as<float>(code, {code.plan.schedule.slots, llr.data(), nullptr, nullptr, nullptr, nullptr},
                   decoding);
  Scratch encoding;
  encode_with(code, nullptr, 0, nullptr, encoding);
  return std::max(decoding.most_taken(), encoding.most_taken()) + Scratch::kAlignment;
}

unmix_ldpc code_of(const unmix_ldpc_config& config) {
  unmix_ldpc code{plan_of(config),
                  {},
                  chosen("llr_type", config.llr_type, {false, true}),
                  chosen("llr_sign", config.llr_sign, {false, true}),
                  active_isa()};
  if (config.iterations != 0) code.options.iterations = config.iterations;
  if (config.llr_step != 0) code.options.llr_step = config.llr_step;
  validate(code.options, code.is_quantised);
  code.workspace_bytes = measure_workspace(code);
  return code;
}

}  // namespace
}  // namespace unmix::code

using namespace unmix;

unmix_ldpc* unmix_ldpc_create(const unmix_ldpc_config* config, char* error,
                              size_t error_size) noexcept {
  return create_for_c(config, error, error_size, code::code_of);
}

void unmix_ldpc_destroy(unmix_ldpc* code) noexcept { delete code; }

size_t unmix_ldpc_workspace_size(const unmix_ldpc* code) noexcept {
  return code != nullptr ? code->workspace_bytes : 0;
}

unmix_result unmix_ldpc_encode(const unmix_ldpc* code, const uint8_t* bits, size_t count,
                               uint8_t* codewords, void* workspace,
                               size_t workspace_size) noexcept {
  if (code == nullptr || bits == nullptr || codewords == nullptr || workspace == nullptr)
    return UNMIX_ERROR_NULL_POINTER;
  if (workspace_size < code->workspace_bytes) return UNMIX_ERROR_WORKSPACE;
  Scratch scratch(aligned(workspace, workspace_size));
  return code::encode_with(*code, bits, count, codewords, scratch) ? UNMIX_OK
                                                                   : UNMIX_ERROR_NOT_BITS;
}

unmix_result unmix_ldpc_decode(const unmix_ldpc* code, const unmix_blocks* blocks, void* workspace,
                               size_t workspace_size) noexcept {
  if (code == nullptr || blocks == nullptr || blocks->llr == nullptr || workspace == nullptr)
    return UNMIX_ERROR_NULL_POINTER;
  if (workspace_size < code->workspace_bytes) return UNMIX_ERROR_WORKSPACE;
  Scratch scratch(aligned(workspace, workspace_size));
  const auto decode = code->is_quantised ? code::decode_as<std::int8_t> : code::decode_as<float>;
  return decode(*code, *blocks, scratch) == 0 ? UNMIX_OK : UNMIX_SOME_FAILED;
}
