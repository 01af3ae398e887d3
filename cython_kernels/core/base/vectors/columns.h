/* Steps on a table of unsigned 32-bit keys whose rows are one cache line, so that each vector lane works on a column. */
#ifndef ONNX_OPS_COLUMNS_H
#define ONNX_OPS_COLUMNS_H

#include "core/base/vector.h"

enum { COLUMNS = CACHE_LINE / 4, VECTORS_PER_ROW = COLUMNS / LANES };

/* Makes each of COLUMNS contiguous runs of `length` keys a column of the table. It works in squares, so both arrays
 * need room for COLUMNS * (length + LANES) keys. */
PRIMITIVE void transpose_into_columns(const uint32_t* runs, int64_t length, uint32_t* table) {
  for (int column = 0; column < COLUMNS; column += LANES) {
    for (int64_t top = 0; top < length; top += LANES) {
      Vector rows[LANES];
      UNROLLED for (int row = 0; row < LANES; row++) rows[row] = load_vector(runs + (column + row) * length + top);
      UNROLLED for (int step = trailing_zeros(LANES) - 1; step >= 0; step--) {
        UNROLLED for (int row = 0; row < LANES; row++) {
          if (!(row >> step & 1)) zip_lanes(&rows[row], &rows[row + (1 << step)], LANES);
        }
      }
      UNROLLED for (int row = 0; row < LANES; row++) store_vector(table + (top + row) * COLUMNS + column, rows[row]);
    }
  }
}

/* Writes the least key of each column, and the first row that has it. */
PRIMITIVE void least_of_columns(const uint32_t* table, int64_t height, uint32_t* keys, uint32_t* rows) {
  Vector least[VECTORS_PER_ROW], found[VECTORS_PER_ROW], from_end = {0};
  UNROLLED for (int i = 0; i < VECTORS_PER_ROW; i++) least[i] = ~(found[i] = from_end);
  for (int64_t row = height - 1; row >= 0; row--, from_end += 1) {
    UNROLLED for (int i = 0; i < VECTORS_PER_ROW; i++) {
      Vector next = load_vector(table + row * COLUMNS + i * LANES), greater = next;
      order_lanes(&least[i], &greater);
      /* A maximum has a shorter latency than a blend. */
      Vector lesser = from_end & (Vector)(least[i] == next);
      order_lanes(&lesser, &found[i]);
    }
  }
  UNROLLED for (int i = 0; i < VECTORS_PER_ROW; i++) {
    store_vector(keys + i * LANES, least[i]);
    store_vector(rows + i * LANES, from_end - 1 - found[i]);
  }
}

#endif
