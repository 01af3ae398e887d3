// Unique. Each element, or slice, finds its leader: the first one that equals it. The leaders are the result.
#include "ops.h"
#include "selection.cuh"

namespace onnx_ops {

// Sorted or not, the groups are first numbered in the order of their leaders.
struct Groups {
  Selected is_representative;
  const Position* representatives;
  const Position* sorted_ranks;  // NULL if that order is the output's.

  DEVICE Position of(int64_t record) const {
    Position group = is_representative.rank(representatives[record]);
    return sorted_ranks ? sorted_ranks[group] : group;
  }
};

// Both sorts are stable, which leaves the NaNs in their own order.
template <class Word>
struct SortElements {
  static void run(Call* call, Keys x, Position* firsts, int64_t count) {
    RadixSorter<Word> sorter(call, count);
    Word* ordinals = sorter.ordinals();
    Position* positions = sorter.positions();
    for_each(call, count, [=] DEVICE(int64_t i) { ordinals[i] = x.ordinal(positions[i] = firsts[i]); });
    sorter.sort(8 * x.width);
    positions = sorter.positions();
    for_each(call, count, [=] DEVICE(int64_t i) { firsts[i] = positions[i]; });
  }
};

void write_values(Call* call, Records records, const Position* firsts, int64_t count) {
  void* values;
  require(selection_output(call, count, &values));
  int64_t inner = records.lanes.inner;
  for_each(call, count * records.length(), [=] DEVICE(int64_t i) {
    int64_t source = records.length() == 1
                         ? firsts[i]
                         : (i / inner / count * records.count() + firsts[i / inner % count]) * inner + i % inner;
    records.x.store(values, i, records.x[source]);
  });
}

// A block's own counts, for the groups that come first to each slot. A popular group is all but sure to have one, and
// so costs one addition to device memory for each tile.
struct Tally {
  static constexpr int kSlots = 1024, kTile = 2048;
  Position groups[kSlots];
  uint32_t counts[kSlots];
};

void count_groups(Call* call, Groups groups, int64_t size, int64_t* inverse, int64_t* counts) {
  for_each_block<Tally>(call, ceil_div(size, Tally::kTile), [=] DEVICE(Block block, Tally& tally) {
    int64_t start = block.index * Tally::kTile;
    block.each(Tally::kSlots, [&](int slot) {
      tally.groups[slot] = kNoPosition;
      tally.counts[slot] = 0;
    });
    block.each(lesser<int64_t>(Tally::kTile, size - start), [&](int item) {
      Position group = groups.of(start + item), slot = group % Tally::kSlots;
      if (inverse) inverse[start + item] = group;
      Position held = SharedAtomic<Position>(tally.groups[slot]).claim(kNoPosition, group);
      if (held == kNoPosition || held == group) SharedAtomic<uint32_t>(tally.counts[slot]).add(1);
      else Atomic<int64_t>(counts[group]).add(1);
    });
    block.each(Tally::kSlots, [&](int slot) {
      if (tally.counts[slot]) Atomic<int64_t>(counts[tally.groups[slot]]).add(tally.counts[slot]);
    });
  });
}

void write_groups(Call* call, Groups groups, const Position* firsts, int64_t count) {
  int64_t size = call->lanes.length, *indices, *inverse, *counts;
  require(optional_output(call, UNIQUE_INDICES, count, &indices) &&
          optional_output(call, UNIQUE_INVERSE_INDICES, size, &inverse) &&
          optional_output(call, UNIQUE_COUNTS, count, &counts));
  Buffer<Position> memory(call, call->attributes.sorted && (inverse || counts) ? count : 0);
  Position* sorted_ranks = memory.data();
  groups.sorted_ranks = sorted_ranks;
  for_each(call, indices || counts || sorted_ranks ? count : 0, [=] DEVICE(int64_t rank) {
    if (sorted_ranks) sorted_ranks[groups.is_representative.rank(firsts[rank])] = rank;
    if (indices) indices[rank] = firsts[rank];
    if (counts) counts[rank] = 0;
  });
  if (counts) count_groups(call, groups, size, inverse, counts);
  else if (inverse) for_each(call, size, [=] DEVICE(int64_t record) { inverse[record] = groups.of(record); });
}

void unique(Call* call) {
  Records records{Keys(call->inputs[0]), call->lanes};
  require_positions_for(call, records.count());
  Buffer<Position> representative_memory(call, records.count());
  Position* representatives = representative_memory.data();
  find_representatives(call, records, representatives);

  Selection selection(call, records.count(), [=] DEVICE(int64_t record) { return representatives[record] == record; });
  Selected is_representative = selection.selected();
  int64_t count = selection.count();
  Buffer<Position> first_memory(call, count);
  Position* firsts = first_memory.data();
  for_each(call, records.count(), [=] DEVICE(int64_t record) {
    if (is_representative.has(record)) firsts[is_representative.rank(record)] = record;
  });
  if (call->attributes.sorted && count > 1) {
    if (records.length() == 1) by_word<SortElements>(call, records.x, firsts, count);
    else sort_records(call, records, firsts, count);
  }
  write_values(call, records, firsts, count);
  write_groups(call, {is_representative, representatives, nullptr}, firsts, count);
}

}  // namespace onnx_ops
