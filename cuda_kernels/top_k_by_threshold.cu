// TopK for a large k: a radix select finds each lane's kth ordinal, one digit in each pass over the input. The elements
// below that threshold, and the first that equal it, are then copied in input order, and sorted if the node asks.
#include "block_sums.cuh"
#include "top_k.cuh"

namespace onnx_ops {

struct DigitCounts {
  static constexpr int kBits = 11, kDigits = 1 << kBits;
  uint32_t counts[kDigits];
};

// What is known so far of a lane's kth ordinal. It starts as zeros.
template <class Word>
struct Threshold {
  DigitCounts next_digit;
  Word ordinal;    // Its leading digits.
  uint32_t below;  // How many elements have lower leading digits.
};

// How many elements are below the threshold, and how many equal it.
struct Passing {
  uint32_t below, equal;
};

struct TwoBlockSums {
  BlockSum below, equal;

  __device__ Passing total(Passing own) { return {below.scan(own.below).total, equal.scan(own.equal).total}; }
};

template <class Word>
struct TopKByThreshold {
  // Calls visit(ordinal) for this thread's share of a span.
  template <class Visit>
  __device__ static void read(const TopLanes& top, Spans::Span span, Visit visit) {
#pragma unroll 1
    for (int64_t first = span.first + threadIdx.x; first < span.stop; first += kTileLength) {
      Word ordinals[kTileItems];
      top.load(span.lane, first, Block::kThreads, span.stop, ordinals);
      int room = lesser<int64_t>(span.stop - first, kTileLength);
      unrolled<kTileItems>([&](int item) {
        if (item * Block::kThreads < room) visit(ordinals[item]);
      });
    }
  }

  // Settles the bits of each threshold that are set in `open` and not below `shift`.
  static void find_digit(Call* call, TopLanes top, Spans spans, Threshold<Word>* thresholds, Word open, int shift) {
    for_each_block<DigitCounts>(call, spans.count(), [=] __device__(Block block, DigitCounts& own) {
      Spans::Span span = spans.of(block);
      Threshold<Word>& threshold = thresholds[span.lane];
      Word settled = threshold.ordinal;
      block.each(DigitCounts::kDigits, [&](int digit) { own.counts[digit] = 0; });
      read(top, span, [&](Word ordinal) {
        if ((ordinal ^ settled) <= open) SharedAtomic<uint32_t>(own.counts[(ordinal & open) >> shift]).add(1);
      });
      __syncthreads();
      block.each(DigitCounts::kDigits, [&](int digit) {
        if (own.counts[digit]) Atomic<uint32_t>(threshold.next_digit.counts[digit]).add(own.counts[digit]);
      });
    });
    for_each_block<DigitFinder>(call, top.count(), [=] __device__(Block block, DigitFinder& finder) {
      Threshold<Word>& threshold = thresholds[block.index];
      CountedDigit found = finder.find(threshold.next_digit.counts, top.k - threshold.below);
      if (threadIdx.x == 0) threshold.ordinal |= Word{found.digit} << shift, threshold.below += found.below;
    });
  }

  static void count_passing(Call* call, TopLanes top, Spans spans, const Threshold<Word>* thresholds, Passing* counts) {
    for_each_block<TwoBlockSums>(call, spans.count(), [=] __device__(Block block, TwoBlockSums& sums) {
      Spans::Span span = spans.of(block);
      Word threshold = thresholds[span.lane].ordinal;
      Passing own{};
      read(top, span, [&](Word ordinal) { own.below += ordinal < threshold, own.equal += ordinal == threshold; });
      Passing total = sums.total(own);
      if (threadIdx.x == 0) counts[span.lane * spans.per_lane + span.number] = total;
    });
  }

  struct CopiedTile {
    TwoBlockSums earlier_spans;
    BlockSum sum;
    uint16_t chosen[kTileLength];
  };

  // A tile's chosen elements are first listed in shared memory, so that neighbouring threads write neighbours.
  static void copy_passing(Call* call, TopLanes top, Spans spans, const Threshold<Word>* thresholds,
                           const Passing* counts) {
    for_each_block<CopiedTile>(call, spans.count(), [=] __device__(Block block, CopiedTile& shared) {
      Spans::Span span = spans.of(block);
      Word threshold = thresholds[span.lane].ordinal;
      uint32_t ties = top.k - thresholds[span.lane].below;
      Passing earlier{};
      for (int64_t number = threadIdx.x; number < span.number; number += Block::kThreads) {
        Passing count = counts[span.lane * spans.per_lane + number];
        earlier.below += count.below, earlier.equal += count.equal;
      }
      earlier = shared.earlier_spans.total(earlier);
      uint32_t written = earlier.below + lesser(earlier.equal, ties), ties_left = ties - lesser(earlier.equal, ties);
      for (int64_t tile = span.first; tile < span.stop; tile += kTileLength) {
        int first = threadIdx.x * kTileItems, room = lesser<int64_t>(span.stop - tile, kTileLength) - first;
        Word ordinals[kTileItems];
        top.load(span.lane, tile + first, 1, span.stop, ordinals);
        // One sum serves both counts: those below the threshold in its low half, and the ties in its high half.
        auto weight = [&](int item) -> uint32_t {
          return item >= room || ordinals[item] > threshold ? 0 : ordinals[item] < threshold ? 1 : 1 << 16;
        };
        auto chosen_of = [&](uint32_t sum) { return (sum & 0xFFFF) + lesser(sum >> 16, ties_left); };
        uint32_t own = 0;
        unrolled<kTileItems>([&](int item) { own += weight(item); });
        BlockSum::Sums sums = shared.sum.scan(own);
        uint32_t sum = sums.before, count = chosen_of(sums.total);
        if (own)
          unrolled<kTileItems>([&](int item) {
            uint32_t slot = chosen_of(sum);
            if (chosen_of(sum += weight(item)) > slot) shared.chosen[slot] = first + item;
          });
        __syncthreads();
        for (int slot = threadIdx.x; slot < count; slot += Block::kThreads)
          top.write(span.lane, written + slot, tile + shared.chosen[slot]);
        written += count, ties_left -= lesser(sums.total >> 16, ties_left);
      }
    });
  }

  static void run(Call* call, const TopLanes& top) {
    Spans spans(call, top.count(), top.lanes.length, kTileLength);
    Buffer<Threshold<Word>> thresholds(call, top.count(), 0);
    for (int bits = 8 * top.x.width; bits > 0; bits -= DigitCounts::kBits) {
      Word open = UINT64_MAX >> (64 - bits);
      find_digit(call, top, spans, thresholds.data(), open, std::max(bits - DigitCounts::kBits, 0));
    }
    Buffer<Passing> counts(call, spans.per_lane > 1 ? spans.count() : 0);
    if (counts.data()) count_passing(call, top, spans, thresholds.data(), counts.data());
    copy_passing(call, top, spans, thresholds.data(), counts.data());
  }
};

void top_k_by_threshold(Call* call, const TopLanes& top) {
  if (!top.is_sorted) return by_word<TopKByThreshold>(call, top);
  if (top.k == top.lanes.length) return sort_lanes(call, top.x, top.lanes, top.is_largest, top.values, top.indices);
  int64_t size = top.count() * top.k, inner = top.lanes.inner, lane_size = top.k * inner;
  Buffer<char> values(call, size * top.x.width);
  Buffer<int64_t> indices(call, top.indices ? size : 0);
  TopLanes chosen = top;
  chosen.values = values.data(), chosen.indices = indices.data();
  by_word<TopKByThreshold>(call, chosen);
  Lanes lanes{top.lanes.outer, top.k, inner};
  sort_lanes(call, Keys(values.data(), call->type), lanes, top.is_largest, top.values, top.indices);
  // The sort's indices are places among the chosen.
  int64_t *places = top.indices, *sources = indices.data();
  for_each(call, places ? size : 0, [=] __device__(int64_t i) {
    places[i] = sources[i - i % lane_size + places[i] * inner + i % inner];
  });
}

}  // namespace onnx_ops
