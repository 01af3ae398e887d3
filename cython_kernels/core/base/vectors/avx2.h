/* The primitives of vector.h for AVX2. */
#include <immintrin.h>

#include "core/base/vectors/lane_orders.h"

enum { MATCH_BITS = 0x33333333, MINIMUM_BEATS_COMPARE = 0 };

PRIMITIVE __m256i in_every_lane(uint64_t key, size_t width) {
  return width == 8 ? _mm256_set1_epi64x((int64_t)key) : _mm256_set1_epi32((int)key);
}

PRIMITIVE __m256i equal_in_half(const void* line, int half, uint64_t key, size_t width) {
  __m256i keys = ((const __m256i*)line)[half], wanted = in_every_lane(key, width);
  return width == 8 ? _mm256_cmpeq_epi64(keys, wanted) : _mm256_cmpeq_epi32(keys, wanted);
}

PRIMITIVE void hash_eight(const void* keys, size_t width, uint64_t seed, uint32_t range, uint32_t* hashes) {
  typedef uint64_t Words __attribute__((vector_size(32)));
#define MULTIPLY_HALVES(one, other) (Words) _mm256_mul_epu32((__m256i)(one), (__m256i)((Words){0} + (other)))
  __m256 halves[2];
  for (int i = 0; i < 2; i++) {
    Words four = (Words)(width == 8 ? _mm256_loadu_si256((const __m256i*)keys + i)
                                    : _mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i*)keys + i)));
    halves[i] = (__m256)HASH_INTO_RANGE(four, seed, (uint64_t)range, MULTIPLY_HALVES);
  }
  __m256i high_halves = (__m256i)_mm256_shuffle_ps(halves[0], halves[1], _MM_SHUFFLE(3, 1, 3, 1));
  _mm256_storeu_si256((__m256i*)hashes, _mm256_permute4x64_epi64(high_halves, _MM_SHUFFLE(3, 1, 2, 0)));
}

PRIMITIVE uint32_t match_keys(const void* line, uint64_t key, size_t width) {
  uint32_t matches = 0;
  for (int half = 0; half < 2; half++) {
    __m256i equal = equal_in_half(line, half, key, width);
    matches |= (uint32_t)(width == 8 ? _mm256_movemask_pd((__m256d)equal) : _mm256_movemask_ps((__m256)equal))
               << (half * VECTOR_BYTES / width);
  }
  return matches;
}

PRIMITIVE uint32_t probe_line(const void* line, uint64_t key, uint64_t empty_key, size_t width) {
  __m256i matches = equal_in_half(line, 0, key, width) | equal_in_half(line, 1, key, width);
  return (uint32_t)_mm256_movemask_epi8(_mm256_blend_epi16(matches, equal_in_half(line, 1, empty_key, width), 0xAA));
}

PRIMITIVE int count_less_in_line(const void* keys, uint64_t key, size_t width) {
  /* AVX2 compares only signed numbers, so the sign bits are flipped. */
  __m256i sign = in_every_lane((uint64_t)1 << (8 * width - 1), width), wanted = in_every_lane(key, width) ^ sign;
  __m256i less[2];
  for (int i = 0; i < 2; i++) {
    __m256i half = _mm256_loadu_si256((const __m256i*)keys + i) ^ sign;
    less[i] = width == 8 ? _mm256_cmpgt_epi64(wanted, half) : _mm256_cmpgt_epi32(wanted, half);
  }
  return popcount((uint32_t)_mm256_movemask_epi8(_mm256_packs_epi32(less[0], less[1]))) / (int)(width / 2);
}

PRIMITIVE void push_key(void* line, uint64_t key, size_t width) {
  __m256i* keys = (__m256i*)line;
  __m256i upper = _mm256_loadu_si256((const __m256i*)((char*)(keys + 1) - width));
  __m256i lower = width == 8 ? _mm256_permute4x64_epi64(keys[0], _MM_SHUFFLE(2, 1, 0, 0))
                             : _mm256_permutevar8x32_epi32(keys[0], _mm256_setr_epi32(0, 0, 1, 2, 3, 4, 5, 6));
  keys[0] = width == 8 ? _mm256_blend_epi32(lower, in_every_lane(key, 8), 3)
                       : _mm256_blend_epi32(lower, in_every_lane(key, 4), 1);
  keys[1] = upper;
}

PRIMITIVE uint64_t pack_flags(const uint8_t* flags) {
  uint32_t halves[2];
  for (int i = 0; i < 2; i++)
    halves[i] = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(_mm256_loadu_si256((const __m256i*)flags + i), 7));
  return halves[0] | (uint64_t)halves[1] << 32;
}

PRIMITIVE int compress_in_vectors(const char* from, uint64_t mask, char* to, size_t width, int has_room) {
  /* A 64-bit key is two lanes, so each bit of its mask is doubled. */
  static const uint8_t doubled[16] = {0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255};
  size_t lanes = VECTOR_BYTES / width;
  if (!has_room) return 0;
  for (size_t done = 0; done < 64; done += lanes, mask >>= lanes, from += VECTOR_BYTES) {
    uint32_t kept = width == 8 ? doubled[mask & 15] : mask & 255;
    store_vector(to, (Vector)_mm256_permutevar8x32_epi32((__m256i)load_vector(from), chosen_first(kept)));
    to += popcount(kept) * 4;
  }
  return 1;
}

PRIMITIVE void order_lanes(Vector* low, Vector* high) {
  __m256i one = (__m256i)*low, other = (__m256i)*high;
  *low = (Vector)_mm256_min_epu32(one, other);
  *high = (Vector)_mm256_max_epu32(one, other);
}

PRIMITIVE void zip_lanes(Vector* one, Vector* other, int group) {
  __m256i first = (__m256i)*one, second = (__m256i)*other;
  __m256i low = group == 2 ? _mm256_blend_epi32(first, _mm256_slli_epi64(second, 32), 0xAA)
                           : _mm256_unpacklo_epi32(first, second);
  __m256i high = group == 2 ? _mm256_blend_epi32(_mm256_srli_epi64(first, 32), second, 0xAA)
                            : _mm256_unpackhi_epi32(first, second);
  *one = (Vector)(group == 8 ? _mm256_inserti128_si256(low, _mm256_castsi256_si128(high), 1) : low);
  *other = (Vector)(group == 8 ? _mm256_permute2x128_si256(low, high, 0x31) : high);
}

PRIMITIVE size_t split_vector(Vector keys, size_t width, uint64_t pivot, char* left, char* right) {
  __m256i sign = in_every_lane((uint64_t)1 << 63, 8);
  uint32_t go_left = (uint32_t)_mm256_movemask_ps(
      width == 8 ? (__m256)_mm256_cmpgt_epi64(in_every_lane(pivot + 1, 8) ^ sign, (__m256i)keys ^ sign)
                 : (__m256)(keys <= (uint32_t)pivot));
  keys = (Vector)_mm256_permutevar8x32_epi32((__m256i)keys, chosen_first(go_left));
  store_vector(left, keys);
  store_vector(right, keys);
  return (size_t)popcount(go_left) * 4;
}
