# cython: preliminary_late_includes_cy28=True
# The CPU kernels, as one unit so that the core is inlined into the ops' loops. The build compiles it
# once for each instruction set. It is linked as plain C and never imported.

include "contract/declarations.pxi"

include "core/vector.pxi"
include "core/views.pxi"
include "core/scratch.pxi"
include "core/parallel.pxi"
include "core/stream.pxi"
include "core/selection.pxi"
include "core/bitmap.pxi"
include "core/table.pxi"
include "core/partition.pxi"
include "core/sort.pxi"
include "core/methods.pxi"
include "core/numbering.pxi"
include "core/strings.pxi"
include "core/member_table.pxi"
include "core/key_set.pxi"
include "core/groups_by_span.pxi"
include "core/groups_by_part.pxi"
include "core/grouping.pxi"
include "core/records.pxi"

include "ops/hash_code.pxi"
include "ops/invert_permutation.pxi"
include "ops/is_in.pxi"
include "ops/list_diff.pxi"
include "ops/multi_unique.pxi"
include "ops/unique_dense_sorted.pxi"
include "ops/unique_sorted_values.pxi"
include "ops/unique.pxi"


cdef public void list_kernels "LIST_KERNELS"(KernelSet* kernels) noexcept nogil:
    kernels.run[<int>LIST_DIFF] = run_list_diff
    kernels.run[<int>INVERT_PERMUTATION] = run_invert_permutation
    kernels.run[<int>HASH_CODE] = run_hash_code
    kernels.run[<int>MULTI_UNIQUE] = run_multi_unique
    kernels.run[<int>IS_IN] = run_is_in
    kernels.run[<int>UNIQUE] = run_unique
    kernels.build_constant_set = build_constant_set
