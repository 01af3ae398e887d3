# ListDiff: the elements of x that are not in y, and their positions.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport STRING, Call, Tensor, optional_output, vector_output
from contract.keys cimport type_width
from core.base.rows cimport for_rows, row_task_of
from core.base.views cimport ceil_div
from core.passes.selection cimport SELECTION_STEP, Selection, write_positions, write_selected
from core.passes.strings cimport prefetch_strings_after
from core.sets.key_set cimport build_constant_set, select_by_set, set_of_second_input
from generated.names cimport LIST_DIFF_IDX

cdef struct CopyJob:
    const Selection* kept
    void* out


cdef inline bint copy_selected_strings(Call* call, CopyJob* job, int64_t step, void* _width) noexcept nogil:
    """Copy the selected strings of one range of SELECTION_STEP positions."""
    cdef int64_t position, written = job.kept.starts[step]
    for position in range(step * SELECTION_STEP, min((step + 1) * SELECTION_STEP, job.kept.size)):
        prefetch_strings_after(call.inputs, position)
        if job.kept.mask[position >> 6] >> (position & 63) & 1:
            if not call.host.copy_string(call, position, job.out, written):
                return False
            written += 1
    return True


cdef inline const void* prepare_list_diff(Call* call, const Tensor* members) noexcept nogil:
    return build_constant_set(call, members)


cdef inline bint run_list_diff(Call* call) noexcept nogil:
    cdef Selection kept
    cdef CopyJob job
    cdef int64_t steps
    cdef void* out
    cdef int64_t* positions
    if not (
        select_by_set(call, set_of_second_input(call), call.inputs, True, &kept)
        and vector_output(call, 0, kept.count, &out)
        and optional_output(call, LIST_DIFF_IDX, kept.count, &positions)
    ):
        return False
    if positions:
        write_positions(call, &kept, 0, <uint64_t*>positions)
    if call.type == STRING:
        job = CopyJob(&kept, out)
        steps = ceil_div(kept.size, SELECTION_STEP)
        return for_rows(call, row_task_of(copy_selected_strings, &job), steps, SELECTION_STEP)
    write_selected(call, &kept, call.inputs.data, out, type_width(call.type))
    return True
