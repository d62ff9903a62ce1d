// How the weights reach the registers of gemm/mma.h, one step of one slab of 32 channels at a time. The lane 4 g + t
// needs the chunk t of the channels from 4 g to 4 g + 3, which is 16 words however they lie.

#define SLAB_PACKETS 128

// Once arranged, a packet is the left side of one instruction: [half of the chunk][pair of channels].
typedef struct {
  Packet packet[4];
} Fragment;

// PACKED weights lie as [group][slab][step][packet][lane]. Slabs past the end repeat the last one.
INLINE global const uint4* find_slab(const Call* call, index_t slab) {
  const index_t slabs = (uindex_t)call->layer.packed_outputs / 32;
  return (global const uint4*)call->weights +
         (call->group * slabs + min(slab, slabs - 1)) * call->layer.packed_chunks * 32;
}

// Puts the four channels of one term in their place among the others.
INLINE void set_term(Fragment* fragment, int term, Packet channels) {
  FOR(i, BYTES) fragment->packet[term * BYTES / 4].word[term * BYTES % 4 + i] = channels.word[i];
}

INLINE Fragment fetch_fragment(const Call* call, index_t slab, index_t chunk) {
  const int lane = (uint)get_local_id(0) % 32;
  const index_t term = (chunk + lane % 4) * DEPTH;
  const index_t channel = 32 * slab + lane / 4 * 4;
  Fragment fragment;
  if (WEIGHTS == PACKED)
    FOR(i, 4) fragment.packet[i] = load_bytes(find_slab(call, slab) + (chunk * 32 + lane) + 32 * i, 16);
  if (WEIGHTS == BY_TERMS)
    FOR(c, 4) fragment.packet[c] = fetch_matrix(call, term, channel + c, DEPTH);
  if (WEIGHTS == BY_CHANNELS) {
    global const element_t* row = find_in_matrix(call, term, channel, 4);
    const index_t rows = call->layer.inputs - term;
    FOR(i, DEPTH) {
      set_term(&fragment, i, i < rows ? load(row, 4) : repeat_word(0));
      row += call->layer.matrix.pitch;
    }
  }
  return fragment;
}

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
  const uint packet = share_column(load, SLAB_PACKETS);
  const Cell by_terms = {packet % 4 * DEPTH, share_row(load, SLAB_PACKETS) * 32 + packet % 32 / 4 * 4 + packet / 32};
  const Cell by_channels = {share_row(load, ROW_PACKETS), share_column(load, ROW_PACKETS) * DEPTH};
  return WEIGHTS == BY_TERMS ? by_terms : by_channels;
}

INLINE Fragment read_fragment(local const uint4* weights, int slab) {
  const int lane = (uint)get_local_id(0) % 32;
  Fragment fragment;
  if (WEIGHTS != BY_CHANNELS)
    FOR(i, 4) fragment.packet[i] = load_local(weights + (slab * SLAB_PACKETS + 32 * i + lane), 16);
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

// The word w of the channel c.
INLINE uint word_of(const Fragment* fragment, int w, int c) {
  if (WEIGHTS == BY_TERMS) return fragment->packet[c].word[w];
  const Packet terms = fragment->packet[w];
  if (ELEMENT == Q8) return transpose_bytes(terms).word[c];
  return pick_bytes(terms.word[c / 2], terms.word[2 + c / 2], c % 2 == 0 ? 0x5410 : 0x7632);
}

INLINE Fragment arrange(const Fragment* fetched) {
  if (WEIGHTS == PACKED) return *fetched;
  Fragment fragment;
  FOR(w, 4)
    FOR(c, 4) fragment.packet[w / 2 * 2 + c / 2].word[w % 2 * 2 + c % 2] = word_of(fetched, w, c);
  return fragment;
}
