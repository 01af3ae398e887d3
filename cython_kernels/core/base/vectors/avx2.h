/* The primitives of vector.h for AVX2. */
#include <immintrin.h>

enum { VECTOR_BYTES = 32, MATCH_BITS = 0x33333333, MINIMUM_BEATS_COMPARE = 0 };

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
  /* It compares only signed numbers. */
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
  /* For each mask of four elements, the 32-bit lanes that hold the chosen ones if they have 64 bits, a byte each. */
  static const uint64_t pairs[16] = {0, 0x0100, 0x0302, 0x03020100, 0x0504, 0x05040100, 0x05040302, 0x050403020100,
                                     0x0706, 0x07060100, 0x07060302, 0x070603020100, 0x07060504, 0x070605040100,
                                     0x070605040302, 0x0706050403020100};
  if (!has_room) return 0;
  for (int i = 0; i < 16; i++, mask >>= 4, from += 4 * width) {
    __m128i lanes = _mm_loadl_epi64((const __m128i*)&pairs[mask & 15]);
    if (width == 8)
      _mm256_storeu_ps((float*)to,
                       _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float*)from), _mm256_cvtepu8_epi32(lanes)));
    else
      _mm_storeu_ps((float*)to,
                    _mm_permutevar_ps(_mm_loadu_ps((const float*)from), _mm_srli_epi32(_mm_cvtepu16_epi32(lanes), 1)));
    to += popcount(mask & 15) * width;
  }
  return 1;
}
