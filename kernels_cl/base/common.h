// What every program starts with.
//
// The host defines, for each program:
//   ELEMENT  F32, F16 or Q8. The two 8-bit types share their programs: see Coding in base/elements.h.
//   GROUP    The size of a work-group, a power of two.
//   WIDE     Whether an index may need more than 31 bits.
//   PTX      Whether inline PTX for compute capability 8.0 may be used.
//   DOT      Which instruction multiplies four bytes by four: see base/products.h.
//   HALF     Whether products and their sums are F16, by cl_khr_fp16.

#if HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define F32 0
#define F16 1
#define Q8 2

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

// A loop of constant length. Private arrays stay in registers only if every loop over them is unrolled.
#define FOR(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

#include "base/indices.h"
#include "base/packets.h"

#include "base/elements.h"
