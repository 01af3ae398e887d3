// The types and helpers of translated kernels, as NVIDIA's PTX ISA defines the instructions.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "thread.h"

typedef bool pred;
typedef uint8_t b8, u8;
typedef uint16_t b16, u16;
typedef uint32_t b32, u32;
typedef uint64_t b64, u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef float f32;
typedef double f64;

constexpr u64 kGarbage = 0xDEADBEEFDEADBEEF;  // What a register holds before it is written.

inline b32 bits_of(f32 number) { return std::bit_cast<b32>(number); }
inline b64 bits_of(f64 number) { return std::bit_cast<b64>(number); }

// The only NaN that a GPU's float32 arithmetic gives is this one.
inline b32 result_bits(f32 number) { return number == number ? bits_of(number) : 0x7FFFFFFF; }
inline b64 result_bits(f64 number) { return bits_of(number); }

inline f32 widen_float16(b16 half) {
  int exponent = half >> 10 & 31, fraction = half & 1023;
  f32 size = exponent == 31 ? (fraction ? NAN : INFINITY)
             : exponent     ? std::ldexp(f32(1024 + fraction), exponent - 25)
                            : std::ldexp(f32(fraction), -24);
  return half >> 15 ? -size : size;
}

template <class Float>
Float float_from(decltype(bits_of(Float{})) bits) {
  return std::bit_cast<Float>(bits);
}

// A float that is out of range saturates.
inline s64 truncate(f64 number) { return number >= 0x1p63 ? INT64_MAX : number > -0x1p63 ? s64(number) : INT64_MIN; }

template <class T>
auto wide_product(T one, T other) {
  if constexpr (sizeof(T) < 8) return std::conditional_t<std::is_signed_v<T>, s64, u64>(one) * other;
  else return std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>(one) * other;
}

template <class T>
T divisor(T value, const char* source) {
  if (value == 0) fault("a division by zero", source);
  return value;
}

// A shift by more than the width is defined in PTX, and shifts everything out.
template <class T>
T shift_left(T value, u32 bits) {
  return bits < 8 * sizeof(T) ? value << bits : 0;
}

template <class T>
T shift_right(T value, u32 bits) {
  return bits < 8 * sizeof(T) ? value >> bits : value < 0 ? -1 : 0;
}

template <class T>
int leading_zeros(T value) {
  return std::countl_zero(value);
}

template <class T>
T reverse_bits(T value) {
  T reversed = 0;
  for (size_t bit = 0; bit < 8 * sizeof(T); bit++) reversed = reversed << 1 | (value >> bit & 1);
  return reversed;
}

template <class T>
T insert_bits(T field, T base, u8 start, u8 length) {
  T mask = shift_left<T>(~shift_left<T>(~T{0}, length), start);
  return (base & ~mask) | (shift_left(field, start) & mask);
}

// Each of four nibbles picks one of eight bytes, and its top bit asks for that byte's sign instead.
inline b32 permute_bytes(b32 low, b32 high, b32 selectors) {
  b32 result = 0;
  for (int place = 0; place < 4; place++, selectors >>= 4) {
    s8 byte = (u64{high} << 32 | low) >> 8 * (selectors & 7);
    result |= b32{u8(selectors & 8 ? byte >> 7 : byte)} << 8 * place;
  }
  return result;
}

enum class Shuffle { kUp, kDown, kBfly, kIdx };

// Returns the lane that a shuffle reads, or -1 if that is outside the thread's segment of the warp.
inline int shuffle_source(Shuffle mode, int lane, b32 operand, b32 clamp) {
  int amount = operand & 31, segment_bits = clamp >> 8 & 31;
  int first = lane & segment_bits, limit = first | (clamp & 31 & ~segment_bits);
  if (mode == Shuffle::kUp) return lane - amount >= limit ? lane - amount : -1;
  int source = mode == Shuffle::kDown   ? lane + amount
               : mode == Shuffle::kBfly ? lane ^ amount
                                        : first | (amount & ~segment_bits);
  return source <= limit ? source : -1;
}

enum class Space { kGeneric, kGlobal, kShared, kLocal, kParam };

// Checks an access, and returns where the host has its bytes.
template <Access access, Space space, u64 size>
[[gnu::noinline]] static char* reach(Thread& thread, u64 address, const char* source) {
  if (space == Space::kShared) address = address_in(kSharedRegion, u32(address));
  u64 index = region_of(address), offset = offset_of(address);
  Space found = index == kSharedRegion      ? Space::kShared
                : index == kLocalRegion     ? Space::kLocal
                : index == kParameterRegion ? Space::kParam
                                            : Space::kGlobal;
  if (index >= kRegions || (space != Space::kGeneric && space != found) || (access & kStore && found == Space::kParam))
    fault("an access is outside the memory that its instruction can reach", source);
  const Region& region = found == Space::kGlobal ? allocations[index] : thread.own[index];
  if (offset + size > region.size) fault("an access is outside its allocation", source);
  if (offset % size) fault("an access is misaligned", source);
  if (region.is_set) {
    unsigned __int128 flags = 0;
    memcpy(&flags, region.is_set + offset, size);
    if (access & kLoad && flags != ~decltype(flags){0} / 0xFF >> 8 * (sizeof flags - size))
      fault("a load reads memory that was never written", source);
    if (access & kStore) memset(region.is_set + offset, 1, size);
  }
  if (found == Space::kGlobal) {
    if (region.device != thread.launch.stream->device) fault("a kernel uses the memory of another device", source);
    use_granule(region.granules[offset / kGranuleBytes], thread.launch, access, source);
    if (access == kLoad && thread.counts_lines) count_load(thread, __builtin_return_address(0), address);
  }
  return region.bytes + offset;
}
