// Where gemm/async.h keeps the weights in local memory.

typedef struct {
  index_t term, channel;
} Cell;

// A stage has a tile's weights for one step. PACKED ones and those BY_TERMS lie as [slab][packet][lane]. Those
// BY_CHANNELS keep their rows, so that neighbouring items copy neighbouring packets; the four rows that a warp reads
// together are shuffled over the banks.
#define ROW_PACKETS (TILE_CHANNELS / DEPTH)

INLINE int shuffled(int packet, int chunk) { return packet ^ 2 * chunk; }

// Where an item's share `load` of the stage starts in a plain matrix, from the step's first term and the tile's first
// channel.
INLINE Cell find_packet(int load) {
  const uint packet = share_column(load, PANEL);
  const Cell by_terms = {packet % 4 * DEPTH, share_row(load, PANEL) * 32 + packet % 32 / 4 * 4 + packet / 32};
  const Cell by_channels = {share_row(load, ROW_PACKETS), share_column(load, ROW_PACKETS) * DEPTH};
  return WEIGHTS == BY_TERMS ? by_terms : by_channels;
}

INLINE Fragment read_fragment(local const uint4* weights, int slab) {
  const int lane = (uint)get_local_id(0) % 32;
  Fragment fragment;
  if (WEIGHTS != BY_CHANNELS)
    FOR(i, 4) fragment.packet[i] = load_local(weights + (slab * PANEL + 32 * i + lane), 16);
  if (WEIGHTS == BY_CHANNELS)
    FOR(i, DEPTH) {
      const uint channel = 32 * slab + lane / 4 * 4;
      const int rows = CEIL_DIV(8, ROW_PACKETS);  // The shuffle repeats after so many, which spares addresses.
      const int first = shuffled((lane % 4 * DEPTH + i % rows) * ROW_PACKETS + channel / DEPTH, lane % 4);
      const int packet = first + i / rows * rows * ROW_PACKETS;
      set_term(&fragment, i, load_local((local const element_t*)(weights + packet) + channel % DEPTH, 4 * BYTES));
    }
  return fragment;
}
