// The safetensors format, for real arrays.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "unmix/array.h"

namespace unmix {

struct Tensor {
  Shape shape;
  std::vector<double> values;  ///< Row-major. Stored in single precision if that loses nothing
};

struct TensorFile {
  std::vector<std::byte> to_bytes() const;
  /// Throws `std::invalid_argument`, saying what is wrong.
  static TensorFile from_bytes(std::span<const std::byte> bytes);

  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

/// The file is either as it was or complete, whenever the process ends.
void write_atomically(const std::filesystem::path& path, std::span<const std::byte> bytes);
std::vector<std::byte> read_file(const std::filesystem::path& path);

}  // namespace unmix
