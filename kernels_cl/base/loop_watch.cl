// Goes before each program on a driver that cuts loops short: see opencl/runtime/loop_watch.hpp.

typedef struct {
  uint rounds;  // The compiler must not know how many.
  uint cut;
} LoopRecord;

// Once an item has used up its rounds, every loop ends after its first, or after those that the compiler has peeled.
static void try_a_loop(global volatile LoopRecord* record) {
  uint rounds = 0;
  do {
    ++rounds;
  } while (rounds < record->rounds);
  if (rounds < record->rounds) record->cut = 1;
}
