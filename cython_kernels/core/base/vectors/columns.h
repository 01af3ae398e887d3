/* Steps on a table of unsigned 32-bit keys whose rows are one cache line, so that each vector lane works on a column. */
#ifndef ONNX_OPS_COLUMNS_H
#define ONNX_OPS_COLUMNS_H

#include "core/base/vector.h"

enum { COLUMNS = CACHE_LINE / 4, VECTORS_PER_ROW = COLUMNS / LANES, CHAINS = 4 };

PRIMITIVE Vector lesser_lanes(Vector one, Vector other) { return order_lanes(&one, &other), one; }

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

/* Writes the least key of each column, and the first row that has it. `height` is a multiple of CHAINS.
 *
 * Each pass takes CHAINS vectors at a time, so that it doesn't wait for the latency of one. */
PRIMITIVE void least_of_columns(const uint32_t* table, int64_t height, uint32_t* keys, uint32_t* rows) {
  enum { STEP = CHAINS / VECTORS_PER_ROW };
  Vector least[CHAINS], found[CHAINS], row = (Vector){0} + (uint32_t)height;
  UNROLLED for (int i = 0; i < CHAINS; i++) least[i] = found[i] = ~(Vector){0};
  for (int64_t top = 0; top < height; top += STEP) {
    UNROLLED for (int i = 0; i < CHAINS; i++)
      least[i] = lesser_lanes(least[i], load_vector(table + top * COLUMNS + i * LANES));
  }
  UNROLLED for (int i = VECTORS_PER_ROW; i < CHAINS; i++) least[i] = lesser_lanes(least[i], least[i - VECTORS_PER_ROW]);
  for (int64_t top = height - STEP; top >= 0; top -= STEP) {
    row -= STEP;
    UNROLLED for (int i = 0; i < CHAINS; i++) {
      Vector next = load_vector(table + top * COLUMNS + i * LANES);
      Vector differs = (Vector)(next != least[CHAINS - VECTORS_PER_ROW + i % VECTORS_PER_ROW]);
      found[i] = lesser_lanes(found[i], (row + (uint32_t)(i / VECTORS_PER_ROW)) | differs);
    }
  }
  UNROLLED for (int i = VECTORS_PER_ROW; i < CHAINS; i++) found[i] = lesser_lanes(found[i], found[i - VECTORS_PER_ROW]);
  UNROLLED for (int i = 0; i < VECTORS_PER_ROW; i++) {
    store_vector(keys + i * LANES, least[CHAINS - VECTORS_PER_ROW + i]);
    store_vector(rows + i * LANES, found[CHAINS - VECTORS_PER_ROW + i]);
  }
}

#endif
