// The scheme for each type.
#pragma once

#include <type_traits>

#include "lathe/cpu/kernels/gemm/schemes/bytes.hpp"
#include "lathe/cpu/kernels/gemm/schemes/half_sums.hpp"
#include "lathe/cpu/kernels/gemm/schemes/half_weights.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Floats as they are, or 8-bit values less their zero points, in 16 bits.
template <class T>
using PlainScheme = SchemeBase<T, simd::DotFor<T>>;

template <class T>
struct DefaultScheme : std::type_identity<PlainScheme<T>> {};

template <>
struct DefaultScheme<F16> : std::type_identity<HalfWeightScheme> {};

template <QuantizedType T>
  requires(sizeof(typename simd::DotFor<T>::Weight) == 1)
struct DefaultScheme<T> : std::type_identity<ByteScheme<T>> {};

template <class T>
using SchemeFor = typename DefaultScheme<T>::type;

}  // namespace lathe::detail::inline LATHE_ISA::cpu
