/* The primitives of vector.h for Arm's NEON. It has no instruction that turns a compare into bits, so results are
 * narrowed into one vector first, and leave it in one step. */
#include <arm_neon.h>

enum { MATCH_BITS = 0xFFFF, MINIMUM_BEATS_COMPARE = 0 };

PRIMITIVE uint32x4_t quarter_of(const void* keys, int quarter) {
  return (uint32x4_t)vld1q_u8((const uint8_t*)keys + quarter * VECTOR_BYTES);
}

PRIMITIVE uint32x4_t in_every_lane(uint64_t key, size_t width) {
  return width == 8 ? (uint32x4_t)vdupq_n_u64(key) : vdupq_n_u32((uint32_t)key);
}

PRIMITIVE uint32x4_t equal_in_quarter(const void* line, int quarter, uint64_t key, size_t width) {
  uint32x4_t keys = quarter_of(line, quarter), wanted = in_every_lane(key, width);
  return width == 8 ? (uint32x4_t)vceqq_u64((uint64x2_t)keys, (uint64x2_t)wanted) : vceqq_u32(keys, wanted);
}

PRIMITIVE uint16x8_t narrowed(uint32x4_t one, uint32x4_t other) {
  return vuzp1q_u16((uint16x8_t)one, (uint16x8_t)other);
}

PRIMITIVE void hash_eight(const void* keys, size_t width, uint64_t seed, uint32_t range, uint32_t* hashes) {
  /* HASH_INTO_RANGE on four keys, with the halves of each product in vectors of their own. */
  for (int i = 0; i < 2; i++) {
    uint32x4_t narrow = quarter_of(keys, i);
    uint64x2_t one = width == 8 ? (uint64x2_t)quarter_of(keys, 2 * i) : vmovl_u32(vget_low_u32(narrow));
    uint64x2_t other = width == 8 ? (uint64x2_t)quarter_of(keys, 2 * i + 1) : vmovl_high_u32(narrow);
    uint32x4x2_t moved = vuzpq_u32((uint32x4_t)(one + seed), (uint32x4_t)(other + seed));
    uint32x4x2_t paired = vuzpq_u32((uint32x4_t)vmlal_u32(one, vget_low_u32(moved.val[0]), vget_low_u32(moved.val[1])),
                                    (uint32x4_t)vmlal_high_u32(other, moved.val[0], moved.val[1]));
    uint32x4_t spread = (paired.val[0] ^ paired.val[1]) * HASH_SPREAD;
    vst1q_u32(hashes + 4 * i, vuzp2q_u32((uint32x4_t)vmull_n_u32(vget_low_u32(spread), range),
                                         (uint32x4_t)vmull_high_n_u32(spread, range)));
  }
}

PRIMITIVE uint32_t match_keys(const void* line, uint64_t key, size_t width) {
  const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
  uint16x8_t front = narrowed(equal_in_quarter(line, 0, key, width), equal_in_quarter(line, 1, key, width));
  uint16x8_t back = narrowed(equal_in_quarter(line, 2, key, width), equal_in_quarter(line, 3, key, width));
  return vaddvq_u16(width == 8 ? vuzp1q_u16(front, back) & bits : (front & bits) | (back & bits << 8));
}

PRIMITIVE uint32_t probe_line(const void* line, uint64_t key, uint64_t empty_key, size_t width) {
  uint32x4_t matches = (equal_in_quarter(line, 0, key, width) | equal_in_quarter(line, 1, key, width)) |
                       (equal_in_quarter(line, 2, key, width) | equal_in_quarter(line, 3, key, width));
  uint32x4_t both = vpmaxq_u32(matches, equal_in_quarter(line, 3, empty_key, width));
  return vget_lane_u32((uint32x2_t)vmovn_u32(vpmaxq_u32(both, both)), 0);
}

PRIMITIVE int count_less_in_line(const void* keys, uint64_t key, size_t width) {
  uint32x4_t wanted = in_every_lane(key, width), sums = {0};
  for (int i = 0; i < 4; i++) {
    uint32x4_t some = quarter_of(keys, i);
    sums += width == 8 ? (uint32x4_t)vcltq_u64((uint64x2_t)some, (uint64x2_t)wanted) : vcltq_u32(some, wanted);
  }
  return (int)(-vaddvq_u32(sums) / (width / 4));
}

PRIMITIVE void push_key(void* line, uint64_t key, size_t width) {
  uint32x4_t before = in_every_lane(key, width);
  for (int i = 0; i < 4; i++) {
    uint32x4_t keys = quarter_of(line, i);
    vst1q_u8((uint8_t*)line + i * VECTOR_BYTES,
             (uint8x16_t)(width == 8 ? vextq_u32(before, keys, 2) : vextq_u32(before, keys, 3)));
    before = keys;
  }
}

PRIMITIVE uint64_t pack_flags(const uint8_t* flags) {
  uint8x16x4_t fourths = vld4q_u8(flags);
  uint8x16_t nibbles =
      vsliq_n_u8(vsliq_n_u8(fourths.val[0], fourths.val[1], 1), vsliq_n_u8(fourths.val[2], fourths.val[3], 1), 2);
  return vget_lane_u64((uint64x1_t)vshrn_n_u16((uint16x8_t)vsliq_n_u8(nibbles, nibbles, 4), 4), 0);
}

/* For a 4-bit mask, the byte shuffle that puts the lanes whose bit is set first, and keeps the order of both groups. */
PRIMITIVE uint8x16_t chosen_first(uint32_t mask) {
  enum { A = 0x03020100, B = 0x07060504, C = 0x0B0A0908, D = 0x0F0E0D0C };
  static const uint32x4_t shuffles[16] = {
      {A, B, C, D}, {A, B, C, D}, {B, A, C, D}, {A, B, C, D}, {C, A, B, D}, {A, C, B, D}, {B, C, A, D}, {A, B, C, D},
      {D, A, B, C}, {A, D, B, C}, {B, D, A, C}, {A, B, D, C}, {C, D, A, B}, {A, C, D, B}, {B, C, D, A}, {A, B, C, D}};
  return (uint8x16_t)shuffles[mask & 15];
}

PRIMITIVE int compress_in_vectors(const char* from, uint64_t mask, char* to, size_t width, int has_room) {
  static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  if (!has_room) return 0;
  for (int i = 0; i < 16; i++, mask >>= 4, from += 4 * width) {
    uint8x16_t pick = chosen_first((uint32_t)mask);
    if (width == 8) {
      uint32x4x2_t halves = vuzpq_u32(quarter_of(from, 0), quarter_of(from, 1));
      halves = vzipq_u32((uint32x4_t)vqtbl1q_u8((uint8x16_t)halves.val[0], pick),
                         (uint32x4_t)vqtbl1q_u8((uint8x16_t)halves.val[1], pick));
      memcpy(to, &halves, 2 * VECTOR_BYTES);
    } else {
      vst1q_u8((uint8_t*)to, vqtbl1q_u8((uint8x16_t)quarter_of(from, 0), pick));
    }
    to += counts[mask & 15] * width;
  }
  return 1;
}

PRIMITIVE void order_lanes(Vector* low, Vector* high) {
  uint32x4_t one = (uint32x4_t)*low, other = (uint32x4_t)*high;
  *low = (Vector)vminq_u32(one, other);
  *high = (Vector)vmaxq_u32(one, other);
}

PRIMITIVE void zip_lanes(Vector* one, Vector* other, int group) {
  uint32x4_t first = (uint32x4_t)*one, second = (uint32x4_t)*other;
  *one = (Vector)(group == 2 ? vtrn1q_u32(first, second) : vzip1q_u32(first, second));
  *other = (Vector)(group == 2 ? vtrn2q_u32(first, second) : vzip2q_u32(first, second));
}

PRIMITIVE size_t split_vector(Vector keys, size_t width, uint64_t pivot, char* left, char* right) {
  /* One sum gives both the mask, in its low four bits, and the number of bytes above them. */
  const uint32x4_t weights = {64 + 1, 64 + 2, 64 + 4, 64 + 8};
  uint32x4_t go_left = width == 8 ? (uint32x4_t)vcleq_u64((uint64x2_t)keys, vdupq_n_u64(pivot))
                                  : vcleq_u32((uint32x4_t)keys, vdupq_n_u32((uint32_t)pivot));
  uint32_t sum = vaddvq_u32(go_left & weights);
  keys = (Vector)vqtbl1q_u8((uint8x16_t)keys, chosen_first(sum));
  store_vector(left, keys);
  store_vector(right, keys);
  return sum >> 4;
}
