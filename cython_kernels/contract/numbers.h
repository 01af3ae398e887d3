/* Conversions between keys and numbers, for HashCode's words, permutation indices and 16-bit floats. */
#ifndef ONNX_OPS_NUMBERS_H
#define ONNX_OPS_NUMBERS_H

#include <string.h>

#include "keys.h"

PORTABLE uint32_t float32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* Converts the bits of a float16 to those of a float32. It never computes with a subnormal, which a host may have told
 * the processor to flush to zero. */
PORTABLE uint32_t widen_float16(uint32_t half) {
  uint32_t magnitude = half & 0x7FFF;
  uint32_t subnormal = float32_bits((float)(int32_t)magnitude * 0x1p-24f);
  uint32_t rebiased = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000 : 0x38000000);
  uint32_t quiet = magnitude > 0x7C00 ? 0x00400000 : 0;
  return (half & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : rebiased | quiet);
}

/* Drops the low `count` bits, rounding to the nearest and, in a tie, to even. */
PORTABLE uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

/* Rounds the bits of a float32 to the nearest float16, and returns that as float32 bits. A NaN stays as it is. */
PORTABLE uint32_t round_to_float16(uint32_t single) {
  uint32_t magnitude = single & 0x7FFFFFFF;
  float size;
  memcpy(&size, &magnitude, sizeof size);
  /* A subnormal float16 is a multiple of 2^-24, which is the spacing of float32 above 0.5. */
  uint32_t subnormal = float32_bits(size + 0.5f - 0.5f);
  uint32_t finite = magnitude < 0x38800000 ? subnormal : round_off(magnitude, 13) << 13;
  uint32_t rounded = finite < 0x47800000 ? finite : 0x7F800000;
  return magnitude > 0x7F800000 ? single : (single & 0x80000000) | rounded;
}

/* Converts the bits of a float16 or a bfloat16 to its value. */
PORTABLE float widen_half(uint32_t half, int type) {
  uint32_t single = type == FLOAT16 ? widen_float16(half) : half << 16;
  float value;
  memcpy(&value, &single, sizeof value);
  return value;
}

/* Returns the bits of the nearest float16 or bfloat16. A NaN becomes quiet. */
PORTABLE uint16_t narrow_to_half(float value, int type) {
  uint32_t single = float32_bits(value), magnitude = single & 0x7FFFFFFF;
  if (type == BFLOAT16) return (uint16_t)(magnitude > 0x7F800000 ? single >> 16 | 0x40 : round_off(single, 16));
  float size;
  memcpy(&size, &magnitude, sizeof size);
  uint32_t subnormal = float32_bits(size + 0.5f) - float32_bits(0.5f);
  uint32_t normal = round_off(magnitude - 0x38000000, 13);
  uint32_t number = magnitude < 0x38800000 ? subnormal : normal < 0x7C00 ? normal : 0x7C00;
  return (uint16_t)((single >> 16 & 0x8000) | (magnitude > 0x7F800000 ? 0x7E00 | (magnitude >> 13 & 0x3FF) : number));
}

/* Returns the key that a C cast of `value` to `type` gives. 16-bit floats go through float32. */
PORTABLE uint64_t integer_to_key(int64_t value, int type) {
  /* Zero is handled apart, because GCC 12 can fold float to integer to float into a truncation that keeps -0. */
  if (type == BOOL || value == 0) return value != 0;
  if (!is_float_type(type)) return (uint64_t)value & (UINT64_MAX >> (64 - 8 * type_width(type)));
  if (type == FLOAT64) {
    double wide = (double)value;
    uint64_t key;
    memcpy(&key, &wide, sizeof key);
    return key;
  }
  return type == FLOAT32 ? float32_bits((float)value) : narrow_to_half((float)value, type);
}

/* Returns the word that HashCode folds for an element: its bits, extended to 64. 16-bit floats are widened first. */
PORTABLE uint64_t hash_word(uint64_t key, int type) {
  switch (type) {
    case INT8: return (uint64_t)(int8_t)key;
    case INT16: return (uint64_t)(int16_t)key;
    case INT32: case FLOAT32: return (uint64_t)(int32_t)key;
    case FLOAT16: return (uint64_t)(int32_t)widen_float16((uint32_t)key);
    case BFLOAT16: return (uint64_t)(int32_t)((uint32_t)key << 16);
    default: return key;
  }
}

enum { FOLD_START = 1, FOLD_FACTOR = 31, FOLD_RUN = 32 };

PORTABLE uint64_t fold(uint64_t hash, uint64_t word) { return hash * FOLD_FACTOR + word; }

PORTABLE int64_t run_count(int64_t length) { return (length + FOLD_RUN - 1) / FOLD_RUN; }

/* Runs one step of HashCode's `legacy` algorithm, from `length` words to run_count(length) hashes.
 *
 * Hash b covers the run that starts at b * run_count(length), so from b = 32 on the run is empty and
 * the hash is FOLD_START. `hashes` holds the first 32, and the whole op takes constant time. */
#define LEGACY_STEP(hashes, length, position, word_at_position) \
  for (int64_t run = 0; run < FOLD_RUN; run++) { \
    int64_t start = run * run_count(length); \
    hashes[run] = FOLD_START; \
    for (int64_t position = start; position < start + FOLD_RUN && position < length; position++) \
      hashes[run] = fold(hashes[run], word_at_position); \
  }

PORTABLE uint64_t load_key(const void* data, int64_t position, int width) {
  switch (width) {
    case 1: return ((const uint8_t*)data)[position];
    case 2: return ((const uint16_t*)data)[position];
    case 4: return ((const uint32_t*)data)[position];
    default: return ((const uint64_t*)data)[position];
  }
}

PORTABLE uint64_t legacy_hash(const void* data, int64_t length, int type) {
  uint64_t hashes[FOLD_RUN], words[FOLD_RUN];
  LEGACY_STEP(hashes, length, at, hash_word(load_key(data, at, type_width(type)), type))
  uint64_t empty_word = hash_word(integer_to_key(FOLD_START, type), type);
  for (length = run_count(length); length > FOLD_RUN; length = run_count(length)) {
    for (int i = 0; i < FOLD_RUN; i++) words[i] = hash_word(integer_to_key((int64_t)hashes[i], type), type);
    LEGACY_STEP(hashes, length, at, at < FOLD_RUN ? words[at] : empty_word)
  }
  return hashes[0];
}

PORTABLE double float_value(uint64_t key, int type) {
  if (type == FLOAT64) {
    double wide;
    memcpy(&wide, &key, sizeof wide);
    return wide;
  }
  uint32_t bits = (uint32_t)hash_word(key, type);
  float single;
  memcpy(&single, &bits, sizeof single);
  return single;
}

/* Returns the integer in [0, length) that `key` equals, or `length` if there is none. */
PORTABLE int64_t key_to_index(uint64_t key, int type, int64_t length) {
  if (!is_float_type(type)) return hash_word(key, type) < (uint64_t)length ? (int64_t)key : length;
  double value = float_value(key, type);
  int64_t index = (int64_t)(value >= 0 && value < (double)length ? value : 0);
  KeyRule rule = key_rule(type);
  return integer_to_key(index, type) == canonical(key, rule) ? index : length;
}

/* Returns whether the type can represent every integer below `length`, as a permutation of that length needs. */
PORTABLE int can_hold_indices(int type, int64_t length) {
  KeyRule rule = key_rule(type);
  if (is_float_type(type)) return (uint64_t)length <= 2 * (rule.sign - rule.infinity) + 1;
  return (uint64_t)(length - 1) <= integer_to_key(-1, type) - rule.sign;
}

#endif
