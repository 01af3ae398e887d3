// The arithmetic of SegmentReduce, for each way that an element is stored.
//
// Integers of one width share their code, since sums and products wrap, and so do the two 16-bit floats. Sums and
// products of floats use the intrinsics that round each step, which the compiler may not fuse.
#pragma once

#include "device.cuh"

namespace onnx_ops {

template <class Bits>
struct IntegerArithmetic {
  using Stored = Bits;
  using Number = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;
  static constexpr bool kIsFloat = false;
  Bits sign;  // 0 if the type is unsigned.

  explicit IntegerArithmetic(int type) : sign(key_rule(type).sign) {}

  __device__ Number widen(Stored stored) const { return stored; }
  __device__ Number widen_addend(Stored stored) const { return stored; }
  __device__ Stored narrow(Number number) const { return number; }
  __device__ static Number add(Number one, Number other) { return one + other; }
  __device__ static Number multiply(Number one, Number other) { return one * other; }
  __device__ static Number neutral_addend() { return 0; }
  __device__ Number worst(bool is_max) const { return Bits(is_max ? sign : ~sign); }

  __device__ bool beats(Number row, Number held, bool is_max) const {
    return (row ^ worst(is_max)) > (held ^ worst(is_max));
  }
};

template <class Float>
struct FloatArithmetic {
  using Stored = Float;
  using Number = Float;
  static constexpr bool kIsFloat = true;

  explicit FloatArithmetic(int) {}

  __device__ Number widen(Stored stored) const { return stored; }
  __device__ Number widen_addend(Stored stored) const { return stored; }
  __device__ Stored narrow(Number number) const { return number; }
  __device__ static float add(float one, float other) { return __fadd_rn(one, other); }
  __device__ static double add(double one, double other) { return __dadd_rn(one, other); }
  __device__ static float multiply(float one, float other) { return __fmul_rn(one, other); }
  __device__ static double multiply(double one, double other) { return __dmul_rn(one, other); }
  __device__ static Number neutral_addend() { return -0.0; }  // Adding +0 would turn -0 into +0.
  __device__ Number worst(bool is_max) const { return is_max ? -INFINITY : INFINITY; }

  __device__ bool beats(Number row, Number held, bool is_max) const {
    return (is_max ? row > held : row < held) || row != row;
  }
};

struct HalfArithmetic : FloatArithmetic<float> {
  using Stored = uint16_t;
  int type;

  explicit HalfArithmetic(int type) : FloatArithmetic(type), type(type) {}

  __device__ float widen(Stored stored) const { return widen_half(stored, type); }
  __device__ Stored narrow(float number) const { return narrow_to_half(number, type); }

  // The GPU's own conversion takes one instruction. It loses a NaN's payload, but so does the GPU's addition.
  __device__ float widen_addend(Stored stored) const {
    float number;
    asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(stored));
    return type == FLOAT16 ? number : widen_half(stored, BFLOAT16);
  }
};

}  // namespace onnx_ops
