/* For each 8-bit mask, the permutation of eight lanes that puts those whose bit is set first, and keeps the order
 * within both groups. */
#ifndef ONNX_OPS_LANE_ORDERS_H
#define ONNX_OPS_LANE_ORDERS_H

#define SET_BELOW(mask, lane) popcount((mask) & ((1 << lane) - 1))
#define PLACE(mask, lane) \
  [(mask) >> lane & 1 ? SET_BELOW(mask, lane) : popcount(mask) + lane - SET_BELOW(mask, lane)] = lane
#define FOR_1(m) \
  {PLACE(m, 0), PLACE(m, 1), PLACE(m, 2), PLACE(m, 3), PLACE(m, 4), PLACE(m, 5), PLACE(m, 6), PLACE(m, 7)}
#define FOR_4(m) FOR_1(m), FOR_1(m + 1), FOR_1(m + 2), FOR_1(m + 3)
#define FOR_16(m) FOR_4(m), FOR_4(m + 4), FOR_4(m + 8), FOR_4(m + 12)
#define FOR_64(m) FOR_16(m), FOR_16(m + 16), FOR_16(m + 32), FOR_16(m + 48)

static const uint32_t CHOSEN_FIRST[256][8] __attribute__((aligned(CACHE_LINE))) = {FOR_64(0), FOR_64(64), FOR_64(128),
                                                                                   FOR_64(192)};

#define chosen_first(mask) _mm256_load_si256((const __m256i*)CHOSEN_FIRST[mask])

#endif
