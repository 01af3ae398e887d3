// TopK for a small k, in one pass over the input.
//
// Each block reads a span of a lane, and keeps in shared memory the elements whose rank is within a bound. When they
// threaten to fill it, a radix select drops the worst and tightens the bound, so soon few elements pass. The best k of
// each span then form a shorter lane for the next launch, until a lane is one span.
#include "block_sums.cuh"
#include "sorting_network.cuh"
#include "top_k.cuh"

namespace onnx_ops {

// An ordinal, and below it an index.
template <class Word>
using Rank = std::conditional_t<sizeof(Word) == 4, uint64_t, unsigned __int128>;

template <class Word>
__device__ Rank<Word> rank_of(Word ordinal, Position index) {
  return Rank<Word>{ordinal} << 32 | index;
}

__device__ inline int bit_length(uint64_t bits) { return 64 - __clzll(bits); }
__device__ inline int bit_length(unsigned __int128 bits) {
  return bits >> 64 ? 64 + bit_length(uint64_t(bits >> 64)) : bit_length(uint64_t(bits));
}

// The elements that may be among the best, in no order. This object is in shared memory. All threads must call each
// function but `rank`, and each of those ends with a barrier.
template <class Word>
class Candidates {
 public:
  static constexpr int kCapacity = sizeof(Word) == 4 ? 4096 : 3584, kDigitBits = 10, kDigits = 1 << kDigitBits;
  static constexpr Rank<Word> kNoBound = ~Rank<Word>{0};

  __device__ Rank<Word> rank(int slot) const { return rank_of(ordinals_[slot], indices_[slot]); }
  __device__ int count() const { return count_; }

  __device__ void start() {
    if (threadIdx.x == 0) count_ = 0;
    __syncthreads();
  }

  // Returns a bound that at least k of a tile's ranks are within, given each thread's lowest. Each warp vouches for an
  // equal share of the k. Call it only while there are no candidates, with a k of at most the number of threads.
  __device__ Rank<Word> first_bound(Rank<Word> lowest, int k) {
    int first = threadIdx.x / kWarpSize * kWarpSize, lower = 0;
    put(threadIdx.x, lowest);
    __syncwarp();
#pragma unroll 8
    for (int other = 0; other < kWarpSize; other++) lower += rank(first + other) < lowest;
    if (lower == (k - 1) / kWarps) put(Block::kThreads + threadIdx.x / kWarpSize, lowest);
    __syncthreads();
    Rank<Word> bound = 0;
    unrolled<kWarps>([&](int warp) {
      if (rank(Block::kThreads + warp) > bound) bound = rank(Block::kThreads + warp);
    });
    __syncthreads();
    return bound;
  }

  // Adds the ranks whose bits are set in `chosen`. Returns whether another tile might not fit.
  __device__ bool add(const Rank<Word> (&ranks)[kTileItems], uint32_t chosen) {
    int slot = 0;
    if (chosen) {
      slot = SharedAtomic<uint32_t>(count_).add(__popc(chosen));
      unrolled<kTileItems>([&](int item) {
        if (chosen >> item & 1) put(slot++, ranks[item]);
      });
    }
    return __syncthreads_or(slot > kCapacity - kTileLength);
  }

  // Keeps the best k, and perhaps more, up to `most` in all. Returns a bound that just those are within.
  __device__ Rank<Word> shrink(int k, int most) {
    int count = count_, kept = count, below = 0;
    Rank<Word> bound = kNoBound, open = kNoBound;  // `open` has the bits of the bound that are not yet settled.
    for (Rank<Word> differing = differing_bits(count); kept > most;) {
      // The bits that all candidates agree in need no pass.
      int high = bit_length(differing & open), shift = high > kDigitBits ? high - kDigitBits : 0;
      Rank<Word> lower_bits = (Rank<Word>{1} << shift) - 1, digit_bits = Rank<Word>{kDigits - 1} << shift & open;
      Rank<Word> settled = bound & ~open | rank(0) & open & ~digit_bits & ~lower_bits;
#pragma unroll 2
      for (int slot = threadIdx.x; slot < count; slot += Block::kThreads)
        if (Rank<Word> own = rank(slot); (own ^ bound) <= open)
          SharedAtomic<uint32_t>(counts_[uint32_t(own >> shift) % kDigits]).add(1);
      __syncthreads();
      CountedDigit found = finder_.find(counts_, k - below);
      below += found.below, kept = below + found.equal;
      bound = settled | Rank<Word>{found.digit} << shift | lower_bits, open = lower_bits;
    }
    close_gaps(count, kept, bound);
    return bound;
  }

 private:
  __device__ void put(int slot, Rank<Word> rank) { ordinals_[slot] = rank >> 32, indices_[slot] = rank; }

  // Returns the bits in which some two candidates differ. It also zeroes what `shrink` counts in.
  __device__ Rank<Word> differing_bits(int count) {
    Rank<Word> first = rank(0), differing = 0;
#pragma unroll 2
    for (int slot = threadIdx.x; slot < count; slot += Block::kThreads) differing |= rank(slot) ^ first;
    Word ordinal = differing >> 32;
    Position index = differing;
    unrolled<5>([&](int step) {
      ordinal |= __shfl_xor_sync(kWholeWarp, ordinal, 1 << step);
      index |= __shfl_xor_sync(kWholeWarp, index, 1 << step);
    });
    if (threadIdx.x % kWarpSize == 0) warp_differing_[threadIdx.x / kWarpSize] = rank_of(ordinal, index);
    if (threadIdx.x == 0) gaps_found_ = gaps_filled_ = 0;
    Block{}.each(kDigits, [&](int digit) { counts_[digit] = 0; });
    unrolled<kWarps>([&](int warp) { differing |= warp_differing_[warp]; });
    return differing;
  }

  // Moves the `kept` candidates that are within the bound to the front.
  __device__ void close_gaps(int count, int kept, Rank<Word> bound) {
    Block{}.each(kept, [&](int slot) {
      if (rank(slot) > bound) gaps_[SharedAtomic<uint32_t>(gaps_found_).add(1)] = slot;
    });
    if (threadIdx.x == 0) count_ = kept;
    Block{}.each(count - kept, [&](int past) {
      Rank<Word> own = rank(kept + past);
      if (own <= bound) put(gaps_[SharedAtomic<uint32_t>(gaps_filled_).add(1)], own);
    });
  }

  Word ordinals_[kCapacity];
  Position indices_[kCapacity];
  union {
    uint32_t counts_[kDigits];
    uint16_t gaps_[2 * kDigits];
  };
  Rank<Word> warp_differing_[kWarps];
  DigitFinder finder_;
  uint32_t count_, gaps_found_, gaps_filled_;
};

// The best k of each span, as lanes. A span that has fewer is the last of its lane, which is then that much shorter.
template <class Word>
struct Survivors {
  Word* ordinals;  // NULL stands for the input, or for the outputs.
  Position* indices;
  int64_t length;
};

template <class Word>
struct FilterStage {
  using Network = SortingNetwork<Word>;

  union Shared {
    Candidates<Word> candidates;
    Network network;
  };

  TopLanes top;
  Spans spans;
  Survivors<Word> source, target;

  __device__ void operator()(Block block, Shared& shared) const {
    Spans::Span span = spans.of(block);
    Candidates<Word>& candidates = shared.candidates;
    int k = top.k;
    filter(span, candidates);
    if (!target.ordinals) return write_result(span.lane, shared);
    int64_t first = span.lane * target.length + span.number * k;
    for (int slot = threadIdx.x; slot < candidates.count(); slot += Block::kThreads) {
      target.ordinals[first + slot] = candidates.rank(slot) >> 32;
      target.indices[first + slot] = candidates.rank(slot);
    }
  }

  __device__ __forceinline__ void load(Spans::Span span, int64_t first, Rank<Word> (&ranks)[kTileItems]) const {
    if (source.ordinals) {
      int64_t start = span.lane * source.length;
      unrolled<kTileItems>([&](int item) {
        int64_t at = start + lesser(first + item * Block::kThreads, span.stop - 1);
        ranks[item] = rank_of(source.ordinals[at], source.indices[at]);
      });
    } else {
      Word ordinals[kTileItems];
      top.load(span.lane, first, Block::kThreads, span.stop, ordinals);
      unrolled<kTileItems>([&](int item) { ranks[item] = rank_of(ordinals[item], first + item * Block::kThreads); });
    }
  }

  // Leaves the span's best k as the candidates or, if they are to be sorted, perhaps a few more.
  __device__ __forceinline__ void filter(Spans::Span span, Candidates<Word>& candidates) const {
    static_assert(kMaxFilteredK * 5 / 4 <= Candidates<Word>::kCapacity - kTileLength);
    int k = top.k, tiles = ceil_div(span.stop - span.first, kTileLength);
    int most_at_end = !target.ordinals && top.is_sorted && k < kFewToRank ? kFewToRank : k;
    Rank<Word> bound = Candidates<Word>::kNoBound, ranks[kTileItems];
    candidates.start();
    for (int step = 0; step < tiles; step++) {
      // The last tile comes second, so that the bound is tight at once whether the span ascends or descends.
      int64_t tile = span.first + int64_t{step == 0 ? 0 : step == 1 ? tiles - 1 : step - 1} * kTileLength;
      int room = lesser<int64_t>(span.stop - tile, kTileLength);
      load(span, tile + threadIdx.x, ranks);
      auto exists = [&](int item) { return item * Block::kThreads + int(threadIdx.x) < room; };
      if (step == 0 && k <= Block::kThreads && room >= Block::kThreads) {
        Rank<Word> lowest = ranks[0];
        unrolled<kTileItems>([&](int item) { lowest = exists(item) ? lesser(lowest, ranks[item]) : lowest; });
        bound = candidates.first_bound(lowest, k);
      }
      uint32_t chosen = 0;
      unrolled<kTileItems>([&](int item) { chosen |= (exists(item) & (ranks[item] <= bound)) << item; });
      bool is_full = candidates.add(ranks, chosen), is_last = step == tiles - 1;
      if (is_last ? candidates.count() > most_at_end : is_full)
        bound = lesser(bound, candidates.shrink(k, is_last ? most_at_end : k + k / 4));
    }
  }

  // Up to this many candidates are put in order sooner than a further pass of the radix select could drop some.
  static constexpr int kFewToRank = 96;

  __device__ __forceinline__ void write_result(int64_t lane, Shared& shared) const {
    int k = top.k, count = shared.candidates.count();
    Rank<Word> compared = top.is_sorted ? Candidates<Word>::kNoBound : kNoPosition;
    auto rank = [&](int slot) { return shared.candidates.rank(slot) & compared; };
    if (count <= Block::kThreads) {
      if (threadIdx.x >= count) return;
      Rank<Word> own = rank(threadIdx.x);
      int place = 0;
#pragma unroll 8
      for (int other = 0; other < count; other++) place += rank(other) < own;
      if (place < k) top.write(lane, place, Position(own));
      return;
    }
    typename Network::Item items[Network::kPerThread];
    int threads = 1 << bit_length(uint64_t(count - 1) / Network::kPerThread);
    unrolled<Network::kPerThread>([&](int item) {
      int slot = item * threads + threadIdx.x;
      Rank<Word> own = threadIdx.x < threads && slot < count ? rank(slot) : Candidates<Word>::kNoBound;
      items[item] = {Word(own >> 32), Position(own)};
    });
    __syncthreads();
    shared.network.sort(items, threads);
    for (int place = threadIdx.x; place < k; place += Block::kThreads)
      top.write(lane, place, shared.network[place].index);
  }
};

template <class Word>
struct TopKByFilter {
  static void reduce(Call* call, const TopLanes& top, Survivors<Word> source) {
    Spans spans(call, top.count(), source.length, std::max<int64_t>(2 * kTileLength, 8 * top.k));
    int64_t earlier = spans.per_lane - 1, last_length = source.length - earlier * spans.length;
    int64_t length = earlier ? earlier * top.k + lesser(top.k, last_length) : 0, size = length * top.count();
    Buffer<Word> memory(call, size + ceil_div(size * sizeof(Position), sizeof(Word)));
    Survivors<Word> target{memory.data(), reinterpret_cast<Position*>(memory.data() + size), length};
    using Stage = FilterStage<Word>;
    for_each_block<typename Stage::Shared>(call, spans.count(), Stage{top, spans, source, target});
    if (length) reduce(call, top, target);
  }

  static void run(Call* call, const TopLanes& top) { reduce(call, top, {nullptr, nullptr, top.lanes.length}); }
};

void top_k_by_filter(Call* call, const TopLanes& top) { by_word<TopKByFilter>(call, top); }

}  // namespace onnx_ops
