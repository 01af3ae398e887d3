# Groups equal keys, by whichever method suits them.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from contract.call cimport Call, Scratch, Tensor
from contract.keys cimport KeyRule
from contract.messages cimport fail_changed_input, failed
from core.base.scratch cimport rewind_scratch
from core.base.views cimport bits_t, view, wide_t
from core.groups.by_partition cimport PartitionJob, finish_partition_inverse, group_by_partition
from core.groups.by_span cimport SpanJob, finish_span_inverse, group_by_span
from core.groups.groups cimport Groups
from core.methods cimport should_number_directly, table_group_capacity
from core.passes.key_sequence cimport KeySequence, count_nans, sequence_of
from core.tables.bitmap cimport KeyRange

cdef struct Grouping:
    Groups groups
    int partitioned_width  # The width of the keys if they were grouped by part, or else 0.
    SpanJob by_span
    PartitionJob by_partition


cdef inline bint group_few_keys(
    Call* call, Grouping* grouping, const Tensor* keys, KeyRule rule, bint with_sizes, int64_t* inverse, bits_t* _width
) noexcept nogil:
    """group_keys, except that it gives up, returning False, when the groups turn out to be many."""
    cdef Scratch before = call.scratch
    cdef KeySequence sequence = sequence_of(keys, rule)
    cdef KeyRange key_range
    cdef KeyRange* dense = NULL
    cdef int64_t capacity = table_group_capacity(keys.size)
    if should_number_directly[bits_t](call, &sequence, &key_range, NULL):
        dense = &key_range
        capacity = min(keys.size, dense.size + count_nans[bits_t](view(<bits_t*>keys.data, keys.size), rule))
    grouping.partitioned_width = 0
    grouping.by_span.keys = keys.data
    grouping.by_span.size = keys.size
    grouping.by_span.inverse = inverse
    if group_by_span[bits_t](call, &grouping.by_span, rule, dense, capacity, with_sizes, &grouping.groups, NULL):
        return True
    rewind_scratch(call, before)
    return False


cdef inline bint group_keys(
    Call* call, Grouping* grouping, const Tensor* keys, KeyRule rule, bint with_sizes, int64_t* inverse, bits_t* _width
) noexcept nogil:
    """Fill `grouping.groups` from one or more keys. If `inverse` is given, call finish_inverse next."""
    if group_few_keys[bits_t](call, grouping, keys, rule, with_sizes, inverse, NULL):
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
        # Narrow keys were given room for as many groups as they were seen to have.
        return fail_changed_input(call)


cdef inline void finish_inverse(Call* call, Grouping* grouping, int64_t* ranks) noexcept nogil:
    """Write for each key its group, or that group's entry in `ranks` if that is given."""
    if grouping.partitioned_width == 4:
        finish_partition_inverse[uint32_t](call, &grouping.by_partition, ranks, NULL)
    elif grouping.partitioned_width == 8:
        finish_partition_inverse[uint64_t](call, &grouping.by_partition, ranks, NULL)
    else:
        finish_span_inverse(call, &grouping.by_span, ranks)
