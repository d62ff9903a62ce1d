// The library's two entry points, and the factory that they hand out.
#include <lathe/version.hpp>
#include <memory>
#include <span>
#include <sstream>

#include "ort.hpp"

namespace lathe::provider {
namespace {

const char* version(const OrtEpFactory* /*self*/) noexcept {
#define LATHE_TEXT_OF(major, minor, patch) #major "." #minor "." #patch
#define LATHE_TEXT(major, minor, patch) LATHE_TEXT_OF(major, minor, patch)
  return LATHE_TEXT(LATHE_VERSION_MAJOR, LATHE_VERSION_MINOR, LATHE_VERSION_PATCH);
}

OrtStatus* list_devices(OrtEpFactory* self, const OrtHardwareDevice* const* devices, std::size_t count,
                        OrtEpDevice** found, std::size_t room, std::size_t* used) noexcept {
  return guarded([&] {
    *used = 0;
    for (const OrtHardwareDevice* const device : std::span(devices, count)) {
      if (*used > 0 || room == 0 || Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
      Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(self, device, nullptr, nullptr, found));
      *used = 1;
    }
  });
}

struct Factory : OrtEpFactory {
  Version runtime;
};

Factory make_factory(const char* runtime) {
  Factory factory{};
  std::istringstream numbers(runtime);
  for (int& number : factory.runtime) (numbers >> number).ignore();
  factory.ort_version_supported = api_version;
  factory.GetName = [](const OrtEpFactory* /*self*/) noexcept { return provider_name; };
  factory.GetVendor = [](const OrtEpFactory* /*self*/) noexcept { return "Lathe"; };
  factory.GetVendorId = [](const OrtEpFactory* /*self*/) noexcept { return 0U; };
  factory.GetVersion = version;
  factory.GetSupportedDevices = list_devices;
  factory.IsStreamAware = [](const OrtEpFactory* /*self*/) noexcept { return false; };
  factory.CreateDataTransfer = [](OrtEpFactory* /*self*/, OrtDataTransferImpl** none) noexcept -> OrtStatus* {
    *none = nullptr;
    return nullptr;
  };
  factory.CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const* /*devices*/,
                        const OrtKeyValuePairs* const* /*metadata*/, std::size_t /*count*/,
                        const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
    return guarded([&] { *provider = make_provider(static_cast<Factory*>(self)->runtime, options, logger); });
  };
  factory.ReleaseEp = [](OrtEpFactory* /*self*/, OrtEp* provider) noexcept { drop_provider(provider); };
  return factory;
}

}  // namespace
}  // namespace lathe::provider

// NOLINTBEGIN(readability-identifier-naming): the runtime looks for these names.
extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base,
                                                                       const OrtLogger* /*logger*/,
                                                                       OrtEpFactory** factories, std::size_t /*room*/,
                                                                       std::size_t* count) noexcept {
  using namespace lathe::provider;
  const OrtApi* const api = base->GetApi(api_version);
  if (api == nullptr) return base->GetApi(1)->CreateStatus(ORT_FAIL, "Lathe needs ONNX Runtime 1.23 or later");
  Ort::InitApi(api);
  return guarded([&] {
    factories[0] = std::make_unique<Factory>(make_factory(base->GetVersionString())).release();
    *count = 1;
  });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete static_cast<lathe::provider::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
