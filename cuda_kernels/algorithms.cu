// CUB has no host back end, so the OpenMP build uses the standard library instead.
#include "algorithms.cuh"

#ifdef __CUDACC__
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#else
#include <utility>
#include <vector>
#endif

namespace onnx_ops {

#ifdef __CUDACC__
// Calls a CUB algorithm twice: without memory, to learn how much it needs, and then to run it.
template <class Algorithm>
void run_with_scratch(Call* call, Algorithm algorithm) {
  size_t bytes = 0;
  check(call, algorithm(nullptr, bytes));
  Buffer<char> scratch(call, std::max<size_t>(bytes, 1));
  check(call, algorithm(scratch.data(), bytes));
}

void exclusive_sum(Call* call, int64_t* numbers, int64_t count) {
  require_positions_for(call, count);
  run_with_scratch(call, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, numbers, numbers, Position(count), stream_of(call));
  });
}

void sort_records(Call* call, Records records, Position* order, int64_t count) {
  run_with_scratch(call, [&](void* scratch, size_t& bytes) {
    return cub::DeviceMergeSort::StableSortKeys(scratch, bytes, order, count, records, stream_of(call));
  });
}

template <class Word>
void RadixSorter<Word>::sort(int bits) {
  int spare = 1 - current_;
  cub::DoubleBuffer<Word> keys(ordinals(), ordinals_.data() + spare * half());
  cub::DoubleBuffer<Position> values(positions(), positions_.data() + spare * half());
  run_with_scratch(call_, [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, Position(count_), 0, bits, stream_of(call_));
  });
  if (keys.Current() != ordinals()) current_ = spare;
}
#else
void exclusive_sum(Call*, int64_t* numbers, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; i++) sum += std::exchange(numbers[i], sum);
}

void sort_records(Call*, Records records, Position* order, int64_t count) {
  std::stable_sort(order, order + count, records);
}

template <class Word>
void RadixSorter<Word>::sort(int bits) {
  Word *unsorted = ordinals(), mask = ~Word{0} >> (8 * sizeof(Word) - bits);
  Position* given = positions();
  std::vector<std::pair<Word, int64_t>> pairs(count_);
  for (int64_t i = 0; i < count_; i++) pairs[i] = {unsorted[i] & mask, i};
  std::stable_sort(pairs.begin(), pairs.end(), [](auto one, auto other) { return one.first < other.first; });
  current_ = 1 - current_;
  for (int64_t i = 0; i < count_; i++) {
    ordinals()[i] = unsorted[pairs[i].second];
    positions()[i] = given[pairs[i].second];
  }
}
#endif

template class RadixSorter<uint32_t>;
template class RadixSorter<uint64_t>;

}  // namespace onnx_ops
