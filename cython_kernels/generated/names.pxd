# Made from onnx_ops/domain.py by `python -m cython_kernels.generate`.

from libc.stdint cimport int64_t

cdef extern from "generated/names.h" nogil:
    const char* DOMAIN_NAME

    enum:
        OPSET_VERSION
        MAX_INPUTS
        MAX_OUTPUTS
        MAX_ATTRIBUTES
        MAX_RESTRICTIONS
        OP_COUNT
        LAYOUT_ANY_SHAPES
        LAYOUT_VECTORS
        LAYOUT_LANES
        LAYOUT_VECTOR_OR_LANES
        LAYOUT_ROWS
        LAYOUT_BATCH
        LAYOUT_SEGMENTS
        EXTENT_NONE
        EXTENT_SCALAR
        EXTENT_LIKE_INPUT
        EXTENT_SELECTION
        EXTENT_PER_SELECTED
        EXTENT_PER_CANDIDATE
        EXTENT_PER_LOOKUP
        EXTENT_PER_ITEM
        EXTENT_PER_SEGMENT
        EXTENT_PER_ROW
        ARITY_SINGLE
        ARITY_OPTIONAL
        ARITY_VARIADIC
        PRESENCE_OPTIONAL
        PRESENCE_DEFAULTED
        PRESENCE_REQUIRED
        LIST_DIFF_IDX
        UNIQUE_INDICES
        UNIQUE_INVERSE_INDICES
        UNIQUE_COUNTS
        SORT_INDICES
        TOP_K_INDICES
        SEGMENT_REDUCE_SEGMENT_IDS
        SEGMENT_REDUCE_COUNT
        SEGMENT_REDUCE_INDICES
        SEGMENT_REDUCE_WEIGHTS
        SEGMENT_REDUCE_INITIAL
        SEGMENT_REDUCE_SIZES
        ALGORITHM_TREE
        ALGORITHM_LEGACY
        SIDE_LEFT
        SIDE_RIGHT
        REDUCTION_SUM
        REDUCTION_MEAN
        REDUCTION_MAX
        REDUCTION_MIN
        REDUCTION_PROD
        NEGATIVE_ERROR
        NEGATIVE_DROP
        NEGATIVE_WRAP

    ctypedef struct Attributes:
        int64_t has_axis
        int64_t axis
        int64_t has_algorithm
        int64_t algorithm
        int64_t has_invert
        int64_t invert
        int64_t has_sorted
        int64_t sorted
        int64_t has_side
        int64_t side
        int64_t has_descending
        int64_t descending
        int64_t has_buckets
        int64_t buckets
        int64_t has_key
        int64_t key[2]
        int64_t has_largest
        int64_t largest
        int64_t has_reduction
        int64_t reduction
        int64_t has_negative
        int64_t negative
