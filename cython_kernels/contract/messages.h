/* The error messages that the CPU and CUDA kernels share. Each fail function returns 0, as a failed step does. */
#ifndef ONNX_OPS_MESSAGES_H
#define ONNX_OPS_MESSAGES_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "numbers.h"

/* Returns whether any step so far has failed, so that one check can follow several allocations. */
static inline int failed(const Call* call) { return call->error != NO_ERROR; }

/* Records an error in the call, unless it has one already: the first failure is the cause of any later ones. */
__attribute__((format(printf, 3, 4))) static inline int fail(Call* call, int error, const char* format, ...) {
  if (call->error != NO_ERROR) return 0;
  call->error = error;
  int prefix = snprintf(call->message, sizeof call->message, "%s: ", call->op->name);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(call->message + prefix, sizeof call->message - prefix, format, arguments);
  va_end(arguments);
  return 0;
}

static inline int fail_allocation(Call* call, size_t bytes) {
  return fail(call, OUT_OF_MEMORY, "out of memory: cannot allocate %" PRIu64 " bytes of scratch space",
              (uint64_t)bytes);
}

static inline int fail_output(Call* call, int index, const char* reason) {
  return fail(call, OUT_OF_MEMORY, "cannot allocate output %d: %s", index, reason);
}

static inline int fail_changed_input(Call* call) {
  return fail(call, BAD_INPUT, "an input was changed while the op ran");
}

/* Writes the coordinates of a flat position, as in "2, 0, 5". */
static inline void describe_position(const Tensor* tensor, int64_t position, char* text, size_t size) {
  int64_t stride = tensor->size;
  size_t used = 0;
  for (int64_t axis = 0; axis < tensor->rank && used < size; axis++) {
    stride /= tensor->shape[axis];
    used += snprintf(text + used, size - used, "%s%" PRId64, axis ? ", " : "", position / stride);
    position %= stride;
  }
}

/* Reports the element at the flat `position`, which is the first that is less than the one before it in its row. */
static inline int fail_unsorted(Call* call, const Tensor* sorted, int64_t position) {
  char coordinates[128] = "";
  describe_position(sorted, position, coordinates, sizeof coordinates);
  return fail(call, BAD_INPUT, "not in ascending order: sorted[%s] belongs before the element that it follows",
              coordinates);
}

/* Fails the call if a searched row is too long. The kernels hold positions within a row in 31 bits. */
static inline int check_row_length(Call* call, int64_t length) {
  return length <= INT32_MAX ||
         fail(call, BAD_INPUT, "a row of %s must be shorter than 2^31, but has %" PRId64 " elements",
              call->op->inputs[call->op->prepared_input].name, length);
}

/* Reports the first element of an input of ids or indices that names nothing below `limit`. */
static inline int fail_out_of_range(Call* call, int input, int64_t position, int64_t value, int64_t limit) {
  return fail(call, BAD_INPUT, "%s[%" PRId64 "] = %" PRId64 " is out of range [%" PRId64 ", %" PRId64 ")",
              call->op->inputs[input].name, position, value, call->attributes.negative == NEGATIVE_WRAP ? -limit : 0,
              limit);
}

/* Reports `key`, at the flat `position`, which is the first element that keeps its lane from being a permutation. */
static inline int fail_permutation(Call* call, int64_t position, uint64_t key) {
  char coordinates[128] = "", value[32], cause[96] = "is repeated";
  int64_t length = call->lanes.length;
  int is_index = key_to_index(key, call->type, length) < length;
  describe_position(call->inputs, position, coordinates, sizeof coordinates);
  if (!is_index) snprintf(cause, sizeof cause, "is out of range [0, %" PRId64 ")", length);
  if (is_float_type(call->type)) {
    double number = float_value(key, call->type);
    snprintf(value, sizeof value, "%.*g", call->type == FLOAT64 ? 17 : 9, number);
    if (number != number) {
      snprintf(value, sizeof value, "NaN");
      snprintf(cause, sizeof cause, "is not a number");
    } else if (!is_index && number >= 0 && number < (double)length) {
      snprintf(cause, sizeof cause, "is fractional");
    }
  } else if (is_signed_integer_type(call->type)) {
    snprintf(value, sizeof value, "%" PRId64, (int64_t)hash_word(key, call->type));
  } else {
    snprintf(value, sizeof value, "%" PRIu64, key);
  }
  return fail(call, BAD_INPUT, "not a permutation: x[%s] = %s %s", coordinates, value, cause);
}

#endif
