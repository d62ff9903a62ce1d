// What the programs ask of a back end besides its operators.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace lathe::programs {

struct DeviceOptions {
  std::string backend = "cpu";
  int threads = 1;
  double slow_worker = 1;  ///< By how much one thread is slowed.

  // OpenCL alone.
  std::string device, cache, tuning;
  bool portable = false;
  bool amx = true;
  bool tune = false;
  bool profile = true;  ///< Whether the queue keeps times, which slows a whole network.
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Runs or enqueues one or more operators.
using Call = std::function<void()>;

/// Time that goes to something other than the operators, such as "compile" or "transfer".
struct Overhead {
  std::string name;
  double seconds = 0;
};

/// The defaults suit a back end that runs on the host.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string description() const = 0;
  virtual std::string last_kernel() const = 0;
  virtual void finish() = 0;

  /// The seconds that the caller waits for `call` and the work that it enqueues.
  double wall_time(const Call& call);

  /// The seconds that the device spends on one call.
  virtual double time_once(const Call& call) { return wall_time(call); }

  /// The time to report after calling for at least `min_seconds`, and at least twice.
  virtual double time(const Call& call, double min_seconds);

  /// How `time` measures, for a report's heading.
  virtual std::string method() const { return "fastest call, warm caches"; }

  /// Every upload and download goes through this.
  virtual void transfer(const Call& copy) { copy(); }

  /// How many programs were compiled or loaded at run time, up to the last `take_overheads`.
  virtual int programs() const { return 0; }

  /// The text of a tuning file.
  virtual std::string tuning() const { return {}; }

  /// What has accrued since this was last called. A device always gives the same names in the same order.
  virtual std::vector<Overhead> take_overheads() { return {}; }
};

template <class Backend>
class DeviceOf : public Device {
 public:
  template <class... Arguments>
  explicit DeviceOf(std::in_place_t /*tag*/, const Arguments&... arguments) : backend_(arguments...) {}

  Backend& backend() { return backend_; }
  const Backend& backend() const { return backend_; }

  std::string last_kernel() const override { return std::string(backend_.last_kernel()); }
  void finish() override { backend_.finish(); }

 private:
  Backend backend_;
};

/// Prints the OpenCL devices, one a line. It exists if LATHE_HAS_OPENCL is defined.
void list_opencl_devices();

/// The least of `measure()`, called at least twice and for at least `min_seconds`.
double fastest(const std::function<double()>& measure, double min_seconds);

/// The host processor's model, as well as the system can tell it.
std::string processor_name();

}  // namespace lathe::programs
