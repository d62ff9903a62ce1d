// The instruction set that this translation unit's flags select, and the inline namespace named after it.
//
// Every operation in simd/ has an exact form in portable/. A function of the same name in x86/ or neon/ hides it, so
// call them qualified: `simd::fma`. Defining LATHE_PORTABLE_SIMD leaves those two folders out.
#pragma once

// gcc 12 warns of its own AVX-512 intrinsics, which start from a register that is undefined on purpose.
#if defined(__AVX512F__) && !defined(__clang__) && __GNUC__ == 12
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

// Other processors get xsimd's vectors that are arrays, and what the compiler makes of their loops.
#if !defined(__SSE2__) && !defined(__ARM_NEON) && !defined(XSIMD_WITH_EMULATED)
#define XSIMD_WITH_EMULATED 1
#endif

#include <string_view>
#include <xsimd/xsimd.hpp>

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && \
    defined(__AVX512CD__)
#define LATHE_VECTOR_BITS 512
#define LATHE_ISA_BASE avx512
#define LATHE_XSIMD_ARCH xsimd::avx512bw
#elif defined(__AVX2__)
#define LATHE_VECTOR_BITS 256
#define LATHE_ISA_BASE avx2
#define LATHE_XSIMD_ARCH xsimd::avx2
#elif defined(__SSE4_1__)
#define LATHE_VECTOR_BITS 128
#define LATHE_XSIMD_ARCH xsimd::sse4_1
#if defined(__AVX__)
#define LATHE_ISA_BASE avx
#elif defined(__SSE4_2__)
#define LATHE_ISA_BASE sse42
#else
#define LATHE_ISA_BASE sse41
#endif
#elif defined(__SSE2__)
#define LATHE_VECTOR_BITS 128
#define LATHE_XSIMD_ARCH xsimd::sse2
#if defined(__SSSE3__)
#define LATHE_ISA_BASE ssse3
#elif defined(__SSE3__)
#define LATHE_ISA_BASE sse3
#else
#define LATHE_ISA_BASE sse2
#endif
#elif defined(__aarch64__)
#define LATHE_VECTOR_BITS 128
#define LATHE_ISA_BASE aarch64
#define LATHE_XSIMD_ARCH xsimd::neon64
#elif defined(__ARM_NEON)
#define LATHE_VECTOR_BITS 128
#define LATHE_ISA_BASE armv7_neon
#define LATHE_XSIMD_ARCH xsimd::neon
#elif defined(__arm__)
#error "Lathe's Cpu back end needs NEON: compile with -mfpu=neon-vfpv4 or -mfpu=neon"
#elif XSIMD_VERSION_MAJOR < 14
#error "On this processor Lathe's Cpu back end needs xsimd 14"
#else
#define LATHE_VECTOR_BITS 128
#define LATHE_ISA_BASE generic
#define LATHE_XSIMD_ARCH xsimd::emulated<128>
#endif

#if defined(__SSE2__) && !defined(LATHE_PORTABLE_SIMD)
#define LATHE_SIMD_X86
#elif defined(__ARM_NEON) && !defined(LATHE_PORTABLE_SIMD)
#define LATHE_SIMD_NEON
#endif

#if defined(__FMA__) || (defined(__arm__) && defined(__ARM_FEATURE_FMA))
#define LATHE_ISA_FMA _fma
#else
#define LATHE_ISA_FMA
#endif

#if defined(__AVX512FP16__)
#define LATHE_ISA_HALF _fp16
#elif defined(__F16C__)
#define LATHE_ISA_HALF _f16c
#elif defined(__ARM_FEATURE_FP16_FML)
#define LATHE_ISA_HALF _fp16fml
#elif defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define LATHE_ISA_HALF _fp16
#elif defined(__arm__) && (__ARM_FP & 2)
#define LATHE_ISA_HALF _half
#else
#define LATHE_ISA_HALF
#endif

#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
#define LATHE_ISA_DOT _vnni
#elif defined(__AVXVNNI__)
#define LATHE_ISA_DOT _avxvnni
#elif defined(__ARM_FEATURE_DOTPROD)
#define LATHE_ISA_DOT _dotprod
#else
#define LATHE_ISA_DOT
#endif

#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define LATHE_ISA_BF16 _bf16
#else
#define LATHE_ISA_BF16
#endif

#if defined(__ARM_FEATURE_MATMUL_INT8)
#define LATHE_ISA_MATRIX _i8mm
#elif defined(__AMX_INT8__) && defined(__AVX512VNNI__) && LATHE_VECTOR_BITS == 512 && defined(__linux__)
#define LATHE_ISA_MATRIX _amx
#define LATHE_SIMD_AMX
#else
#define LATHE_ISA_MATRIX
#endif

#if defined(__ARM_FEATURE_SME2) && defined(__ARM_FEATURE_DOTPROD) && defined(LATHE_SIMD_NEON)
#define LATHE_ISA_STREAMING _sme2
#define LATHE_SIMD_SME
#else
#define LATHE_ISA_STREAMING
#endif

// Lathe writes no SVE outside streaming mode, but the compiler may.
#if defined(LATHE_PORTABLE_SIMD)
#define LATHE_ISA_REST _portable
#elif defined(__ARM_FEATURE_SVE2)
#define LATHE_ISA_REST _sve2
#elif defined(__ARM_FEATURE_SVE)
#define LATHE_ISA_REST _sve
#elif defined(__AVX512VBMI__)
#define LATHE_ISA_REST _vbmi
#else
#define LATHE_ISA_REST
#endif

// With -msve-vector-bits it does so for one width.
#if defined(__ARM_FEATURE_SVE_BITS) && __ARM_FEATURE_SVE_BITS > 0
#define LATHE_FIXED_SVE_BITS __ARM_FEATURE_SVE_BITS
#define LATHE_ISA_WIDTH LATHE_DETAIL_JOIN(x, LATHE_FIXED_SVE_BITS, , , , , , , )
#else
#define LATHE_ISA_WIDTH
#endif

#define LATHE_DETAIL_PASTE(a, b, c, d, e, f, g, h, i) a##b##c##d##e##f##g##h##i
#define LATHE_DETAIL_JOIN(...) LATHE_DETAIL_PASTE(__VA_ARGS__)
#define LATHE_DETAIL_QUOTE(name) #name
#define LATHE_DETAIL_STRING(name) LATHE_DETAIL_QUOTE(name)

/// Such as `avx2_fma_f16c` or `aarch64_fp16_dotprod`.
#define LATHE_ISA                                                                                                   \
  LATHE_DETAIL_JOIN(LATHE_ISA_BASE, LATHE_ISA_FMA, LATHE_ISA_HALF, LATHE_ISA_DOT, LATHE_ISA_BF16, LATHE_ISA_MATRIX, \
                    LATHE_ISA_STREAMING, LATHE_ISA_REST, LATHE_ISA_WIDTH)

namespace lathe::detail::inline LATHE_ISA::simd {

using Arch = LATHE_XSIMD_ARCH;
inline constexpr std::string_view instruction_set = LATHE_DETAIL_STRING(LATHE_ISA);

#if defined(__aarch64__) || defined(__AVX512VL__)
inline constexpr int registers = 32;
#elif defined(__i386__)
inline constexpr int registers = 8;
#else
inline constexpr int registers = 16;
#endif

/// The floats that a multiply-add unit takes in a cycle. Zen 4, which gcc 12 calls znver3, halves a 512-bit vector.
#if LATHE_VECTOR_BITS == 512 && (defined(__znver3__) || defined(__znver4__))
inline constexpr int floats_a_cycle = 8;
#else
inline constexpr int floats_a_cycle = sizeof(xsimd::batch<float, Arch>) / sizeof(float);
#endif

/// Tells the core that this thread is spinning.
inline void pause() {
#if defined(__SSE2__)
  _mm_pause();
#elif defined(__ARM_NEON)
  asm volatile("yield");
#endif
}

namespace portable {}
using namespace portable;  // NOLINT(google-build-using-namespace): how a native form hides a portable one

}  // namespace lathe::detail::inline LATHE_ISA::simd
