// How a group shares the loading of TILE_PIXELS pixels by STEP chunks, which TILED and MMA stage in local memory.
// Neighbouring items take neighbouring chunks if the channels are last, and neighbouring pixels otherwise.

#define LOAD_COLUMNS (TILE_PIXELS / LOAD_PIXELS)
#define LOADS CEIL_DIV(STEP* LOAD_COLUMNS, GROUP)

// The share `load` of an item, in a table whose rows have `width` cells. Both sizes are powers of two, and spelling it
// out lets the compiler see what an item's shares have in common.
INLINE int share_column(int load, int width) { return (uint)get_local_id(0) % width + load * GROUP % width; }
INLINE int share_row(int load, int width) { return (uint)get_local_id(0) / width + load * GROUP / width; }
INLINE bool has_share(int cells) { return cells >= GROUP || (int)get_local_id(0) < cells; }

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
  if (has_share(STEP * LOAD_COLUMNS)) {
    FOR(i, LOADS) loader->fetched[i] = fetch(call, loader->origins[i], chunk + loaded_chunk(i));
  }
}
