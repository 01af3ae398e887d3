// SegmentReduce's rows, checked and grouped by segment.
//
// A row's position is its place in `segment_ids`. Its turn is its place once the rows are stably sorted by segment,
// with the dropped ones last. If the ids ascend, the two are the same, and nothing is sorted.
#pragma once

#include <optional>

#include "algorithms.cuh"

namespace onnx_ops {

// A segment of up to this many rows is reduced in input order, as on the CPU. A longer one is shared among threads.
constexpr int kMaxOrdinarySegment = 256;

// An input of segment ids or of indices.
struct Ids {
  const void* data;  // NULL if the input is left out.
  bool is_wide;
  int64_t limit, wrap;  // `wrap` is added to a negative id.

  __device__ int64_t given(int64_t position) const {
    return is_wide ? static_cast<const int64_t*>(data)[position] : static_cast<const int32_t*>(data)[position];
  }

  __host__ __device__ int64_t wrapped(int64_t id) const { return id < 0 ? id + wrap : id; }
  __host__ __device__ bool accepts(int64_t id) const { return uint64_t(wrapped(id)) < uint64_t(limit); }
  __device__ int64_t operator[](int64_t position) const { return wrapped(given(position)); }
};

// The turns of one segment's rows. Both are 0 if it has none.
struct alignas(8) Turns {
  Position first, stop;
};

// The view of a Grouping that kernels capture by value.
struct GroupedRows {
  int64_t count;  // Of rows, with the dropped ones.
  const Turns* turns;
  Ids ids, indices;
  const Position* sorted_ids;  // By turn. NULL if the ids ascend.
  const Position* order;       // By turn, what to look up in `indices`, the weights and the data. NULL for the turn.
  const void* data;
  const void* weights;  // May be NULL.

  // For a dropped row the result is arbitrary, and may be no segment at all.
  __device__ uint64_t segment(int64_t turn) const { return sorted_ids ? sorted_ids[turn] : ids[turn]; }
};

class Grouping {
 public:
  // Fails the call at the first faulty row. Without `needs_turns` it only checks. Waits for the stream.
  Grouping(Call* call, bool needs_turns);

  const GroupedRows& rows() const { return rows_; }
  bool may_have_long_segment() const { return may_have_long_segment_; }

 private:
  Buffer<Turns> memory_;
  std::optional<RadixSorter<Position>> sorter_;
  GroupedRows rows_;
  bool may_have_long_segment_ = false;
};

}  // namespace onnx_ops
