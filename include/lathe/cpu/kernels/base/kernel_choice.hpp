// The kernels that a convolution can be packed for, as one value.
#pragma once

#include <memory>
#include <utility>
#include <variant>

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/kernels/base/image.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The CPU's kind of `OptionalKernel`.
template <class T>
struct ErasedConv : OptionalKernel {
  virtual void run(Cpu& cpu, const ConvArguments<T>& call) const = 0;
};

/// Stands for the kernel of a layer that has taken the offer of BF16.
template <class T>
class InBf16 {
 public:
  static constexpr bool exists = std::same_as<T, F32> && simd::has_bf16;
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Accumulation::full;

  /// Null if it does not take it.
  static std::unique_ptr<OptionalKernel> offer(const Cpu& cpu, const ConvLayer<T>& layer) {
    return layer.make_bf16 != nullptr ? layer.make_bf16(layer, cpu.amx()) : nullptr;
  }

  explicit InBf16(std::unique_ptr<OptionalKernel> kernel) : kernel_(std::move(kernel)) {}
  void run(Cpu& cpu, const ConvArguments<T>& call) const { static_cast<const ErasedConv<T>&>(*kernel_).run(cpu, call); }

 private:
  std::unique_ptr<OptionalKernel> kernel_;
};

template <class... Kernels>
class ConvMethod {
 public:
  template <OneOf<Kernels...> Kernel, class... Arguments>
  static ConvMethod make(Arguments&&... arguments) {
    return ConvMethod(std::in_place_type<Kernel>, std::forward<Arguments>(arguments)...);
  }

  Algorithm algorithm() const {
    return std::visit([](const auto& kernel) { return kernel.algorithm; }, kernel_);
  }

  Accumulation accumulation() const {
    return std::visit([](const auto& kernel) { return kernel.accumulation; }, kernel_);
  }

  Precision precision() const {
    if constexpr (OneOf<InBf16<F32>, Kernels...>) {
      if (std::holds_alternative<InBf16<F32>>(kernel_)) return Precision::bf16;
    }
    return Precision::full;
  }

  void run(Cpu& cpu, const auto& arguments) const {
    const auto run_if = [&](const auto* kernel) {
      if (kernel != nullptr) kernel->run(cpu, arguments);
      return kernel != nullptr;
    };
    static_cast<void>((run_if(std::get_if<Kernels>(&kernel_)) || ...));  // `std::visit` takes a kilobyte more.
  }

 private:
  template <class Kernel, class... Arguments>
  explicit ConvMethod(std::in_place_type_t<Kernel> kind, Arguments&&... arguments)
      : kernel_(kind, std::forward<Arguments>(arguments)...) {}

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
