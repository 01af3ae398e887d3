# vectors/arithmetic.h, as Cython sees it.

from libc.stdint cimport int64_t

cdef extern from "core/base/vectors/arithmetic.h" nogil:
    enum:
        VECTOR_BYTES
        ADD, ADD_WEIGHTED, MULTIPLY, KEEP_EXTREME

    ctypedef struct Piece:
        pass

    # The result of a function that is compiled anew for each call, so that its constant arguments select its code.
    ctypedef void specialised "SPECIALISED void"

    bint is_half_type(int type)
    int accumulator_width(int type)
    Piece load_piece(const char* source, int bytes)
    void store_piece(char* target, Piece piece, int bytes)
    Piece load_terms(const char* source, int type, int bytes)
    Piece repeat_term(const char* source, int type)
    Piece combine(Piece held, Piece terms, Piece operand, int type, int combination)
    void keep_rolled(int64_t counter)
