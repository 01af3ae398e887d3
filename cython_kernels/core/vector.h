/* The few machine operations that a compiler doesn't derive from a plain loop. */
#ifndef ONNX_OPS_VECTOR_H
#define ONNX_OPS_VECTOR_H

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define PRIMITIVE static inline __attribute__((always_inline))

enum { CACHE_LINE = 64 };

/* AVX-512 compares into mask registers, which are slow to combine, but has a minimum at every width. */
#ifdef __AVX512F__
enum { MINIMUM_BEATS_COMPARE = 1 };
#else
enum { MINIMUM_BEATS_COMPARE = 0 };
#endif

#define prefetch(address) __builtin_prefetch(address, 0)
#define prefetch_for_write(address) __builtin_prefetch(address, 1)
/* For a loop that reads in order but computes in stages, which the processor's own prefetcher stalls on.
 * The address may lie past the end of the data: a prefetch never faults. */
#define prefetch_further_on(address) prefetch((const void*)((uintptr_t)(address) + 8192))
#define count_ones(word) __builtin_popcountll(word)
#define lowest_one(word) __builtin_ctzll(word)
#define bit_length(word) (64 - __builtin_clzll(word))
#define usually(condition) __builtin_expect(!!(condition), 1)

/* Relaxed order is enough: results pass between threads only where a parallel loop ends. */
#define atomic_add(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_RELAXED)
#define flag_is_set(flag) __atomic_load_n(flag, __ATOMIC_RELAXED)
#define set_flag(flag) __atomic_store_n(flag, 1, __ATOMIC_RELAXED)

/* Bit i of the result says whether key i of an aligned cache line equals `key`. */
PRIMITIVE uint32_t match_line32(const void* line, uint32_t key) {
#if defined(__AVX512F__)
  return _mm512_cmpeq_epi32_mask(_mm512_load_si512(line), _mm512_set1_epi32((int)key));
#else
  uint32_t matches = 0;
#if defined(__AVX2__)
  for (int i = 0; i < 2; i++) {
    __m256i equal = _mm256_cmpeq_epi32(((const __m256i*)line)[i], _mm256_set1_epi32((int)key));
    matches |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(equal)) << (8 * i);
  }
#else
  for (int i = 0; i < 16; i++) matches |= (uint32_t)(((const uint32_t*)line)[i] == key) << i;
#endif
  return matches;
#endif
}

PRIMITIVE uint32_t match_line64(const void* line, uint64_t key) {
#if defined(__AVX512F__)
  return _mm512_cmpeq_epi64_mask(_mm512_load_si512(line), _mm512_set1_epi64((int64_t)key));
#else
  uint32_t matches = 0;
#if defined(__AVX2__)
  for (int i = 0; i < 2; i++) {
    __m256i equal = _mm256_cmpeq_epi64(((const __m256i*)line)[i], _mm256_set1_epi64x((int64_t)key));
    matches |= (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(equal)) << (4 * i);
  }
#else
  for (int i = 0; i < 8; i++) matches |= (uint32_t)(((const uint64_t*)line)[i] == key) << i;
#endif
  return matches;
#endif
}

#define match_line(line, key) (sizeof(key) == 8 ? match_line64(line, key) : match_line32(line, (uint32_t)(key)))

/* Moves the keys of an aligned cache line up by one, dropping the last, and puts `key` first. */
PRIMITIVE void push_key(void* line, uint64_t key, size_t width) {
#if defined(__AVX512F__)
  __m512i keys = _mm512_load_si512(line);
  _mm512_store_si512(line, width == 8 ? _mm512_alignr_epi64(keys, _mm512_set1_epi64((int64_t)key), 7)
                                      : _mm512_alignr_epi32(keys, _mm512_set1_epi32((int)key), 15));
#else
  char kept[CACHE_LINE];
  memcpy(kept, line, CACHE_LINE - width);
  memcpy((char*)line + width, kept, CACHE_LINE - width);
  memcpy(line, &key, width);
#endif
}

/* 64 bytes, each 0 or 1, as the bits of one word. */
PRIMITIVE uint64_t pack_flags(const uint8_t* flags) {
#if defined(__AVX512BW__)
  return _mm512_test_epi8_mask(_mm512_loadu_si512(flags), _mm512_set1_epi8(1));
#else
  uint64_t word = 0;
  for (int i = 0; i < 8; i++) {
    uint64_t bytes;
    memcpy(&bytes, flags + 8 * i, 8);
    word |= (bytes * 0x0102040810204080u >> 56) << (8 * i);
  }
  return word;
#endif
}

/* Copies those of 64 elements whose bit is set in `mask`, and touches no other memory. */
PRIMITIVE void compress(const void* elements, uint64_t mask, void* out, size_t width) {
  const char* from = (const char*)elements;
  char* to = (char*)out;
#if defined(__AVX512F__)
  if (width >= 4) {
    size_t lanes = CACHE_LINE / width;
    for (size_t line = 0; line < width; line++, mask >>= lanes, from += CACHE_LINE) {
      uint32_t kept = (uint32_t)mask & ((1u << lanes) - 1), count = count_ones(kept);
      uint32_t packed = (1u << count) - 1;
      if (width == 8)
        _mm512_mask_storeu_epi64(to, packed, _mm512_maskz_compress_epi64(kept, _mm512_maskz_loadu_epi64(kept, from)));
      else
        _mm512_mask_storeu_epi32(to, packed, _mm512_maskz_compress_epi32(kept, _mm512_maskz_loadu_epi32(kept, from)));
      to += count * width;
    }
    return;
  }
#endif
  for (; mask; mask &= mask - 1, to += width) memcpy(to, from + lowest_one(mask) * width, width);
}

#endif
