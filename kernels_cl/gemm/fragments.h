// How the weights reach the registers of tensor cores, one step of one slab of 32 channels at a time. The lane 4 g + t
// needs the chunk t of the channels from 4 g to 4 g + 3, which is 16 words however they lie.

// The packets of one slab and four chunks.
#define PANEL 128

// Once arranged, a packet is the left side of one instruction: [half of the chunk][pair of channels].
typedef struct {
  Packet packet[4];
} Fragment;

// PACKED weights lie as [group][slab][panel][packet][lane]. Slabs past the end repeat the last one.
INLINE global const uint4* find_slab(const Call* call, index_t slab) {
  const index_t slabs = (uindex_t)call->layer.packed_outputs / 32;
  return (global const uint4*)call->weights +
         (call->group * slabs + min(slab, slabs - 1)) * call->layer.packed_chunks * 32;
}

// SWIZZLED ones have one channel's chunk in each packet, where gemm/warpgroups.h needs it.
INLINE int place_in_panel(int packet, int lane) {
  return SWIZZLED ? 32 * (packet % 2 * 2 + packet / 2) + (lane ^ lane / 8) : 32 * packet + lane;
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
    FOR(i, 4)
      fragment.packet[i] =
          load_bytes(find_slab(call, slab) + (chunk * 32 + place_in_panel(0, lane)) + place_in_panel(i, 0), 16);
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

// The word w of the channel c.
INLINE uint word_of(const Fragment* fragment, int w, int c) {
  if (WEIGHTS != BY_CHANNELS) return fragment->packet[c].word[w];
  const Packet terms = fragment->packet[w];
  if (ELEMENT == Q8) return transpose_bytes(terms).word[c];
  return pick_bytes(terms.word[c / 2], terms.word[2 + c / 2], c % 2 == 0 ? 0x5410 : 0x7632);
}

INLINE Fragment arrange(const Fragment* fetched) {
  if (WEIGHTS == PACKED && !SWIZZLED) return *fetched;
  Fragment fragment;
  FOR(w, 4)
    FOR(c, 4) fragment.packet[w / 2 * 2 + c / 2].word[w % 2 * 2 + c % 2] = word_of(fetched, w, c);
  return fragment;
}
