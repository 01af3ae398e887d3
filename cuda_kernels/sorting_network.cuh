// A bitonic sorting network for one block. It sorts each group of neighbouring threads' items, in their registers.
//
// Sorted runs are merged in pairs. The first step of a merge compares mirrored items, so that every run can ascend. The
// two items of a comparison meet within a thread if they are close, else by a warp shuffle, else in shared memory.
#pragma once

#include "device.cuh"

namespace onnx_ops {

// This object is the block's shared memory.
template <class Word>
class SortingNetwork {
 public:
  static constexpr int kPerThread = 8, kItems = kPerThread * Block::kThreads;

  // The items of a group must have different indices. These break ties, which makes the sort stable.
  struct Item {
    Word ordinal;
    uint32_t index;

    __device__ bool precedes(Item other) const {
      if (sizeof(Word) == 4) return (uint64_t{ordinal} << 32 | index) < (uint64_t{other.ordinal} << 32 | other.index);
      return (ordinal < other.ordinal) | (ordinal == other.ordinal) & (index < other.index);
    }
  };

  // Sorts the items of each group of `threads`, which is a power of two. All threads must call it.
  __device__ void sort(Item (&own)[kPerThread], int threads) {
    merge_within_thread<1, true>(own);
    merge_within_thread<2, true>(own);
    merge_within_thread<4, true>(own);
    for (int run = 1; run < threads; run *= 2) {
      step_across_threads<true>(own, run);
      for (int gap = run / 2; gap; gap /= 2) step_across_threads<false>(own, gap);
      merge_within_thread<kPerThread / 2, false>(own);
    }
    share(own);
  }

  // Returns an item of the result. The groups follow each other.
  __device__ Item operator[](unsigned item) const { return shared(item / kPerThread, item % kPerThread); }

 private:
  template <int kGap, bool kIsMirrored>
  __device__ static void merge_within_thread(Item (&own)[kPerThread]) {
    unrolled<kPerThread>([&](int low) {
      if (low & kGap) return;
      int high = low ^ (kIsMirrored ? 2 * kGap - 1 : kGap);
      Item one = own[low], other = own[high];
      bool is_in_order = one.precedes(other);
      own[low] = is_in_order ? one : other;
      own[high] = is_in_order ? other : one;
    });
    if constexpr (kGap > 1) merge_within_thread<kGap / 2, false>(own);
  }

  template <bool kIsMirrored>
  __device__ void step_across_threads(Item (&own)[kPerThread], int gap) {
    int partner = threadIdx.x ^ (kIsMirrored ? 2 * gap - 1 : gap);
    Item theirs[kPerThread];
    if (gap < kWarpSize) {
      unrolled<kPerThread>([&](int item) {
        theirs[item] = {__shfl_sync(kWholeWarp, own[item].ordinal, partner),
                        __shfl_sync(kWholeWarp, own[item].index, partner)};
      });
    } else {
      share(own);
      unrolled<kPerThread>([&](int item) { theirs[item] = shared(partner, item); });
      __syncthreads();
    }
    bool keeps_higher = threadIdx.x & gap;
    unrolled<kPerThread>([&](int item) {
      Item other = theirs[kIsMirrored ? kPerThread - 1 - item : item];
      own[item] = own[item].precedes(other) == keeps_higher ? other : own[item];
    });
  }

  __device__ void share(const Item (&own)[kPerThread]) {
    unrolled<kPerThread>([&](int item) {
      ordinals_[item][threadIdx.x] = own[item].ordinal;
      indices_[item][threadIdx.x] = own[item].index;
    });
    __syncthreads();
  }

  __device__ Item shared(int thread, int item) const { return {ordinals_[item][thread], indices_[item][thread]}; }

  // The padding avoids bank conflicts when the result is read in order.
  Word ordinals_[kPerThread][Block::kThreads + 16 / sizeof(Word)];
  uint32_t indices_[kPerThread][Block::kThreads + 4];
};

}  // namespace onnx_ops
