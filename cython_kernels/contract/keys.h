/* Equality, order and hashing of elements, for the CPU and CUDA kernels alike.
 *
 * A key is an element's bits, held in the unsigned integer of its width. Kernels are compiled per
 * width, and a KeyRule carries what differs between the types of one width. */
#ifndef ONNX_OPS_KEYS_H
#define ONNX_OPS_KEYS_H

#include "call.h"

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__
#define trailing_zeros(word) (__ffsll((long long)(word)) - 1)
#define prefetch_sequential(address) ((void)0)
#else
#define trailing_zeros(word) __builtin_ctzll(word)
/* Prefetches 8 KB past an address. A loop that reads in order but computes in stages needs this, because the hardware
 * prefetcher stalls between its stages. The target may lie past the end of the data: a prefetch never faults. */
#define prefetch_sequential(address) __builtin_prefetch((const void*)((uintptr_t)(address) + 8192), 0)
#endif

typedef struct KeyRule {
  uint64_t sign;      /* The sign bit, if the type has one. */
  uint64_t magnitude; /* The bits that tell a value from zero. */
  uint64_t infinity;  /* The largest magnitude that is not NaN. */
  uint64_t reversed;  /* The bits whose order runs backwards in a negative value. */
} KeyRule;

/* Returns the bytes in an element. A string counts as 8, the width of its hash. */
PORTABLE int type_width(int type) {
  switch (type) {
    case BOOL: case INT8: case UINT8: return 1;
    case INT16: case UINT16: case FLOAT16: case BFLOAT16: return 2;
    case INT32: case UINT32: case FLOAT32: return 4;
    default: return 8;
  }
}

PORTABLE int is_float_type(int type) {
  return type == FLOAT16 || type == BFLOAT16 || type == FLOAT32 || type == FLOAT64;
}

PORTABLE int is_signed_integer_type(int type) {
  return type == INT8 || type == INT16 || type == INT32 || type == INT64;
}

PORTABLE KeyRule key_rule(int type) {
  uint64_t top = (uint64_t)1 << (8 * type_width(type) - 1);
  KeyRule rule = {is_signed_integer_type(type) ? top : 0, UINT64_MAX, UINT64_MAX, 0};
  if (is_float_type(type)) {
    int fraction_bits = type == FLOAT16 ? 10 : type == BFLOAT16 ? 7 : type == FLOAT32 ? 23 : 52;
    rule.sign = top;
    rule.magnitude = rule.reversed = top - 1;
    rule.infinity = top - ((uint64_t)1 << fraction_bits);
  }
  return rule;
}

/* What follows are macros, so that a loop over narrow keys is vectorised at the keys' own width. */
#define LIKE(key, value) ((__typeof__(key))(value))

/* A key's canonical form has 0 for -0. NaN equals nothing; other keys are equal if their canonical forms are. */
#define is_nan(key, rule) (((key) & LIKE(key, (rule).magnitude)) > LIKE(key, (rule).infinity))
#define canonical(key, rule) LIKE(key, ((key) & LIKE(key, (rule).magnitude)) ? (key) : 0)

/* Maps a canonical key to its ordinal: an unsigned integer that sorts as the key's value does, with NaN last. */
#define to_ordinal(key, rule) \
  LIKE(key, is_nan(key, rule) ? LIKE(key, UINT64_MAX) : (key) ^ LIKE(key, (rule).sign) ^ \
                (((key) & LIKE(key, (rule).sign)) ? LIKE(key, (rule).reversed) : 0))
#define from_ordinal(ordinal, rule) \
  LIKE(ordinal, (ordinal) ^ LIKE(ordinal, (rule).sign) ^ \
                    (((ordinal) & LIKE(ordinal, (rule).sign)) ? 0 : LIKE(ordinal, (rule).reversed)))

/* Hashes a key with a seed. The high half of the result is the hash, scaled to [0, range) by a multiplication.
 *
 * It needs only products of the low halves of two words, which every vector instruction set has, and
 * is a macro so that vectors of words can use it. The first product is the NH universal hash: which
 * keys collide there can't be told without the seed. The second spreads the bits. */
#define HASH_SPREAD 0x9E3779B1u
#define HASH_INTO_RANGE(key, seed, range, multiply_halves) \
  __extension__({ \
    __typeof__(key) moved = (key) + (seed), paired = multiply_halves(moved, moved >> 32) + (key); \
    multiply_halves(multiply_halves(paired ^ (paired >> 32), HASH_SPREAD), range); \
  })

PORTABLE uint64_t multiply_halves(uint64_t one, uint64_t other) { return (uint64_t)(uint32_t)one * (uint32_t)other; }

PORTABLE uint32_t hash_below(uint64_t key, uint64_t seed, uint32_t range) {
  return (uint32_t)(HASH_INTO_RANGE(key, seed, (uint64_t)range, multiply_halves) >> 32);
}

/* Returns a seeded 64-bit hash, whose high bits are well mixed. */
PORTABLE uint64_t mix64(uint64_t key, uint64_t seed) {
  uint64_t hash = (key ^ seed) * 0xD6E8FEB86659FD93u;
  return (hash ^ (hash >> 32)) * 0x9E3779B97F4A7C15u;
}

/* Derives a seed whose hashes are unrelated to those of `seed`. */
PORTABLE uint64_t next_seed(uint64_t seed) {
  uint64_t mixed = mix64(seed + 1, 0x2545F4914F6CDD1Du);
  return mixed ^ (mixed >> 29);
}

/* Returns the XOR of the halves of a 128-bit product, so that each input bit affects both high and low bits. */
PORTABLE uint64_t folded_product(uint64_t one, uint64_t other) {
  unsigned __int128 product = (unsigned __int128)one * other;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Adds one word to the hash of a string or a slice. */
PORTABLE uint64_t absorb(uint64_t hash, uint64_t word) { return folded_product(hash ^ word, 0x9E3779B97F4A7C15u); }

#endif
