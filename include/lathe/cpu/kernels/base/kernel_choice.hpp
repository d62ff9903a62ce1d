// The kernels that a convolution can be packed for, as one value.
#pragma once

#include <utility>
#include <variant>

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/kernels/base/image.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class... Kernels>
class ConvMethod {
 public:
  template <OneOf<Kernels...> Kernel, class... Arguments>
  static ConvMethod make(const Arguments&... arguments) {
    return ConvMethod(std::in_place_type<Kernel>, arguments...);
  }

  Algorithm algorithm() const {
    return std::visit([](const auto& kernel) { return kernel.algorithm; }, kernel_);
  }

  Accumulation accumulation() const {
    return std::visit([](const auto& kernel) { return kernel.accumulation; }, kernel_);
  }

  template <class T, class Layout>
  void run(Cpu& cpu, const ConvCall<T, Layout, Host>& call) const {
    const ConvArguments<T> arguments(call);
    const auto run_if = [&](const auto* kernel) {
      if (kernel != nullptr) kernel->run(cpu, arguments);
      return kernel != nullptr;
    };
    static_cast<void>((run_if(std::get_if<Kernels>(&kernel_)) || ...));  // `std::visit` takes a kilobyte more.
  }

 private:
  template <class Kernel, class... Arguments>
  explicit ConvMethod(std::in_place_type_t<Kernel> kind, const Arguments&... arguments) : kernel_(kind, arguments...) {}

  std::variant<Kernels...> kernel_;
};

template <class Method, bool present, class... More>
struct Extended {
  using type = Method;
};

template <class... Kernels, class... More>
struct Extended<ConvMethod<Kernels...>, true, More...> {
  using type = ConvMethod<Kernels..., More...>;
};

/// `Method` with more kernels, if they exist for the type and the instruction set.
template <class Method, bool present, class... More>
using With = typename Extended<Method, present, More...>::type;

}  // namespace lathe::detail::inline LATHE_ISA::cpu
