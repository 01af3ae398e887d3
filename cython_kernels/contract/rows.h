/* Broadcasting for the ops on rows (layout ROWS): which elements of `x` are looked up in which searched row.
 *
 * The axes before the last broadcast as in NumPy. A run is a sequence of elements that is contiguous both in `x` and in
 * the output, and is looked up in one searched row. The output is its runs, end to end.
 *
 *   x          searched   output      runs
 *   [B, N]     [B, M]     [B, N]      one of N elements for each row
 *   [B, N]     [M]        [B, N]      one of B * N elements
 *   [A, 1, N]  [B, M]     [A, B, N]   A of N elements for each row */
#ifndef ONNX_OPS_ROWS_H
#define ONNX_OPS_ROWS_H

#include "keys.h"

/* Axes of length 1 are left out, so more of them would make more than MAX_ITEMS elements. */
enum { MAX_ROW_AXES = 48 };

typedef struct RowAxis {
  int64_t length;
  int64_t x_stride; /* In elements. 0 if `x` is broadcast along this axis. */
  int64_t row_stride; /* In searched rows. 0 if the searched input is broadcast along this axis. */
} RowAxis;

typedef struct Rows {
  int64_t count; /* The number of searched rows. */
  int64_t length; /* The length of a searched row. */
  int64_t run_length;
  int64_t runs_per_row;
  int axis_count;
  RowAxis axes[MAX_ROW_AXES]; /* The output's axes outside a run, the innermost first. */
} Rows;

/* A run's searched row, and the flat positions at which it starts in `x` and in the output. */
typedef struct BroadcastRun {
  int64_t row;
  int64_t x_start;
  int64_t out_start;
} BroadcastRun;

static inline const Tensor* searched_input(const Call* call) { return &call->inputs[call->op->prepared_input]; }
static inline const Tensor* probing_input(const Call* call) { return &call->inputs[1 - call->op->prepared_input]; }

/* Returns the length of an axis, counted from the last. As in broadcasting, a missing axis has length 1. */
static inline int64_t length_from_end(const Tensor* tensor, int64_t axis) {
  return axis < tensor->rank ? tensor->shape[tensor->rank - 1 - axis] : 1;
}

static inline int broadcast_output(Call* call, void** data) {
  return call->host->make_output(call, 0, call->broadcast.shape, call->broadcast.rank, data);
}

/* Fills `rows`. The output must have been made, and must not be empty, so that no product of lengths overflows. */
static inline void describe_rows(const Call* call, Rows* rows) {
  const Tensor *x = probing_input(call), *searched = searched_input(call);
  int64_t x_stride = length_from_end(x, 0);
  rows->count = rows->runs_per_row = 1;
  rows->length = length_from_end(searched, 0);
  rows->run_length = x_stride;
  rows->axis_count = 0;
  for (int64_t axis = 1; axis < call->broadcast.rank; axis++) {
    int64_t of_x = length_from_end(x, axis), of_rows = length_from_end(searched, axis);
    RowAxis next = {length_from_end(&call->broadcast, axis), of_x > 1 ? x_stride : 0, of_rows > 1 ? rows->count : 0};
    if (of_rows == 1 && rows->axis_count == 0) {
      rows->run_length *= of_x;
    } else if (next.length > 1) {
      rows->axes[rows->axis_count++] = next;
      if (of_rows == 1) rows->runs_per_row *= of_x;
    }
    x_stride *= of_x;
    rows->count *= of_rows;
  }
}

/* Divides `*number` by `base`, and returns the remainder. */
PORTABLE int64_t take_digit(int64_t* number, int64_t base) {
  int64_t whole = *number;
  *number = whole < base ? 0 : whole / base;
  return whole - *number * base;
}

/* Locates one of the `runs_per_row` runs that are looked up in a searched row. */
PORTABLE BroadcastRun run_of_row(const Rows* rows, int64_t row, int64_t run) {
  BroadcastRun located = {row, 0, 0};
  int64_t out_stride = rows->run_length;
  for (const RowAxis* axis = rows->axes; axis < rows->axes + rows->axis_count; out_stride *= axis++->length) {
    int64_t index = axis->row_stride ? take_digit(&row, axis->length) : take_digit(&run, axis->length);
    located.x_start += index * axis->x_stride;
    located.out_start += index * out_stride;
  }
  return located;
}

/* Locates a run, given its number in the output's order. */
PORTABLE BroadcastRun run_of_output(const Rows* rows, int64_t run) {
  BroadcastRun located = {0, 0, run * rows->run_length};
  for (const RowAxis* axis = rows->axes; axis < rows->axes + rows->axis_count; axis++) {
    int64_t index = take_digit(&run, axis->length);
    located.row += index * axis->row_stride;
    located.x_start += index * axis->x_stride;
  }
  return located;
}

#endif
