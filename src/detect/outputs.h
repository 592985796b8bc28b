#pragma once

#include "unmix/detect.h"

namespace unmix::detection {

/// Calls `visit(name, size, array of first, array of second)` for each result.
template <class First, class Second, class Visitor>
void for_each_output(const DetectionShape& shape, First& first, Second& second,
                     const Visitor& visit) {
  const std::size_t problems = shape.batch.elements();
  const std::size_t symbols = Shape(problems, shape.streams).elements();
  const std::size_t bits = Shape(symbols, shape.bits_per_symbol).elements();
  visit("llr", bits, first.llr, second.llr);
  visit("extrinsic", bits, first.extrinsic, second.extrinsic);
  visit("quantised_llr", bits, first.quantised_llr, second.quantised_llr);
  visit("quantised_extrinsic", bits, first.quantised_extrinsic, second.quantised_extrinsic);
  visit("bits", bits, first.bits, second.bits);
  visit("symbols", symbols, first.symbols, second.symbols);
  visit("mean", symbols, first.mean, second.mean);
  visit("var", symbols, first.var, second.var);
  visit("logits", Shape(symbols, std::size_t{1} << shape.bits_per_symbol).elements(), first.logits,
        second.logits);
  visit("status", problems, first.status, second.status);
}

}  // namespace unmix::detection
