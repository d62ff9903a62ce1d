// Builds each program once, and finds it again by a few integers.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "lathe/opencl/runtime/cache.hpp"
#include "lathe/opencl/runtime/loop_watch.hpp"
#include "lathe/opencl/runtime/traits.hpp"

namespace lathe::detail::ocl {

/// A file of kernels_cl/. Its address identifies it.
struct Source {
  std::string_view name;
  std::string_view text;
  std::array<const char*, 3> kernels{};
};

/// Only integers go into build options, so no locale can change them. A source always takes the same names.
struct Macro {
  const char* name = nullptr;
  int value = 0;

  Macro() = default;
  template <class Value>
  Macro(const char* macro, Value number) : name(macro), value(static_cast<int>(number)) {}
};

class Macros {
 public:
  static constexpr std::size_t capacity = 36;

  Macros(std::initializer_list<Macro> macros) { add(macros); }

  Macros& add(std::initializer_list<Macro> macros) {
    for (const Macro& macro : macros) macros_.at(size_++) = macro;
    return *this;
  }

  std::span<const Macro> list() const { return std::span(macros_).first(size_); }

 private:
  std::array<Macro, capacity> macros_{};
  std::size_t size_ = 0;
};

/// The values of ELEMENT in base/common.h.
enum class Element : std::uint8_t { f32, f16, q8 };

/// What every program is built for.
struct Target {
  Element element = Element::f32;
  int group = 1;
  bool wide = false;
  Dot dot = Dot::portable;
  bool halves = false;  ///< HALF
};

// NOLINTNEXTLINE(bugprone-exception-escape): with the bindings' exceptions on, releasing a handle can throw
struct Kernel {
  cl::Kernel handle;
  Target target;
};

struct Program {
  cl::Program handle;
  std::array<Kernel, 3> kernels;
  /// Whether the device can run every kernel at the group size that it was built for.
  bool fits = true;
};

class Programs {
 public:
  Programs(cl::Context context, const OpenCLDevice& device, Traits traits, BinaryCache cache)
      : context_(std::move(context)),
        device_(device.handle),
        traits_(std::move(traits)),
        cache_(std::move(cache)),
        loop_watch_(context_, traits_.cuts_loops) {}

  const LoopWatch& loop_watch() const { return loop_watch_; }

  /// A program that is not `needed` has a substitute, so if it does not build it merely does not fit.
  const Program& find(const Source& source, const Target& target, Macros macros, bool needed = true) {
    macros.add({{"ELEMENT", target.element},
                {"GROUP", target.group},
                {"WIDE", target.wide},
                {"PTX", traits_.ptx},
                {"DOT", target.dot},
                {"HALF", target.halves}});
    Key key{&source, {}};
    std::ranges::transform(macros.list(), key.values.begin(), &Macro::value);
    if (const auto known = programs_.find(key); known != programs_.end()) return known->second;
    return programs_.emplace(key, make(source, target, macros, needed)).first->second;
  }

  /// Since the last `take_totals`.
  struct Totals {
    double seconds = 0;
    int compiled = 0;
    int loaded = 0;
  };

  Totals take_totals() { return std::exchange(totals_, {}); }

 private:
  struct Key {
    const Source* source;
    std::array<int, Macros::capacity> values;

    friend bool operator==(const Key&, const Key&) = default;
  };

  struct Hash {
    std::size_t operator()(const Key& key) const {
      auto hash = std::uint64_t{reinterpret_cast<std::uintptr_t>(key.source)};
      for (const int value : key.values) hash = mix(hash, value);
      return static_cast<std::size_t>(hash);
    }
  };

  [[gnu::cold, gnu::noinline]] Program make(Source source, const Target& target, const Macros& macros, bool needed) {
    const Stopwatch stopwatch(totals_.seconds);
    // The standard's dot products exist from OpenCL C 3.0 on. Some drivers print warnings to the app's standard error.
    std::string options = target.dot == Dot::khr ? "-cl-std=CL3.0 -w" : "-cl-std=CL1.2 -w";
    for (const Macro& macro : macros.list()) options += join({" -D", macro.name, "=", macro.value});

    std::string watched;
    if (loop_watch_.covers(source.text)) source.text = watched = LoopWatch::rewrite(source.text);

    if (const std::optional<std::string> binary = cache_.load(source.text, options)) {
      if (std::optional<Program> program = load(source, target, *binary, options)) {
        ++totals_.loaded;
        return std::move(*program);
      }
    }
    Program program = compile(source, target, options, needed);
    ++totals_.compiled;
    if (program.handle() != nullptr && cache_.enabled()) save(program.handle(), source, options);
    return program;
  }

  cl_int build(cl_program program, const std::string& options) const {
    return clBuildProgram(program, 1, &device_(), options.c_str(), nullptr, nullptr);
  }

  /// A driver may refuse an intact binary; that costs a rebuild like any other miss.
  std::optional<Program> load(const Source& source, const Target& target, const std::string& binary,
                              const std::string& options) const {
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_int status = CL_SUCCESS;
    Program program{cl::Program(clCreateProgramWithBinary(context_(), 1, &device_(), &size, &bytes, nullptr, &status)),
                    {}};
    if (status != CL_SUCCESS || build(program.handle(), options) != CL_SUCCESS ||
        add_kernels(program, source, target) != CL_SUCCESS) {
      return {};
    }
    return program;
  }

  Program compile(const Source& source, const Target& target, const std::string& options, bool needed) const {
    const char* text = source.text.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): the size goes along
    const std::size_t size = source.text.size();
    cl_int status = CL_SUCCESS;
    Program program{cl::Program(clCreateProgramWithSource(context_(), 1, &text, &size, &status)), {}};
    require_success(status, "clCreateProgramWithSource");
    status = build(program.handle(), options);
    if (status != CL_SUCCESS) {
      if (!needed) return {{}, {}, false};
      fail(join({"OpenCL: building ", source.name, " with \"", options, "\" failed with error ", status, ":\n",
                 query_text(clGetProgramBuildInfo, program.handle(), device_(), CL_PROGRAM_BUILD_LOG)}));
    }
    require_success(add_kernels(program, source, target), "clCreateKernel");
    return program;
  }

  cl_int add_kernels(Program& program, const Source& source, const Target& target) const {
    for (std::size_t i = 0; i < source.kernels.size() && source.kernels.at(i) != nullptr; ++i) {
      cl_int status = CL_SUCCESS;
      cl_kernel kernel = clCreateKernel(program.handle(), source.kernels.at(i), &status);
      if (status != CL_SUCCESS) return status;
      program.kernels.at(i) = {cl::Kernel(kernel), target};
      if (loop_watch_.covers(source.text)) loop_watch_.attach(kernel);
      const auto items = query<std::size_t>(clGetKernelWorkGroupInfo, kernel, device_(), CL_KERNEL_WORK_GROUP_SIZE);
      const auto bytes = query<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device_(), CL_KERNEL_LOCAL_MEM_SIZE);
      program.fits = program.fits && std::cmp_less_equal(target.group, items) &&
                     std::cmp_less_equal(bytes, traits_.most_local_bytes());
    }
    return CL_SUCCESS;
  }

  /// A program has a binary for each of its context's devices, and only this one's was built.
  void save(cl_program program, const Source& source, const std::string& options) const {
    const auto devices = query_list<cl_device_id>(clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    const auto index = static_cast<std::size_t>(std::ranges::find(devices, device_()) - devices.begin());
    std::vector<std::size_t> sizes(devices.size());
    if (index == devices.size() ||
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizes.size() * sizeof(std::size_t), sizes.data(), nullptr) !=
            CL_SUCCESS ||
        sizes[index] == 0) {
      return;
    }
    std::string binary(sizes[index], '\0');
    std::vector<char*> places(devices.size());
    places[index] = binary.data();
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, places.size() * sizeof(char*), static_cast<void*>(places.data()),
                         nullptr) == CL_SUCCESS) {
      cache_.store(source.text, options, binary);
    }
  }

  cl::Context context_;
  cl::Device device_;
  Traits traits_;
  BinaryCache cache_;
  LoopWatch loop_watch_;
  std::unordered_map<Key, Program, Hash> programs_;
  Totals totals_;
};

}  // namespace lathe::detail::ocl
