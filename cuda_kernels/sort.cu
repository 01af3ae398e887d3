// Sort: a bitonic sorting network for short lanes, and a radix sort for long ones. Sort::run picks between them.
//
// Both sort the elements' ordinals (contract/keys.h), and both are stable. They leave each lane's values in order and,
// if the node wants them, the index that each value had in its lane.
#include "algorithms.cuh"
#include "keys.cuh"
#include "ops.h"

namespace onnx_ops {

// The input and the outputs of a sort. An element is addressed by its lane and its index in that lane.
struct SortedLanes {
  Keys x;
  Lanes lanes;
  bool is_descending;
  void* values;
  int64_t* indices;  // May be NULL.

  __host__ __device__ int64_t count() const { return lanes.outer * lanes.inner; }

  __device__ int64_t position(int64_t lane, int64_t index) const {
    if (lanes.inner == 1) return lane * lanes.length + index;
    return (lane / lanes.inner * lanes.length + index) * lanes.inner + lane % lanes.inner;
  }

  // A descending sort inverts the ordinals. Reversing the result instead would also reverse the ties.
  __device__ uint64_t directed(uint64_t ordinal) const { return is_descending ? ordinal ^ x.all_bits() : ordinal; }
  __device__ uint64_t ordinal(int64_t lane, int64_t index) const { return directed(x.ordinal(position(lane, index))); }

  // Writes element `index` of a sorted lane: `key`, which was at index `source` in the input.
  __device__ void write(int64_t lane, int64_t index, int64_t source, uint64_t key) const {
    int64_t target = position(lane, index);
    x.store(values, target, key);
    if (indices) indices[target] = source;
  }

  __device__ void write_from_input(int64_t lane, int64_t index, int64_t source) const {
    write(lane, index, source, x[position(lane, source)]);
  }

  // Recovers the key from its ordinal, which saves a scattered read of the input. A floating-point zero or NaN is still
  // read, since its ordinal has lost the sign or the payload.
  __device__ void write_from_ordinal(int64_t lane, int64_t index, int64_t source, uint64_t ordinal) const {
    ordinal = directed(ordinal);
    uint64_t key = from_ordinal(ordinal, x.rule);
    if (x.rule.reversed && (key == 0 || is_nan(key, x.rule))) write_from_input(lane, index, source);
    else write(lane, index, source, key);
  }
};

constexpr int kMaxShortLane = 2048;

// A block's shared memory: one or more lanes, each padded to a power of two. For lanes of length 3:
//
//   ordinals  [ a0 a1 a2 max | b0 b1 b2 max | ... ]
//   indices   [ 0  1  2  3   | 0  1  2  3   | ... ]
//
// Padding has the highest ordinal and a higher index than any element, so it sorts last.
template <class Word>
struct SortTile {
  Word ordinals[kMaxShortLane];
  uint16_t indices[kMaxShortLane];

  // Puts two items in ascending order. Their indices break ties, which makes the network stable.
  __device__ void compare_exchange(int low, int high) {
    Word left = ordinals[low], right = ordinals[high];
    uint16_t left_index = indices[low], right_index = indices[high];
    if (left < right || (left == right && left_index < right_index)) return;
    ordinals[low] = right, ordinals[high] = left;
    indices[low] = right_index, indices[high] = left_index;
  }
};

template <class Word>
struct Sort {
  // Sorts each lane within one block. The pairs of one step are disjoint and never cross a lane, and a barrier follows
  // each step.
  static void bitonic_sort(Call* call, SortedLanes sorted) {
    int bits = ceil_log2(sorted.lanes.length), padded = 1 << bits;
    int tile_size = std::max(padded, 2 * Block::kThreads), tile_lanes = tile_size / padded;
    int64_t blocks = ceil_div(sorted.count(), tile_lanes);
    for_each_block<SortTile<Word>>(call, blocks, [=] __device__(Block block, SortTile<Word>& tile) {
      auto lane_of = [&](int item) { return block.index * tile_lanes + (item >> bits); };
      auto index_in_lane = [&](int item) { return item & (padded - 1); };
      auto exists = [&](int item) {
        return lane_of(item) < sorted.count() && index_in_lane(item) < sorted.lanes.length;
      };
      block.each(tile_size, [&](int item) {
        tile.ordinals[item] = exists(item) ? sorted.ordinal(lane_of(item), index_in_lane(item)) : ~Word{0};
        tile.indices[item] = index_in_lane(item);
      });
      // Merge sorted runs in pairs. The first step of a merge compares mirrored items, so every run can ascend.
      for (int run = 1; run < padded; run *= 2)
        for (int gap = run; gap; gap /= 2)
          block.each(tile_size / 2, [&](int pair) {
            int low = 2 * pair - (pair & (gap - 1));
            tile.compare_exchange(low, low ^ (gap == run ? 2 * run - 1 : gap));
          });
      block.each(tile_size, [&](int item) {
        if (!exists(item)) return;
        sorted.write_from_ordinal(lane_of(item), index_in_lane(item), tile.indices[item], tile.ordinals[item]);
      });
    });
  }

  // Sorts all elements by value and then, stably, by lane. Each pass uses the whole GPU, however few the lanes are.
  static void radix_sort(Call* call, SortedLanes sorted) {
    int64_t size = sorted.count() * sorted.lanes.length;
    require_positions_for(call, size);
    Position length = sorted.lanes.length;
    RadixSorter<Word> sorter(call, size);
    Word* ordinals = sorter.ordinals();
    Position* positions = sorter.positions();
    for_each(call, size, [=] __device__(Position i) {
      ordinals[i] = sorted.ordinal(i / length, i % length);
      positions[i] = i;
    });
    sorter.sort(8 * sorted.x.width);
    ordinals = sorter.ordinals(), positions = sorter.positions();
    if (sorted.count() == 1)
      return for_each(call, size, [=] __device__(int64_t i) {
        sorted.write_from_ordinal(0, i, positions[i], ordinals[i]);
      });

    for_each(call, size, [=] __device__(int64_t i) { ordinals[i] = positions[i] / length; });
    sorter.sort(ceil_log2(sorted.count()));
    positions = sorter.positions();
    for_each(call, size, [=] __device__(Position i) {
      sorted.write_from_input(i / length, i % length, positions[i] % length);
    });
  }

  static void run(Call* call, SortedLanes sorted) {
    if (sorted.lanes.length <= kMaxShortLane) bitonic_sort(call, sorted);
    else radix_sort(call, sorted);
  }
};

void sort_lanes(Call* call, const Keys& x, Lanes lanes, bool is_descending, void* values, int64_t* indices) {
  by_word<Sort>(call, SortedLanes{x, lanes, is_descending, values, indices});
}

void sort(Call* call) {
  const Tensor& x = call->inputs[0];
  void *values, *indices = nullptr;
  require(output_like_input(call, &values) &&
          (!wants(call, SORT_INDICES) || call->host->make_output(call, SORT_INDICES, x.shape, x.rank, &indices)));
  if (x.size == 0) return;
  sort_lanes(call, Keys(x), call->lanes, call->attributes.descending, values, static_cast<int64_t*>(indices));
}

}  // namespace onnx_ops
