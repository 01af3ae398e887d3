# HashCode: libnd4j's checksum of a tensor. contract/numbers.h defines an element's word, and the fold of words.
#
# The checksum is a tree: each run of 32 words is folded into one word of the next level, until one word is left. The
# two lowest levels cover a square of 32 x 32 elements, and the squares are hashed in parallel.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport (
    BFLOAT16, BOOL, FLOAT16, FLOAT32, INT8, INT16, INT32, UINT8, UINT16, UINT32, UINT64, Call, scalar_output,
)
from contract.messages cimport failed
from contract.numbers cimport FOLD_RUN, FOLD_START, fold, hash_word, legacy_hash, run_count
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.views cimport bits_t, ceil_div, view
from generated.names cimport ALGORITHM_LEGACY

cdef enum:
    SQUARE = 1024

cdef struct HashJob:
    const void* elements
    int type
    uint64_t* hashes  # One for each square.


cdef inline uint64_t fold_all(const uint64_t[::1] words) noexcept nogil:
    cdef uint64_t hashed = FOLD_START
    cdef int64_t i
    for i in range(words.shape[0]):
        hashed = fold(hashed, words[i])
    return hashed


cdef inline uint64_t hash_square(const bits_t[::1] elements, int type) noexcept nogil:
    """Return the fold of the folds of a square's rows.

    A fold is linear, so folding the columns first gives the same result, and that can be done in vectors.
    """
    cdef uint64_t columns[FOLD_RUN]
    cdef uint64_t row_weights = 0, start_weight = FOLD_START, hashed
    cdef int64_t row, column
    for column in range(FOLD_RUN):
        columns[column] = 0
    for row in range(FOLD_RUN):
        for column in range(FOLD_RUN):
            columns[column] = fold(columns[column], hash_word(elements[row * FOLD_RUN + column], type))
    hashed = 0
    for column in range(FOLD_RUN):
        hashed = fold(hashed, columns[column])
        # These two give what each fold's FOLD_START adds. The compiler reduces them to a constant.
        row_weights = fold(row_weights, 1)
        start_weight = fold(start_weight, 0)
    return hashed + start_weight * (row_weights + 1)


cdef inline uint64_t hash_remainder(const bits_t[::1] elements, int type, bint is_whole_input) noexcept nogil:
    """Hash the last elements, which fill less than a square. A whole input of one run has only one level."""
    cdef uint64_t runs[FOLD_RUN]
    cdef int64_t run, i, count = run_count(elements.shape[0])
    for run in range(count):
        runs[run] = FOLD_START
        for i in range(run * FOLD_RUN, min((run + 1) * FOLD_RUN, elements.shape[0])):
            runs[run] = fold(runs[run], hash_word(elements[i], type))
    return runs[0] if is_whole_input and count == 1 else fold_all(view(&runs[0], count))


cdef inline void hash_range(const HashJob* job, int64_t start, int64_t stop, int type, bits_t* _width) noexcept nogil:
    cdef bits_t* elements = <bits_t*>job.elements
    while stop - start >= SQUARE:
        job.hashes[start // SQUARE] = hash_square[bits_t](view(elements + start, SQUARE), type)
        start += SQUARE
    if start < stop:
        job.hashes[start // SQUARE] = hash_remainder[bits_t](view(elements + start, stop - start), type, start == 0)


cdef inline void hash_squares(HashJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    # The type is spelt out, so that each loop is compiled for its own kind of word.
    if job.type == INT8:
        hash_range[uint8_t](job, start, stop, INT8, NULL)
    elif job.type == UINT8 or job.type == BOOL:
        hash_range[uint8_t](job, start, stop, UINT8, NULL)
    elif job.type == INT16:
        hash_range[uint16_t](job, start, stop, INT16, NULL)
    elif job.type == UINT16:
        hash_range[uint16_t](job, start, stop, UINT16, NULL)
    elif job.type == FLOAT16:
        hash_range[uint16_t](job, start, stop, FLOAT16, NULL)
    elif job.type == BFLOAT16:
        hash_range[uint16_t](job, start, stop, BFLOAT16, NULL)
    elif job.type == INT32 or job.type == FLOAT32:
        hash_range[uint32_t](job, start, stop, INT32, NULL)
    elif job.type == UINT32:
        hash_range[uint32_t](job, start, stop, UINT32, NULL)
    else:
        hash_range[uint64_t](job, start, stop, UINT64, NULL)


cdef inline uint64_t tree_hash(Call* call) noexcept nogil:
    cdef int64_t run, count = ceil_div(call.inputs.size, SQUARE)
    cdef HashJob job = HashJob(call.inputs.data, call.type, <uint64_t*>reserve(call, count, 8))
    if count == 0 or failed(call):
        return FOLD_START
    for_elements(call, task_of(hash_squares, &job), call.inputs.size, STREAM_GRAIN)
    while count > 1:
        for run in range(run_count(count)):
            job.hashes[run] = fold_all(view(job.hashes + run * FOLD_RUN, min(FOLD_RUN, count - run * FOLD_RUN)))
        count = run_count(count)
    return job.hashes[0]


cdef inline bint run_hash_code(Call* call) noexcept nogil:
    cdef void* out
    if not scalar_output(call, &out):
        return False
    if call.attributes.algorithm == ALGORITHM_LEGACY:
        (<uint64_t*>out)[0] = legacy_hash(call.inputs.data, call.inputs.size, call.type)
    else:
        (<uint64_t*>out)[0] = tree_hash(call)
    return not failed(call)
