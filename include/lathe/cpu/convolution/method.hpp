// The kernels that a convolution can be packed for, as one value.
#pragma once

#include <utility>
#include <variant>

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/convolution/image.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class... Kernels>
class ConvMethod {
 public:
  template <OneOf<Kernels...> Kernel>
  ConvMethod(Kernel kernel) : kernel_(std::move(kernel)) {}

  Algorithm algorithm() const {
    return std::visit([](const auto& kernel) { return kernel.algorithm; }, kernel_);
  }

  Accumulation accumulation() const {
    return std::visit([](const auto& kernel) { return kernel.accumulation; }, kernel_);
  }

  template <class T, class Layout>
  void run(Cpu& cpu, const ConvCall<T, Layout, Host>& call) const {
    const ConvArguments<T> arguments(call);
    std::visit([&](const auto& kernel) { kernel.run(cpu, arguments); }, kernel_);
  }

 private:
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
