// The same work with Highway, Boost and the standard library, on one thread. cpp.py calls these.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory_resource>

// A matrix of keys. The caller owns all memory, scratch included, so that no call waits for new pages.
struct Arguments {
  const void* x;
  int64_t rows, length;
  const int64_t* y;
  int64_t y_length;
  int64_t count;  // How many are kept, or how many segments there are.
  const int64_t* sources;  // The rows to gather, or null.
  void* values;
  int64_t* indices;
  void* scratch;
  int64_t scratch_bytes;
};

namespace {

using Set = boost::unordered::pmr::unordered_flat_set<int64_t>;
using Map = boost::unordered::pmr::unordered_flat_map<int64_t, int32_t>;

template <class Table>
struct InScratch {
  InScratch(const Arguments& given, int64_t keys) : arena(given.scratch, given.scratch_bytes), table(&arena) {
    table.reserve(keys);
  }
  std::pmr::monotonic_buffer_resource arena;
  Table table;
};

template <class Key>
int64_t sort_values(const Arguments& given) {
  for (int64_t row = 0, length = given.length; row < given.rows; row++) {
    Key* out = static_cast<Key*>(given.values) + row * length;
    std::memcpy(out, static_cast<const Key*>(given.x) + row * length, length * sizeof(Key));
    hwy::VQSort(out, length, hwy::SortAscending());
  }
  return given.rows * given.length;
}

template <class Key>
int64_t sorted_distinct(const Arguments& given) {
  Key* out = static_cast<Key*>(given.values);
  int64_t count = sort_values<Key>(given), kept = 1;
  Key last = out[0];
  for (int64_t i = 1; i < count; i++) {
    Key key = out[kept] = out[i];
    kept += key != last;
    last = key;
  }
  return kept;
}

int64_t first_seen(const Arguments& given, int64_t reserved) {
  InScratch<Map> codes(given, reserved);
  auto x = static_cast<const int64_t*>(given.x);
  auto values = static_cast<int64_t*>(given.values);
  int32_t count = 0;
  for (int64_t i = 0, length = given.length; i < length; i++) {
    auto [entry, is_new] = codes.table.try_emplace(x[i], count);
    if (is_new) values[count++] = x[i];
    given.indices[i] = entry->second;
  }
  return count;
}

// A key and its position share a word, whose order is the key's. The keys have no NaN and no -0.
uint64_t word_of(uint32_t bits, uint32_t position) {
  return uint64_t{bits ^ (-(bits >> 31) | 0x80000000u)} << 32 | position;
}

uint32_t bits_of(uint64_t word) {
  uint32_t ordinal = word >> 32;
  return ordinal ^ (((ordinal >> 31) - 1) | 0x80000000u);
}

// `select` leaves the words of a row's largest keys at the start of `words`, descending. Their positions are inverted,
// so that the first of equal keys wins.
template <class Select>
int64_t top_of_rows(const Arguments& given, Select select) {
  auto words = static_cast<uint64_t*>(given.scratch);
  for (int64_t row = 0, k = given.count; row < given.rows; row++) {
    select(static_cast<const uint32_t*>(given.x) + row * given.length, given.length, k, words);
    for (int64_t i = 0; i < k; i++) {
      static_cast<uint32_t*>(given.values)[row * k + i] = bits_of(words[i]);
      given.indices[row * k + i] = ~static_cast<uint32_t>(words[i]);
    }
  }
  return given.rows;
}

void pack(const uint32_t* x, int64_t length, uint64_t* words) {
  for (int64_t i = 0; i < length; i++) words[i] = word_of(x[i], ~static_cast<uint32_t>(i));
}

// Puts a word in place of the least of a heap, in one descent.
void replace_least(uint64_t* heap, int64_t size, uint64_t word) {
  int64_t at = 0;
  for (int64_t child = 1; child < size; at = child, child = 2 * at + 1) {
    child += child + 1 < size && heap[child + 1] < heap[child];
    if (word <= heap[child]) break;
    heap[at] = heap[child];
  }
  heap[at] = word;
}

}  // namespace

extern "C" {

int64_t sort_int64(const Arguments& given) { return sort_values<int64_t>(given); }
int64_t sort_float32(const Arguments& given) { return sort_values<float>(given); }
int64_t sorted_distinct_int64(const Arguments& given) { return sorted_distinct<int64_t>(given); }
int64_t sorted_distinct_int32(const Arguments& given) { return sorted_distinct<int32_t>(given); }
int64_t sorted_distinct_float32(const Arguments& given) { return sorted_distinct<float>(given); }

int64_t argsort_float32(const Arguments& given) {
  auto words = static_cast<uint64_t*>(given.scratch);
  for (int64_t row = 0, length = given.length; row < given.rows; row++) {
    auto x = static_cast<const uint32_t*>(given.x) + row * length;
    auto values = static_cast<uint32_t*>(given.values) + row * length;
    int64_t* indices = given.indices + row * length;
    for (int64_t i = 0; i < length; i++) words[i] = word_of(x[i], i);
    hwy::VQSort(words, length, hwy::SortAscending());
    for (int64_t i = 0; i < length; i++) {
      values[i] = bits_of(words[i]);
      indices[i] = static_cast<uint32_t>(words[i]);
    }
  }
  return given.rows * given.length;
}

int64_t argsort_int64(const Arguments& given) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  auto pairs = static_cast<hwy::uint128_t*>(given.scratch);
  for (int64_t row = 0, length = given.length; row < given.rows; row++) {
    auto x = static_cast<const uint64_t*>(given.x) + row * length;
    auto values = static_cast<uint64_t*>(given.values) + row * length;
    int64_t* indices = given.indices + row * length;
    for (int64_t i = 0; i < length; i++) pairs[i] = {static_cast<uint64_t>(i), x[i] ^ sign};
    hwy::VQSort(pairs, length, hwy::SortAscending());
    for (int64_t i = 0; i < length; i++) values[i] = pairs[i].hi ^ sign, indices[i] = pairs[i].lo;
  }
  return given.rows * given.length;
}

// Most blocks have no key that enters the heap, which one vectorised pass tells.
int64_t top_by_heap(const Arguments& given) {
  return top_of_rows(given, [](const uint32_t* x, int64_t length, int64_t k, uint64_t* heap) {
    constexpr int64_t kBlock = 32;
    auto numbers = reinterpret_cast<const float*>(x);
    auto least = [=] { return numbers[~static_cast<uint32_t>(heap[0])]; };
    pack(x, k, heap);
    std::make_heap(heap, heap + k, std::greater());
    float threshold = least();
    for (int64_t start = k; start < length; start += kBlock) {
      int64_t stop = std::min(start + kBlock, length);
      int32_t hits = stop - start < kBlock;
      if (!hits) {
#pragma GCC unroll 1
        for (int64_t i = 0; i < kBlock; i++) hits |= -(numbers[start + i] > threshold);
      }
      for (int64_t i = start; hits && i < stop; i++) {
        if (numbers[i] <= threshold) continue;
        replace_least(heap, k, word_of(x[i], ~static_cast<uint32_t>(i)));
        threshold = least();
      }
    }
    hwy::VQSort(heap, k, hwy::SortDescending());
  });
}

int64_t top_by_nth_element(const Arguments& given) {
  return top_of_rows(given, [](const uint32_t* x, int64_t length, int64_t k, uint64_t* words) {
    pack(x, length, words);
    std::nth_element(words, words + k - 1, words + length, std::greater());
    hwy::VQSort(words, k, hwy::SortDescending());
  });
}

int64_t top_by_vqselect(const Arguments& given) {
  return top_of_rows(given, [](const uint32_t* x, int64_t length, int64_t k, uint64_t* words) {
    pack(x, length, words);
    if (k < length) hwy::VQSelect(words, length, k, hwy::SortDescending());
    hwy::VQSort(words, k, hwy::SortDescending());
  });
}

// Returns 0 if an id or an index is out of range. Wide rows are prefetched.
int64_t sum_segments(const Arguments& given) {
  constexpr int64_t kAhead = 16;
  auto data = static_cast<const float*>(given.x);
  auto y = static_cast<float*>(given.values);
  const int64_t *ids = given.y, *sources = given.sources, rows = given.y_length, width = given.length;
  const uint64_t count = given.count, data_rows = given.rows;
  std::fill_n(y, count * width, 0.0f);
  if (width == 1 && !sources) {
    for (int64_t j = 0; j < rows; j++) {
      if (static_cast<uint64_t>(ids[j]) >= count) return 0;
      y[ids[j]] += data[j];
    }
    return count;
  }
  for (int64_t j = 0; j < rows; j++) {
    uint64_t source = sources ? sources[j] : j, segment = ids[j], next = std::min(j + kAhead, rows - 1);
    if (segment >= count || source >= data_rows) return 0;
    for (int64_t column = 0; column < width; column += 16) {
      __builtin_prefetch(data + (sources ? sources[next] : next) * width + column);
      __builtin_prefetch(y + ids[next] * width + column, 1);
    }
    float* __restrict total = y + segment * width;
    const float* __restrict row = data + source * width;
    for (int64_t column = 0; column < width; column++) total[column] += row[column];
  }
  return count;
}

int64_t is_in(const Arguments& given) {
  InScratch<Set> members(given, given.y_length);
  members.table.insert(given.y, given.y + given.y_length);
  auto x = static_cast<const int64_t*>(given.x);
  auto out = static_cast<bool*>(given.values);
  for (int64_t i = 0, length = given.length; i < length; i++) out[i] = members.table.contains(x[i]);
  return given.length;
}

int64_t list_diff(const Arguments& given) {
  InScratch<Set> members(given, given.y_length);
  members.table.insert(given.y, given.y + given.y_length);
  auto x = static_cast<const int64_t*>(given.x);
  auto out = static_cast<int64_t*>(given.values);
  int64_t kept = 0;
  for (int64_t i = 0, length = given.length; i < length; i++) {
    out[kept] = x[i];
    kept += !members.table.contains(x[i]);
  }
  return kept;
}

int64_t index_of(const Arguments& given) {
  InScratch<Map> positions(given, given.y_length);
  for (int32_t i = 0; i < given.y_length; i++) positions.table.try_emplace(given.y[i], i);
  auto x = static_cast<const int64_t*>(given.x);
  for (int64_t i = 0, length = given.length; i < length; i++) {
    auto entry = positions.table.find(x[i]);
    given.indices[i] = entry == positions.table.end() ? -1 : entry->second;
  }
  return given.length;
}

int64_t first_seen_growing(const Arguments& given) { return first_seen(given, 0); }
int64_t first_seen_reserved(const Arguments& given) { return first_seen(given, given.length); }

int64_t all_distinct_by_sorting(const Arguments& given) {
  auto out = static_cast<int64_t*>(given.values);
  int64_t count = sort_values<int64_t>(given), any_repeat = 0;
  for (int64_t i = 1; i < count; i++) any_repeat |= out[i] == out[i - 1];
  return !any_repeat;
}

int64_t all_distinct_by_hashing(const Arguments& given) {
  InScratch<Set> seen(given, given.length);
  auto x = static_cast<const int64_t*>(given.x);
  return std::all_of(x, x + given.length, [&](int64_t key) { return seen.table.insert(key).second; });
}

// Returns 0 unless the input is a permutation. A repeat leaves a -1 somewhere.
int64_t invert(const Arguments& given) {
  auto x = static_cast<const uint64_t*>(given.x);
  int64_t *out = given.indices, length = given.length, all = 0;
  std::fill_n(out, length, -1);
  for (int64_t i = 0; i < length; i++) {
    if (x[i] >= static_cast<uint64_t>(length)) return 0;
    out[x[i]] = i;
  }
  for (int64_t i = 0; i < length; i++) all |= out[i];
  return all < 0 ? 0 : length;
}

}  // extern "C"
