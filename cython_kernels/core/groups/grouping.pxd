# Groups equal numbers. It tries by_span.pxd first, and changes to by_partition.pxd if the groups turn out to be many.
#
# The inverse, which is each key's group, is finished in a second step, so that a caller can reorder the groups first.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from contract.call cimport Call, Scratch, Tensor
from contract.keys cimport KeyRule
from contract.messages cimport fail_changed_input, failed
from core.base.scratch cimport rewind_scratch
from core.base.views cimport bits_t, view, wide_t
from core.groups.by_partition cimport PartitionJob, finish_partition_inverse, group_by_partition
from core.groups.by_span cimport SpanJob, finish_span_inverse, group_by_span
from core.groups.groups cimport Groups
from core.methods.unique cimport MemoPlan, plan_memo_tables
from core.passes.key_sequence cimport count_nans
from core.tables.bitmap cimport KeyRange

cdef struct Grouping:
    Groups groups
    int partitioned_width  # The width of the keys if they were grouped by partition, or else 0.
    SpanJob by_span
    PartitionJob by_partition


cdef inline bint group_few_keys(
    Call* call, Grouping* grouping, const Tensor* keys, KeyRule rule, const KeyRange* dense, bint with_sizes,
    int64_t* inverse, bint only_few, bits_t* _width,
) noexcept nogil:
    """Do as group_keys does, but give up if the groups turn out to be many. Return False then, or on failure."""
    cdef Scratch before = call.scratch
    cdef MemoPlan plan = MemoPlan(0, 0)
    if dense:
        plan.capacity = min(keys.size, dense.size + count_nans[bits_t](view(<bits_t*>keys.data, keys.size), rule))
    elif bits_t in wide_t:
        plan = plan_memo_tables(call, <bits_t*>keys.data, keys.size, only_few)
        rewind_scratch(call, before)
    grouping.partitioned_width = 0
    grouping.by_span.keys = keys.data
    grouping.by_span.size = keys.size
    grouping.by_span.inverse = inverse
    if plan.capacity and group_by_span[bits_t](
        call, &grouping.by_span, rule, dense, plan, with_sizes, &grouping.groups, NULL
    ):
        return True
    rewind_scratch(call, before)
    return False


cdef inline bint group_keys(
    Call* call, Grouping* grouping, const Tensor* keys, KeyRule rule, const KeyRange* dense, bint with_sizes,
    int64_t* inverse, bits_t* _width,
) noexcept nogil:
    """Fill `grouping.groups` from one or more keys. `dense` is their range, or NULL to hash them.

    If `inverse` is given, call finish_inverse afterwards.
    """
    if group_few_keys[bits_t](call, grouping, keys, rule, dense, with_sizes, inverse, False, NULL):
        return True
    if bits_t in wide_t:
        grouping.partitioned_width = sizeof(bits_t)
        grouping.by_partition.keys = keys.data
        grouping.by_partition.rule = rule
        grouping.by_partition.inverse = inverse
        if group_by_partition[bits_t](call, &grouping.by_partition, keys.size, with_sizes, NULL):
            grouping.groups = grouping.by_partition.groups
        return not failed(call)
    else:
        # Narrow keys are dense, and had room for every value and NaN. So unless the call has failed, they changed.
        return fail_changed_input(call)


cdef inline void finish_inverse(Call* call, Grouping* grouping, int64_t* ranks) noexcept nogil:
    """Write each key's group to the inverse or, if `ranks` is given, that group's entry in `ranks`."""
    if grouping.partitioned_width == 4:
        finish_partition_inverse[uint32_t](call, &grouping.by_partition, ranks, NULL)
    elif grouping.partitioned_width == 8:
        finish_partition_inverse[uint64_t](call, &grouping.by_partition, ranks, NULL)
    else:
        finish_span_inverse(call, &grouping.by_span, ranks)
