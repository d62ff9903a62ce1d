// Finds OpenCL's library at run time, so that a program starts on a device that has none.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "lathe/opencl/runtime/bindings.hpp"
#include "lathe/opencl/runtime/function_list.hpp"

#ifdef _WIN32
// As windows.h has them. That header would bring its macros.
struct HINSTANCE__;
extern "C" __declspec(dllimport) HINSTANCE__* __stdcall LoadLibraryA(const char*);
extern "C" __declspec(dllimport) std::intptr_t(__stdcall* __stdcall GetProcAddress(HINSTANCE__*, const char*))();
#define LATHE_DETAIL_PRIVATE
#else
#include <dlfcn.h>
#define LATHE_DETAIL_PRIVATE __attribute__((visibility("hidden")))
#endif

namespace lathe::detail::ocl {

using AnyFunction = void (*)();

class Library {
 public:
#ifdef _WIN32
  static constexpr std::array places{"OpenCL.dll"};

  explicit Library(const char* place) : handle_(LoadLibraryA(place)) {}

  AnyFunction find(const char* name) const {
    return handle_ == nullptr ? nullptr : reinterpret_cast<AnyFunction>(GetProcAddress(handle_, name));
  }

 private:
  HINSTANCE__* handle_;
#else
  /// The first is the program itself, with what it links or preloads. A phone's vendor may give the library any of the
  /// later names, and Android before 7 does not search the folders of the last ones.
  static constexpr std::array places{
      static_cast<const char*>(nullptr),
#ifdef __APPLE__
      "/System/Library/Frameworks/OpenCL.framework/OpenCL",
#else
      "libOpenCL.so.1",
      "libOpenCL.so",
      "libOpenCL-pixel.so",
      "libOpenCL-car.so",
      "libGLES_mali.so",
      "libmali.so.1",
      "libmali.so",
      "libPVROCL.so",
      sizeof(void*) == 8 ? "/vendor/lib64/libOpenCL.so" : "/vendor/lib/libOpenCL.so",
      sizeof(void*) == 8 ? "/vendor/lib64/egl/libGLES_mali.so" : "/vendor/lib/egl/libGLES_mali.so",
#endif
  };

  /// It is never closed: a driver's threads outlive its last context.
  explicit Library(const char* place) : handle_(dlopen(place, RTLD_NOW | RTLD_LOCAL)) {
    // A Pixel's library has to be switched on, and hands its functions out itself.
    if (const AnyFunction enable = find("enableOpenCL")) {
      enable();
      look_up_ = reinterpret_cast<void* (*)(const char*)>(find("loadOpenCLPointer"));
    }
  }

  AnyFunction find(const char* name) const {
    if (handle_ == nullptr) return nullptr;
    return reinterpret_cast<AnyFunction>(look_up_ != nullptr ? look_up_(name) : dlsym(handle_, name));
  }

 private:
  void* handle_;
  void* (*look_up_)(const char*) = nullptr;
#endif
};

/// The functions of the first library that has a platform, or else of the last one found. What it lacks is null.
class Driver {
 public:
#define LATHE_DETAIL_ENUMERATOR(name, count) name##_index,
  // NOLINTNEXTLINE(readability-identifier-naming)
  enum Index : std::uint8_t { LATHE_DETAIL_OPENCL_ALL(LATHE_DETAIL_ENUMERATOR) functions };
#undef LATHE_DETAIL_ENUMERATOR

  [[gnu::noinline]] LATHE_DETAIL_PRIVATE static AnyFunction& function(Index index) {
    static Table table = load();
    return table.at(index);
  }

 private:
  using Table = std::array<AnyFunction, functions>;

  [[gnu::cold]] static Table load() {
    Table table{};
    for (const char* const place : Library::places) {
      const Library library(place);
      const auto list = reinterpret_cast<decltype(&clGetPlatformIDs)>(library.find("clGetPlatformIDs"));
      if (list == nullptr) continue;
#define LATHE_DETAIL_NAME(name, count) #name "\0"
      const char* name = LATHE_DETAIL_OPENCL_ALL(LATHE_DETAIL_NAME);
#undef LATHE_DETAIL_NAME
      for (AnyFunction& entry : table) {
        entry = library.find(name);
        name += std::char_traits<char>::length(name) + 1;
      }
      cl_uint platforms = 0;
      if (list(0, nullptr, &platforms) == CL_SUCCESS && platforms > 0) break;
    }
    return table;
  }
};

}  // namespace lathe::detail::ocl
