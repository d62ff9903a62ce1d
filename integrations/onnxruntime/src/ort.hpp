// ONNX Runtime's API, in the oldest version that loads providers.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdint>
#include <exception>
#include <string>

#include "model/model.hpp"

namespace lathe::provider {

inline constexpr std::uint32_t api_version = 23;
inline constexpr const char* provider_name = "LatheExecutionProvider";

/// No exception may reach the runtime.
OrtStatus* guarded(const auto& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  } catch (...) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, "an unknown exception");
  }
}

Element element_of(ONNXTensorElementDataType type);

/// The type and the declared shape.
Value describe(Ort::ConstValueInfo info);

/// Each node's origin is its place among `nodes`. The model refers to their constants.
void import_nodes(const std::vector<Ort::ConstNode>& nodes, Model& model);

/// Of the runtime that loaded the library: major, minor and patch.
using Version = std::array<int, 3>;

/// Made and dropped by the factory, one for each session.
OrtEp* make_provider(Version runtime, const OrtSessionOptions* options, const OrtLogger* logger);
void drop_provider(OrtEp* provider);

}  // namespace lathe::provider
