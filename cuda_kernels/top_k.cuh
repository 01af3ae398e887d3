// What TopK's methods share. top_k.cu picks among them.
//
// An element's rank is its ordinal (contract/keys.h), inverted if the largest are wanted, and then its index. No two
// ranks in a lane are equal, and the result is the k lowest, so it doesn't depend on the order in which they are met.
#pragma once

#include "keys.cuh"

namespace onnx_ops {

// A thread loads this many elements before it uses any, and a block so loads a tile.
constexpr int kTileItems = 8, kTileLength = kTileItems * Block::kThreads;

// The input and the outputs. An element is addressed by its lane and its index in that lane.
struct TopLanes {
  Keys x;
  Lanes lanes;
  int64_t k;
  bool is_largest, is_sorted;
  void* values;
  int64_t* indices;  // May be NULL.

  __host__ __device__ int64_t count() const { return lanes.outer * lanes.inner; }

  // Returns the flat position of a lane's first element, in a tensor whose lanes have `length` elements.
  __device__ int64_t start(int64_t lane, int64_t length) const {
    return lanes.inner == 1 ? lane * length : lane / lanes.inner * length * lanes.inner + lane % lanes.inner;
  }

  // Loads the ordinals at `first`, `first + step` and so on. Those from `stop` on have no meaning, and aren't read.
  template <class Word>
  __device__ __forceinline__ void load(int64_t lane, int64_t first, int step, int64_t stop,
                                       Word (&ordinals)[kTileItems]) const {
    int64_t position = start(lane, lanes.length) + first * lanes.inner, stride = step * lanes.inner;
    int room = stop > first ? lesser<int64_t>(stop - first, kTileLength) : 0;
    auto read = [&](auto* keys) {
      unrolled<kTileItems>([&](int item) { ordinals[item] = item * step < room ? keys[position + item * stride] : 0; });
    };
    if (sizeof(Word) == 8 || x.width == 4) read(static_cast<const Word*>(x.data));
    else if (x.width == 2) read(static_cast<const uint16_t*>(x.data));
    else read(static_cast<const uint8_t*>(x.data));
    Word inverted = is_largest ? x.all_bits() : 0;
    unrolled<kTileItems>([&](int item) { ordinals[item] = x.ordinal_of(ordinals[item]) ^ inverted; });
  }

  // Copies element `index` of a lane to `place` in its result. An ordinal has lost the bits of a zero or a NaN.
  __device__ void write(int64_t lane, int64_t place, int64_t index) const {
    int64_t target = start(lane, k) + place * lanes.inner;
    x.store(values, target, x[start(lane, lanes.length) + index * lanes.inner]);
    if (indices) indices[target] = index;
  }
};

// Splits each of `lane_count` lanes into spans of whole tiles, one for each block.
struct Spans {
  int64_t lane_count, lane_length, length, per_lane;

  // Makes enough spans to fill the GPU, but none that is shorter than `shortest`, other than a lane's last.
  Spans(Call* call, int64_t lane_count, int64_t lane_length, int64_t shortest)
      : lane_count(lane_count), lane_length(lane_length) {
    int64_t wanted = ceil_div(4 * device_attribute(call, cudaDevAttrMultiProcessorCount), lane_count);
    int64_t count = std::clamp<int64_t>(lane_length / shortest, 1, wanted);
    length = ceil_div(lane_length, count * kTileLength) * kTileLength;
    per_lane = ceil_div(lane_length, length);
  }

  int64_t count() const { return lane_count * per_lane; }

  struct Span {
    int64_t lane, number, first, stop;
  };

  // Neighbouring blocks take neighbouring lanes, which share cache lines if the axis is not the last.
  __device__ Span of(Block block) const {
    int64_t number = block.index / lane_count, first = number * length;
    return {block.index - number * lane_count, number, first, lesser(first + length, lane_length)};
  }
};

constexpr int kMaxFilteredK = 1024;

void top_k_by_filter(Call* call, const TopLanes& top);
void top_k_by_threshold(Call* call, const TopLanes& top);

// Sort's kernel. `indices` may be NULL.
void sort_lanes(Call* call, const Keys& x, Lanes lanes, bool is_descending, void* values, int64_t* indices);

}  // namespace onnx_ops
