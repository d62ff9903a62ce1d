// Where a tensor's lines along one axis start, and the stride along them.

typedef struct {
  Walk starts;
  index_t step;
} Lines;

INLINE index_t line_at(Lines lines, Point line, index_t i) { return walk_to(lines.starts, line) + i * lines.step; }
