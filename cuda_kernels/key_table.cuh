// A set of keys in device memory: open addressing, filled by all threads at once.
#pragma once

#include <type_traits>

#include "device.cuh"

namespace onnx_ops {

// A table is at most half full, and narrow keys can't fill one larger than their range.
inline int64_t slots_for(int64_t keys, size_t width) {
  return 2 * (width <= 2 ? std::min<int64_t>(keys, int64_t{1} << 8 * width) : keys) + 1;
}

// The slot, of `count`, where the search for a hash starts.
DEVICE inline int64_t home_slot(uint64_t hash, int64_t count) {
  return static_cast<int64_t>(static_cast<unsigned __int128>(hash) * static_cast<uint64_t>(count) >> 64);
}

DEVICE inline int64_t next_slot(int64_t slot, int64_t count) { return slot + 1 == count ? 0 : slot + 1; }

// The part of the table that kernels take by value.
template <class Key>
struct KeySlots {
  using Word = std::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;
  static constexpr Word kVacant = ~Word{0};

  Word* slots;  // One more than `count`: the last is 0 if the key that equals kVacant is in the set.
  int64_t count;
  uint64_t seed;
  KeyRule rule;

  // Whether the key was there already.
  DEVICE bool insert(Key key) const {
    if (is_nan(key, rule)) return false;
    Word word = canonical(key, rule);
    if (word == kVacant) return Atomic<Word>(slots[count]).claim(kVacant, 0) != kVacant;
    for (int64_t slot = home_slot(mix64(word, seed), count);; slot = next_slot(slot, count)) {
      Word held = Atomic<Word>(slots[slot]).claim(kVacant, word);
      if (held == kVacant || held == word) return held == word;
    }
  }

  DEVICE bool contains(Key key) const {
    if (is_nan(key, rule)) return false;
    Word word = canonical(key, rule);
    if (word == kVacant) return slots[count] != kVacant;
    for (int64_t slot = home_slot(mix64(word, seed), count);; slot = next_slot(slot, count)) {
      Word held = slots[slot];
      if (held == kVacant || held == word) return held == word;
    }
  }
};

template <class Key>
class KeyTable {
 public:
  KeyTable(Device& device, int64_t keys)
      : memory_(device, slots_for(keys, sizeof(Key)) + 1, 0xFF),
        slots{memory_.data(), slots_for(keys, sizeof(Key)), device.call->seed, key_rule(device.call->type)} {}

 private:
  Buffer<typename KeySlots<Key>::Word> memory_;

 public:
  const KeySlots<Key> slots;
};

}  // namespace onnx_ops
