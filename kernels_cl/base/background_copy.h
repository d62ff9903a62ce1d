// Copies from global to local memory that run beside the arithmetic. Without PTX they are plain ones.

#define START_COPY(cache, size)                                                            \
  __asm__ volatile("cp.async." #cache ".shared.global.L2::128B [%0], [%1], " #size ", %2;" \
                   :                                                                       \
                   : "r"((uint)(size_t)to), "l"(from), "r"(real ? size : 0)                \
                   : "memory")

// Copies so many bytes, or makes them zeros without reading `from`. A whole packet bypasses the first cache, which is
// the faster way only because the stages start on a 128-byte boundary.
INLINE void start_copy(local void* to, global const void* from, int bytes, bool real) {
#if PTX
  if (bytes == 16) START_COPY(cg, 16);
  if (bytes == 8) START_COPY(ca, 8);
  if (bytes == 4) START_COPY(ca, 4);
#else
  store_local(to, real ? load_bytes(from, bytes) : repeat_word(0), bytes);
#endif
}

// Every step ends a batch of copies, even one that starts none, so that the batches can be counted.
INLINE void end_batch(void) {
#if PTX
  __asm__ volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Until this item's batches have arrived, but for so many of the latest.
#if PTX
#define await_own_batches(latest) __asm__ volatile("cp.async.wait_group %0;" ::"n"(latest) : "memory")
#else
#define await_own_batches(latest)
#endif

// The same for every item's.
#define await_batches(latest)     \
  do {                            \
    await_own_batches(latest);    \
    barrier(CLK_LOCAL_MEM_FENCE); \
  } while (0)
