// Groups SegmentReduce's rows. One pass checks them, and notes each segment's turns in the hope that the ids ascend. If
// they don't, a stable radix sort puts the rows in order, and the turns are noted again.
#include "segments.cuh"

#include "keys.cuh"

namespace onnx_ops {

inline Ids ids_of(const Call* call, int input, int64_t limit) {
  const Tensor& tensor = call->inputs[input];
  bool wraps = call->attributes.negative == NEGATIVE_WRAP;
  return {has_input(call, input) ? tensor.data : nullptr, tensor.type == INT64, limit, wraps ? limit : 0};
}

// What the check of the rows finds. It starts as zeros.
struct Findings {
  uint64_t inverted_fault;  // The first faulty position, inverted, so that an atomic maximum finds it.
  uint32_t is_unsorted, may_have_long_segment;
};

constexpr int kFindingsRoom = sizeof(Findings) / sizeof(Turns);

struct RowChecker {
  Ids ids, indices;
  bool drops;

  struct Row {
    Position segment;  // The number of segments, for a row that is dropped or faulty.
    bool is_faulty;
  };

  __device__ int64_t index_at(int64_t position) const { return indices.data ? indices.given(position) : 0; }

  __device__ Row check(int64_t id, int64_t index) const {
    bool is_dropped = drops && (id | index) < 0;
    bool is_valid = ids.accepts(id) && (!indices.data || indices.accepts(index));
    return {Position(is_valid ? ids.wrapped(id) : ids.limit), !is_valid && !is_dropped};
  }
};

// Notes that a segment ends and another starts at `turn`, if they differ. Before the first turn and after the last,
// the segment is `count`, which stands for none. The stores are atomic since ids that don't ascend can repeat them.
__device__ inline void note_boundary(Turns* turns, Position count, Position turn, Position before, Position after) {
  if (before == after) return;
  if (before != count) Atomic<Position>(turns[before].stop).store(turn);
  if (after != count) Atomic<Position>(turns[after].first).store(turn);
}

// The segments of a block's rows, after that of the row before them.
struct CheckedTile {
  static constexpr int kPerThread = 4, kRows = kPerThread * Block::kThreads;
  Position segments[1 + kRows];
};

// `turns` may be NULL. A segment that is longer than the ordinary has all of some aligned run of half that length.
void check_rows(Call* call, RowChecker checker, int64_t row_count, Turns* turns, Findings* findings) {
  constexpr int kPerThread = CheckedTile::kPerThread, kRows = CheckedTile::kRows, kRun = kMaxOrdinarySegment / 2;
  for_each_block<CheckedTile>(call, row_count / kRows + 1, [=] __device__(Block block, CheckedTile& tile) {
    int64_t first = block.index * kRows, ids[kPerThread], indices[kPerThread];
    int room = lesser<int64_t>(row_count - first, kRows);
    Position none = checker.ids.limit, *segments = tile.segments + 1;
    auto slot_of = [](int item) -> int { return item * Block::kThreads + threadIdx.x; };
    unrolled<kPerThread>([&](int item) {
      int64_t position = lesser(first + slot_of(item), row_count - 1);
      ids[item] = checker.ids.given(position), indices[item] = checker.index_at(position);
    });
    if (threadIdx.x == 0)
      segments[-1] = first ? checker.check(checker.ids.given(first - 1), checker.index_at(first - 1)).segment : none;
    unrolled<kPerThread>([&](int item) {
      int slot = slot_of(item);
      RowChecker::Row row = checker.check(ids[item], indices[item]);
      if (row.is_faulty && slot < room) Atomic<uint64_t>(findings->inverted_fault).store_max(~(first + slot));
      segments[slot] = slot < room ? row.segment : none;
    });
    __syncthreads();
    bool descends = false, has_run = false;
    unrolled<kPerThread>([&](int item) {
      int slot = slot_of(item);
      descends |= segments[slot - 1] > segments[slot] && first + slot > 0;
      if (slot % kRun == 0) has_run |= segments[slot] == segments[slot + kRun - 1] && segments[slot] != none;
    });
    if (__syncthreads_or(descends)) {
      if (threadIdx.x == 0) Atomic<uint32_t>(findings->is_unsorted).store_max(1);
      return;
    }
    if (__syncthreads_or(has_run) && threadIdx.x == 0) Atomic<uint32_t>(findings->may_have_long_segment).store_max(1);
    if (turns)
      unrolled<kPerThread>([&](int item) {
        int slot = slot_of(item);
        note_boundary(turns, none, first + slot, segments[slot - 1], segments[slot]);
      });
  });
}

// Within a row the id is reported before the index.
void report_faulty_row(Call* call, RowChecker checker, int64_t position) {
  auto read = [&](int input) {
    return int64_t(hash_word(Keys(call->inputs[input]).read(call, position), call->inputs[input].type));
  };
  bool is_index = checker.ids.accepts(read(SEGMENT_REDUCE_SEGMENT_IDS));
  int input = is_index ? SEGMENT_REDUCE_INDICES : SEGMENT_REDUCE_SEGMENT_IDS;
  require(fail_out_of_range(call, input, position, read(input), (is_index ? checker.indices : checker.ids).limit));
}

// What the sort carries along with each row's segment. Each saves the reduction a scattered read over the one before.
enum class Cargo { kPosition, kIndex, kValue };

void sort_rows(Call* call, RowChecker checker, RadixSorter<Position>& sorter, Turns* turns, GroupedRows& rows) {
  bool is_one_word = call->lanes.inner == 1 && type_width(call->type) == sizeof(Position);
  bool needs_position = rows.weights || call->lanes.length > kNoPosition;
  Cargo cargo = needs_position ? Cargo::kPosition : is_one_word ? Cargo::kValue : Cargo::kIndex;
  Position *segments = sorter.ordinals(), *carried = sorter.positions(), count = call->length;
  const Position* values = static_cast<const Position*>(rows.data);
  int64_t row_count = rows.count;
  for_each(call, row_count, [=] __device__(int64_t position) {
    int64_t index = checker.index_at(position);
    Position segment = checker.check(checker.ids.given(position), index).segment;
    int64_t source = cargo != Cargo::kPosition && checker.indices.data ? checker.indices.wrapped(index) : position;
    carried[position] = cargo == Cargo::kValue && segment != count ? values[source] : source;
    segments[position] = segment;
  });
  sorter.sort(ceil_log2(call->length + checker.drops));
  rows.sorted_ids = segments = sorter.ordinals();
  if (cargo == Cargo::kValue) rows.data = sorter.positions();
  else rows.order = sorter.positions();
  if (cargo != Cargo::kPosition) rows.indices.data = nullptr;
  // The check can have noted turns only for segments that have rows, and all of those are overwritten here.
  for_each(call, row_count + 1, [=] __device__(int64_t turn) {
    note_boundary(turns, count, turn, turn ? segments[turn - 1] : count, turn < row_count ? segments[turn] : count);
  });
}

inline int64_t checked_count(Call* call) {
  require_positions_for(call, std::max(call->length, call->inputs[SEGMENT_REDUCE_SEGMENT_IDS].size));
  return call->length;
}

// The findings and the turns share an allocation, so that one fill zeroes both.
Grouping::Grouping(Call* call, bool needs_turns)
    : memory_(call, kFindingsRoom + (needs_turns ? checked_count(call) : 0), 0) {
  Findings* findings = reinterpret_cast<Findings*>(memory_.data());
  Turns* turns = needs_turns ? memory_.data() + kFindingsRoom : nullptr;
  RowChecker checker{ids_of(call, SEGMENT_REDUCE_SEGMENT_IDS, call->length),
                     ids_of(call, SEGMENT_REDUCE_INDICES, call->lanes.length),
                     call->attributes.negative == NEGATIVE_DROP};
  int64_t row_count = call->inputs[SEGMENT_REDUCE_SEGMENT_IDS].size;
  const void* weights = has_input(call, SEGMENT_REDUCE_WEIGHTS) ? call->inputs[SEGMENT_REDUCE_WEIGHTS].data : nullptr;
  rows_ = {row_count, turns, checker.ids, checker.indices, nullptr, nullptr, call->inputs[0].data, weights};
  if (row_count == 0) return;
  check_rows(call, checker, row_count, turns, findings);
  Findings found = read_back(call, findings);
  if (found.inverted_fault) report_faulty_row(call, checker, ~found.inverted_fault);
  may_have_long_segment_ = row_count > kMaxOrdinarySegment && (found.is_unsorted || found.may_have_long_segment);
  if (found.is_unsorted && needs_turns) sort_rows(call, checker, sorter_.emplace(call, row_count), turns, rows_);
}

}  // namespace onnx_ops
