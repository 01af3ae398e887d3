/* The primitives of vector.h for AVX2. */
#include <immintrin.h>

enum { VECTOR_BYTES = 32, MATCH_BITS = 0x33333333, MINIMUM_BEATS_COMPARE = 0, SORTS_IN_VECTORS = 1 };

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

/* Moves the lanes whose bit is set in `mask` to the front. The other lanes are left unspecified. */
PRIMITIVE __m256i compress_lanes(__m256i keys, uint32_t mask, size_t width) {
  typedef uint32_t Lanes32 __attribute__((vector_size(32)));
  /* For each 8-bit mask, the numbers of its set bits, in four bits each. */
#define CHOSEN(mask, lane) (((mask) >> lane & 1u) * lane << 4 * popcount((mask) & ((1 << lane) - 1)))
#define FOR_1(m) CHOSEN(m, 1) | CHOSEN(m, 2) | CHOSEN(m, 3) | CHOSEN(m, 4) | CHOSEN(m, 5) | CHOSEN(m, 6) | CHOSEN(m, 7)
#define FOR_4(m) FOR_1(m), FOR_1(m + 1), FOR_1(m + 2), FOR_1(m + 3)
#define FOR_16(m) FOR_4(m), FOR_4(m + 4), FOR_4(m + 8), FOR_4(m + 12)
#define FOR_64(m) FOR_16(m), FOR_16(m + 16), FOR_16(m + 32), FOR_16(m + 48)
  static const uint32_t singles[256] = {FOR_64(0), FOR_64(64), FOR_64(128), FOR_64(192)};
  /* The same for each 4-bit mask of 64-bit lanes, each of which is a pair of 32-bit lanes. */
  static const uint32_t pairs[16] = {0,    0x10,   0x32,   0x3210,   0x54,   0x5410,   0x5432,   0x543210,
                                     0x76, 0x7610, 0x7632, 0x763210, 0x7654, 0x765410, 0x765432, 0x76543210};
  Lanes32 chosen = (Lanes32){0} + (width == 8 ? pairs[mask & 15] : singles[mask & 255]);
  return _mm256_permutevar8x32_epi32(keys, (__m256i)(chosen >> (Lanes32){0, 4, 8, 12, 16, 20, 24, 28}));
}

PRIMITIVE int compress_in_vectors(const char* from, uint64_t mask, char* to, size_t width, int has_room) {
  size_t lanes = VECTOR_BYTES / width;
  if (!has_room) return 0;
  for (size_t done = 0; done < 64; done += lanes, mask >>= lanes, from += VECTOR_BYTES) {
    uint32_t kept = (uint32_t)mask & ((1u << lanes) - 1);
    _mm256_storeu_si256((__m256i*)to, compress_lanes(_mm256_loadu_si256((const __m256i*)from), kept, width));
    to += popcount(kept) * width;
  }
  return 1;
}
