/* Which elements of `x` meet which row of the searched input, for the ops whose layout is ROWS.
 *
 * A run is a stretch of adjacent elements, in `x` and in the output, that meet one searched row. The output is its
 * runs laid end to end. */
#ifndef ONNX_OPS_ROWS_H
#define ONNX_OPS_ROWS_H

#include "keys.h"

/* Axes of length 1 are left out, so more of them would make more than MAX_ITEMS elements. */
enum { MAX_ROW_AXES = 48 };

typedef struct RowAxis {
  int64_t length;
  int64_t x_stride; /* In elements. 0 if `x` is broadcast along this axis. */
  int64_t row_stride; /* In searched rows. 0 if they are. */
} RowAxis;

typedef struct Rows {
  int64_t count; /* Of the searched rows. */
  int64_t length; /* Of a searched row. */
  int64_t run_length;
  int64_t runs_per_row;
  int axis_count;
  RowAxis axes[MAX_ROW_AXES]; /* Those that the runs lie along, the innermost first. */
} Rows;

typedef struct BroadcastRun {
  int64_t row;
  int64_t x_start;
  int64_t out_start;
} BroadcastRun;

static inline const Tensor* searched_input(const Call* call) { return &call->inputs[call->op->prepared_input]; }
static inline const Tensor* probing_input(const Call* call) { return &call->inputs[1 - call->op->prepared_input]; }

/* Broadcasting gives a tensor any axes that it lacks, of length 1. */
static inline int64_t length_from_end(const Tensor* tensor, int64_t axis) {
  return axis < tensor->rank ? tensor->shape[tensor->rank - 1 - axis] : 1;
}

static inline int broadcast_output(Call* call, void** data) {
  return call->host->make_output(call, 0, call->broadcast.shape, call->broadcast.rank, data);
}

/* For an output that has been made, and is not empty. */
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

/* Takes the lowest digit off a number. */
PORTABLE int64_t take_digit(int64_t* number, int64_t base) {
  int64_t whole = *number;
  *number = whole < base ? 0 : whole / base;
  return whole - *number * base;
}

/* One of the `runs_per_row` runs that meet a searched row. */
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

/* The run that stands at this place among those of the output. */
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
