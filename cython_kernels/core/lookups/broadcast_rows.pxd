# The driver of the ops on rows: IsInRow, IndexOf and SearchSorted.
#
# It prepares each searched row once, and has it answer for all the elements of `x` that broadcast against that row, a
# batch at a time. contract/rows.h says which those are. An op supplies the two steps as a RowSteps.

from libc.stdint cimport int64_t

from contract.call cimport Call, Scratch, Tensor
from contract.messages cimport failed
from contract.rows cimport (
    BroadcastRun, Rows, broadcast_output, describe_rows, length_from_end, probing_input, run_of_row, searched_input,
)
from core.base.checks cimport invariant
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.methods.tables cimport CONSTANT_LOOKUPS
from generated.names cimport Attributes

cdef enum:
    # A constant row of fewer bytes is prepared again in each call. That takes about as long as fetching its table
    # would, and the table would take many times the row's own memory.
    MIN_PREPARED_ROW_BYTES = 512

# One row of the searched input.
cdef struct Row:
    Tensor keys
    const Tensor* whole  # The searched input, and where the row starts in it. They are for error messages.
    int64_t start
    int64_t lookups  # The number of elements that will be looked up in the row.
    const Tensor* probes  # Those elements, if they are contiguous; or NULL.

cdef struct RowSteps:
    # Builds a row's table in scratch memory, or returns NULL. The table may point to the row's keys, but not to `row`.
    const void* (*prepare)(Call* call, const Row* row) noexcept nogil
    # Looks a batch of probes up in a row's table, and writes the answers to `out`.
    void (*answer)(
        const void* table, const Attributes* attributes, const Tensor* probes, void* out, int worker
    ) noexcept nogil
    size_t answer_size  # In bytes.
    int64_t max_batch  # The most probes that `answer` takes at once.

cdef struct PreparedRows:
    const void** tables  # Each row's table; NULL if the rows were only checked.

cdef struct BroadcastJob:
    RowSteps steps
    Rows rows
    const void** tables  # Those of PreparedRows, or NULL.
    char* out

cdef struct AnswerJob:
    const Call* call
    const BroadcastJob* broadcast
    int64_t row
    const void* table


cdef inline Tensor flat_slice(const Tensor* tensor, int64_t start, int64_t size) noexcept nogil:
    """Return `size` elements of a tensor, from the flat position `start` on."""
    invariant(0 <= start and start + size <= tensor.size, "a slice lies within its tensor")
    return Tensor(<const char*>tensor.data + start * tensor.item_size, tensor.item_size, size, 0, NULL, tensor.type)


cdef inline const void* prepare_constant_rows(Call* call, RowSteps steps, const Tensor* searched) noexcept nogil:
    """Prepare every row of a constant input, which also checks it. Return PreparedRows, or NULL on failure."""
    cdef PreparedRows* constant_rows = <PreparedRows*>reserve(call, 1, sizeof(PreparedRows))
    cdef int64_t index, length = length_from_end(searched, 0), count = searched.size // max(length, 1)
    cdef bint keeps = count == 1 or (count and length * searched.item_size >= MIN_PREPARED_ROW_BYTES)
    cdef const void* table
    cdef Scratch before
    cdef Row row
    if failed(call):
        return NULL
    constant_rows.tables = <const void**>reserve(call, count, sizeof(void*)) if keeps else NULL
    for index in range(count):
        before = call.scratch
        row = Row(flat_slice(searched, index * length, length), searched, index * length, 0, NULL)
        row.lookups = (CONSTANT_LOOKUPS if count == 1 else length) if keeps else 0
        table = steps.prepare(call, &row)
        if failed(call):
            return NULL
        if keeps:
            constant_rows.tables[index] = table
        else:
            rewind_scratch(call, before)
    return constant_rows


cdef inline void answer_run(
    const AnswerJob* job, int64_t x_start, int64_t out_start, int64_t count, int worker
) noexcept nogil:
    """Answer for `count` contiguous probes, a batch at a time."""
    cdef const RowSteps* steps = &job.broadcast.steps
    cdef char* out = job.broadcast.out + out_start * steps.answer_size
    cdef int64_t done = 0
    cdef Tensor probes
    invariant(out_start + count <= job.call.broadcast.size, "a run lies within the output")
    while done < count:
        probes = flat_slice(probing_input(job.call), x_start + done, min(steps.max_batch, count - done))
        steps.answer(job.table, &job.call.attributes, &probes, out + done * steps.answer_size, worker)
        done += probes.size


cdef inline void answer_range(AnswerJob* job, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    """Answer for the probes [start, stop) of one row. They are numbered through all of the row's runs."""
    cdef const Rows* rows = &job.broadcast.rows
    cdef int64_t count, run = start // rows.run_length if start else 0, offset = start - run * rows.run_length
    cdef BroadcastRun located
    while start < stop:
        located = run_of_row(rows, job.row, run)
        count = min(rows.run_length - offset, stop - start)
        answer_run(job, located.x_start + offset, located.out_start + offset, count, worker)
        start += count
        run += 1
        offset = 0


cdef inline bint answer_row(Call* call, BroadcastJob* job, int64_t index, void* _width) noexcept nogil:
    """Prepare one searched row, unless it is a prepared constant, and answer for all its probes."""
    cdef const Rows* rows = &job.rows
    cdef const Tensor* searched = searched_input(call)
    cdef int64_t start = index * rows.length, lookups = rows.runs_per_row * rows.run_length
    cdef Row row = Row(flat_slice(searched, start, rows.length), searched, start, lookups, NULL)
    cdef AnswerJob answers = AnswerJob(call, job, index, NULL)
    cdef Tensor probes
    if rows.runs_per_row == 1:
        probes = flat_slice(probing_input(call), run_of_row(rows, index, 0).x_start, lookups)
        row.probes = &probes
    answers.table = job.tables[index] if job.tables else job.steps.prepare(call, &row)
    if failed(call):
        return False
    for_elements(call, task_of(answer_range, &answers), lookups, LOOKUP_GRAIN)
    return True


cdef inline bint answer_rows(Call* call, RowSteps steps) noexcept nogil:
    """Make the op's output, and fill it."""
    cdef BroadcastJob job
    job.steps = steps
    job.tables = (<const PreparedRows*>call.prepared).tables if call.prepared else NULL
    if not broadcast_output(call, <void**>&job.out):
        return False
    if call.broadcast.size == 0:
        return True
    describe_rows(call, &job.rows)
    return for_rows(
        call, row_task_of(answer_row, &job), job.rows.count,
        job.rows.runs_per_row * job.rows.run_length + (0 if job.tables else job.rows.length),
    )
