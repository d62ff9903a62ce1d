// The sliding window that pools and depthwise convolutions share. It uses no local memory.
//
//   VECTOR         The elements in one load: channels if CHANNELS_LAST, else columns.
//   TILED          0: an item makes one output, and the window is an argument.
//                  1: an item makes TILE_H x TILE_W outputs and loads each cell under them once. The window is
//                     WINDOW_*, STRIDE_* and DILATION_*, and a tile's first cell lies SKEW columns into its packet.
//   STORE          The columns in one store, unless CHANNELS_LAST.

#if CHANNELS_LAST
#define LANES VECTOR
#define SPAN 1
#else
#define LANES 1
#define SPAN VECTOR
#endif

// An item's first output.
typedef struct {
  index_t n, h, w, c;
} Place;

// The grid runs over the channels within a slab, columns, rows, slabs and images. Narrow slabs make a group cover a
// patch of the image, whose overlapping windows then meet in the cache.
INLINE Place find_place(Grid grid) {
  const Point p = unravel(grid, get_global_id(0));
  const Place place = {p.at[4], p.at[2] * TILE_H, p.at[1] * TILE_W, (p.at[3] * grid.size[0].value + p.at[0]) * LANES};
  return place;
}

#if TILED

#define TILE_ROWS ((TILE_H - 1) * STRIDE_H + (WINDOW_H - 1) * DILATION_H + 1)
#define ROW_PACKETS CEIL_DIV(SKEW + (TILE_W - 1) * STRIDE_W + (WINDOW_W - 1) * DILATION_W + 1, SPAN)

// One row of the cells under a tile. The compiler drops the loads of those that no window reads.
typedef struct {
  Packet packet[ROW_PACKETS];
} Row;

// The width is a multiple of SPAN, so a packet is all real cells or all padding.
INLINE Row load_row(global const element_t* x, Image image, Window window, Place place, int row, Packet padding) {
  const index_t h = place.h * STRIDE_H - window.h.before + row;
  const index_t w = place.w * STRIDE_W - window.w.before - SKEW;
  const index_t step = CHANNELS_LAST ? image.w : 1;
  global const element_t* const first = x + settled(image_at(image, place.n, h, 0, place.c) + w * step);
  Row cells;
  FOR(i, ROW_PACKETS) {
    cells.packet[i] = padding;
    if (is_real_cell(window, h, w + i * SPAN)) cells.packet[i] = load(first + i * SPAN * step, VECTOR);
  }
  return cells;
}

// Which of its window's rows the tile's output row `out` lays on `row`, or -1.
INLINE int window_row(int row, int out) {
  const int cell = row - out * STRIDE_H;
  return cell >= 0 && cell % DILATION_H == 0 && cell / DILATION_H < WINDOW_H ? cell / DILATION_H : -1;
}

// The cell under a tap of the tile's output column `out`.
INLINE float cell_at(const Row* row, int out, int tap, int lane, Coding coding) {
  const int column = SKEW + out * STRIDE_W + tap * DILATION_W;
  return float_at(row->packet[column / SPAN], column % SPAN + lane, coding);
}

// Stores one row of a tile, which is TILE_W x LANES values.
INLINE void store_row(global element_t* y, Image image, Window window, Place place, int row, const value_t* values,
                      Coding coding) {
  const int columns = CHANNELS_LAST ? 1 : STORE;
  global element_t* const first = y + image_at(image, place.n, place.h + row, place.w, place.c);
  FOR(i, TILE_W / columns) {
    if (place.h + row < window.h.output && place.w + i * columns < window.w.output) {
      store(first + i * (CHANNELS_LAST ? image.w : columns), values + i * columns * LANES, columns * LANES, coding);
    }
  }
}

#else

// The cell under the tap (i, j) of an item's window.
INLINE Packet load_cell(global const element_t* x, Image image, Window window, Place place, index_t i, index_t j) {
  const index_t h = cell_under(window.h, place.h, i);
  return load(x + image_at(image, place.n, h, cell_under(window.w, place.w, j), place.c), LANES);
}

#endif
