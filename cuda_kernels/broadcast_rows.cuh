// For each element of a lookup's output, the element of `x` and the searched row that it is about.
#pragma once

#include "contract/rows.h"
#include "keys.cuh"

namespace onnx_ops {

struct BroadcastRows {
  Keys x, searched;
  int64_t size;  // Of the output.
  Rows rows;

  // All of `x` meets all of the other input, whatever their shapes.
  static BroadcastRows as_one_row(const Call* call) {
    const Tensor *x = probing_input(call), *searched = searched_input(call);
    BroadcastRows broadcast{Keys(*x), Keys(*searched), x->size, {}};
    broadcast.rows.count = broadcast.rows.runs_per_row = 1;
    broadcast.rows.length = searched->size;
    broadcast.rows.run_length = x->size;
    return broadcast;
  }

  // For an output that has been made, and is not empty.
  static BroadcastRows by_row(Call* call) {
    BroadcastRows broadcast = as_one_row(call);
    broadcast.size = call->broadcast.size;
    describe_rows(call, &broadcast.rows);
    require(check_row_length(call, broadcast.rows.length));
    return broadcast;
  }

  struct Pair {
    int64_t row, x_position;
  };

  DEVICE Pair at(int64_t position) const {
    int64_t offset = take_digit(&position, rows.run_length);
    BroadcastRun run = run_of_output(&rows, position);
    return {run.row, run.x_start + offset};
  }
};

}  // namespace onnx_ops
