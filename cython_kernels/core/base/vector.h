/* The few machine operations that a compiler doesn't derive from a plain loop. */
#ifndef ONNX_OPS_VECTOR_H
#define ONNX_OPS_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "contract/keys.h"

#define PRIMITIVE static inline __attribute__((always_inline))

#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif
enum { CACHE_LINE = 64, LANES = VECTOR_BYTES / 4 };
typedef uint32_t Vector __attribute__((vector_size(VECTOR_BYTES)));

/* Prefetches into the L2 cache. In a table past the TLB's reach, that is up to twice as fast as into L1. */
#define prefetch(address) __builtin_prefetch(address, 0, 2)
#define prefetch_near(address) __builtin_prefetch(address) /* Into L1. */
#define prefetch_for_write(address) __builtin_prefetch(address, 1)
#define popcount(word) __builtin_popcountll(word)
#define bit_length(word) (64 - __builtin_clzll(word))
#define swap_bytes(word) __builtin_bswap64(word)
#define likely(x) __builtin_expect(!!(x), 1) /* Cython defines it again, in the same words. */

/* The only accesses that threads make to the same memory within a parallel loop. Relaxed order is enough, on Arm too,
 * because none of them publishes other data: a counter only deals out ranges or is read after the loop, and a flag only
 * ends work early. Results pass between threads where a loop ends, which the host orders. */
#define atomic_add(address, amount) __atomic_fetch_add(address, amount, __ATOMIC_RELAXED)
#define atomic_max(address, value) \
  do { \
    int64_t raised = (value), held = __atomic_load_n(address, __ATOMIC_RELAXED); \
    while (held < raised && \
           !__atomic_compare_exchange_n(address, &held, raised, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
  } while (0)
#define store_relaxed(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)
#define load_relaxed(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define flag_is_set(flag) load_relaxed(flag)
#define set_flag(flag) store_relaxed(flag, 1)

/* Loads an input's element exactly once. If the caller changes it meanwhile, a check and a later use still agree. */
#define read_once(element) (*(const volatile __typeof__(element)*)&(element))

PRIMITIVE Vector load_vector(const void* from) {
  Vector lanes;
  memcpy(&lanes, from, VECTOR_BYTES);
  return lanes;
}

PRIMITIVE void store_vector(void* to, Vector lanes) { memcpy(to, &lanes, VECTOR_BYTES); }

PRIMITIVE Vector lane_numbers(void) {
  static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_vector(numbers);
}

/* All ones in the first `count` lanes. */
PRIMITIVE Vector lanes_below(int32_t count) {
  typedef int32_t Signed __attribute__((vector_size(VECTOR_BYTES)));
  return (Vector)((Signed)lane_numbers() < count);
}

/* Each instruction set defines these. A `width` is 4 or 8 bytes, and a `line` is an aligned cache line of keys. */

/* Writes hash_below of eight keys. */
PRIMITIVE void hash_eight(const void* keys, size_t width, uint64_t seed, uint32_t range, uint32_t* hashes);

/* Bit i of the result says whether key i of the line equals `key`. */
PRIMITIVE uint32_t match_keys(const void* line, uint64_t key, size_t width);
#define match_line(line, key) match_keys(line, key, sizeof(key) == 8 ? 8 : 4)

/* Looks for a key in a line that is filled from its start. The result has one of MATCH_BITS if the key is there, and
 * some other bit if a slot still holds `empty_key`. So it is 0 only if the key is missing from a full line. */
PRIMITIVE uint32_t probe_line(const void* line, uint64_t key, uint64_t empty_key, size_t width);

/* Counts the keys that are less than `key` in the 64 bytes at `keys`, which need not be aligned. */
PRIMITIVE int count_less_in_line(const void* keys, uint64_t key, size_t width);

/* Moves the keys of the line up by one, dropping the last, and puts `key` first. */
PRIMITIVE void push_key(void* line, uint64_t key, size_t width);

/* Packs the lowest bits of 64 bytes into one word. So a byte that was never written spoils only its own bit. */
PRIMITIVE uint64_t pack_flags(const uint8_t* flags);

/* Does the work of `compress`, below, in vectors. Returns 0, having done nothing, if this instruction set can't. */
PRIMITIVE int compress_in_vectors(const char* from, uint64_t mask, char* to, size_t width, int has_room);

/* In each lane, leaves the lesser key in `low` and the greater in `high`. */
PRIMITIVE void order_lanes(Vector* low, Vector* high);

/* Interleaves the two vectors within each `group` of lanes. `one` gets the first halves, and `other` the second. */
PRIMITIVE void zip_lanes(Vector* one, Vector* other, int group);

/* Writes the keys up to `pivot` to the start of the vector at `left`, and returns their bytes. The other keys go to the
 * end of the vector at `right`, which may be the same one. The rest of both vectors is left unspecified. */
PRIMITIVE size_t split_vector(Vector keys, size_t width, uint64_t pivot, char* left, char* right);

#if defined(__AVX512F__)
#include "core/base/vectors/avx512.h"
#elif defined(__AVX2__)
#include "core/base/vectors/avx2.h"
#elif defined(ONNX_OPS_NEON)
#include "core/base/vectors/neon.h"
#else
#include "core/base/vectors/portable.h"
#endif

/* Copies, of 64 elements of any width, the ones whose bit is set in `mask` to the start of `out`. If `has_room` is set,
 * it may read all 64 elements and overwrite 64 at `out`. Otherwise it touches only what it copies. */
PRIMITIVE void compress(const void* elements, uint64_t mask, void* out, size_t width, int has_room) {
  const char* from = (const char*)elements;
  char* to = (char*)out;
  if (width >= 4 && compress_in_vectors(from, mask, to, width, has_room)) return;
  for (; mask; mask &= mask - 1, to += width) memcpy(to, from + trailing_zeros(mask) * width, width);
}

#endif
