// Convolution as an implicit GEMM: pixels times output channels, summed over taps and input channels. No patch is ever
// written to global memory. Each way to multiply has a file of its name; WGMMA is a form of MMA.
//
// The sum advances in chunks of DEPTH terms. A chunk is made of runs: RUN neighbouring channels under one tap. Each
// tap's channels are padded to whole runs, and the weights likewise.
//
//   METHOD         DIRECT, TILED, MMA, SPLIT or WGMMA.
//   WEIGHT_ZERO    0 if the 8-bit weights' zero point is known to be 0.
//   POINTWISE      The window is 1x1 and meets no padding.
//   SKIPS          Whether a tile leaves out the rows of taps that meet nothing but padding.
//   LOAD_CHANNELS  The channels in one load; or
//   LOAD_PIXELS    the pixels, for a 1x1 window on contiguous planes.
//   CHANNELS_LAST  Whether the channels are the input's innermost axis. STORE_LAST says so of the output.
//   STORE          The elements in one store, along the output's innermost axis.
//   EVEN           With the channels last, all of the output's pixels are evenly spaced.
//   WEIGHTS        PACKED, or a plain matrix for each group, with aligned vectors BY_TERMS or BY_CHANNELS.
//   SWIZZLED       Whether PACKED weights lie as WGMMA reads them: see gemm/fragments.h.
//   PHASES         0; or 1 or UNEVEN, for a transposed convolution: see gemm/phases.h.

#include "base/common.h"
#include "base/epilogue.h"
#include "base/products.h"
#include "base/texels.h"

#define DIRECT 0
#define TILED 1
#define MMA 2
#define SPLIT 3
#define WGMMA 4
#define TENSOR_CORES (METHOD >= MMA)

#define PACKED 0
#define BY_TERMS 1
#define BY_CHANNELS 2

#define UNEVEN 2

#define DEPTH (ELEMENT == Q8 ? 16 : TENSOR_CORES ? 8 : 4)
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
  index_t first_row, first_column;  // A bit for each of the taps that the others lack.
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
  index_t weight_zero;                       // Of 8-bit weights, as they are multiplied.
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

#include "gemm/input.h"
#include "gemm/output.h"

#include "gemm/block_laps.h"

#if METHOD == DIRECT
#include "gemm/direct.h"
#elif METHOD == TILED
#include "gemm/tiled.h"
#elif METHOD == SPLIT
#include "gemm/split.h"
#else
#include "gemm/mma.h"
#endif

// Told the size of the group, NVIDIA's compiler makes the loop of the widest tiles up to 15% slower.
#if PTX && STAGES && CHANNEL_BLOCKS > 1 && !POINTWISE
#undef KERNEL
#define KERNEL kernel void
#endif

// DIRECT may read the weights as `texels`.
KERNEL conv2d(Grid grid, Layer layer, global const element_t* restrict weights, Texels texels,
              global const Channel* restrict channels, Activation activation, global const element_t* restrict x,
              Image x_image, Coding x_coding, global const element_t* residual, Image residual_image, int has_residual,
              global element_t* y, Image y_image, Coding y_coding) {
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
  multiply(&call, tile, texels);
#elif METHOD == SPLIT
  local Meeting meeting;
  multiply(&call, tile, &meeting);
#else
  local union {
    Stage stages[STAGES > 0 ? STAGES : 2];
    Loom loom;
  } memory __attribute__((aligned(METHOD == WGMMA ? 1024 : 128)));
  multiply(&call, tile, memory.stages, &memory.loom);
#endif
}
