// Convolution as an implicit GEMM: pixels times output channels, summed over taps and input channels. No patch is ever
// written to global memory. This file reads the input and writes the output; gemm_*.h has the three ways to multiply.
//
// The sum advances in chunks of DEPTH terms. A chunk is made of runs: RUN neighbouring channels under one tap. Each
// tap's channels are padded to whole runs, and the weights likewise.
//
//   METHOD         DIRECT, TILED or MMA.
//   WEIGHT_ZERO    0 if the 8-bit weights' zero point is known to be 0.
//   POINTWISE      The window is 1x1 and meets no padding.
//   SKIPS          Whether a tile leaves out the rows of taps that meet nothing but padding.
//   LOAD_CHANNELS  The channels in one load; or
//   LOAD_PIXELS    the pixels, for a 1x1 window on contiguous planes.
//   CHANNELS_LAST  Whether the channels are the input's innermost axis. STORE_LAST says so of the output.
//   STORE          4 if the output takes vectors along its innermost axis, else 1.
//   EVEN           With the channels last, all of the output's pixels are evenly spaced.
//   WEIGHTS        PACKED, or a plain matrix for each group, with aligned vectors BY_TERMS or BY_CHANNELS.
//   PHASES         0; or 1 or UNEVEN, for a transposed convolution: see gemm_phases.h.

#include "common.h"
#include "epilogue.h"
#include "products.h"

#define DIRECT 0
#define TILED 1
#define MMA 2

#define PACKED 0
#define BY_TERMS 1
#define BY_CHANNELS 2

#define UNEVEN 2

#define DEPTH (ELEMENT == Q8 ? 16 : METHOD == MMA ? 8 : 4)
#define PIECES (DEPTH / LOAD_CHANNELS)

typedef struct {
  index_t offset, group;
  index_t pitch;                  // From one row to the next.
  index_t mantissa, left, right;  // The Rescaler of all its channels, which have no bias.
} Matrix;

typedef struct {
  index_t rows;                     // Of phases.
  Divisor columns, slabs;           // The latter are those of one phase.
  index_t tall, broad;              // How many rows and columns of phases have all the taps.
  index_t top, left;                // The cells of the first pixel that lie before the output.
  index_t height, width, channels;  // Of the output.
} Weave;

typedef struct {
  Window window;
  Divisor width, plane;     // Of the output.
  Divisor runs, taps;       // In one tap, and in one row of the window.
  index_t pixels;           // In the whole batch.
  index_t inputs, outputs;  // The channels of one group.
  index_t chunks;           // In one sum.
  index_t packed_chunks, packed_outputs;
  index_t weight_zero;                       // 8-bit weights are signed bytes, with this zero point.
  index_t first_channel;                     // Where the layer's `Channel`s start in their buffer.
  index_t x_group, residual_group, y_group;  // From one group to the next.
  Matrix matrix;
  Weave weave;
} Layer;

// The images start at the group.
typedef struct {
  Layer layer;
  index_t group;
  global const element_t* weights;
  global const Channel* channels;
  Activation activation;
  global const element_t* x;
  Image x_image;
  Coding x_coding;
  global const element_t* residual;
  Image residual_image;
  int has_residual;
  global element_t* y;
  Image y_image;
  Coding y_coding;
} Call;

// ---- The input

typedef struct {
  index_t n, h, w;
} Pixel;

INLINE Pixel find_pixel(const Call* call, index_t pixel) {
  const index_t n = quotient(pixel, call->layer.plane);
  const index_t cell = pixel - n * call->layer.plane.value;
  const index_t h = quotient(cell, call->layer.width);
  const Pixel found = {n, h, cell - h * call->layer.width.value};
  return found;
}

// The first cell of a pixel's window.
typedef struct {
  index_t offset, h, w;
} Origin;

// Pixels past the end repeat the last ones, so that no load needs to ask.
INLINE Origin find_origin(const Call* call, index_t pixel) {
  const Pixel p = find_pixel(call, min(pixel, call->layer.pixels - LOAD_PIXELS));
  const index_t h = first_cell(call->layer.window.h, p.h);
  const index_t w = first_cell(call->layer.window.w, p.w);
  const Origin origin = {settled(image_at(call->x_image, p.n, h, w, 0)), h, w};
  return origin;
}

// The chunks [begin, end) of a sum.
typedef struct {
  index_t begin, end;
} Chunks;

// Those that matter to `count` pixels, from a multiple of STEP. A row of taps may lie in the padding for all of them.
INLINE Chunks find_chunks(const Call* call, index_t pixel, int count) {
  const Layer* const layer = &call->layer;
  Chunks chunks = {0, layer->chunks};
  if (!SKIPS) return chunks;
  const Pixel first = find_pixel(call, pixel);
  const Pixel last = find_pixel(call, min(pixel + count, layer->pixels) - 1);
  if (first.n != last.n) return chunks;
  const index_t row = layer->taps.value * layer->runs.value * RUN;
  chunks.begin = min(real_taps(layer->window.h, last.h).begin, layer->window.h.size - 1) * row / (DEPTH * STEP) * STEP;
  chunks.end = CEIL_DIV(real_taps(layer->window.h, first.h).end * row, DEPTH);
  return chunks;
}

// One chunk of LOAD_PIXELS pixels, as it was loaded. Nothing waits for the loads until `assemble`.
typedef struct {
  Packet piece[PIECES];
} Fetched;

// A run under one pixel's window.
typedef struct {
  index_t first;     // Its place in the input.
  index_t channels;  // How many of its channels exist.
  bool real;         // False in the padding.
} Run;

INLINE Run find_run(const Call* call, Origin origin, index_t run) {
  const Layer* const layer = &call->layer;
  const index_t tap = POINTWISE ? 0 : quotient(run, layer->runs);
  const index_t channel = (run - tap * layer->runs.value) * RUN;
  const index_t row = POINTWISE ? 0 : quotient(tap, layer->taps);
  const index_t h = row * layer->window.h.dilation;
  const index_t w = (tap - row * layer->taps.value) * layer->window.w.dilation;
  const Run found = {
      origin.offset + (h * call->x_image.h + w * call->x_image.w + channel * (CHANNELS_LAST ? 1 : call->x_image.c)),
      POINTWISE || row < layer->window.h.size ? layer->inputs - channel : 0,
      POINTWISE || is_real_cell(layer->window, origin.h + h, origin.w + w)};
  return found;
}

INLINE Fetched fetch(const Call* call, Origin origin, index_t chunk) {
  const index_t channel_stride = CHANNELS_LAST ? 1 : call->x_image.c;
  Fetched fetched;
  FOR(r, DEPTH / RUN) {
    const Run run = find_run(call, origin, chunk * (DEPTH / RUN) + r);
    global const element_t* const first = call->x + settled(run.first);
    FOR(i, RUN / LOAD_CHANNELS) {
      Packet piece = zeros(call->x_coding);
      const bool exists = i * LOAD_CHANNELS < run.channels;
      if (run.real & exists) piece = load(first + i * LOAD_CHANNELS * channel_stride, LOAD_CHANNELS * LOAD_PIXELS);
      fetched.piece[r * (RUN / LOAD_CHANNELS) + i] = piece;
    }
  }
  return fetched;
}

// Turns 8-bit inputs into signed bytes.
INLINE uint to_signed(const Call* call) { return ELEMENT == Q8 ? call->x_coding.flip ^ 0x80808080u : 0; }

// One pixel's chunk as four words: floats, pairs of halves for MMA, or four signed bytes each.
INLINE uint4 assemble(const Call* call, const Fetched* fetched, int pixel) {
  Packet chunk = repeat_word(0);
  if (DEPTH == 4) {
    FOR(i, 4)
      chunk.word[i] = as_uint(float_at(fetched->piece[i / LOAD_CHANNELS], i % LOAD_CHANNELS + pixel, call->x_coding));
  } else if (LOAD_CHANNELS * BYTES >= 4) {
    FOR(i, 4) chunk.word[i] = fetched->piece[i * PIECES / 4].word[i % CEIL_DIV(4, PIECES)];
  } else {
    FOR(i, PIECES) set_lane(&chunk, i, BYTES, get_lane(fetched->piece[i], pixel, BYTES));
  }
  return (uint4)(chunk.word[0], chunk.word[1], chunk.word[2], chunk.word[3]) ^ to_signed(call);
}

// ---- Weights that are not packed

// A vector of `count` weights. Channels past the end repeat the last ones.
INLINE global const element_t* find_in_matrix(const Call* call, index_t term, index_t channel, int count) {
  const Matrix matrix = call->layer.matrix;
  channel = min(channel, call->layer.outputs - (WEIGHTS == BY_TERMS ? 1 : count));
  return call->weights + (matrix.offset + call->group * matrix.group +
                          (WEIGHTS == BY_TERMS ? channel * matrix.pitch + term : term * matrix.pitch + channel));
}

INLINE Packet fetch_matrix(const Call* call, index_t term, index_t channel, int count) {
  global const element_t* const first = find_in_matrix(call, term, channel, count);
  Packet packet = repeat_word(0);
  if (term < call->layer.inputs) packet = load(first, count);
  return packet;
}

// ---- The output

// Four neighbouring pixels by four neighbouring channels.
typedef struct {
  sum_t sum[4][4];
} Block;

INLINE Block empty_block(void) {
  Block block;
  FOR(p, 4)
    FOR(c, 4) block.sum[p][c] = 0;
  return block;
}

// With STORE 4 and the channels first, the pixels of a plane follow one another.
INLINE index_t output_offset(const Call* call, Image image, index_t pixel, index_t channel) {
  if (EVEN) return image.offset + pixel * image.w + channel;
  if (STORE == 4 && !STORE_LAST) {
    const index_t n = quotient(pixel, call->layer.plane);
    return image.offset + n * image.n + (pixel - n * call->layer.plane.value) + channel * image.c;
  }
  const Pixel p = find_pixel(call, pixel);
  return image_at(image, p.n, p.h, p.w, channel);
}

// The four channels of a block.
typedef struct {
  index_t first;  // Among the group's channels.
  index_t count;  // How many exist, if under four.
  Channel endings[4];
} Quad;

INLINE Quad find_quad(const Call* call, index_t channel) {
  const Layer* const layer = &call->layer;
  Quad quad;
  quad.first = channel;
  quad.count = layer->outputs - channel;
#if WEIGHTS == PACKED
  global const Channel* const endings = call->channels + (layer->first_channel + call->group * layer->packed_outputs +
                                                          min(channel, layer->packed_outputs - 4));
  FOR(c, 4) quad.endings[c] = channel_at(endings, c, 4);
#elif ELEMENT == Q8
  FOR(c, 4) quad.endings[c] = (int4)(0, layer->matrix.mantissa, layer->matrix.left, layer->matrix.right);
#else
  FOR(c, 4) quad.endings[c] = 0;
#endif
  return quad;
}

// In 8 bits `totals` has the sum of each pixel's inputs, which takes the weights' zero point out of the products.
INLINE void finish_block(value_t* values, const Call* call, const Block* block, const sum_t* totals, const Quad* quad) {
  FOR(p, 4)
    FOR(c, 4) {
      values[4 * p + c] =
          (value_t)(ELEMENT == Q8 ? block->sum[p][c] - (sum_t)call->layer.weight_zero * totals[p] : block->sum[p][c]);
    }
  finish_sums(values, 4, quad->endings, 4);
}

INLINE void store_block(const Call* call, const Block* block, const sum_t* totals, const Quad* quad, index_t pixel) {
  value_t values[16];
  finish_block(values, call, block, totals, quad);

  // Each vector that exists starts at a pixel p and a channel c, and its values lie `step` apart.
  const int step = STORE_LAST ? 1 : 4;
#define FOR_VECTORS(p, c) \
  FOR(p, 4)               \
    FOR(c, 4)             \
      if ((STORE_LAST ? c : p) % STORE == 0 && pixel + p < call->layer.pixels && c < quad->count)
  const index_t first = quad->first;
  if (ELEMENT != Q8 && call->has_residual)
    FOR_VECTORS(p, c) {
      const Packet addend =
          load(call->residual + output_offset(call, call->residual_image, pixel + p, first + c), STORE);
      FOR(k, STORE) values[4 * p + c + k * step] += value_at(addend, k, call->y_coding);
    }
  activate_all(values, 16, call->activation);
  index_t offsets[4];
  FOR(p, 4) offsets[p] = output_offset(call, call->y_image, pixel + p, first);
  FOR_VECTORS(p, c) {
    value_t vector[STORE];
    FOR(k, STORE) vector[k] = values[4 * p + c + k * step];
    store(call->y + (offsets[p] + c * (STORE_LAST ? 1 : call->y_image.c)), vector, STORE, call->y_coding);
  }
}

// ---- The product

#if METHOD == DIRECT
#include "gemm_direct.h"
#elif METHOD == TILED
#include "gemm_tiled.h"
#else
#include "gemm_mma.h"
#endif

// Told the size of the group, NVIDIA's compiler makes the loop of the widest tiles up to 15% slower.
#if PTX && STAGES && CHANNEL_BLOCKS > 1 && !POINTWISE
#undef KERNEL
#define KERNEL kernel void
#endif

KERNEL conv2d(Grid grid, Layer layer, global const element_t* restrict weights, global const Channel* restrict channels,
              Activation activation, global const element_t* restrict x, Image x_image, Coding x_coding,
              global const element_t* residual, Image residual_image, int has_residual, global element_t* y,
              Image y_image, Coding y_coding) {
  if (METHOD == DIRECT && get_global_id(0) >= grid.count) return;
  const Point tile = unravel(grid, METHOD == DIRECT ? get_global_id(0) : get_group_id(0));
  const index_t group = tile.at[METHOD == DIRECT ? 3 : 2];
  Call call = {layer,    group,    weights,        channels,     activation, x,       x_image,
               x_coding, residual, residual_image, has_residual, y,          y_image, y_coding};
  // Not the arguments themselves: on PoCL a group's items share those that are structs.
  call.x_image.offset += group * layer.x_group;
  call.residual_image.offset += group * layer.residual_group;
  call.y_image.offset += group * layer.y_group;
#if METHOD == DIRECT
  multiply(&call, tile);
#else
  local union {
    Stage stages[STAGES > 0 ? STAGES : 2];
    element_t loom[LOOM_BYTES / BYTES];
  } memory __attribute__((aligned(128)));
  multiply(&call, tile, memory.stages, memory.loom);
#endif
}
