// SegmentReduce: one thread takes a few columns of one segment's rows, in order. There are no atomic sums.
//
// A long segment would keep one thread busy, so parts of it are reduced beforehand. A part of level 1 is an aligned run
// of turns (segments.cuh) within one long segment, and a part of each next level is an aligned run of parts. With runs
// of 2, a segment that has turns 1 to 8 is reduced from the four pieces in brackets:
//
//   level 2               [   4..7    ]
//   level 1        [2..3]  4..5  6..7
//   rows     0 [1]  2  3   4  5  6  7  [8] 9
//
// The pieces are taken from left to right, and depend only on the input, so every run gives the same bits.
#include "accumulators.cuh"
#include "ops.h"
#include "segments.cuh"

namespace onnx_ops {

// Where the parts are kept. The levels follow each other, and a part that isn't within a long segment is left unset.
struct PartLevels {
  int64_t row_count;
  int run_bits = 5, count = 0;

  // Short runs give the most threads. With work enough for longer ones, those take less memory.
  PartLevels(int64_t row_count, int64_t width, bool are_needed) : row_count(row_count) {
    while (run_bits < 8 && row_count >> run_bits > (1 << 22) / width) run_bits++;
    while (are_needed && parts_in(count) > (count ? 1 << run_bits : 0)) count++;
  }

  __host__ __device__ int64_t parts_in(int level) const { return row_count >> level * run_bits; }

  __host__ __device__ int64_t first_part(int level) const {
    int64_t first = 0;
#pragma unroll 1
    for (int lower = 1; lower < level; lower++) first += parts_in(lower);
    return first;
  }
};

// Neighbouring columns of a row, which are loaded with one instruction.
template <class T, int kColumns>
struct alignas(sizeof(T) * kColumns) Columns {
  T at[kColumns];
};

template <class Arithmetic, int kColumns>
struct SegmentReducer {
  using Number = typename Arithmetic::Number;
  using Stored = typename Arithmetic::Stored;
  using Row = Columns<Stored, kColumns>;
  using Numbers = Columns<Number, kColumns>;

  // How many rows a thread loads before it uses any.
  static constexpr int kInFlight = 8;

  Arithmetic arithmetic;
  GroupedRows rows;
  PartLevels levels;
  int reduction;
  int64_t width;       // Of a row, in units of kColumns.
  const Row* initial;  // May be NULL.
  Row* y;
  Numbers* parts;
  Number* part_weights;  // NULL unless a weighted mean needs them.
  int level;             // The level of parts that this launch makes, or 0 for `y`.

  struct Held {
    Numbers numbers;
    Number weight;
  };

  __device__ bool adds() const { return reduction == REDUCTION_SUM || reduction == REDUCTION_MEAN; }

  __device__ Number neutral() const {
    if (adds()) return Arithmetic::neutral_addend();
    return reduction == REDUCTION_PROD ? 1 : arithmetic.worst(reduction == REDUCTION_MAX);
  }

  __device__ Number combine(Number held, Number row) const {
    if (adds()) return Arithmetic::add(held, row);
    if (reduction == REDUCTION_PROD) return Arithmetic::multiply(held, row);
    return arithmetic.beats(row, held, reduction == REDUCTION_MAX) ? row : held;
  }

  // Takes up to kInFlight rows. Each stage of loads is complete before the next, and repeats the last row if it must.
  __device__ __forceinline__ void take_rows(Held& held, Position first, int count, int64_t column) const {
    int64_t sources[kInFlight];
    Stored weights[kInFlight];
    Row loaded[kInFlight];
    auto each = [](auto step) { unrolled<kInFlight>(step); };
    each([&](int item) { sources[item] = first + lesser(item, count - 1); });
    if (rows.order) each([&](int item) { sources[item] = rows.order[sources[item]]; });
    if (rows.weights) each([&](int item) { weights[item] = static_cast<const Stored*>(rows.weights)[sources[item]]; });
    if (rows.indices.data) {
      auto look_up = [&](auto* indices) { each([&](int item) { sources[item] = indices[sources[item]]; }); };
      if (rows.indices.is_wide) look_up(static_cast<const int64_t*>(rows.indices.data));
      else look_up(static_cast<const int32_t*>(rows.indices.data));
      each([&](int item) { sources[item] = rows.indices.wrapped(sources[item]); });
    }
    each([&](int item) { loaded[item] = static_cast<const Row*>(rows.data)[sources[item] * width + column]; });
    if (adds()) {
      each([&](int item) {
        if (item >= count) return;
        Number weight = rows.weights ? arithmetic.widen_addend(weights[item]) : 1;
        held.weight = Arithmetic::add(held.weight, weight);
        unrolled<kColumns>([&](int i) {
          Number addend = Arithmetic::multiply(arithmetic.widen_addend(loaded[item].at[i]), weight);
          held.numbers.at[i] = Arithmetic::add(held.numbers.at[i], addend);
        });
      });
    } else {
      // Rotating the rows keeps them in registers without a copy of this code for each.
#pragma unroll 1
      for (int item = 0; item < count; item++) {
        unrolled<kColumns>([&](int i) {
          held.numbers.at[i] = combine(held.numbers.at[i], arithmetic.widen(loaded[0].at[i]));
        });
        unrolled<kInFlight - 1>([&](int later) { loaded[later] = loaded[later + 1]; });
      }
    }
  }

  __device__ __forceinline__ void take_parts(Held& held, int64_t first, int64_t stop, int64_t column) const {
    constexpr int kAtOnce = kInFlight / 2;
    for (; first < stop; first += kAtOnce) {
      Held loaded[kAtOnce];
      unrolled<kAtOnce>([&](int item) {
        int64_t part = lesser(first + item, stop - 1);
        loaded[item] = {parts[part * width + column], part_weights ? part_weights[part] : 0};
      });
      unrolled<kAtOnce>([&](int item) {
        if (first + item >= stop) return;
        held.weight = Arithmetic::add(held.weight, loaded[item].weight);
        unrolled<kColumns>([&](int i) {
          held.numbers.at[i] = combine(held.numbers.at[i], loaded[item].numbers.at[i]);
        });
      });
    }
  }

  // Takes a range of turns, in the largest pieces of levels up to `highest`.
  __device__ __forceinline__ void take(Held& held, Turns turns, int highest, int64_t column) const {
    for (int64_t turn = turns.first, stop; turn < turns.stop; turn = stop) {
      auto next_start = [&](int level) { return (turn | (int64_t{1} << level * levels.run_bits) - 1) + 1; };
      auto starts_part = [&](int level) {
        return next_start(level) - turn == int64_t{1} << level * levels.run_bits && next_start(level) <= turns.stop;
      };
      int taken = 0;
#pragma unroll 1
      while (taken < highest && starts_part(taken + 1)) taken++;
      int bits = taken * levels.run_bits;
      stop = (taken < highest ? lesser<int64_t>(next_start(taken + 1), turns.stop) : turns.stop) >> bits << bits;
      if (taken) {
        int64_t first_part = levels.first_part(taken);
        take_parts(held, first_part + (turn >> bits), first_part + (stop >> bits), column);
      } else {
#pragma unroll 1
        for (; turn < stop; turn += kInFlight) take_rows(held, turn, lesser<int64_t>(stop - turn, kInFlight), column);
      }
    }
  }

  __device__ static bool is_long(Turns turns) { return turns.stop - turns.first > kMaxOrdinarySegment; }

  __device__ bool is_in_long_segment(Turns turns) const {
    uint64_t segment = rows.segment(turns.first);
    if (segment >= uint64_t(rows.ids.limit)) return false;
    Turns whole = rows.turns[segment];
    return is_long(whole) && whole.first <= turns.first && turns.stop <= whole.stop;
  }

  __device__ Number finished(Number number, Number weight, Position size) const {
    if constexpr (Arithmetic::kIsFloat) {
      Number divisor = rows.weights ? weight : size;
      if (reduction == REDUCTION_MEAN) return divisor != 0 ? number / divisor : 0;
    }
    return number;
  }

  __device__ void operator()(int64_t item) const {
    int64_t owner = item / width, column = item - owner * width;  // The owner is a segment, or else a part.
    int bits = level * levels.run_bits;
    Turns turns = level ? Turns{Position(owner << bits), Position((owner + 1) << bits)} : rows.turns[owner];
    if (level && !is_in_long_segment(turns)) return;
    bool starts_at_zero = !level && (adds() || (turns.stop == 0 && reduction != REDUCTION_PROD));
    Held held{};
    if (initial && !level) {
      Row row = initial[item];
      if (turns.stop == 0) return void(y[item] = row);
      unrolled<kColumns>([&](int i) { held.numbers.at[i] = arithmetic.widen(row.at[i]); });
    } else if (!starts_at_zero) {
      unrolled<kColumns>([&](int i) { held.numbers.at[i] = neutral(); });
    }
    take(held, turns, level ? level - 1 : is_long(turns) ? levels.count : 0, column);
    if (level) {
      int64_t part = levels.first_part(level) + owner;
      parts[part * width + column] = held.numbers;
      if (part_weights && column == 0) part_weights[part] = held.weight;
    } else {
      Row row;
      unrolled<kColumns>([&](int i) {
        row.at[i] = arithmetic.narrow(finished(held.numbers.at[i], held.weight, turns.stop - turns.first));
      });
      y[item] = row;
    }
  }
};

template <class Arithmetic, int kColumns = 1>
void reduce_segments(Call* call, const Grouping& grouping, const void* initial, void* y) {
  using Reducer = SegmentReducer<Arithmetic, kColumns>;
  using Row = typename Reducer::Row;
  const GroupedRows& rows = grouping.rows();
  int64_t width = call->lanes.inner / kColumns;
  if constexpr (kColumns > 1) {
    uintptr_t addresses = uintptr_t(rows.data) | uintptr_t(initial) | uintptr_t(y);
    if (call->lanes.inner % kColumns || addresses % sizeof(Row))
      return reduce_segments<Arithmetic>(call, grouping, initial, y);
  }
  int reduction = call->attributes.reduction;
  PartLevels levels(rows.count, call->lanes.inner, grouping.may_have_long_segment());
  int64_t part_count = levels.first_part(levels.count + 1);
  require(part_count <= MAX_ITEMS / width || fail_allocation(call, SIZE_MAX));
  Buffer<typename Reducer::Numbers> parts(call, part_count * width);
  Buffer<typename Reducer::Number> weights(call, rows.weights && reduction == REDUCTION_MEAN ? part_count : 0);
  Reducer reducer{Arithmetic(call->type), rows, levels, reduction, width, static_cast<const Row*>(initial),
                  static_cast<Row*>(y), parts.data(), weights.data()};
  for (reducer.level = 1; reducer.level <= levels.count; reducer.level++)
    for_each(call, levels.parts_in(reducer.level) * width, reducer);
  reducer.level = 0;
  for_each(call, call->length * width, reducer);
}

// Only the floats that models pool have a kernel for four columns at once.
inline auto reducer_for(int type) {
  switch (type) {
    case FLOAT16: case BFLOAT16: return reduce_segments<HalfArithmetic, 4>;
    case FLOAT32: return reduce_segments<FloatArithmetic<float>, 4>;
    case FLOAT64: return reduce_segments<FloatArithmetic<double>>;
    case INT8: case UINT8: return reduce_segments<IntegerArithmetic<uint8_t>>;
    case INT16: case UINT16: return reduce_segments<IntegerArithmetic<uint16_t>>;
    case INT32: case UINT32: return reduce_segments<IntegerArithmetic<uint32_t>>;
    default: return reduce_segments<IntegerArithmetic<uint64_t>>;
  }
}

void segment_reduce(Call* call) {
  void* y;
  int64_t* sizes;
  require(resized_output(call, 0, call->length, &y) &&
          optional_output(call, SEGMENT_REDUCE_SIZES, call->length, &sizes));
  bool has_values = call->lanes.inner > 0, has_sizes = sizes && call->length > 0;
  Grouping grouping(call, has_values || has_sizes);
  const Turns* turns = grouping.rows().turns;
  if (has_sizes) for_each(call, call->length, [=] __device__(int64_t i) { sizes[i] = turns[i].stop - turns[i].first; });
  const void* initial = has_input(call, SEGMENT_REDUCE_INITIAL) ? call->inputs[SEGMENT_REDUCE_INITIAL].data : nullptr;
  if (has_values) reducer_for(call->type)(call, grouping, initial, y);
}

}  // namespace onnx_ops
