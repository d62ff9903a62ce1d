// The instructions that multiply, each vendor's behind a guard.
//
//   DOT       Which instruction multiplies four bytes by four. A compiler that lacks it gets the portable form.
//   UNSIGNED  On tensor cores: 1 if the right side's bytes have no sign, 2 if neither side's have.

#define DOT_PORTABLE 0
#define DOT_PTX 1
#define DOT_KHR 2
#define DOT_ARM 3

#if DOT == DOT_ARM && defined(cl_arm_integer_dot_product_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

// 8-bit sums wrap on the way, as the zero points come out only at the end.
#if ELEMENT == Q8
typedef uint sum_t;
#else
typedef float sum_t;
#endif

// A word is a float, or four signed bytes.
INLINE sum_t multiply_add(uint a, uint b, sum_t sum) {
#if ELEMENT != Q8
  return as_float(a) * as_float(b) + sum;
#elif DOT == DOT_PTX
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#elif DOT == DOT_KHR && defined(__opencl_c_integer_dot_product_input_4x8bit)
  return sum + (uint)dot(as_char4(a), as_char4(b));
#elif DOT == DOT_KHR && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
  return sum + (uint)dot_4x8packed_ss_int(a, b);
#elif DOT == DOT_ARM && defined(cl_arm_integer_dot_product_int8)
  return sum + (uint)arm_dot(as_char4(a), as_char4(b));
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + (uint)(products.x + products.y + products.z + products.w);
#endif
}

// Adds the four bytes of a word that is a right side for tensor cores.
INLINE uint add_bytes(uint word, uint total) {
#if PTX && UNSIGNED
  __asm__("dp4a.u32.u32 %0, %1, 0x01010101, %0;" : "+r"(total) : "r"(word));
#elif PTX
  __asm__("dp4a.s32.s32 %0, %1, 0x01010101, %0;" : "+r"(total) : "r"(word));
#elif UNSIGNED
  FOR(i, 4) total += (uchar)(word >> 8 * i);
#else
  FOR(i, 4) total += (char)(word >> 8 * i);
#endif
  return total;
}

#if PTX && ELEMENT != F32
#if UNSIGNED == 2
#define BYTE_TYPES "u8.u8"
#elif UNSIGNED == 1
#define BYTE_TYPES "s8.u8"
#else
#define BYTE_TYPES "s8.s8"
#endif

// 16 rows by 8 columns, 8 words deep, by a whole warp; a word is two halves, or four bytes. A lane 4 g + t holds
// the words t and t + 4 of the left rows g and g + 8, and of the right column g. It receives the sums of those two rows
// with the columns 2 t and 2 t + 1.
INLINE void mma_instruction(sum_t* s0, sum_t* s1, sum_t* s2, sum_t* s3, Packet a, uint2 b) {
#if ELEMENT == F16
  __asm__ volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(*s0), "+f"(*s1), "+f"(*s2), "+f"(*s3)
      : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.x), "r"(b.y));
#else
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32." BYTE_TYPES
                   ".s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                   : "+r"(*s0), "+r"(*s1), "+r"(*s2), "+r"(*s3)
                   : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.x), "r"(b.y));
#endif
}
#endif
