// An index of the keys in each searched row: a direct-address table if their range is dense, or else a hash table.
//
// Both forms use the same memory. Each thread tells which form it is from the bounds at its start, so the host never
// waits to learn the range.
//
//   hashed  [ Bounds | the slots of a KeyTable, for all rows | first_columns, if positions are kept ]
//   dense   [ Bounds | the cells of row 0 | the cells of row 1 | ...                                ]
//
// The dense form is addressed by a key's ordinal minus the lowest ordinal. If positions are kept, a 32-bit cell holds
// one key's first column, or kNoPosition. If not, the cells are an inverted bitmap: a clear bit means present.
//
// The caller attaches bytes() of memory, then launches find_bounds (or skips it, to force the hashed form) and
// insert_keys. Later launches may call find.
//
// Invariants:
//   - The memory starts as all ones, which means empty in every part.
//   - The bounds cover all rows, and don't change once insertion has begun.
//   - Threads update the same bound, cell or column only by an atomic minimum or AND, so their order doesn't matter.
#pragma once

#include "contract/rows.h"
#include "key_table.cuh"

namespace onnx_ops {

constexpr int64_t kAbsent = -1;

// The lowest and highest ordinals of the keys, apart from NaN. The highest is stored inverted, so that both fields
// start as all ones and only decrease.
struct Bounds {
  uint64_t low, inverted_high;
};

template <class Word>
struct KeyIndex {
  int64_t rows, length;
  bool keeps_positions;  // Whether the op returns positions, and not only membership.
  int64_t cells_per_row;  // The number of 32-bit cells in a row's share of the memory.
  Bounds* bounds = nullptr;
  KeyTable<Word> table;
  Position* first_columns = nullptr;  // For each slot of the table, the first column that has its key.

  KeyIndex(const Call* call, int64_t rows, int64_t length)
      : rows(rows), length(length), keeps_positions(port_type(call->op->outputs, 0) == INT64), table(call, length) {
    cells_per_row = table.row_size() * (sizeof(Word) / 4 + keeps_positions);
  }

  int64_t bytes() const { return sizeof(Bounds) + 4 * rows * cells_per_row; }

  void attach(void* memory) {
    bounds = static_cast<Bounds*>(memory);
    table.slots = reinterpret_cast<Word*>(bounds + 1);
    first_columns = reinterpret_cast<Position*>(table.slots + rows * table.row_size());
  }

  __device__ void insert(int64_t row, int64_t column, Word key) const {
    if (is_nan(key, table.rule)) return;
    if (is_dense()) {
      uint64_t offset = ordinal(key) - bounds->low;
      if (keeps_positions) Atomic<uint32_t>(cells(row)[offset]).store_min(column);
      else Atomic<uint32_t>(cells(row)[offset / 32]).clear_bits(1u << offset % 32);
      return;
    }
    int64_t slot = table.insert(row, key).slot;
    if (keeps_positions) Atomic<Position>(first_columns[slot]).store_min(column);
  }

  // Returns kAbsent if the row lacks the key. Otherwise returns the key's first column, or 0 if positions are not kept.
  __device__ int64_t find(int64_t row, Word key) const {
    if (is_dense()) {
      uint64_t offset = ordinal(key) - bounds->low;
      if (offset > ~bounds->inverted_high - bounds->low) return kAbsent;
      if (!keeps_positions) return cells(row)[offset / 32] >> offset % 32 & 1 ? kAbsent : 0;
      Position column = cells(row)[offset];
      return column == kNoPosition ? kAbsent : int64_t{column};
    }
    int64_t slot = table.find(row, key);
    return slot == kNoSlot ? kAbsent : keeps_positions ? int64_t{first_columns[slot]} : 0;
  }

  __device__ Word ordinal(Word key) const {
    key = canonical(key, table.rule);
    return to_ordinal(key, table.rule);
  }

 private:
  __device__ uint32_t* cells(int64_t row) const {
    return reinterpret_cast<uint32_t*>(table.slots) + row * cells_per_row;
  }

  // Returns whether the range of the keys fits in a row's cells. It is false if find_bounds was skipped.
  __device__ bool is_dense() const {
    uint64_t low = bounds->low, high = ~bounds->inverted_high;
    return low <= high && high - low < static_cast<uint64_t>(cells_per_row) * (keeps_positions ? 1 : 32);
  }
};

// Writes the index's bounds, by a min-max reduction: within each thread, then each block, then across the blocks.
template <class Word>
void find_bounds(Call* call, KeyIndex<Word> index, Keys keys) {
  constexpr int kTile = 16 * Block::kThreads;
  int64_t size = index.rows * index.length;
  for_each_block<Bounds>(call, ceil_div(size, kTile), [=] __device__(Block block, Bounds& tile) {
    int64_t start = block.index * kTile, end = lesser(start + kTile, size);
    block.each(1, [&](int) { tile = {UINT64_MAX, UINT64_MAX}; });
    block.each(Block::kThreads, [&](int thread) {
      Bounds own{UINT64_MAX, UINT64_MAX};
      for (int64_t position = start + thread; position < end; position += Block::kThreads) {
        Word key = keys[position];
        uint64_t ordinal = index.ordinal(key);
        if (!is_nan(key, keys.rule)) own = {lesser(own.low, ordinal), lesser(own.inverted_high, ~ordinal)};
      }
      SharedAtomic<uint64_t>(tile.low).store_min(own.low);
      SharedAtomic<uint64_t>(tile.inverted_high).store_min(own.inverted_high);
    });
    block.each(1, [&](int) {
      Atomic<uint64_t>(index.bounds->low).store_min(tile.low);
      Atomic<uint64_t>(index.bounds->inverted_high).store_min(tile.inverted_high);
    });
  });
}

template <class Word>
void insert_keys(Call* call, KeyIndex<Word> index, Keys keys) {
  for_each(call, index.rows * index.length, [=] __device__(int64_t position) {
    int64_t row = position, column = take_digit(&row, index.length);
    index.insert(row, column, keys[position]);
  });
}

}  // namespace onnx_ops
