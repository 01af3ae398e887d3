# The choice of method for the lanes of TopK. Each method has a file in sorting/.

from libc.math cimport sqrtf
from libc.stdint cimport int64_t

from contract.call cimport Call
from core.base.parallel cimport STREAM_GRAIN, workers_for
from core.base.sorting_steps cimport COLUMNS, NETWORK_KEYS
from core.base.views cimport ceil_div
from core.methods.sort cimport SORT_PARTITION
from core.tables.bitmap cimport NARROW_RANGE

cdef enum TopMethod:
    WHOLE_SORT
    SELECTION_SORT  # sorting/selection_sort.pxd
    THRESHOLD_FILTER  # sorting/threshold_filter.pxd

cdef enum:
    # A selection sort reads the lane once for each key that it keeps, so more keys or a longer lane favour the others.
    MAX_SELECTION_SORTED = 16
    MAX_SELECTION_STEPS = 2048
    MAX_SELECTION_LENGTH = 512
    # With this many groups for each key to keep, the threshold from their minima lets a fifth more keys through.
    GROUPS_PER_KEY = 3
    # One candidate takes as long as folding this many keys into the groups.
    CANDIDATE_COST = 32
    # A thread's part of a lane is at least this many times as long as what it keeps, since one thread merges those.
    PART_PER_KEY = 16
    # What the filter takes for each key of the lane, and for each that it keeps. A unit is about 0.1 ns.
    FILTER_COST = 1
    KEPT_COST = 32


cdef inline float sort_cost(const Call* call, int64_t count, size_t width, bint with_indices) noexcept nogil:
    cdef float for_each_key = 40 if with_indices else 28
    if width == 1 or (width == 2 and count >= NARROW_RANGE):  # These get a counting sort.
        for_each_key = width * width * (8 if with_indices else 2.5)
    return for_each_key * count / workers_for(call, count, 4 * SORT_PARTITION)


cdef inline TopMethod method_for_top(
    const Call* call, int64_t rows, int64_t length, size_t width, int64_t kept, bint is_sorted, bint with_indices
) noexcept nogil:
    if kept == length and is_sorted:
        return WHOLE_SORT
    if width <= 4 and rows >= COLUMNS // 2 and length <= MAX_SELECTION_LENGTH:
        if kept <= min(MAX_SELECTION_SORTED, length // 5 + 2) and kept * length <= MAX_SELECTION_STEPS:
            return SELECTION_SORT
    if length <= NETWORK_KEYS:
        return WHOLE_SORT
    cdef float filtering = FILTER_COST * length / parts_for(call, length, kept) + KEPT_COST * kept
    filtering += sort_cost(call, kept, width, with_indices)
    if is_sorted and filtering > sort_cost(call, length, width, with_indices):
        return WHOLE_SORT
    return THRESHOLD_FILTER


cdef inline int64_t groups_for(int64_t length, int64_t kept) noexcept nogil:
    """Return how many groups a lane's keys are folded into. If that is the length, each key is a group."""
    cdef int64_t groups = ceil_div(GROUPS_PER_KEY * kept, 32) * 32
    return groups if 2 * groups <= length else length


cdef inline int64_t sampling_step_for(int64_t length, int64_t kept) noexcept nogil:
    """Return s, so that one key in s is folded. About s times as many keys as are kept then pass the threshold."""
    return max(1, <int64_t>sqrtf(<float>(length // (CANDIDATE_COST * kept))))


cdef inline int64_t parts_for(const Call* call, int64_t length, int64_t kept) noexcept nogil:
    """Return how many threads share the filtering of one lane."""
    return workers_for(call, length, max(2 * STREAM_GRAIN, PART_PER_KEY * kept))
