// How every method of gemm/conv2d.cl turns sums into the output.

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

// Past the group's last channel it is that of some other.
INLINE global const Channel* find_channel(const Call* call, index_t channel, int count) {
  const Layer* const layer = &call->layer;
  return call->channels +
         (layer->first_channel + call->group * layer->packed_outputs + min(channel, layer->packed_outputs - count));
}

INLINE Quad find_quad(const Call* call, index_t channel) {
  const Layer* const layer = &call->layer;
  Quad four;
  four.first = channel;
  four.count = layer->outputs - channel;
#if WEIGHTS == PACKED
  FOR(c, 4) four.endings[c] = channel_at(find_channel(call, channel, 4), c, 4);
#elif ELEMENT == Q8
  FOR(c, 4) four.endings[c] = (int4)(0, layer->matrix.mantissa, layer->matrix.left, layer->matrix.right);
#else
  FOR(c, 4) four.endings[c] = 0;
#endif
  return four;
}

// In 8 bits `totals` has the sum of each pixel's inputs, which takes the weights' zero point out of the products. On
// tensor cores it has been multiplied by that already.
INLINE void finish_block(value_t* values, const Call* call, const Block* block, const sum_t* totals, const Quad* four) {
  const sum_t factor = TENSOR_CORES ? 1 : -call->layer.weight_zero;
  FOR(p, 4)
    FOR(c, 4) {
      const sum_t sum = block->sum[p][c];
      values[4 * p + c] =
          (value_t)(ELEMENT == Q8 && WEIGHT_ZERO ? sum + factor * ZERO_FACTOR(four->endings[c]) * totals[p] : sum);
    }
  finish_sums(values, 4, four->endings, 4, call->y_coding);
}

INLINE void store_block(const Call* call, const Block* block, const sum_t* totals, const Quad* four, index_t pixel) {
  value_t values[16];
  finish_block(values, call, block, totals, four);

  // Each vector that exists starts at a pixel p and a channel c, and its values lie `step` apart.
  const int step = STORE_LAST ? 1 : 4;
#define FOR_VECTORS(p, c) \
  FOR(p, 4)               \
    FOR(c, 4)             \
      if ((STORE_LAST ? c : p) % STORE == 0 && pixel + p < call->layer.pixels && c < four->count)
  const index_t first = four->first;
  if (RESIDUALS && call->has_residual)
    FOR_VECTORS(p, c) {
      const Packet addend =
          load(call->residual + output_offset(call, call->residual_image, pixel + p, first + c), STORE);
      FOR(k, STORE) {
        value_t* const value = values + 4 * p + c + k * step;
        *value = add_residual(*value, addend, k, call->activation.tail);
      }
    }
  FOR(i, 16) values[i] = apply_slope(values[i], find_channel(call, first, 4) + i % 4, call->activation.tail);
  activate_all(values, 16, call->activation);
  index_t offsets[4];
  FOR(p, 4) offsets[p] = output_offset(call, call->y_image, pixel + p, first);
  FOR_VECTORS(p, c) {
    value_t vector[STORE];
    FOR(k, STORE) vector[k] = values[4 * p + c + k * step];
    store_results(call->y + (offsets[p] + c * (STORE_LAST ? 1 : call->y_image.c)), vector, STORE, call->y_coding);
  }
}
