// Finds each record's leader with a table of record numbers: equal records meet in one slot, which keeps the lowest.
#include "key_table.cuh"
#include "records.cuh"

namespace onnx_ops {

// A thread walks a record up to this length. Longer ones are shared out in pieces.
constexpr int kPieceLength = 32;

struct RepresentativeTable {
  Records records;
  Position* slots;
  int64_t count;
  uint64_t seed;

  // The slot where the search starts, or kNoSlot if the record holds a NaN.
  DEVICE int64_t home(Position record) const {
    uint64_t hash = seed;
    for (int64_t index = 0; index < records.length(); index++) {
      uint64_t key = records.element(record, index);
      if (is_nan(key, records.x.rule)) return kNoSlot;
      hash = absorb(hash, canonical(key, records.x.rule));
    }
    return home_slot(mix64(hash, seed), count);
  }

  DEVICE bool equal(Position one, Position other) const {
    for (int64_t index = 0; index < records.length(); index++)
      if (!records.agree_at(index, one, other)) return false;
    return true;
  }

  // The record's slot, or kNoPosition.
  DEVICE Position insert(Position record) const {
    int64_t slot = home(record);
    if (slot == kNoSlot) return kNoPosition;
    for (;; slot = next_slot(slot, count)) {
      Position held = Atomic<Position>(slots[slot]).claim(kNoPosition, record);
      if (held == kNoPosition) return slot;
      if (!equal(held, record)) continue;
      if (record < held) Atomic<Position>(slots[slot]).store_min(record);
      return slot;
    }
  }
};

// With `only`, the records that it doesn't flag take no part, and keep their leaders.
void find_by_walking(Call* call, Records records, Position* representatives, const uint32_t* only = nullptr) {
  int64_t count = slots_for(records.count(), records.length() == 1 ? records.x.width : 8);
  count = lesser<int64_t>(count, kNoPosition);
  Buffer<Position> memory(call, count, 0xFF);
  RepresentativeTable table{records, memory.data(), count, call->seed};
  for_each(call, records.count(), [=] DEVICE(int64_t record) {
    if (!only || only[record]) representatives[record] = table.insert(record);
  });
  for_each(call, records.count(), [=] DEVICE(int64_t record) {
    if (!only || only[record]) representatives[record] = representatives[record] == kNoPosition ? record : table.slots[representatives[record]];
  });
}

// A piece is every n-th element of a record, so that neighbouring threads read neighbouring elements.
struct Pieces {
  int64_t per_record, record_count;
  bool is_record_major;

  explicit Pieces(Records records)
      : per_record(ceil_div(records.length(), kPieceLength)),
        record_count(records.count()),
        is_record_major(records.lanes.inner > 1) {}

  int64_t count() const { return per_record * record_count; }
  DEVICE int64_t record(int64_t piece) const { return is_record_major ? piece / per_record : piece % record_count; }
  DEVICE int64_t start(int64_t piece) const { return is_record_major ? piece % per_record : piece / record_count; }
};

// Takes records with one hash to be equal, and then checks that. The few that the check refutes, by a collision or
// a NaN, are walked: any record that equals one of them is refuted too.
void find_by_pieces(Call* call, Records records, Position* representatives) {
  Pieces pieces(records);
  Buffer<uint32_t> memory(call, 2 * records.count(), 0);
  uint32_t *hashes = memory.data(), *refuted = hashes + records.count();
  uint64_t seed = call->seed;
  for_each(call, pieces.count(), [=] DEVICE(int64_t piece) {
    int64_t record = pieces.record(piece);
    uint64_t hash = mix64(pieces.start(piece), seed);
    for (int64_t index = pieces.start(piece); index < records.length(); index += pieces.per_record) {
      uint64_t key = records.element(record, index);
      hash = absorb(hash, canonical(key, records.x.rule));
    }
    Atomic<uint32_t>(hashes[record]).add(mix64(hash, seed) >> 32);
  });
  find_by_walking(call, {Keys(hashes, UINT32), {1, records.count(), 1}}, representatives);
  for_each(call, pieces.count(), [=] DEVICE(int64_t piece) {
    int64_t record = pieces.record(piece), representative = representatives[record];
    if (representative == record) return;
    for (int64_t index = pieces.start(piece); index < records.length(); index += pieces.per_record)
      if (!records.agree_at(index, record, representative)) return Atomic<uint32_t>(refuted[record]).store(1);
  });
  find_by_walking(call, records, representatives, refuted);
}

void find_representatives(Call* call, Records records, Position* representatives) {
  if (records.length() > kPieceLength) find_by_pieces(call, records, representatives);
  else find_by_walking(call, records, representatives);
}

}  // namespace onnx_ops
