// The algorithms that come from CUB. Each type that they take costs seconds to compile, so there are few.
#pragma once

#include "records.cuh"

namespace onnx_ops {

// Replaces each number by the sum of those before it.
void exclusive_sum(Call* call, int64_t* numbers, int64_t count);

// Stable.
void sort_records(Call* call, Records records, Position* order, int64_t count);

// Ordinals, each with a position. A Word is uint32_t or uint64_t.
template <class Word>
class RadixSorter {
 public:
  RadixSorter(Call* call, int64_t count)
      : call_(call), count_(count), ordinals_(call, 2 * half()), positions_(call, 2 * half()) {}

  // Sorting moves the two arrays.
  Word* ordinals() const { return ordinals_.data() + current_ * half(); }
  Position* positions() const { return positions_.data() + current_ * half(); }

  // Stable, by the low `bits` of the ordinals.
  void sort(int bits);

 private:
  int64_t half() const { return ceil_div(count_, 64) * 64; }  // Keeps the second half aligned.

  Call* call_;
  int64_t count_;
  Buffer<Word> ordinals_;
  Buffer<Position> positions_;
  int current_ = 0;
};

}  // namespace onnx_ops
