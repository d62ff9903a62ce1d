// What the operators ask of the back end: memory, programs, the choice of a variant, and launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/core/attachment.hpp"
#include "lathe/opencl/runtime/arguments.hpp"
#include "lathe/opencl/runtime/dots.hpp"
#include "lathe/opencl/runtime/drain.hpp"
#include "lathe/opencl/runtime/flushing.hpp"
#include "lathe/opencl/runtime/kernel_arguments.hpp"
#include "lathe/opencl/runtime/tuning.hpp"

namespace lathe {

struct OpenCLOptions {
  /// "gpu", "cpu", an index into `OpenCL::devices()`, or part of a device's or a platform's name, in any case. If it is
  /// empty, the variable LATHE_OPENCL_DEVICE is read; failing that, the first device is taken.
  std::string device{};
  /// A folder for compiled programs, which processes can share. Empty: nothing is written to disk.
  std::filesystem::path cache{};
  /// A file from `lathe-bench --tune` or `tuning()`. If it does not suit, `tuning_status()` says why.
  std::filesystem::path tuning{};
  /// Whether kernels may use the matrix, dot-product and other instructions of the device's vendor.
  bool vendor_instructions = true;
  /// Has the queue keep the times that `device_seconds` needs.
  bool profile = false;
  /// The first call of each kind and size runs and times every variant, and keeps the fastest. It waits for the
  /// device, and an operator that works in place is applied many times.
  bool tune = false;
};

/// Where the time went since the last `take_profile`.
struct OpenCLProfile {
  double compile_seconds = 0;   ///< In building programs, or loading them from the cache.
  double transfer_seconds = 0;  ///< In `upload`, `download` and the copying of weights.
  int programs_compiled = 0;
  int programs_loaded = 0;
};

namespace detail::ocl {

/// What tests and nothing else may set.
struct Overrides {
  std::optional<Choice> choice{};  ///< Taken wherever it can run; the index wraps around each list.
  bool wide = false;               ///< 64-bit indices for all sizes.
  bool large = false;              ///< The programs of large layers for all sizes.
  std::optional<bool> mma{};       ///< Whether to pack for the tensor cores' kernel, which has a portable form.
  std::optional<bool> swizzled{};  ///< Likewise for its form with `wgmma`.
  std::optional<bool> dot{};       ///< Likewise for the depthwise kernel that uses dot products.
};

class Runtime {
 public:
  Runtime(cl::Context context, cl::CommandQueue queue, OpenCLDevice device, const OpenCLOptions& options)
      : context_(std::move(context)),
        queue_(std::move(queue)),
        device_(std::move(device)),
        traits_(read_traits(device_, options.vendor_instructions)),
        programs_(context_, device_, traits_, BinaryCache(options.cache, device_)),
        tuning_(device_),
        profiles_(options.profile || options.tune),
        tunes_(options.tune),
        drain_(queue_, !device_.gpu) {
    if (!options.tuning.empty()) tuning_status_ = tuning_.load(options.tuning);
    flushing_ = Flushing(traits_, tuning_);
  }

  Attachment& attachment() { return attachment_; }
  const cl::Context& context() const { return context_; }
  const cl::CommandQueue& queue() const { return queue_; }
  const OpenCLDevice& device() const { return device_; }
  const Traits& traits() const { return traits_; }
  const Tuning& tuning() const { return tuning_; }
  const Validation& tuning_status() const { return tuning_status_; }
  Overrides& overrides() { return overrides_; }
  std::string_view& last_kernel() { return last_kernel_; }

  // ---- Memory

  /// Where the host and the device share memory, the driver's own allocation is the one that maps without a copy.
  Buffer allocate(std::int64_t bytes) {
    return Buffer(
        create_buffer(CL_MEM_READ_WRITE | (device_.shares_memory ? CL_MEM_ALLOC_HOST_PTR : 0), bytes, nullptr));
  }

  template <class Value>
  Buffer constant(const std::vector<Value>& values) {
    const Stopwatch stopwatch(transfer_seconds_);
    return Buffer(create_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                std::ssize(values) * std::int64_t{sizeof(Value)}, const_cast<Value*>(values.data())));
  }

  cl::Buffer create_buffer(cl_mem_flags flags, std::int64_t bytes, void* host) {
    if (bytes > device_.max_buffer_bytes || !std::in_range<std::size_t>(bytes)) {
      fail(join({"OpenCL: cannot allocate ", bytes, " bytes: ", device_.name, " allows ", device_.max_buffer_bytes,
                 " in one buffer"}));
    }
    if (bytes == 0) return {};
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(clCreateBuffer(context_(), flags, static_cast<std::size_t>(bytes), host, &status));
    require_success(status, "clCreateBuffer");
    return buffer;
  }

  /// Memory for one call. The queue runs in order, so the next call can use it again at once.
  const Allocation& scratch(std::int64_t bytes) {
    if (bytes > scratch_.allocation().bytes) scratch_ = Buffer(create_buffer(CL_MEM_READ_WRITE, bytes, nullptr));
    return scratch_.allocation();
  }

  /// What an operator may ask for where it could also do without.
  std::int64_t max_scratch() const { return std::min(std::int64_t{1} << 28, device_.max_buffer_bytes / 2); }

  /// One of a few empty lists, for one call on the host. They keep their memory, so a repeated call allocates nothing.
  std::vector<std::int64_t>& host_list(std::size_t index) {
    host_lists_.at(index).clear();
    return host_lists_.at(index);
  }

  using TableKey = std::array<std::int64_t, 18>;

  /// A small table that follows from a call's parameters. `make` returns it as a vector, the first time alone.
  template <class Make>
  cl_mem table(const TableKey& key, const Make& make) {
    auto place = std::ranges::find(tables_, key, &Table::key);
    if (place == tables_.end()) {
      if (tables_.size() == max_tables) tables_.erase(tables_.begin());
      place = tables_.insert(tables_.end(), {key, constant(make())});
    }
    return place->buffer.allocation().buffer;
  }

  /// A view as the kernels' host code takes it.
  template <class AnyView>
  Array admit(std::string_view operation, std::string_view name, const AnyView& view) const {
    return admit(operation, name, Array{describe(view), view.data().allocation(), view.data().offset()});
  }

  Array admit(std::string_view operation, std::string_view name, Array array) const {
    require_own(operation, name, array.allocation);
    for (const Axis axis : array.order) array.strides[axis] = array.shape[axis] == 1 ? 0 : array.strides[axis];
    return array;
  }

  void require_own(std::string_view operation, std::string_view name, const Allocation& allocation) const {
    if (allocation.context != context_())
      fail(join({operation, ": ", name, " belongs to another OpenCL context than the back end's"}));
  }

  // ---- Kernels

  /// Whether a layer of so many elements is worth a program of its own.
  bool is_large(std::int64_t elements) const {
    return overrides_.large || (traits_.desktop() && elements >= large_layer);
  }

  /// The best instruction for products of bytes that works on this device.
  Dot dot(Element element) {
    if (element != Element::q8) return Dot::portable;
    if (!dot_) dot_ = find_dot(programs_, context_, device_.handle, traits_);
    return *dot_;
  }

  /// Null if the device cannot run it in groups of that size, or cannot build one that is not `needed`.
  const Program* program(const Source& source, Target target, const Macros& macros, bool needed = true) {
    target.wide = target.wide || overrides_.wide;
    const Program& program = programs_.find(source, target, macros, needed);
    return program.fits ? &program : nullptr;
  }

  /// Runs a call in the way that was tuned, else in the way that `rule` says, else in any way that fits.
  /// `attempt(variant, group)` enqueues the call and returns true, or returns false without enqueuing anything.
  template <class Attempt>
  void dispatch(const Problem& problem, std::span<const Variant> variants, Choice rule, const Attempt& attempt) {
    if (!try_dispatch(problem, variants, rule, attempt))
      fail(join({"OpenCL: ", device_.name, " cannot run ", variants.front().name, " at any group size"}));
  }

  /// The same for an operator with one variant, which is named after `problem`. `launch` gets its program.
  template <class Launch>
  void dispatch(const Problem& problem, const Source& source, Element element, bool wide, const Macros& macros,
                const Launch& launch) {
    const std::array variants{Variant{problem.family}};
    dispatch(problem, variants, {0, traits_.group()}, [&](const Variant&, int group) {
      const Program* found = program(source, {element, group, wide}, macros);
      if (found != nullptr) launch(*found);
      return found != nullptr;
    });
  }

  /// The first `dispatch`, for a caller that has another way. It returns whether the call ran.
  template <class Attempt>
  bool try_dispatch(const Problem& problem, std::span<const Variant> variants, Choice rule, const Attempt& attempt) {
    const auto call = [](const void* self, const Variant& variant, int group) -> bool {
      return (*static_cast<const Attempt*>(self))(variant, group);
    };
    return try_dispatch(problem, variants, rule, Call{&attempt, call});
  }

  /// Enqueues at least `items` work-items, in whole groups.
  template <class... Arguments>
  void launch(const Kernel& kernel, std::int64_t items, const Arguments&... arguments) {
    cl_uint index = 0;
    (set_argument(kernel, index++, arguments), ...);
    enqueue(kernel, items);
  }

  // ---- Faults that only a kernel can see

  using FaultRecord = std::array<std::int32_t, 11>;

  /// For a call whose kernels may write to `fault_record()`. Returns a number for that call, which is not 0.
  std::int32_t expect_faults(void (*report)(const FaultRecord&)) {
    if (fault_record_.allocation().bytes == 0) {
      FaultRecord zeros{};
      fault_record_ = Buffer(create_buffer(CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros.data()));
    }
    report_fault_ = report;
    return checked_calls_ = checked_calls_ % std::numeric_limits<std::int32_t>::max() + 1;
  }

  const Buffer& fault_record() const { return fault_record_; }

  /// If such a call has been made since the last time, waits for it, and throws what it has found.
  void report_faults() {
    programs_.loop_watch().report(queue_);
    const auto report = std::exchange(report_fault_, nullptr);
    if (report == nullptr) return;
    FaultRecord record{};
    require_success(clEnqueueReadBuffer(queue_(), fault_record_.allocation().buffer, CL_TRUE, 0, sizeof record,
                                        record.data(), 0, nullptr, nullptr),
                    "clEnqueueReadBuffer");
    if (record == FaultRecord{}) return;
    fault_record_ = {};
    report(record);
  }

  // ---- Time

  void finish() { require_success(clFinish(queue_()), "clFinish"); }

  /// Does not count the wait for earlier kernels as transfer time.
  Stopwatch time_transfer() {
    if (profiles_) finish();
    return Stopwatch(transfer_seconds_);
  }

  /// From the start of the first kernel that `work` enqueues to the end of the last.
  template <class Work>
  double device_seconds(const Work& work) {
    if (!profiles_) fail("OpenCL: device_seconds needs the option profile");
    Span span(*this);
    work();
    if (span.first() == nullptr) return 0;
    finish();
    return 1e-9 *
           static_cast<double>(query<cl_ulong>(clGetEventProfilingInfo, span.last(), CL_PROFILING_COMMAND_END) -
                               query<cl_ulong>(clGetEventProfilingInfo, span.first(), CL_PROFILING_COMMAND_START));
  }

  OpenCLProfile take_profile() {
    const Programs::Totals totals = programs_.take_totals();
    return {totals.seconds, std::exchange(transfer_seconds_, 0), totals.compiled, totals.loaded};
  }

 private:
  /// More than a network has layers: were the oldest dropped on each pass, every call would make its table again.
  static constexpr std::size_t max_tables = 1024;

  struct Table {
    TableKey key;
    Buffer buffer;
  };

  /// Collects the kernels that are enqueued while it lives, as do those around it.
  struct Span {
    Runtime& runtime;
    Span* outer;
    cl::Event first, last;

    explicit Span(Runtime& owner) : runtime(owner), outer(std::exchange(owner.span_, this)) {}
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span() { runtime.span_ = outer; }
  };

  struct Call {
    const void* self;
    bool (*function)(const void*, const Variant&, int);
  };

  bool try_choice(std::span<const Variant> variants, Choice choice, const Call& call) {
    const Variant& variant = variants[choice.variant % variants.size()];
    if (choice.group > traits_.max_group || !call.function(call.self, variant, choice.group)) return false;
    last_kernel_ = variant.name;
    return true;
  }

  std::optional<Choice> run_first_that_fits(std::span<const Variant> variants, Choice rule, const Call& call) {
    for (const std::size_t variant : {rule.variant, std::size_t{0}}) {
      for (int group = rule.group; group >= 1; group /= 2) {
        if (try_choice(variants, {variant, group}, call)) return Choice{variant, group};
      }
    }
    return {};
  }

  bool try_dispatch(const Problem& problem, std::span<const Variant> variants, Choice rule, const Call& call) {
    const std::optional<Choice> chosen = overrides_.choice ? overrides_.choice : tuning_.find(problem, variants);
    if (chosen && try_choice(variants, *chosen, call)) return true;
    const std::optional<Choice> taken = run_first_that_fits(variants, rule, call);
    if (taken && tunes_ && !chosen) tune(problem, variants, *taken, call);
    return taken.has_value();
  }

  /// The rule's choice stays unless another is clearly faster, so that noise does not add programs.
  [[gnu::cold]] void tune(const Problem& problem, std::span<const Variant> variants, Choice best, const Call& call) {
    const auto measure = [&](Choice choice, double rival) {
      double fastest = std::numeric_limits<double>::max();
      for (int run = 0; run < 5 && (run < 2 || fastest < 1.5 * rival); ++run) {
        bool ran = false;
        const double seconds = device_seconds([&] { ran = try_choice(variants, choice, call); });
        if (!ran) break;
        fastest = std::min(fastest, seconds);
      }
      return fastest;
    };
    double to_beat = 0.97 * measure(best, std::numeric_limits<double>::max());
    for (std::size_t variant = 0; variant < variants.size(); ++variant) {
      for (int group = traits_.max_group; group >= std::min(traits_.desktop() ? 64 : 16, traits_.max_group);
           group /= 2) {
        const double seconds = measure({variant, group}, to_beat);
        if (seconds < to_beat) best = {variant, group};
        to_beat = std::min(to_beat, seconds);
      }
    }
    tuning_.record(problem, variants[best.variant], best.group);
    flushing_.tune(traits_, tuning_, queue_, [&] { try_choice(variants, best, call); });
    last_kernel_ = variants[best.variant].name;
  }

  void enqueue(const Kernel& kernel, std::int64_t items) {
    if (attachment_.rehearsing && !tunes_) return;  // Tuning spoils results, so a rehearsal is the time for it.
    const auto local = static_cast<std::size_t>(kernel.target.group);
    const auto global = static_cast<std::size_t>(round_up(items, kernel.target.group));
    cl_event event = nullptr;
    require_success(clEnqueueNDRangeKernel(queue_(), kernel.handle(), 1, nullptr, &global, &local, 0, nullptr,
                                           span_ != nullptr ? &event : nullptr),
                    "clEnqueueNDRangeKernel");
    const cl::Event owned(event);
    flushing_.count_kernel(queue_);
    for (Span* span = span_; span != nullptr; span = span->outer) {
      span->last = owned;
      if (span->first() == nullptr) span->first = owned;
    }
  }

  cl::Context context_;
  cl::CommandQueue queue_;
  OpenCLDevice device_;
  Traits traits_;
  Programs programs_;
  Tuning tuning_;
  Validation tuning_status_;
  Overrides overrides_;
  std::optional<Dot> dot_;
  Flushing flushing_;
  Buffer scratch_;
  Buffer fault_record_;
  void (*report_fault_)(const FaultRecord&) = nullptr;
  std::int32_t checked_calls_ = 0;
  Attachment attachment_;
  std::array<std::vector<std::int64_t>, 8> host_lists_;
  std::vector<Table> tables_;
  bool profiles_;
  bool tunes_;
  Span* span_ = nullptr;
  double transfer_seconds_ = 0;
  std::string_view last_kernel_;
  Drain drain_;  // Last, so that it waits before anything is released.
};

/// The first number of a `TableKey`.
enum TableKind : std::uint8_t {
  quantize_thresholds,
  softmax_terms,
  elementwise_values,
  pool_multipliers,
  activation_values,
  unary_values,
  gather_terms,
  bilinear_taps,
  bilinear_gaps,
  gemm_places,
  pixel_values
};

inline std::int64_t key_of(const Quantization& quantization) { return std::bit_cast<std::int64_t>(quantization); }

}  // namespace detail::ocl
}  // namespace lathe
