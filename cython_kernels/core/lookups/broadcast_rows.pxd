# Runs an op on rows: prepares each searched row once, and has it answer for every run of `x` that meets it.

from libc.stdint cimport int64_t

from contract.call cimport Call, Scratch, Tensor
from contract.messages cimport failed
from contract.rows cimport (
    BroadcastRun, Rows, broadcast_output, describe_rows, length_from_end, probing_input, run_of_row, searched_input,
)
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve, rewind_scratch
from generated.names cimport Attributes

cdef enum:
    # A shorter row is prepared in about the time that fetching it takes, and would take many times its own memory.
    MIN_PREPARED_ROW_BYTES = 512
    CONSTANT_ROW_LOOKUPS = 1 << 22  # What a row that is kept may expect, and so how much memory a direct table may take.

cdef struct Row:
    Tensor keys
    const Tensor* whole
    int64_t start  # In `whole`.
    int64_t lookups  # How many elements will meet it.
    const Tensor* probes  # Those elements, if they are one run; or NULL.

cdef struct RowMethod:
    # The result is in scratch memory, or NULL on failure. It may go on reading the row's elements, but not the Row.
    const void* (*prepare)(Call* call, const Row* row) noexcept nogil
    void (*answer)(
        const void* prepared, const Attributes* attributes, const Tensor* probes, void* out, int worker
    ) noexcept nogil
    size_t answer_size

cdef struct PreparedRows:
    const void** prepared  # NULL if they were only checked.

cdef struct BroadcastJob:
    RowMethod method
    Rows rows
    const void** constant_rows
    char* out

cdef struct AnswerJob:
    const Call* call
    const BroadcastJob* broadcast
    int64_t row
    const void* prepared


cdef inline Tensor flat_slice(const Tensor* tensor, int64_t start, int64_t size) noexcept nogil:
    return Tensor(<const char*>tensor.data + start * tensor.item_size, tensor.item_size, size, 0, NULL, tensor.type)


cdef inline const void* prepare_constant_rows(Call* call, RowMethod method, const Tensor* searched) noexcept nogil:
    cdef PreparedRows* constant_rows = <PreparedRows*>reserve(call, 1, sizeof(PreparedRows))
    cdef int64_t index, length = length_from_end(searched, 0), count = searched.size // max(length, 1)
    cdef bint keeps = count == 1 or (count and length * searched.item_size >= MIN_PREPARED_ROW_BYTES)
    cdef const void* prepared
    cdef Scratch before
    cdef Row row
    if failed(call):
        return NULL
    constant_rows.prepared = <const void**>reserve(call, count, sizeof(void*)) if keeps else NULL
    for index in range(count):
        before = call.scratch
        row = Row(flat_slice(searched, index * length, length), searched, index * length, 0, NULL)
        row.lookups = (CONSTANT_ROW_LOOKUPS if count == 1 else length) if keeps else 0
        prepared = method.prepare(call, &row)
        if failed(call):
            return NULL
        if keeps:
            constant_rows.prepared[index] = prepared
        else:
            rewind_scratch(call, before)
    return constant_rows


cdef inline void answer_range(AnswerJob* job, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    """The range counts through the runs that meet one row."""
    cdef const Rows* rows = &job.broadcast.rows
    cdef int64_t run = start // rows.run_length if start else 0, offset = start - run * rows.run_length
    cdef BroadcastRun located
    cdef Tensor probes
    while start < stop:
        located = run_of_row(rows, job.row, run)
        probes = flat_slice(
            probing_input(job.call), located.x_start + offset, min(rows.run_length - offset, stop - start)
        )
        job.broadcast.method.answer(
            job.prepared, &job.call.attributes, &probes,
            job.broadcast.out + (located.out_start + offset) * job.broadcast.method.answer_size, worker,
        )
        start += probes.size
        run += 1
        offset = 0


cdef inline bint answer_row(Call* call, BroadcastJob* job, int64_t index, void* _width) noexcept nogil:
    cdef const Rows* rows = &job.rows
    cdef const Tensor* searched = searched_input(call)
    cdef int64_t start = index * rows.length, lookups = rows.runs_per_row * rows.run_length
    cdef Row row = Row(flat_slice(searched, start, rows.length), searched, start, lookups, NULL)
    cdef AnswerJob answers = AnswerJob(call, job, index, NULL)
    cdef Tensor probes
    if rows.runs_per_row == 1:
        probes = flat_slice(probing_input(call), run_of_row(rows, index, 0).x_start, lookups)
        row.probes = &probes
    answers.prepared = job.constant_rows[index] if job.constant_rows else job.method.prepare(call, &row)
    if failed(call):
        return False
    for_elements(call, task_of(answer_range, &answers), lookups, LOOKUP_GRAIN)
    return True


cdef inline bint answer_rows(Call* call, RowMethod method) noexcept nogil:
    cdef BroadcastJob job
    job.method = method
    job.constant_rows = (<const PreparedRows*>call.prepared).prepared if call.prepared else NULL
    if not broadcast_output(call, <void**>&job.out):
        return False
    if call.broadcast.size == 0:
        return True
    describe_rows(call, &job.rows)
    return for_rows(
        call, row_task_of(answer_row, &job), job.rows.count,
        job.rows.runs_per_row * job.rows.run_length + (0 if job.constant_rows else job.rows.length),
    )
