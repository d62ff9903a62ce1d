// How every method of gemm/conv2d.cl reads its input, and weights that are not packed.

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
  index_t first;        // Its place in the input.
  index_t channels;     // How many of its channels exist.
  bool real;            // False in the padding.
  index_t row, column;  // Of its tap.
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
      POINTWISE || is_real_cell(layer->window, origin.h + h, origin.w + w), row, tap - row * layer->taps.value};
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

// Gives 8-bit inputs the sign that `multiply_add` takes. Tensor cores take either kind.
INLINE uint input_flip(const Call* call) {
  return ELEMENT == Q8 && !TENSOR_CORES ? call->x_coding.flip ^ INPUT_SIGNS : 0;
}

// One pixel's chunk as four words: floats, pairs of halves for tensor cores, or four bytes each.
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
  return (uint4)(chunk.word[0], chunk.word[1], chunk.word[2], chunk.word[3]) ^ input_flip(call);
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
