#include "unmix/code.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace unmix::python {
namespace {

/// `arrays` are those of `DecodingSpans`, or None.
template <Llr T>
std::size_t decode_into(const Ldpc& code, nb::handle given, const nb::tuple& arrays,
                        const DecodeOptions& options, const Execution& execution) {
  const Contiguous<const T> input(given);
  const Contiguous<std::uint8_t> bits(arrays[0]);
  const Contiguous<T> llr(arrays[1]);
  const Contiguous<T> extrinsic(arrays[2]);
  const Contiguous<std::int32_t> iterations(arrays[3]);
  const Contiguous<Status> status(arrays[4]);
  const Contiguous<std::int16_t> state(arrays[5]);
  const GilRelease released;
  return code.decode<T>(
      input.span(),
      {bits.span(), llr.span(), extrinsic.span(), iterations.span(), status.span(), state.span()},
      options, execution);
}

}  // namespace

void bind_code(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Ldpc>(module, "Ldpc")
      .def(
          "__init__",
          [](Ldpc* self, std::size_t k, std::size_t n, std::size_t bits_per_symbol,
             std::optional<int> base_graph, std::vector<int> versions) {
            new (self) Ldpc(k, n, {bits_per_symbol, base_graph, std::move(versions)});
          },
          "k"_a, "n"_a, "bits_per_symbol"_a, "base_graph"_a.none(), "versions"_a)
      .def_ro_static("max_llr", &Ldpc::kMaxLlr)
      .def_prop_ro("k", &Ldpc::k)
      .def_prop_ro("n", &Ldpc::n)
      .def_prop_ro("length", &Ldpc::length)
      .def_prop_ro("bits_per_symbol", &Ldpc::bits_per_symbol)
      .def_prop_ro("base_graph", &Ldpc::base_graph)
      .def_prop_ro("lifting_size", &Ldpc::lifting_size)
      .def_prop_ro("state_size", &Ldpc::state_size)
      .def(
          "encode",
          [](const Ldpc& code, nb::handle given, nb::handle out, int threads, nb::handle progress) {
            const Contiguous<const std::uint8_t> bits(given);
            const Contiguous<std::uint8_t> codewords(out);
            const GilRelease released;
            code.encode(bits.span(), codewords.span(), interruptible(threads, progress));
          },
          "bits"_a, "codewords"_a, "threads"_a, "progress"_a.none())
      .def(
          "decode",
          [](const Ldpc& code, nb::handle llr, int item_size, const nb::tuple& arrays,
             int iterations, bool stop_early, std::optional<double> llr_step, int threads,
             nb::handle progress) {
            const auto decode = item_size == 1   ? decode_into<std::int8_t>
                                : item_size == 4 ? decode_into<float>
                                                 : decode_into<double>;
            return decode(code, llr, arrays, {iterations, stop_early, llr_step},
                          interruptible(threads, progress));
          },
          "llr"_a, "item_size"_a, "arrays"_a, "iterations"_a, "stop_early"_a, "llr_step"_a.none(),
          "threads"_a, "progress"_a.none());
}

}  // namespace unmix::python
