// In the order of Elementwise. The last takes 8-bit results from a table of all pairs.
enum {
  ADD,
  SUBTRACT,
  MULTIPLY,
  DIVIDE,
  MINIMUM,
  MAXIMUM,
  SQUARED_DIFFERENCE,
  PRELU,
  POWER,
  FLOOR_DIVIDE,
  FLOOR_MODULO,
  LOOK_UP
};
