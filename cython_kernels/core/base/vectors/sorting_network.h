/* The base case of the quicksorts: a sorting network for unsigned 32-bit keys.
 *
 * The keys form a matrix whose rows are vectors. They are numbered down the columns, so that every step compares whole
 * rows. Missing keys are padded with all ones.
 *
 *   rows[0]   0  4   8  12 ...
 *   rows[1]   1  5   9  13
 *   rows[2]   2  6  10  14
 *   rows[3]   3  7  11  15
 *
 * Batcher's odd-even merge sort orders each column. Bitonic merges then join the columns in groups of 2, 4 and so on.
 * A group that must descend has its bits inverted, so all comparisons point the same way. */
#ifndef ONNX_OPS_SORTING_NETWORK_H
#define ONNX_OPS_SORTING_NETWORK_H

#include "core/base/vector.h"

enum { NETWORK_ROWS = 16, NETWORK_KEYS = NETWORK_ROWS * LANES };

/* All ones in the lanes of every second group. */
PRIMITIVE Vector odd_groups(int group) { return (Vector)((lane_numbers() & (uint32_t)group) != 0); }

/* The keys fill at least one row, and half of all. A row that would end past them is moved back, and the lanes that it
 * then repeats become padding. Masked loads would be slower, and not every instruction set has them. */
PRIMITIVE void load_rows(const uint32_t* from, int count, Vector* rows, int height) {
  UNROLLED for (int row = 0; row < height; row++) {
    int start = row < height / 2 || row * LANES < count - LANES ? row * LANES : count - LANES;
    rows[row] = load_vector(from + start);
    if (row >= height / 2) rows[row] |= lanes_below(row * LANES - start);
  }
}

PRIMITIVE void sort_columns(Vector* rows, int height) {
  UNROLLED for (int level = 0; level < trailing_zeros(height); level++) {
    UNROLLED for (int step = level; step >= 0; step--) {
      UNROLLED for (int row = 0; row < height; row++) {
        int other = row + (1 << step);
        int are_in_one_merge = other < height && row >> (level + 1) == other >> (level + 1);
        if (are_in_one_merge && (row >> step & 1) == (step != level)) order_lanes(&rows[row], &rows[other]);
      }
    }
  }
}

/* Merges the two sorted halves of each group of 2^level columns. */
PRIMITIVE void merge_columns(Vector* rows, int height, int level) {
  Vector turned = odd_groups(1 << (level - 1)) ^ odd_groups(1 << level);
  UNROLLED for (int row = 0; row < height / 2; row++) {
    Vector *upper = &rows[row], *lower = &rows[row + height / 2];
    *upper ^= turned;
    *lower ^= turned;
    /* Each zip brings the next pairs of lanes face to face, and the last puts every lane back. */
    UNROLLED for (int step = 0; step <= level; step++) {
      zip_lanes(upper, lower, 1 << level);
      order_lanes(upper, lower);
    }
  }
  UNROLLED for (int step = trailing_zeros(height) - 2; step >= 0; step--) {
    UNROLLED for (int row = 0; row < height; row++) {
      if (!(row >> step & 1)) order_lanes(&rows[row], &rows[row + (1 << step)]);
    }
  }
}

/* Transposes the matrix, in square blocks, and stores the keys in the order of their numbers. */
PRIMITIVE void store_columns(Vector* rows, int height, uint32_t* to) {
  int side = height < LANES ? height : LANES;
  UNROLLED for (int step = trailing_zeros(side) - 1; step >= 0; step--) {
    UNROLLED for (int row = 0; row < height; row++) {
      if (!(row >> step & 1)) zip_lanes(&rows[row], &rows[row + (1 << step)], LANES);
    }
  }
  UNROLLED for (int row = 0; row < height; row++) {
    store_vector(to + (row % side * (height / side) + row / side) * LANES, rows[row]);
  }
}

PRIMITIVE void sort_matrix(const uint32_t* from, int count, uint32_t* to, int height) {
  Vector rows[NETWORK_ROWS];
  load_rows(from, count, rows, height);
  UNROLLED for (int row = 0; row < height; row++) rows[row] ^= odd_groups(1);
  sort_columns(rows, height);
  UNROLLED for (int level = 1; level <= trailing_zeros(LANES); level++) merge_columns(rows, height, level);
  store_columns(rows, height, to);
}

/* Sorts up to NETWORK_KEYS keys. `to` must have room for NETWORK_KEYS, and must not overlap `from`. */
static __attribute__((noinline, unused)) void sort_by_network(const uint32_t* from, int count, uint32_t* to) {
  if (count < LANES) {
    store_vector(to, ~(Vector){0});
    memcpy(to, from, count * sizeof *from);
    from = to;
    count = LANES;
  }
  if (count <= 2 * LANES)
    sort_matrix(from, count, to, 2);
  else if (count <= 4 * LANES)
    sort_matrix(from, count, to, 4);
  else if (count <= 8 * LANES)
    sort_matrix(from, count, to, 8);
  else
    sort_matrix(from, count, to, NETWORK_ROWS);
}

#endif
