// Overrides the rules that choose kernels, for the tests of those that a small case would not get.
#pragma once

#include <type_traits>
#include <utility>

#include "backends/opencl.hpp"
#include "harness/case.hpp"
#include "lathe/reference.hpp"

namespace lathe::test {

namespace ocl = detail::ocl;

inline ocl::Runtime& runtime() { return ocl::runtime_of(backend_of<OpenCL>(suite().devices.front())); }

inline bool emulated() { return runtime().device().platform == "Oclgrind"; }

class Forced {
 public:
  explicit Forced(const ocl::Overrides& overrides) : before_(std::exchange(*current_, overrides)) {}
  Forced(const Forced&) = delete;
  Forced& operator=(const Forced&) = delete;
  ~Forced() { *current_ = before_; }

 private:
  ocl::Overrides* current_ = &runtime().overrides();
  ocl::Overrides before_;
};

/// Runs a body on dense tensors of one type and layout.
inline void with_overrides(Format format, const ocl::Overrides& overrides, const Body& body) {
  fixed_cases({format.type}, [&](Case& t) {
    if (t.placement != Placement::dense || t.format.order != format.order) return;
    const Forced forced(overrides);
    body(t);
  });
}

template <class Out = void, class Params>
void check_function(Case& t, const Call& call, const Params& params, const Array& x, Array y) {
  t.run(call, {in(x), out(y)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, x.view<T>(), y.view<std::conditional_t<std::is_void_v<Out>, T, Out>>()));
  });
}

}  // namespace lathe::test
