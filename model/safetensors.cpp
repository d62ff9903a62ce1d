#include "model/safetensors.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

namespace lathe::detail::model {
namespace {

constexpr std::size_t max_header_bytes = 4 << 20;  // Enough for some ten thousand layers.
constexpr std::int64_t max_tensor_elements = sizeof(void*) >= 8 ? max_int32 : max_int32 / 8;

}  // namespace

std::vector<std::int64_t> sizes_of(const Json& entry) {
  const std::size_t rank = member(entry, "shape", Json::value_t::array).size();
  expect(rank <= max_rank, "the shape has ", rank, " axes, and at most ", max_rank, " are supported");
  return wholes(entry, "shape", rank);
}

HostTensor describe_tensor(const Json& entry) {
  static const std::map<std::string, Type> types{{"F32", Type::f32},    {"F16", Type::f16},
                                                 {"U8", Type::qasymm8}, {"I8", Type::qasymm8_signed},
                                                 {"I32", Type::s32},    {"BOOL", Type::u8}};
  const std::string& dtype = text(entry, "dtype");
  expect(types.contains(dtype), "the dtype must be F32, F16, U8, I8, I32 or BOOL, got '", dtype, "'");
  const std::vector<std::int64_t> sizes = sizes_of(entry);
  Shape<NHWC> shape;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    shape[NHWC::order.at(std::max<std::size_t>(4 + i, sizes.size()) - sizes.size())] *= sizes[i];
    expect(shape.size() >= 1 && shape.size() <= max_tensor_elements, "the shape must have from 1 to ",
           max_tensor_elements, " elements, got ", entry["shape"].dump());
  }
  return {types.at(dtype), shape, {}, {}};
}

Safetensors::Safetensors(std::uint64_t file_size, FileBytes&& content) : content_(std::move(content)) {
  std::uint64_t size = 0;
  expect(content_.size() > sizeof size && content_[sizeof size] == '{', "this is not a safetensors file");
  std::memcpy(&size, content_.data(), sizeof size);
  const std::uint64_t left = file_size - sizeof size;
  expect(size <= left, "the file is truncated: its header needs ", std::to_string(size), " bytes, ", left, " are left");
  expect(size <= max_header_bytes, "the header has ", size, " bytes, more than ", max_header_bytes >> 20U, " MiB");
  data_start_ = sizeof size + static_cast<std::size_t>(size);
  data_bytes_ = static_cast<std::int64_t>(left - size);
  header_ = parse_json("the header",
                       std::string_view(content_.data(), content_.size()).substr(0, data_start_).substr(sizeof size));

  std::int64_t total = 0;
  for (const auto& item : header_.items()) {
    if (item.key() != "__metadata__") total += within(item.key(), [&] { return locate(item.value()).size(); });
  }
  expect(total == data_bytes_, "the tensors take ", total, " bytes, the file has ", data_bytes_, " of data");
}

Safetensors Safetensors::read(const std::string& path) {
  // A large file is first judged by its header, so that a wrong or a truncated one is not read to its end.
  constexpr std::size_t head_bytes = sizeof(std::uint64_t) + max_header_bytes;
  std::error_code unknown_size;
  if (const auto size = std::filesystem::file_size(path, unknown_size); !unknown_size && size > 16 * head_bytes) {
    FileBytes head(head_bytes);
    if (std::ifstream(path, std::ios::binary).read(head.data(), head_bytes)) {
      within(path, [&] { return Safetensors(size, std::move(head)); });
    }
  }
  FileBytes content = read_large_file(path, 2047);
  return within(path, [&] { return Safetensors(std::move(content)); });
}

HostTensor Safetensors::describe(const std::string& key) const {
  HostTensor tensor = describe_tensor(member(header_, key));
  const Range place = locate(header_[key]);
  expect(place.size() == tensor.byte_count(), "its shape needs ", tensor.byte_count(), " bytes, its offsets span ",
         place.size());
  return tensor;
}

std::span<const std::byte> Safetensors::bytes(const std::string& key) const {
  const Range place = locate(member(header_, key));
  return std::as_bytes(std::span(content_))
      .subspan(data_start_ + static_cast<std::size_t>(place.begin), static_cast<std::size_t>(place.size()));
}

HostTensor Safetensors::load(const std::string& key) const {
  HostTensor tensor = describe(key);
  const std::span<const std::byte> data = bytes(key);
  tensor.bytes.assign(data.begin(), data.end());
  return tensor;
}

Range Safetensors::locate(const Json& entry) const {
  member(entry, "dtype", Json::value_t::string);
  const std::vector<std::int64_t> offsets = wholes(entry, "data_offsets", 2, std::int64_t{1} << 62);
  expect(offsets[0] <= offsets[1], "it ends at byte ", offsets[1], ", before its start at ", offsets[0]);
  expect(offsets[1] <= data_bytes_, "the file is truncated: the tensor ends at byte ", offsets[1], " of ", data_bytes_);
  return {offsets[0], offsets[1]};
}

}  // namespace lathe::detail::model
