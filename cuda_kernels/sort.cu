// Sort. Short lanes are sorted within a block's shared memory, and long ones all together by radix.
#include "algorithms.cuh"
#include "ops.h"

namespace onnx_ops {

inline int bits_to_count(int64_t count) {
  int bits = 0;
  while (int64_t{1} << bits < count) bits++;
  return bits;
}

// An element is known by its lane and its place in that lane.
struct SortedLanes {
  Keys x;
  Lanes lanes;
  bool is_descending;
  void* values;
  int64_t* indices;  // May be NULL.

  ANYWHERE int64_t count() const { return lanes.outer * lanes.inner; }

  DEVICE int64_t position(int64_t lane, int64_t index) const {
    if (lanes.inner == 1) return lane * lanes.length + index;
    return (lane / lanes.inner * lanes.length + index) * lanes.inner + lane % lanes.inner;
  }

  // Turning the ordinals over, and not the result, keeps ties in their order.
  DEVICE uint64_t directed(uint64_t ordinal) const { return is_descending ? ordinal ^ x.all_bits() : ordinal; }
  DEVICE uint64_t ordinal(int64_t lane, int64_t index) const { return directed(x.ordinal(position(lane, index))); }

  DEVICE void write(int64_t lane, int64_t index, int64_t source, uint64_t key) const {
    int64_t target = position(lane, index);
    x.store(values, target, key);
    if (indices) indices[target] = source;
  }

  DEVICE void move(int64_t lane, int64_t index, int64_t source) const {
    write(lane, index, source, x[position(lane, source)]);
  }

  // Spares a scattered read, unless the ordinal has lost bits: a zero's sign, or a NaN's payload.
  DEVICE void restore(int64_t lane, int64_t index, int64_t source, uint64_t ordinal) const {
    ordinal = directed(ordinal);
    uint64_t key = from_ordinal(ordinal, x.rule);
    if (x.rule.reversed && (key == 0 || is_nan(key, x.rule))) move(lane, index, source);
    else write(lane, index, source, key);
  }
};

constexpr int kMaxShortLane = 2048;

template <class Word>
struct SortTile {
  Word ordinals[kMaxShortLane];
  uint16_t indices[kMaxShortLane];

  // The places break ties, which makes the network stable.
  DEVICE void order(int low, int high) {
    Word left = ordinals[low], right = ordinals[high];
    uint16_t left_index = indices[low], right_index = indices[high];
    if (left < right || (left == right && left_index < right_index)) return;
    ordinals[low] = right, ordinals[high] = left;
    indices[low] = right_index, indices[high] = left_index;
  }
};

template <class Word>
struct Sort {
  // A bitonic network. Each lane is padded to a power of two, with elements that sort last.
  static void short_lanes(Call* call, SortedLanes sorted) {
    int bits = bits_to_count(sorted.lanes.length), padded = 1 << bits;
    int tile_size = std::max(padded, 2 * Block::kThreads), tile_lanes = tile_size / padded;
    int64_t blocks = ceil_div(sorted.count(), tile_lanes);
    for_each_block<SortTile<Word>>(call, blocks, [=] DEVICE(Block block, SortTile<Word>& tile) {
      auto lane_of = [&](int item) { return block.index * tile_lanes + (item >> bits); };
      auto index_of_item = [&](int item) { return item & (padded - 1); };
      auto exists = [&](int item) { return lane_of(item) < sorted.count() && index_of_item(item) < sorted.lanes.length; };
      block.each(tile_size, [&](int item) {
        tile.ordinals[item] = exists(item) ? sorted.ordinal(lane_of(item), index_of_item(item)) : ~Word{0};
        tile.indices[item] = index_of_item(item);
      });
      for (int run = 1; run < padded; run *= 2)
        for (int gap = run; gap; gap /= 2)
          block.each(tile_size / 2, [&](int pair) {
            int low = 2 * pair - (pair & (gap - 1));
            tile.order(low, low ^ (gap == run ? 2 * run - 1 : gap));
          });
      block.each(tile_size, [&](int item) {
        if (exists(item)) sorted.restore(lane_of(item), index_of_item(item), tile.indices[item], tile.ordinals[item]);
      });
    });
  }

  // Sorts all elements by value and then, stably, by lane. Each step uses the whole GPU, however few the lanes.
  static void long_lanes(Call* call, SortedLanes sorted) {
    int64_t size = call->inputs[0].size;
    require_positions_for(call, size);
    Position length = sorted.lanes.length;
    RadixSorter<Word> sorter(call, size);
    Word* ordinals = sorter.ordinals();
    Position* positions = sorter.positions();
    for_each(call, size, [=] DEVICE(Position i) {
      ordinals[i] = sorted.ordinal(i / length, i % length);
      positions[i] = i;
    });
    sorter.sort(8 * sorted.x.width);
    ordinals = sorter.ordinals(), positions = sorter.positions();
    if (sorted.count() == 1)
      return for_each(call, size, [=] DEVICE(int64_t i) { sorted.restore(0, i, positions[i], ordinals[i]); });

    for_each(call, size, [=] DEVICE(int64_t i) { ordinals[i] = positions[i] / length; });
    sorter.sort(bits_to_count(sorted.count()));
    positions = sorter.positions();
    for_each(call, size, [=] DEVICE(Position i) { sorted.move(i / length, i % length, positions[i] % length); });
  }

  static void run(Call* call, SortedLanes sorted) {
    if (sorted.lanes.length <= kMaxShortLane) short_lanes(call, sorted);
    else long_lanes(call, sorted);
  }
};

void sort(Call* call) {
  const Tensor& x = call->inputs[0];
  void *values, *indices = nullptr;
  require(output_like_input(call, &values) &&
          (!wants(call, SORT_INDICES) || call->host->make_output(call, SORT_INDICES, x.shape, x.rank, &indices)));
  if (x.size == 0) return;
  bool is_descending = call->attributes.descending;
  by_word<Sort>(call, SortedLanes{Keys(x), call->lanes, is_descending, values, static_cast<int64_t*>(indices)});
}

}  // namespace onnx_ops
