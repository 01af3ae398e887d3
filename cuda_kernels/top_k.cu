// TopK: the choice of a method, and the two for short lanes. No method waits for the stream.
#include "top_k.cuh"

#include "ops.h"
#include "sorting_network.cuh"

namespace onnx_ops {

constexpr int kMaxTournamentLength = kTileItems * kWarpSize, kMaxTournamentK = 16;

// The indices that won each round, for each of a block's lanes. The padding avoids bank conflicts.
struct Winners {
  uint8_t indices[Block::kThreads][kMaxTournamentK + 4];
};

// One thread's neighbouring elements of a lane, lowest first.
template <class Word>
struct Contenders {
  Word ordinals[kTileItems];
  uint32_t items;  // Four bits for each ordinal say which of the thread's elements it is.

  // An odd-even transposition sort. It swaps only neighbours, so it is stable without comparing indices.
  __device__ void sort(int count) {
    uint32_t origins[kTileItems];
    unrolled<kTileItems>([&](int item) {
      origins[item] = item;
      if (item >= count) ordinals[item] = ~Word{0};
    });
    unrolled<kTileItems>([&](int pass) {
      unrolled<kTileItems - 1>([&](int low) {
        if ((low ^ pass) & 1) return;
        Word one = ordinals[low], other = ordinals[low + 1];
        uint32_t origin = origins[low], other_origin = origins[low + 1];
        bool swaps = other < one;
        ordinals[low] = swaps ? other : one, ordinals[low + 1] = swaps ? one : other;
        origins[low] = swaps ? other_origin : origin, origins[low + 1] = swaps ? origin : other_origin;
      });
    });
    items = 0;
    unrolled<kTileItems>([&](int item) { items |= origins[item] << 4 * item; });
  }

  // Removes the lowest, and returns which element it was.
  __device__ int pop() {
    unrolled<kTileItems - 1>([&](int item) { ordinals[item] = ordinals[item + 1]; });
    ordinals[kTileItems - 1] = ~Word{0};
    int item = items & 15;
    items >>= 4;
    return item;
  }
};

template <class Word>
struct TopK {
  // A group of threads within a warp shares each lane. In each of k rounds they find the lowest element that is left.
  static void tournament(Call* call, TopLanes top) {
    int length = top.lanes.length, k = top.k, bits = ceil_log2(ceil_div(length, kTileItems));
    int block_lanes = Block::kThreads >> bits;
    for_each_block<Winners>(call, ceil_div(top.count(), block_lanes), [=] __device__(Block block, Winners& winners) {
      int threads = 1 << bits, member = threadIdx.x & (threads - 1), first = member * kTileItems;
      int64_t lane = block.index * block_lanes + (threadIdx.x >> bits);
      int stop = lane < top.count() ? length : 0, left = lesser(stop - first, kTileItems);
      uint32_t own_bit = 1u << threadIdx.x % kWarpSize, earlier_members = own_bit - (own_bit >> member);
      uint8_t* won = winners.indices[threadIdx.x >> bits];
      Contenders<Word> own;
      top.load(lane, first, 1, stop, own.ordinals);
      own.sort(left);
      for (int round = 0; round < k; round++) {
        Word lowest = own.ordinals[0];
        unrolled<5>([&](int step) {
          if (step < bits) lowest = lesser(lowest, __shfl_xor_sync(kWholeWarp, lowest, 1 << step));
        });
        bool has_lowest = left > 0 && own.ordinals[0] == lowest;
        bool is_first = !(__ballot_sync(kWholeWarp, has_lowest) & earlier_members);
        if (has_lowest && is_first) won[round] = first + own.pop(), left--;
      }
      __syncwarp();
      for (int round = member; stop && round < k; round += threads) {
        int place = top.is_sorted ? round : 0;
#pragma unroll 1
        for (int other = 0; !top.is_sorted && other < k; other++) place += won[other] < won[round];
        top.write(lane, place, won[round]);
      }
    });
  }

  // Sorts each lane within one block. For a result in input order, a second sort puts the first k back in that order.
  static void sort_whole_lanes(Call* call, TopLanes top) {
    using Network = SortingNetwork<Word>;
    static_assert(Network::kPerThread == kTileItems);
    int length = top.lanes.length, k = top.k, bits = ceil_log2(ceil_div(length, kTileItems));
    int block_lanes = Block::kThreads >> bits;
    for_each_block<Network>(call, ceil_div(top.count(), block_lanes), [=] __device__(Block block, Network& network) {
      int threads = 1 << bits, member = threadIdx.x & (threads - 1), first = (threadIdx.x - member) * kTileItems;
      int64_t lane = block.index * block_lanes + (threadIdx.x >> bits);
      int stop = lane < top.count() ? length : 0;
      Word ordinals[kTileItems];
      typename Network::Item items[kTileItems];
      top.load(lane, member, threads, stop, ordinals);
      unrolled<kTileItems>([&](int item) {
        uint32_t index = item * threads + member;
        items[item] = {index < stop ? ordinals[item] : ~Word{0}, index};
      });
#pragma unroll 1
      for (int sorts = top.is_sorted ? 1 : 2; sorts; sorts--) {
        network.sort(items, threads);
        unrolled<kTileItems>([&](int item) { items[item].ordinal = member * kTileItems + item >= k; });
      }
      for (int place = member; stop && place < k; place += threads)
        top.write(lane, place, network[first + place].index);
    });
  }

  // Sorting a whole lane costs more for each element than filtering it, but several short lanes can share a block.
  static void run(Call* call, const TopLanes& top) {
    int64_t length = top.lanes.length, longest_sorted = top.k > Block::kThreads ? kTileLength : kTileLength / 4;
    if (length <= kMaxTournamentLength && top.k <= kMaxTournamentK) tournament(call, top);
    else if (length <= longest_sorted) sort_whole_lanes(call, top);
    else if (top.k <= kMaxFilteredK) top_k_by_filter(call, top);
    else top_k_by_threshold(call, top);
  }
};

void top_k(Call* call) {
  void *values, *indices = nullptr;
  require(resized_output(call, 0, call->length, &values) &&
          (!wants(call, TOP_K_INDICES) || resized_output(call, TOP_K_INDICES, call->length, &indices)));
  if (call->inputs[0].size == 0 || call->length == 0) return;
  require_positions_for(call, call->lanes.length);
  bool is_largest = call->attributes.largest, is_sorted = call->attributes.sorted;
  by_word<TopK>(call, TopLanes{Keys(call->inputs[0]), call->lanes, call->length, is_largest, is_sorted, values,
                               static_cast<int64_t*>(indices)});
}

}  // namespace onnx_ops
