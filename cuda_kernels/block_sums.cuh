// Prefix sums across the threads of a block, and the histogram that a radix select builds on them.
#pragma once

#include "device.cuh"

namespace onnx_ops {

constexpr int kWarps = Block::kThreads / kWarpSize;

// This object is in shared memory. All threads must call `scan`, with a barrier between one call and the next.
class BlockSum {
 public:
  struct Sums {
    uint32_t before, total;
  };

  // Returns the sum of `own` over the threads before this one, and over all of them.
  __device__ Sums scan(uint32_t own) {
    int warp = threadIdx.x / kWarpSize, place = threadIdx.x % kWarpSize;
    uint32_t through = own;
    unrolled<5>([&](int step) {
      uint32_t lower = __shfl_up_sync(kWholeWarp, through, 1 << step);
      if (place >= 1 << step) through += lower;
    });
    if (place == kWarpSize - 1) warp_totals_[warp] = through;
    __syncthreads();
    Sums sums{through - own, 0};
    unrolled<kWarps>([&](int other) {
      sums.total += warp_totals_[other];
      if (other < warp) sums.before += warp_totals_[other];
    });
    return sums;
  }

 private:
  uint32_t warp_totals_[kWarps];
};

// A digit, and how many of the counted items have a lower one and how many have this one.
struct CountedDigit {
  uint32_t digit, below, equal;
};

// Finds where a rank falls in a histogram. This object is in shared memory.
class DigitFinder {
 public:
  // Returns the digit of the `rank`th lowest item, counting from 1, and zeroes the counts. All threads must call it.
  template <int kDigits>
  __device__ CountedDigit find(uint32_t (&counts)[kDigits], uint32_t rank) {
    constexpr int kOwn = kDigits / Block::kThreads;
    uint32_t own[kOwn], own_total = 0, first = threadIdx.x * kOwn;
    unrolled<kOwn>([&](int i) {
      own_total += own[i] = counts[first + i];
      counts[first + i] = 0;
    });
    uint32_t below = sum_.scan(own_total).before;
    if (below < rank && rank <= below + own_total)
      unrolled<kOwn>([&](int i) {
        if (below < rank && rank <= below + own[i]) found_ = {first + i, below, own[i]};
        below += own[i];
      });
    __syncthreads();
    return found_;
  }

 private:
  BlockSum sum_;
  CountedDigit found_;
};

}  // namespace onnx_ops
