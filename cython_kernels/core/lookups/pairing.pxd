# Runs an op on rows: prepares each searched row once, and has it answer for every run of `x` that meets it.

from libc.stdint cimport int64_t

from contract.call cimport Call, Scratch, Tensor
from contract.messages cimport failed
from contract.rows cimport (
    Meeting, Rows, describe_rows, length_from_end, lookup_output, meeting_of_row, probing_input, searched_input,
)
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve, rewind_scratch
from generated.names cimport Attributes

cdef enum:
    # A shorter row is prepared in about the time that fetching it takes, and would take many times its own memory.
    KEPT_ROW_BYTES = 512
    LASTING_LOOKUPS = 1 << 22  # What a row that is kept may expect, and so how much memory a direct table may take.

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

cdef struct KeptRows:
    const void** prepared  # NULL if they were only checked.

cdef struct PairJob:
    RowMethod method
    Rows rows
    const void** kept
    char* out

cdef struct AnswerJob:
    const Call* call
    const PairJob* pairs
    int64_t row
    const void* prepared


cdef inline Tensor stretch_of(const Tensor* tensor, int64_t start, int64_t size) noexcept nogil:
    return Tensor(<const char*>tensor.data + start * tensor.item_size, tensor.item_size, size, 0, NULL, tensor.type)


cdef inline const void* prepare_constant_rows(Call* call, RowMethod method, const Tensor* searched) noexcept nogil:
    cdef KeptRows* kept = <KeptRows*>reserve(call, 1, sizeof(KeptRows))
    cdef int64_t index, length = length_from_end(searched, 0), count = searched.size // max(length, 1)
    cdef bint keeps = count == 1 or (count and length * searched.item_size >= KEPT_ROW_BYTES)
    cdef const void* prepared
    cdef Scratch before
    cdef Row row
    if failed(call):
        return NULL
    kept.prepared = <const void**>reserve(call, count, sizeof(void*)) if keeps else NULL
    for index in range(count):
        before = call.scratch
        row = Row(stretch_of(searched, index * length, length), searched, index * length, 0, NULL)
        row.lookups = (LASTING_LOOKUPS if count == 1 else length) if keeps else 0
        prepared = method.prepare(call, &row)
        if failed(call):
            return NULL
        if keeps:
            kept.prepared[index] = prepared
        else:
            rewind_scratch(call, before)
    return kept


cdef inline void answer_range(AnswerJob* job, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    """The range counts through the runs that meet one row."""
    cdef const Rows* rows = &job.pairs.rows
    cdef int64_t run = start // rows.run_length if start else 0, offset = start - run * rows.run_length
    cdef Meeting meeting
    cdef Tensor probes
    while start < stop:
        meeting = meeting_of_row(rows, job.row, run)
        probes = stretch_of(
            probing_input(job.call), meeting.x_start + offset, min(rows.run_length - offset, stop - start)
        )
        job.pairs.method.answer(
            job.prepared, &job.call.attributes, &probes,
            job.pairs.out + (meeting.out_start + offset) * job.pairs.method.answer_size, worker,
        )
        start += probes.size
        run += 1
        offset = 0


cdef inline bint answer_row(Call* call, PairJob* job, int64_t index, void* _width) noexcept nogil:
    cdef const Rows* rows = &job.rows
    cdef const Tensor* searched = searched_input(call)
    cdef int64_t start = index * rows.length, lookups = rows.runs_per_row * rows.run_length
    cdef Row row = Row(stretch_of(searched, start, rows.length), searched, start, lookups, NULL)
    cdef AnswerJob answers = AnswerJob(call, job, index, NULL)
    cdef Tensor probes
    if rows.runs_per_row == 1:
        probes = stretch_of(probing_input(call), meeting_of_row(rows, index, 0).x_start, lookups)
        row.probes = &probes
    answers.prepared = job.kept[index] if job.kept else job.method.prepare(call, &row)
    if failed(call):
        return False
    for_elements(call, task_of(answer_range, &answers), lookups, LOOKUP_GRAIN)
    return True


cdef inline bint answer_rows(Call* call, RowMethod method) noexcept nogil:
    cdef PairJob job
    job.method = method
    job.kept = (<const KeptRows*>call.prepared).prepared if call.prepared else NULL
    if not lookup_output(call, <void**>&job.out):
        return False
    if call.lookups.size == 0:
        return True
    describe_rows(call, &job.rows)
    return for_rows(
        call, row_task_of(answer_row, &job), job.rows.count,
        job.rows.runs_per_row * job.rows.run_length + (0 if job.kept else job.rows.length),
    )
