// Sets of keys in device memory: open addressing, filled by all threads at once.
#pragma once

#include "keys.cuh"

namespace onnx_ops {

constexpr int64_t kNoSlot = -1;

// A table is at most half full, and narrow keys can't fill one larger than their range.
inline int64_t slots_for(int64_t keys, int width) {
  return 2 * (width <= 2 ? std::min<int64_t>(keys, int64_t{1} << 8 * width) : keys) + 1;
}

// The slot, of `count`, where the search for a hash starts.
DEVICE inline int64_t home_slot(uint64_t hash, int64_t count) {
  return static_cast<int64_t>(static_cast<unsigned __int128>(hash) * static_cast<uint64_t>(count) >> 64);
}

DEVICE inline int64_t next_slot(int64_t slot, int64_t count) { return slot + 1 == count ? 0 : slot + 1; }

// A table in memory that starts as all ones. Each row has a stretch of its own: `count` slots, and one more that is 0
// if the row holds the key that equals kVacant.
template <class Word>
struct KeyTable {
  static constexpr Word kEmptyKey = ~Word{0};

  struct Insertion {
    int64_t slot;  // kNoSlot for a NaN.
    bool is_repeat;
  };

  Word* slots = nullptr;
  int64_t count;
  uint64_t seed;
  KeyRule rule;

  KeyTable(const Call* call, int64_t keys_per_row)
      : count(slots_for(keys_per_row, type_width(call->type))), seed(call->seed), rule(key_rule(call->type)) {}

  int64_t row_size() const { return count + 1; }

  // Without the fold, keys that differ only in their top bits, as whole doubles do, crowd together under some seeds.
  DEVICE int64_t home(uint64_t key) const { return home_slot(mix64(key ^ key >> 32, seed), count); }

  DEVICE Insertion insert(int64_t row, Word key) const {
    if (is_nan(key, rule)) return {kNoSlot, false};
    key = canonical(key, rule);
    int64_t start = row * (count + 1);
    if (key == kEmptyKey) return {start + count, Atomic<Word>(slots[start + count]).claim(kEmptyKey, 0) != kEmptyKey};
    for (int64_t slot = home(key);; slot = next_slot(slot, count)) {
      Word held = Atomic<Word>(slots[start + slot]).claim(kEmptyKey, key);
      if (held == kEmptyKey || held == key) return {start + slot, held == key};
    }
  }

  // The key's slot, or kNoSlot. A NaN is never inserted, so it is never found.
  DEVICE int64_t find(int64_t row, Word key) const {
    key = canonical(key, rule);
    int64_t start = row * (count + 1);
    if (key == kEmptyKey) return slots[start + count] == kEmptyKey ? kNoSlot : start + count;
    for (int64_t slot = home(key);; slot = next_slot(slot, count)) {
      Word held = slots[start + slot];
      if (held == key) return start + slot;
      if (held == kEmptyKey) return kNoSlot;
    }
  }
};

}  // namespace onnx_ops
