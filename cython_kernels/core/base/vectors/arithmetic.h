/* Arithmetic on pieces of rows, for any numeric type. It is fast if `type`, `bytes` and `combination` are constants.
 *
 * A piece holds accumulators: float32 for the 16-bit floats, and otherwise the type itself. Integers of one width share
 * the unsigned type's code. A piece may be partly filled, and its other lanes are then computed and ignored. */
#ifndef ONNX_OPS_ARITHMETIC_H
#define ONNX_OPS_ARITHMETIC_H

#include "contract/numbers.h"
#include "core/base/vector.h"

enum { ADD, ADD_WEIGHTED, MULTIPLY, KEEP_EXTREME };

/* Under a sanitizer, the copies would take twice as long to compile as all the other kernels. */
#if defined(ONNX_OPS_CHECKED) || defined(ONNX_OPS_CHECK_RACES)
#define SPECIALISED
#else
#define SPECIALISED __attribute__((always_inline))
#endif

#define PIECE_OF(element) element __attribute__((vector_size(VECTOR_BYTES)))
typedef PIECE_OF(uint64_t) Piece;

PRIMITIVE int is_half_type(int type) { return type == FLOAT16 || type == BFLOAT16; }
PRIMITIVE int accumulator_width(int type) { return is_half_type(type) ? 4 : type_width(type); }

/* The parts go through variables of their own size. A copy into the piece itself would be made on the stack. */
PRIMITIVE Piece load_piece(const char* from, int bytes) {
  Piece whole;
  uint64_t word;
  uint32_t part;
  if (bytes == VECTOR_BYTES) return memcpy(&whole, from, VECTOR_BYTES), whole;
#ifdef __AVX512F__
  if (bytes == 32) return (Piece)_mm512_zextsi256_si512(_mm256_loadu_si256((const __m256i*)from));
  if (bytes == 16) return (Piece)_mm512_zextsi128_si512(_mm_loadu_si128((const __m128i*)from));
#elif defined(__AVX2__)
  if (bytes == 16) return (Piece)_mm256_zextsi128_si256(_mm_loadu_si128((const __m128i*)from));
#endif
  if (bytes == 8) return memcpy(&word, from, 8), (Piece){word};
  if (bytes == 4) return memcpy(&part, from, 4), (Piece)(PIECE_OF(uint32_t)){part}; /* Two halves may be unaligned. */
  return (Piece)(PIECE_OF(uint32_t)){(uint32_t)load_key(from, 0, bytes)};
}

PRIMITIVE void store_piece(char* to, Piece piece, int bytes) {
  uint64_t word = piece[0];
  uint32_t part = ((PIECE_OF(uint32_t))piece)[0];
#ifdef __AVX512F__
  if (bytes == 32) return _mm256_storeu_si256((__m256i*)to, _mm512_castsi512_si256((__m512i)piece));
  if (bytes == 16) return _mm_storeu_si128((__m128i*)to, _mm512_castsi512_si128((__m512i)piece));
#elif defined(__AVX2__)
  if (bytes == 16) return _mm_storeu_si128((__m128i*)to, _mm256_castsi256_si128((__m256i)piece));
#endif
  if (bytes == VECTOR_BYTES)
    memcpy(to, &piece, VECTOR_BYTES);
  else if (bytes == 8)
    memcpy(to, &word, 8);
  else
    memcpy(to, &part, bytes);
}

/* Loads as many elements as make `bytes` of accumulators. */
PRIMITIVE Piece load_terms(const char* from, int type, int bytes) {
  if (!is_half_type(type)) return load_piece(from, bytes);
  Piece halves = load_piece(from, bytes / 2);
#ifdef __AVX512F__
  __m256i low = _mm512_castsi512_si256((__m512i)halves);
  return type == FLOAT16 ? (Piece)_mm512_cvtph_ps(low) : (Piece)_mm512_slli_epi32(_mm512_cvtepu16_epi32(low), 16);
#elif defined(__AVX2__)
  __m128i low = _mm256_castsi256_si128((__m256i)halves);
  return type == FLOAT16 ? (Piece)_mm256_cvtph_ps(low) : (Piece)_mm256_slli_epi32(_mm256_cvtepu16_epi32(low), 16);
#elif defined(ONNX_OPS_NEON)
  uint16x4_t low = vget_low_u16((uint16x8_t)halves);
  return type == FLOAT16 ? (Piece)vcvt_f32_f16(vreinterpret_f16_u16(low)) : (Piece)vshll_n_u16(low, 16);
#else
  PIECE_OF(float) wide = {0};
  for (int i = 0; i < bytes / 4; i++) wide[i] = widen_half(((PIECE_OF(uint16_t))halves)[i], type);
  return (Piece)wide;
#endif
}

/* Returns a piece with the accumulator of this element in every lane. */
PRIMITIVE Piece repeat_term(const char* from, int type) {
  Piece term = load_terms(from, type, accumulator_width(type));
#define REPEAT(element) (Piece)((PIECE_OF(element)){0} + ((PIECE_OF(element))term)[0])
  switch (accumulator_width(type)) {
    case 1: return REPEAT(uint8_t);
    case 2: return REPEAT(uint16_t);
    case 4: return REPEAT(uint32_t);
    default: return REPEAT(uint64_t);
  }
}

/* Combines terms with what is held. `operand` is the weights for ADD_WEIGHTED. For KEEP_EXTREME it is the bits to
 * invert so that the extreme becomes the signed maximum. A NaN is kept, and so is the first of equal values. */
#define COMBINE(number, compared) \
  do { \
    PIECE_OF(number) old = (PIECE_OF(number))held, next = (PIECE_OF(number))terms; \
    if (combination == ADD) return (Piece)(old + next); \
    if (combination == ADD_WEIGHTED) return (Piece)(old + next * (PIECE_OF(number))operand); \
    if (combination == MULTIPLY) return (Piece)(old * next); \
    Piece wins = (Piece)(((PIECE_OF(compared))(terms ^ operand) > (PIECE_OF(compared))(held ^ operand)) | \
                         (next != (PIECE_OF(number))terms)); \
    return (terms & wins) | (held & ~wins); \
  } while (0)

PRIMITIVE Piece combine(Piece held, Piece terms, Piece operand, int type, int combination) {
  switch (type) {
    case UINT8: COMBINE(uint8_t, int8_t);
    case UINT16: COMBINE(uint16_t, int16_t);
    case UINT32: COMBINE(uint32_t, int32_t);
    case UINT64: COMBINE(uint64_t, int64_t);
    case FLOAT64: COMBINE(double, double);
    default: COMBINE(float, float);
  }
}

/* Hides a loop's counter from the compiler, which then doesn't unroll the loop. */
#define keep_rolled(counter) __asm__("" : "+r"(counter))

#endif
