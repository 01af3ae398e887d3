/* The primitives of vector.h for AVX-512. */
#include <immintrin.h>

#include "core/base/vectors/lane_orders.h"

/* AVX-512 compares into mask registers, which are slow to combine, but it has a minimum instruction at every width. */
enum { MATCH_BITS = 0xFFFF, MINIMUM_BEATS_COMPARE = 1 };

PRIMITIVE void hash_eight(const void* keys, size_t width, uint64_t seed, uint32_t range, uint32_t* hashes) {
  typedef uint64_t Words __attribute__((vector_size(64)));
#define MULTIPLY_HALVES(one, other) (Words) _mm512_mul_epu32((__m512i)(one), (__m512i)((Words){0} + (other)))
  Words eight = (Words)(width == 8 ? _mm512_loadu_si512(keys)
                                   : _mm512_cvtepu32_epi64(_mm256_loadu_si256((const __m256i*)keys)));
  Words hashed = HASH_INTO_RANGE(eight, seed, (uint64_t)range, MULTIPLY_HALVES);
  _mm256_storeu_si256((__m256i*)hashes, _mm512_cvtepi64_epi32((__m512i)(hashed >> 32)));
}

PRIMITIVE uint32_t match_keys(const void* line, uint64_t key, size_t width) {
  return width == 8 ? _mm512_cmpeq_epi64_mask(_mm512_load_si512(line), _mm512_set1_epi64((int64_t)key))
                    : _mm512_cmpeq_epi32_mask(_mm512_load_si512(line), _mm512_set1_epi32((int)key));
}

PRIMITIVE uint32_t probe_line(const void* line, uint64_t key, uint64_t empty_key, size_t width) {
  return match_keys(line, key, width) | match_keys(line, empty_key, width) << 16;
}

PRIMITIVE int count_less_in_line(const void* keys, uint64_t key, size_t width) {
  return popcount(width == 8 ? _mm512_cmpgt_epu64_mask(_mm512_set1_epi64((int64_t)key), _mm512_loadu_si512(keys))
                               : _mm512_cmpgt_epu32_mask(_mm512_set1_epi32((int)key), _mm512_loadu_si512(keys)));
}

PRIMITIVE void push_key(void* line, uint64_t key, size_t width) {
  __m512i keys = _mm512_load_si512(line);
  _mm512_store_si512(line, width == 8 ? _mm512_alignr_epi64(keys, _mm512_set1_epi64((int64_t)key), 7)
                                      : _mm512_alignr_epi32(keys, _mm512_set1_epi32((int)key), 15));
}

PRIMITIVE uint64_t pack_flags(const uint8_t* flags) {
  return _mm512_test_epi8_mask(_mm512_loadu_si512(flags), _mm512_set1_epi8(1));
}

/* Moves the lanes whose bit is set in `mask` to the front. The other lanes are left unspecified. */
PRIMITIVE __m512i compress_lanes(__m512i keys, uint32_t mask, size_t width) {
  return width == 8 ? _mm512_mask_compress_epi64(keys, (__mmask8)mask, keys)
                    : _mm512_mask_compress_epi32(keys, (__mmask16)mask, keys);
}

PRIMITIVE int compress_in_vectors(const char* from, uint64_t mask, char* to, size_t width, int has_room) {
  size_t lanes = CACHE_LINE / width;
  for (size_t line = 0; line < width; line++, mask >>= lanes, from += CACHE_LINE) {
    uint32_t kept = (uint32_t)mask & ((1u << lanes) - 1), count = popcount(kept);
    uint32_t front = (1u << count) - 1;
    if (has_room) /* A masked store is slower. */
      _mm512_storeu_si512(to, compress_lanes(_mm512_loadu_si512(from), kept, width));
    else if (width == 8)
      _mm512_mask_storeu_epi64(to, front, compress_lanes(_mm512_maskz_loadu_epi64(kept, from), kept, 8));
    else
      _mm512_mask_storeu_epi32(to, front, compress_lanes(_mm512_maskz_loadu_epi32(kept, from), kept, 4));
    to += count * width;
  }
  return 1;
}

PRIMITIVE void order_lanes(Vector* low, Vector* high) {
  __m512i one = (__m512i)*low, other = (__m512i)*high, least = _mm512_min_epu32(one, other);
  *low = (Vector)least;
  /* The XOR of all three. Intel's cores have one port for a maximum, which the minimum takes, and two for logic. */
  *high = (Vector)_mm512_ternarylogic_epi32(one, other, least, 0x96);
}

PRIMITIVE void zip_lanes(Vector* one, Vector* other, int group) {
  __m512i first = (__m512i)*one, second = (__m512i)*other;
  Vector within = lane_numbers() & (uint32_t)(group - 1);
  Vector sources = lane_numbers() - within + within / 2 + within % 2 * LANES;
  *one = (Vector)(group == 4 ? _mm512_unpacklo_epi32(first, second)
                             : _mm512_permutex2var_epi32(first, (__m512i)sources, second));
  *other = (Vector)(group == 4 ? _mm512_unpackhi_epi32(first, second)
                               : _mm512_permutex2var_epi32(first, (__m512i)(sources + (uint32_t)group / 2), second));
}

PRIMITIVE size_t split_vector(Vector keys, size_t width, uint64_t pivot, char* left, char* right) {
  uint32_t go_left = width == 8 ? _mm512_cmple_epu64_mask((__m512i)keys, _mm512_set1_epi64((int64_t)pivot))
                                : _mm512_cmple_epu32_mask((__m512i)keys, _mm512_set1_epi32((int)pivot));
  size_t count = popcount(go_left);
  if (width == 8) {
    keys = (Vector)_mm512_permutexvar_epi64(_mm512_cvtepu32_epi64(chosen_first(go_left)), (__m512i)keys);
    store_vector(left, keys);
    store_vector(right, keys);
  } else {
    store_vector(left, (Vector)compress_lanes((__m512i)keys, go_left, 4));
    __m512i others = compress_lanes((__m512i)keys, ~go_left, 4);
    _mm512_mask_storeu_epi32(right + 4 * count, (__mmask16)(0xFFFFu >> count), others);
  }
  return count * width;
}
