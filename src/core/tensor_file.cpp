#include "core/tensor_file.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/refuse.h"
#include "unmix/draft.h"

namespace unmix {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr std::size_t kLongestHeader = std::size_t{1} << 20U;
constexpr std::uintmax_t kLargestFile = std::uintmax_t{1} << 33U;

template <class T>
void append(std::vector<std::byte>& bytes, std::span<const T> values) {
  bytes.insert(bytes.end(), std::as_bytes(values).begin(), std::as_bytes(values).end());
}

template <class T>
std::vector<double> values_of(std::span<const std::byte> bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(values.data()));
  return {values.begin(), values.end()};
}

Tensor tensor_of(const std::string& name, const nlohmann::json& entry,
                 std::span<const std::byte> data) {
  Tensor tensor;
  for (const std::uint32_t extent : entry.at("shape").get<std::vector<std::uint32_t>>())
    tensor.shape.push_back(extent);
  const auto type = entry.at("dtype").get<std::string>();
  if (type != "F32" && type != "F64")
    refuse("its tensor ", name, " has type ", type, ", not F32 or F64");
  const auto [first, end] = entry.at("data_offsets").get<std::array<std::size_t, 2>>();
  if (end > data.size())
    refuse("it is truncated: its tensor ", name, " ends at byte ", end, " of ", data.size());
  const std::size_t width = type == "F32" ? 4 : 8;
  if (first > end || (end - first) % width != 0 ||
      (end - first) / width != tensor.shape.elements()) {
    refuse("the size of its tensor ", name, " does not fit the shape ", tensor.shape);
  }
  tensor.values =
      (width == 4 ? values_of<float> : values_of<double>)(data.subspan(first, end - first));
  return tensor;
}

}  // namespace

std::vector<std::byte> TensorFile::to_bytes() const {
  nlohmann::json header = {{"__metadata__", metadata}};
  std::vector<std::byte> data;
  for (const bool single : {false, true}) {  // The wider first, so that all are aligned
    for (const auto& [name, tensor] : tensors) {
      if (single != std::ranges::all_of(tensor.values, [](double value) {
            return static_cast<float>(value) == value;
          }))
        continue;
      const std::size_t first = data.size();
      single ? append<float>(data, std::vector<float>(tensor.values.begin(), tensor.values.end()))
             : append<double>(data, tensor.values);
      header[name] = {{"dtype", single ? "F32" : "F64"},
                      {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                      {"data_offsets", {first, data.size()}}};
    }
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');
  const std::uint64_t length = text.size();
  std::vector<std::byte> bytes(sizeof length + length + data.size());
  std::memcpy(bytes.data(), &length, sizeof length);
  std::ranges::copy(data,
                    std::ranges::copy(std::as_bytes(std::span(text)), &bytes[sizeof length]).out);
  return bytes;
}

TensorFile TensorFile::from_bytes(std::span<const std::byte> bytes) {
  std::uint64_t length = 0;
  if (bytes.size() < sizeof length) refuse("it is truncated, at ", bytes.size(), " bytes");
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes = bytes.subspan(sizeof length);
  if (length > kLongestHeader) refuse("it is not a safetensors file");
  if (length > bytes.size()) refuse("it is truncated within its header");
  TensorFile file;
  try {
    const auto* text = reinterpret_cast<const char*>(bytes.data());
    const nlohmann::json header = nlohmann::json::parse(text, text + length);
    const auto data = bytes.subspan(length);
    std::size_t values = 0;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") {
        entry.get_to(file.metadata);
        continue;
      }
      values += (file.tensors[name] = tensor_of(name, entry, data)).values.size();
      if (values > data.size() / sizeof(float)) refuse("its tensors overlap");
    }
  } catch (const nlohmann::json::exception& error) {
    refuse("its header is damaged (JSON error ", error.id, ")");
  }
  return file;
}

void write_atomically(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  Draft draft(path);
  std::ofstream file(draft.path(), std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (file) file.close();
  if (!file) {
    throw std::filesystem::filesystem_error("cannot write", path,
                                            std::error_code(errno, std::generic_category()));
  }
  draft.commit();
}

std::vector<std::byte> read_file(const std::filesystem::path& path) {
  const std::uintmax_t size = std::filesystem::file_size(path);
  if (size > kLargestFile) refuse("it is over the limit of ", kLargestFile >> 30U, " GiB");
  std::vector<std::byte> bytes(size);
  if (!std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    throw std::filesystem::filesystem_error("cannot read", path,
                                            std::error_code(errno, std::generic_category()));
  }
  return bytes;
}

}  // namespace unmix
