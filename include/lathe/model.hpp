// Networks from files. Unlike the rest of Lathe this needs a library: link lathe::model, or lathe::model_opencl.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "lathe/cpu/backend.hpp"
#include "lathe/graph/network.hpp"

namespace lathe {

struct ModelOptions {
  /// Keeps float activations and weights in F16. The inputs and the outputs stay as the file has them.
  bool f16 = false;
  /// Keeps the activations in NCHW, likewise. It needs the CMake option LATHE_MODEL_NCHW.
  bool nchw = false;
  /// As in `NetworkOptions`.
  bool fuse = true;
  /// A small file can describe a huge network. The activations may take this much, and so may the layers' weights.
  std::int64_t max_bytes = std::int64_t{2} << 30;
  /// As in `NetworkOptions`.
  Precision precision = Precision::full;
};

namespace detail::model {

struct OpenFile;

/// The name is for the linker's message: `Cpu` is another type for each instruction set.
template <class Backend>
Network<Backend> link_lathe_model_built_with_these_cpu_flags(Backend& backend, const OpenFile& model,
                                                             const ModelOptions& options);

}  // namespace detail::model

/// A network file that has been read and checked, for any back end. It is immutable and cheap to copy. Whatever a file
/// holds, each function either works or throws `Error`.
class Model {
 public:
  static Model open(const std::filesystem::path& path);

  /// A file's content, as any array of bytes. It is copied.
  template <std::ranges::contiguous_range Bytes>
    requires(sizeof(std::ranges::range_value_t<Bytes>) == 1 &&
             !std::convertible_to<const Bytes&, std::filesystem::path>)
  static Model open(const Bytes& bytes) {
    return from_memory(std::as_bytes(std::span(std::ranges::data(bytes), std::ranges::size(bytes))));
  }

  // A move copies, so that no model is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;
  ~Model() = default;

  /// In NHWC, with leading 1s for a lower rank. A `Network` has the same.
  std::span<const Port> inputs() const;
  std::span<const Port> outputs() const;

  /// The network does not need the model afterwards.
  template <BackendType Backend>
  Network<Backend> load(Backend& backend, const ModelOptions& options = {}) const {
    return detail::model::link_lathe_model_built_with_these_cpu_flags(backend, *impl_, options);
  }

 private:
  friend struct detail::Access;

  explicit Model(std::shared_ptr<const detail::model::OpenFile> file) : impl_(std::move(file)) {}
  static Model from_memory(std::span<const std::byte> bytes);

  std::shared_ptr<const detail::model::OpenFile> impl_;
};

}  // namespace lathe
