/* The base case and the partition step of a vectorised quicksort of unsigned 32-bit keys, for AVX2 and AVX-512. */
#ifndef ONNX_OPS_SORTING_H
#define ONNX_OPS_SORTING_H

#include "core/base/vector.h"

enum { SORT_LANES = VECTOR_BYTES / 4, NETWORK_VECTORS = 16, NETWORK_KEYS = NETWORK_VECTORS * SORT_LANES };

#ifdef __AVX2__
typedef uint32_t Row __attribute__((vector_size(VECTOR_BYTES)));
#define UNROLLED _Pragma("GCC unroll 16")

#ifdef __AVX512F__
static const Row LANE_NUMBERS = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#define ON_ROWS(intrinsic, one, other) ((Row)_mm512_##intrinsic((__m512i)(one), (__m512i)(other)))
#define permuted(keys, lanes) ON_ROWS(permutexvar_epi32, lanes, keys)
#define lanes_where_less(one, other) _mm512_cmplt_epu32_mask((__m512i)(one), (__m512i)(other))
#define compressed(keys, mask) ((Row)compress_lanes((__m512i)(keys), mask, 4))
#define load_lanes(from, are_used) \
  ((Row)_mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), _mm512_movepi32_mask((__m512i)(are_used)), from))
#define store_lanes(to, are_used, keys) \
  _mm512_mask_storeu_epi32(to, _mm512_movepi32_mask((__m512i)(are_used)), (__m512i)(keys))
#define upper_lanes_from(upper, lower, bit) \
  ((Row)_mm512_mask_mov_epi32((__m512i)(lower), bit == 1 ? 0xAAAA : bit == 2 ? 0xCCCC : bit == 4 ? 0xF0F0 : 0xFF00, \
                              (__m512i)(upper)))
#else
static const Row LANE_NUMBERS = {0, 1, 2, 3, 4, 5, 6, 7};
#define ON_ROWS(intrinsic, one, other) ((Row)_mm256_##intrinsic((__m256i)(one), (__m256i)(other)))
#define permuted(keys, lanes) ON_ROWS(permutevar8x32_epi32, keys, lanes)
#define lanes_where_less(one, other) _mm256_movemask_ps((__m256)((one) < (other)))
#define load_lanes(from, are_used) \
  ((Row)_mm256_maskload_epi32((const int*)(from), (__m256i)(are_used)) | ~(Row)(are_used))
#define store_lanes(to, are_used, keys) _mm256_maskstore_epi32((int*)(to), (__m256i)(are_used), (__m256i)(keys))
#define BLEND(upper, lower, lanes) ((Row)_mm256_blend_epi32((__m256i)(lower), (__m256i)(upper), lanes))
#define upper_lanes_from(upper, lower, bit) \
  (bit == 1 ? BLEND(upper, lower, 0xAA) : bit == 2 ? BLEND(upper, lower, 0xCC) : BLEND(upper, lower, 0xF0))
#define compressed(keys, mask) ((Row)compress_lanes((__m256i)(keys), mask, 4))
#endif

/* Base case: a bitonic sorting network over a matrix whose rows are vectors. The keys are numbered down the columns, so
 * that most steps compare whole rows. A missing key is padded with all ones.
 *
 *   rows[0]   0  4   8  12 ...
 *   rows[1]   1  5   9  13
 *   rows[2]   2  6  10  14
 *   rows[3]   3  7  11  15 */

/* Compares each key i with key i ^ `partner`, and gives the lesser to the lower number. */
PRIMITIVE void order_pairs(Row* rows, int row_count, uint32_t partner) {
  uint32_t across = partner % row_count, along = partner / row_count, top = along & ~(along >> 1);
  UNROLLED for (int row = 0; row < row_count; row++) {
    int other = row ^ across;
    if (other < row) continue;
    Row others = along ? permuted(rows[other], LANE_NUMBERS ^ along) : rows[other];
    Row least = ON_ROWS(min_epu32, rows[row], others), most = ON_ROWS(max_epu32, rows[row], others);
    rows[other] = along ? permuted(upper_lanes_from(least, most, top), LANE_NUMBERS ^ along) : most;
    rows[row] = along ? upper_lanes_from(most, least, top) : least;
  }
}

/* Shuffles the two halves of the matrix together. Done log2(row_count) times, that transposes it to row order. */
PRIMITIVE void interleave(Row* rows, int row_count) {
  Row mixed[NETWORK_VECTORS];
  UNROLLED for (int row = 0; row < row_count; row++) {
    Row lanes = (LANE_NUMBERS + row % 2 * SORT_LANES) / 2;
    mixed[row] = upper_lanes_from(permuted(rows[(row + row_count) / 2], lanes), permuted(rows[row / 2], lanes), 1);
  }
  UNROLLED for (int row = 0; row < row_count; row++) rows[row] = mixed[row];
}

PRIMITIVE void sort_rows(const uint32_t* from, int count, uint32_t* to, int row_count) {
  typedef int32_t Signed __attribute__((vector_size(VECTOR_BYTES)));
#define IN_USE(row) ((Signed)LANE_NUMBERS + row * SORT_LANES < count)
  Row rows[NETWORK_VECTORS];
  UNROLLED for (int row = 0; row < row_count; row++) rows[row] = load_lanes(from + row * SORT_LANES, IN_USE(row));
  UNROLLED for (int level = 0; level < trailing_zeros(row_count * SORT_LANES); level++) {
    order_pairs(rows, row_count, (2u << level) - 1);
    UNROLLED for (int step = level - 1; step >= 0; step--) order_pairs(rows, row_count, 1u << step);
  }
  UNROLLED for (int bit = 0; bit < trailing_zeros(row_count); bit++) interleave(rows, row_count);
  UNROLLED for (int row = 0; row < row_count; row++) store_lanes(to + row * SORT_LANES, IN_USE(row), rows[row]);
}

/* Sorts up to NETWORK_KEYS keys. `to` may be `from`. */
static __attribute__((noinline, unused)) void sort_by_network(const uint32_t* from, int count, uint32_t* to) {
  if (count <= 2 * SORT_LANES)
    sort_rows(from, count, to, 2);
  else if (count <= 4 * SORT_LANES)
    sort_rows(from, count, to, 4);
  else if (count <= 8 * SORT_LANES)
    sort_rows(from, count, to, 8);
  else
    sort_rows(from, count, to, NETWORK_VECTORS);
}

/* Partition: writes the keys below `pivot` to `lesser` and the rest to `others`, and returns the number of lesser keys.
 * Each output must have room for all the keys, and one of the two may be `from`. */
PRIMITIVE int64_t partition_at_pivot(const uint32_t* from, int64_t count, uint32_t pivot, uint32_t* lesser,
                                     uint32_t* others) {
  Row keys, pivots = (Row){0} + pivot;
  int64_t done = 0, below = 0;
  _Pragma("GCC unroll 1") for (; done + SORT_LANES <= count; done += SORT_LANES) {
    memcpy(&keys, from + done, sizeof keys);
    uint32_t mask = lanes_where_less(keys, pivots);
    Row low = compressed(keys, mask), high = compressed(keys, ~mask);
    memcpy(lesser + below, &low, sizeof low);
    memcpy(others + done - below, &high, sizeof high);
    below += popcount(mask);
  }
  Row are_left = (Row)(LANE_NUMBERS < (uint32_t)(count - done));
  keys = load_lanes(from + done, are_left);
  uint32_t mask = lanes_where_less(keys, pivots);
  store_lanes(lesser + below, are_left, compressed(keys, mask));
  store_lanes(others + done - below, are_left, compressed(keys, ~mask));
  return below + popcount(mask);
}

#else
#define sort_by_network(from, count, to) __builtin_trap()
#define partition_at_pivot(from, count, pivot, lesser, others) (__builtin_trap(), 0)
#endif

#endif
