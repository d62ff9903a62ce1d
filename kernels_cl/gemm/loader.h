// How a group shares the loading of TILE_PIXELS pixels by STEP chunks, which TILED and MMA stage in local memory.
// Neighbouring items take neighbouring chunks if the channels are last, and neighbouring pixels otherwise.

#define LOAD_COLUMNS (TILE_PIXELS / LOAD_PIXELS)
#define LOAD_CELLS (STEP * LOAD_COLUMNS)
#define LOADS CEIL_DIV(LOAD_CELLS, GROUP)

// The share `load` of an item, in a table whose rows have `width` cells. That and GROUP are powers of two, and spelling
// it out lets the compiler see what an item's shares have in common.
INLINE int share_column(int load, int width) { return (uint)get_local_id(0) % width + load * GROUP % width; }
INLINE int share_row(int load, int width) { return (uint)get_local_id(0) / width + load * GROUP / width; }

// A loop over an item's shares of so many cells.
#define FOR_SHARES(load, cells)     \
  FOR(load, CEIL_DIV(cells, GROUP)) \
    if ((load + 1) * GROUP <= (cells) || load * GROUP + (int)get_local_id(0) < (cells))
#define FOR_LOADS(load) FOR_SHARES(load, LOAD_CELLS)

INLINE int loaded_chunk(int load) { return CHANNELS_LAST ? share_column(load, STEP) : share_row(load, LOAD_COLUMNS); }
INLINE int loaded_pixel(int load) {
  return CHANNELS_LAST ? share_row(load, STEP) : share_column(load, LOAD_COLUMNS) * LOAD_PIXELS;
}

typedef struct {
  Origin origins[LOADS];
  Fetched fetched[LOADS];
} Loader;

INLINE void start_loader(Loader* loader, const Call* call, index_t pixel) {
  FOR(i, LOADS) loader->origins[i] = find_origin(call, pixel + loaded_pixel(i));
}

INLINE void fetch_step(Loader* loader, const Call* call, index_t chunk) {
  FOR_LOADS(i) loader->fetched[i] = fetch(call, loader->origins[i], chunk + loaded_chunk(i));
}
