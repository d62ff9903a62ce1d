#pragma once

#include <functional>
#include <utility>

#include "lathe/opencl/runtime/functions.hpp"

namespace lathe::test {

template <detail::ocl::Driver::Index Index, class Function>
class Intercept;

/// While it lives, calls of one of OpenCL's functions go to a hook, which gets the driver's function first.
template <detail::ocl::Driver::Index Index, class Result, class... Parameters>
class Intercept<Index, Result(Parameters...)> {
 public:
  using Function = Result (*)(Parameters...);
  using Hook = std::function<Result(Function, Parameters...)>;

  explicit Intercept(Hook hook) : hook_(std::move(hook)), outer_(std::exchange(current, this)) {
    entry() = reinterpret_cast<detail::ocl::AnyFunction>(&call);
  }
  Intercept(const Intercept&) = delete;
  Intercept& operator=(const Intercept&) = delete;
  ~Intercept() {
    current = outer_;
    if (outer_ == nullptr) entry() = reinterpret_cast<detail::ocl::AnyFunction>(driver_);
  }

 private:
  static detail::ocl::AnyFunction& entry() { return detail::ocl::Driver::function(Index); }
  static Result call(Parameters... arguments) { return current->hook_(current->driver_, arguments...); }

  static inline Intercept* current = nullptr;
  Hook hook_;
  Intercept* outer_;
  Function driver_ = outer_ != nullptr ? outer_->driver_ : reinterpret_cast<Function>(entry());
};

/// A hook that passes each call on.
inline auto counting(int& calls) {
  return [&calls](auto driver, auto... arguments) {
    ++calls;
    return driver(arguments...);
  };
}

}  // namespace lathe::test

#define LATHE_INTERCEPT(name) lathe::test::Intercept<lathe::detail::ocl::Driver::name##_index, decltype(name)>
