// The same work with Highway's vqsort and Boost's flat hash tables, on one thread. cpp.py calls these.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <cstring>
#include <memory_resource>

// A matrix of keys. The caller owns all memory, scratch included, so that no call waits for new pages.
struct Arguments {
  const void* x;
  int64_t rows, length;
  const int64_t* y;
  int64_t y_length;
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

}  // namespace

extern "C" {

int64_t sort_int64(const Arguments& given) { return sort_values<int64_t>(given); }
int64_t sort_float32(const Arguments& given) { return sort_values<float>(given); }
int64_t sorted_distinct_int64(const Arguments& given) { return sorted_distinct<int64_t>(given); }
int64_t sorted_distinct_int32(const Arguments& given) { return sorted_distinct<int32_t>(given); }
int64_t sorted_distinct_float32(const Arguments& given) { return sorted_distinct<float>(given); }

// A key and its position share a word. The keys have no NaN and no -0.
int64_t argsort_float32(const Arguments& given) {
  auto words = static_cast<uint64_t*>(given.scratch);
  for (int64_t row = 0, length = given.length; row < given.rows; row++) {
    auto x = static_cast<const uint32_t*>(given.x) + row * length;
    auto values = static_cast<uint32_t*>(given.values) + row * length;
    int64_t* indices = given.indices + row * length;
    for (int64_t i = 0; i < length; i++) words[i] = uint64_t{x[i] ^ (-(x[i] >> 31) | 0x80000000u)} << 32 | i;
    hwy::VQSort(words, length, hwy::SortAscending());
    for (int64_t i = 0; i < length; i++) {
      uint32_t ordinal = words[i] >> 32;
      values[i] = ordinal ^ (((ordinal >> 31) - 1) | 0x80000000u);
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
