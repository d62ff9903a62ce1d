// The instructions that multiply, each vendor's behind a guard.
//
//   UNSIGNED  On tensor cores: 1 if the right side's bytes have no sign, 2 if neither side's have.

#define DOT_PORTABLE 0
#define DOT_PTX 1
#define DOT_KHR 2
#define DOT_ARM 3
#define DOT_ARM_ACCUMULATING 4
#define DOT_QUALCOMM 5
#define DOT_QUALCOMM_SATURATING 6  // For sums that cannot reach 2^31.

#if DOT == DOT_ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#elif DOT == DOT_ARM_ACCUMULATING
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif DOT >= DOT_QUALCOMM
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#endif

// What turns unsigned bytes into the inputs of `multiply_add`. Those are signed, but for Qualcomm's instruction.
#define INPUT_SIGNS (DOT >= DOT_QUALCOMM ? 0 : 0x80808080u)

// 8-bit sums wrap on the way, as the zero points come out only at the end.
#if ELEMENT == Q8
typedef uint sum_t;
#elif HALF
typedef half sum_t;
#else
typedef float sum_t;
#endif

// A word is a float, or four bytes. Those of the weights are signed.
INLINE sum_t multiply_add(uint inputs, uint weights, sum_t sum) {
#if ELEMENT != Q8
  return (sum_t)as_float(inputs) * (sum_t)as_float(weights) + sum;
#elif DOT == DOT_PTX
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(inputs), "r"(weights));
  return sum;
#elif DOT == DOT_KHR && defined(__opencl_c_integer_dot_product_input_4x8bit)
  return sum + (uint)dot(as_char4(inputs), as_char4(weights));
#elif DOT == DOT_KHR
  return sum + (uint)dot_4x8packed_ss_int(inputs, weights);
#elif DOT == DOT_ARM
  return sum + (uint)arm_dot(as_char4(inputs), as_char4(weights));
#elif DOT == DOT_ARM_ACCUMULATING
  return arm_dot_acc(as_char4(inputs), as_char4(weights), (int)sum);
#elif DOT == DOT_QUALCOMM
  return sum + (uint)qcom_dot8_acc(weights, inputs, 0);
#elif DOT == DOT_QUALCOMM_SATURATING
  return qcom_dot8_acc(weights, inputs, (int)sum);
#else
  const int4 products = convert_int4(as_char4(inputs)) * convert_int4(as_char4(weights));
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
