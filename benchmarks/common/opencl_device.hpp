#pragma once

#include <string>
#include <vector>

#include "common/device.hpp"
#include "lathe/opencl/backend.hpp"

namespace lathe::programs {

class OpenCLTimer : public DeviceOf<OpenCL> {
 public:
  explicit OpenCLTimer(const DeviceOptions& options);

  std::string description() const override;
  std::string method() const override;
  double time_once(const Call& call) override { return backend().device_seconds(call); }
  double time(const Call& call, double min_seconds) override;
  int programs() const override { return programs_; }
  std::string tuning() const override { return backend().tuning(); }
  std::vector<Overhead> take_overheads() override;

 private:
  void flush_caches();

  bool portable_;
  int programs_ = 0;
  cl::Buffer flush_;
};

}  // namespace lathe::programs
