/* The partition step of the quicksorts, for unsigned keys of 4 or 8 bytes. It is not stable.
 *
 * The keys up to the pivot grow from the left end of the output, and the others from the right. The pivot must not be
 * all ones. Each function returns the number of keys on the left. */
#ifndef ONNX_OPS_SPLITTING_H
#define ONNX_OPS_SPLITTING_H

#include "core/base/vector.h"

enum { BATCH_VECTORS = 8, BATCH_BYTES = BATCH_VECTORS * VECTOR_BYTES };

/* Splits at least two vectors of keys into other memory. */
PRIMITIVE int64_t split_into(const void* keys, int64_t count, size_t width, uint64_t pivot, void* target) {
  const char* from = (const char*)keys;
  char *to = (char*)target, unused[VECTOR_BYTES];
  int64_t bytes = count * width, odd_bytes = bytes % VECTOR_BYTES;
  /* The keys that don't fill a vector go first, so that the two ends meet exactly. The lanes beyond them are padded to
   * fall on the side that is thrown away. */
  Vector first = load_vector(from), are_odd = lanes_below(odd_bytes / 4);
  char* left = to + split_vector(first | ~are_odd, width, pivot, to, unused);
  split_vector(first & are_odd, width, pivot, unused, to + bytes - VECTOR_BYTES);
  from += odd_bytes;
  _Pragma("GCC unroll 2") for (int64_t gap = bytes - odd_bytes - VECTOR_BYTES; gap >= 0; gap -= VECTOR_BYTES) {
    left += split_vector(load_vector(from), width, pivot, left, left + gap);
    from += VECTOR_BYTES;
  }
  return (left - to) / width;
}

/* Splits at least three batches of keys where they are. A batch is set aside at each end, to make room for writing, and
 * the next is always read from the end that has less room. */
PRIMITIVE int64_t split_in_place(void* keys, int64_t count, size_t width, uint64_t pivot) {
  char set_aside[3 * BATCH_BYTES];
  int64_t bytes = count * width, odd_bytes = bytes % BATCH_BYTES, gap = bytes - VECTOR_BYTES;
  char *left = (char*)keys, *unread = left + BATCH_BYTES + odd_bytes, *unread_end = left + bytes - BATCH_BYTES;
  memcpy(set_aside, unread_end, BATCH_BYTES);
  memcpy(set_aside + BATCH_BYTES, left, 2 * BATCH_BYTES);
  while (unread < unread_end) {
    Vector batch[BATCH_VECTORS];
    const char* from = unread;
    if (unread - left <= BATCH_BYTES)
      unread += BATCH_BYTES;
    else
      from = unread_end -= BATCH_BYTES;
    UNROLLED for (int i = 0; i < BATCH_VECTORS; i++) batch[i] = load_vector(from + i * VECTOR_BYTES);
    UNROLLED for (int i = 0; i < BATCH_VECTORS; i++, gap -= VECTOR_BYTES) {
      left += split_vector(batch[i], width, pivot, left, left + gap);
    }
  }
  int64_t on_left = (left - (char*)keys) / width;
  return on_left + split_into(set_aside, (2 * BATCH_BYTES + odd_bytes) / width, width, pivot, left);
}

#endif
