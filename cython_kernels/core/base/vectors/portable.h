/* The primitives of vector.h in plain C. */

enum { MATCH_BITS = 0xFFFF, MINIMUM_BEATS_COMPARE = 0 };

PRIMITIVE uint64_t key_at(const void* keys, size_t position, size_t width) {
  return width == 8 ? ((const uint64_t*)keys)[position] : ((const uint32_t*)keys)[position];
}

PRIMITIVE void hash_eight(const void* keys, size_t width, uint64_t seed, uint32_t range, uint32_t* hashes) {
  for (int i = 0; i < 8; i++) hashes[i] = hash_below(key_at(keys, i, width), seed, range);
}

PRIMITIVE uint32_t match_keys(const void* line, uint64_t key, size_t width) {
  uint32_t matches = 0;
  for (size_t i = 0; i < CACHE_LINE / width; i++)
    matches |= (uint32_t)(key_at(line, i, width) == (width == 8 ? key : (uint32_t)key)) << i;
  return matches;
}

PRIMITIVE uint32_t probe_line(const void* line, uint64_t key, uint64_t empty_key, size_t width) {
  return match_keys(line, key, width) | match_keys(line, empty_key, width) << 16;
}

PRIMITIVE int count_less_in_line(const void* keys, uint64_t key, size_t width) {
  int count = 0;
  for (size_t i = 0; i < CACHE_LINE / width; i++) count += key_at(keys, i, width) < (width == 8 ? key : (uint32_t)key);
  return count;
}

PRIMITIVE void push_key(void* line, uint64_t key, size_t width) {
  char kept[CACHE_LINE];
  memcpy(kept, line, CACHE_LINE - width);
  memcpy((char*)line + width, kept, CACHE_LINE - width);
  memcpy(line, &key, width);
}

PRIMITIVE uint64_t pack_flags(const uint8_t* flags) {
  uint64_t word = 0;
  for (int i = 0; i < 8; i++) {
    uint64_t bytes;
    memcpy(&bytes, flags + 8 * i, 8);
    word |= ((bytes & 0x0101010101010101u) * 0x0102040810204080u >> 56) << (8 * i);
  }
  return word;
}

PRIMITIVE int compress_in_vectors(const char* from, uint64_t mask, char* to, size_t width, int has_room) { return 0; }

PRIMITIVE void order_lanes(Vector* low, Vector* high) {
  Vector exchanged = (*low ^ *high) & (Vector)(*low > *high);
  *low ^= exchanged;
  *high ^= exchanged;
}

PRIMITIVE void zip_lanes(Vector* one, Vector* other, int group) {
  Vector a = *one, b = *other;
  *one = group == 2 ? (Vector){a[0], b[0], a[2], b[2]} : (Vector){a[0], b[0], a[1], b[1]};
  *other = group == 2 ? (Vector){a[1], b[1], a[3], b[3]} : (Vector){a[2], b[2], a[3], b[3]};
}

PRIMITIVE size_t split_vector(Vector keys, size_t width, uint64_t pivot, char* left, char* right) {
  size_t on_left = 0;
  UNROLLED for (size_t done = 0; done < VECTOR_BYTES; done += width) {
    uint64_t key = 0;
    memcpy(&key, (char*)&keys + done, width);
    memcpy(left + on_left, &key, width);
    memcpy(right + on_left + (VECTOR_BYTES - width - done), &key, width);
    on_left += (key <= pivot) * width;
  }
  return on_left;
}
