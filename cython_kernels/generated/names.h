/* Made from onnx_ops/domain.py by `python -m cython_kernels.generate`. */

#ifndef ONNX_OPS_NAMES_H
#define ONNX_OPS_NAMES_H

#include <stdint.h>

#define DOMAIN_NAME "ai.onnx.contrib"

enum {
  OPSET_VERSION = 1,
  MAX_INPUTS = 6,
  MAX_OUTPUTS = 4,
  MAX_ATTRIBUTES = 3,
  MAX_RESTRICTIONS = 4,
  OP_COUNT = 14,
};

enum {
  LAYOUT_ANY_SHAPES = 0,
  LAYOUT_VECTORS = 1,
  LAYOUT_LANES = 2,
  LAYOUT_VECTOR_OR_LANES = 3,
  LAYOUT_ROWS = 4,
  LAYOUT_BATCH = 5,
  LAYOUT_SEGMENTS = 6,
};

enum {
  EXTENT_NONE = 0,
  EXTENT_SCALAR = 1,
  EXTENT_LIKE_INPUT = 2,
  EXTENT_SELECTION = 3,
  EXTENT_PER_SELECTED = 4,
  EXTENT_PER_CANDIDATE = 5,
  EXTENT_PER_LOOKUP = 6,
  EXTENT_PER_ITEM = 7,
  EXTENT_PER_SEGMENT = 8,
  EXTENT_PER_ROW = 9,
};

enum {
  ARITY_SINGLE = 0,
  ARITY_OPTIONAL = 1,
  ARITY_VARIADIC = 2,
};

enum {
  PRESENCE_OPTIONAL = 0,
  PRESENCE_DEFAULTED = 1,
  PRESENCE_REQUIRED = 2,
};

enum {
  LIST_DIFF_IDX = 1,
  UNIQUE_INDICES = 1,
  UNIQUE_INVERSE_INDICES = 2,
  UNIQUE_COUNTS = 3,
  SORT_INDICES = 1,
  TOP_K_INDICES = 1,
  SEGMENT_REDUCE_SEGMENT_IDS = 1,
  SEGMENT_REDUCE_COUNT = 2,
  SEGMENT_REDUCE_INDICES = 3,
  SEGMENT_REDUCE_WEIGHTS = 4,
  SEGMENT_REDUCE_INITIAL = 5,
  SEGMENT_REDUCE_SIZES = 1,
};

enum {
  ALGORITHM_TREE = 0,
  ALGORITHM_LEGACY = 1,
};

enum {
  SIDE_LEFT = 0,
  SIDE_RIGHT = 1,
};

enum {
  REDUCTION_SUM = 0,
  REDUCTION_MEAN = 1,
  REDUCTION_MAX = 2,
  REDUCTION_MIN = 3,
  REDUCTION_PROD = 4,
};

enum {
  NEGATIVE_ERROR = 0,
  NEGATIVE_DROP = 1,
  NEGATIVE_WRAP = 2,
};

typedef struct Attributes {
  int64_t has_axis;
  int64_t axis;
  int64_t has_algorithm;
  int64_t algorithm;
  int64_t has_invert;
  int64_t invert;
  int64_t has_sorted;
  int64_t sorted;
  int64_t has_side;
  int64_t side;
  int64_t has_descending;
  int64_t descending;
  int64_t has_buckets;
  int64_t buckets;
  int64_t has_key;
  int64_t key[2];
  int64_t has_largest;
  int64_t largest;
  int64_t has_reduction;
  int64_t reduction;
  int64_t has_negative;
  int64_t negative;
} Attributes;

/* For each op in order, WITH(the name of its device kernel) or WITHOUT. */
#define LIST_DEVICE_KERNELS(WITH, WITHOUT) \
  WITH(list_diff) \
  WITH(invert_permutation) \
  WITH(hash_code) \
  WITH(multi_unique) \
  WITH(is_in) \
  WITH(unique) \
  WITH(is_in_row) \
  WITH(index_of) \
  WITH(search_sorted) \
  WITH(sort) \
  WITH(hash_bucket) \
  WITH(fingerprint) \
  WITH(top_k) \
  WITH(segment_reduce)

#endif
