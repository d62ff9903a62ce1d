// The scheme for each type.
#pragma once

#include <type_traits>

#include "lathe/cpu/kernels/gemm/schemes/bytes.hpp"
#include "lathe/cpu/kernels/gemm/schemes/half_weights.hpp"
#include "lathe/simd/streaming.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Floats as they are, or 8-bit values less their zero points, in 16 bits.
template <class T>
using PlainScheme = SchemeBase<T, simd::DotFor<T>>;

template <class T>
struct DefaultScheme : std::type_identity<PlainScheme<T>> {};

template <>
struct DefaultScheme<F16>
    : std::conditional<std::is_void_v<simd::WideningDot>, HalfWeightScheme, SchemeBase<F16, simd::WideningDot>> {};

template <QuantizedType T>
  requires(sizeof(typename simd::DotFor<T>::Weight) == 1)
struct DefaultScheme<T> : std::type_identity<ByteScheme<T>> {};

template <class T>
using SchemeFor = typename DefaultScheme<T>::type;

/// For F16 layers that may sum in F16, where `simd::has_half_sums`.
using HalfSumScheme = SchemeBase<F16, simd::HalfDot>;

/// Where `simd::has_streaming`.
template <class T>
struct StreamingSchemeOf : std::type_identity<SchemeBase<T, simd::StreamingDot<T>>> {};

template <QuantizedType T>
struct StreamingSchemeOf<T> : std::type_identity<ByteScheme<T, simd::StreamingDot<T>>> {};

template <class T>
using StreamingScheme = typename StreamingSchemeOf<T>::type;

}  // namespace lathe::detail::inline LATHE_ISA::cpu
