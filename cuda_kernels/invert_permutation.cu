// InvertPermutation: a scatter into zeros, and one pass to check it. A repeated value leaves some place
// unwritten, and so a zero that is not where the lane's first element points.
#include "device.cuh"
#include "ops.h"

namespace onnx_ops {

template <class Key>
struct Permutations {
  const Key* x;
  Lanes lanes;
  int type;

  // A vector is spared the 64-bit divisions, which are slow on a GPU.
  DEVICE int64_t row(int64_t position) const {
    return lanes.outer * lanes.inner == 1 ? position : position / lanes.inner % lanes.length;
  }

  // The position that the element at `position` points to, or -1 if it is no index.
  DEVICE int64_t target(int64_t position) const {
    int64_t index = key_to_index(x[position], type, lanes.length);
    return index == lanes.length ? -1 : position + (index - row(position)) * lanes.inner;
  }
};

template <class Key>
bool scatter_and_check(Device& device, Permutations<Key> input, int64_t size, Key* y) {
  Buffer<uint32_t> flag(device, 1, 0);
  uint32_t* invalid = flag.data();
  device.fill_bytes(y, 0, size * sizeof(Key));
  for_each(device, size, [=] DEVICE(int64_t position) {
    int64_t target = input.target(position);
    if (target < 0) Atomic<uint32_t>(*invalid).store(1);
    else y[target] = static_cast<Key>(integer_to_key(input.row(position), input.type));
  });
  for_each(device, size, [=] DEVICE(int64_t position) {
    if (y[position] == 0 && input.target(position - input.row(position) * input.lanes.inner) != position)
      Atomic<uint32_t>(*invalid).store(1);
  });
  return !device.read(invalid);
}

template <class Key>
void report_first_fault(Device& device, Permutations<Key> input, int64_t size) {
  Buffer<uint64_t> buffer(device, size + 1, 0xFF);
  uint64_t *first_to_point_at = buffer.data(), *first_fault = buffer.data() + size;
  for_each(device, size, [=] DEVICE(int64_t position) {
    int64_t target = input.target(position);
    if (target >= 0) Atomic<uint64_t>(first_to_point_at[target]).lower_to(position);
  });
  for_each(device, size, [=] DEVICE(int64_t position) {
    int64_t target = input.target(position);
    if (target < 0 || first_to_point_at[target] != static_cast<uint64_t>(position))
      Atomic<uint64_t>(*first_fault).lower_to(position);
  });
  int64_t position = std::min<uint64_t>(device.read(first_fault), size - 1);
  fail_permutation(device.call, position, device.read(input.x + position));
}

template <class Key>
struct InvertPermutation {
  static void run(Device& device) {
    Call* call = device.call;
    Permutations<Key> input{elements<Key>(call->inputs[0]), call->lanes, call->type};
    int64_t size = call->inputs[0].size;
    void* y;
    require(output_like_input(call, &y));
    if (size == 0) return;
    if (!can_hold_indices(call->type, call->lanes.length) ||
        !scatter_and_check(device, input, size, static_cast<Key*>(y)))
      report_first_fault(device, input, size);
  }
};

int invert_permutation(Call* call) { return run_by_width<InvertPermutation>(call); }

}  // namespace onnx_ops
