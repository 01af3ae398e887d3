// A view of a tensor's elements as keys, whatever their type. contract/keys.h defines keys and ordinals.
#pragma once

#include "device.cuh"

namespace onnx_ops {

// The width is a run-time value, so that one kernel serves every type. All threads take the same branch on it.
struct Keys {
  const void* data;
  int width;
  KeyRule rule;

  Keys(const void* data, int type) : data(data), width(type_width(type)), rule(key_rule(type)) {}
  explicit Keys(const Tensor& tensor) : Keys(tensor.data, tensor.type) {}

  __device__ uint64_t operator[](int64_t position) const { return load_key(data, position, width); }

  // The same in fewer instructions, for a kernel that knows its Word (see by_word).
  template <class Word>
  __device__ Word word(int64_t position) const {
    if (sizeof(Word) == 8 || width == 4) return static_cast<const Word*>(data)[position];
    return width == 2 ? static_cast<const uint16_t*>(data)[position] : static_cast<const uint8_t*>(data)[position];
  }

  // Returns an unsigned integer that sorts as the key's element does, and has no more bits than the element.
  template <class Word>
  __device__ Word ordinal_of(Word key) const {
    key = canonical(key, rule);
    return to_ordinal(key, rule) & all_bits();
  }

  __device__ uint64_t ordinal(int64_t position) const { return ordinal_of((*this)[position]); }

  __device__ uint64_t all_bits() const { return UINT64_MAX >> (64 - 8 * width); }

  // Copies one key to the host, for an error message. Waits for the stream.
  uint64_t read(Call* call, int64_t position) const {
    uint64_t key = 0;
    copy_to_host(call, &key, static_cast<const char*>(data) + position * width, width);
    return key;
  }

  // Writes a key to `target`, which is another tensor of this type.
  __device__ void store(void* target, int64_t position, uint64_t key) const {
    switch (width) {
      case 1: static_cast<uint8_t*>(target)[position] = key; break;
      case 2: static_cast<uint16_t*>(target)[position] = key; break;
      case 4: static_cast<uint32_t*>(target)[position] = key; break;
      default: static_cast<uint64_t*>(target)[position] = key;
    }
  }

  // Like store, for an element that other threads may write at the same time.
  __device__ void store_volatile(volatile void* target, int64_t position, uint64_t key) const {
    switch (width) {
      case 1: static_cast<volatile uint8_t*>(target)[position] = key; break;
      case 2: static_cast<volatile uint16_t*>(target)[position] = key; break;
      case 4: static_cast<volatile uint32_t*>(target)[position] = key; break;
      default: static_cast<volatile uint64_t*>(target)[position] = key;
    }
  }
};

inline int64_t total_size(const Call* call) {
  int64_t total = 0;
  for (int64_t index = 0; index < call->input_count; index++) total += call->inputs[index].size;
  return total;
}

// Runs `Op<Word>::run`. Word is the narrowest type that holds a key and that the atomics and the radix sort accept.
template <template <class> class Op, class... Arguments>
auto by_word(Call* call, Arguments... arguments) {
  return type_width(call->type) == 8 ? Op<uint64_t>::run(call, arguments...) : Op<uint32_t>::run(call, arguments...);
}

}  // namespace onnx_ops
