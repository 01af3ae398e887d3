# What the nodes of an InferenceSession know of it together: how many threads it has.
#
# The API doesn't tell. So a node starts a parallel loop whose bodies wait for each other, and counts those that come.
# A thread that is busy elsewhere may miss that, so they are counted again at growing intervals. The highest holds.

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from contract.call cimport Call
from contract.messages cimport fail_allocation
from core.base.platform cimport (
    Processors, add_allowed_processors, count_usable_processors, nanoseconds_now, yield_processor,
)
from core.base.vector cimport atomic_add, atomic_max, flag_is_set, load_relaxed, set_flag, trailing_zeros
from dispatch.process cimport process
from ort.api cimport OrtKernelInfo, OrtLogger, ort, succeeds_quietly
from ort.registry cimport Entry, EntryKey, add_entry, leave_entry, use_entry

cdef enum:
    # How long the threads wait for one more, in nanoseconds: enough to wake one, and longer before a long run.
    LEAST_PATIENCE = 250_000
    MOST_PATIENCE = 10_000_000
    LARGE_RUN = 4096  # Fewer elements are too few to share among threads.

cdef struct Session:
    Entry entry
    int64_t threads
    int64_t large_runs

cdef struct RollCall:
    int64_t arrivals
    int64_t patience
    bint is_over
    Processors processors  # Those that any of the threads may run on.


cdef inline Session* join_session(Call* loaded, const OrtKernelInfo* info) noexcept nogil:
    """Return the node's session, or NULL on failure. Each session has a logger of its own, which identifies it."""
    cdef const OrtLogger* logger = NULL
    succeeds_quietly(ort.KernelInfo_GetLogger(info, &logger))
    cdef EntryKey key = EntryKey(logger, NULL, NULL, 0)
    if logger == NULL:
        # A node that is made only to fold constants has no logger, and gets a session to itself.
        key.session = loaded
    cdef Entry* entry = use_entry(key)
    if entry:
        return <Session*>entry.owner
    cdef Session* session = <Session*>calloc(1, sizeof(Session))
    if session == NULL:
        fail_allocation(loaded, sizeof(Session))
        return NULL
    session.threads = 1
    add_entry(&session.entry, key, session)
    return session


cdef inline void leave_session(Session* session) noexcept nogil:
    free(leave_entry(&session.entry))


cdef inline void answer_roll_call(void* shared, size_t _index) noexcept nogil:
    """Count this thread. The first to leave ends the roll call, so that none is counted twice."""
    cdef RollCall* roll = <RollCall*>shared
    cdef int64_t seen = 0, last_arrival = 0
    if flag_is_set(&roll.is_over):
        return
    add_allowed_processors(&roll.processors)
    atomic_add(&roll.arrivals, 1)
    while seen < process.processor_count and not flag_is_set(&roll.is_over):
        if seen != load_relaxed(&roll.arrivals):
            seen, last_arrival = load_relaxed(&roll.arrivals), nanoseconds_now()
        elif nanoseconds_now() - last_arrival > roll.patience:
            break
        else:
            yield_processor()
    set_flag(&roll.is_over)


cdef inline void count_threads(Session* session, Call* call, int64_t elements) noexcept nogil:
    cdef RollCall roll
    memset(&roll, 0, sizeof(roll))
    roll.patience = min(LEAST_PATIENCE + elements // 8, MOST_PATIENCE)
    call.host.parallel_for(call, answer_roll_call, process.processor_count, &roll)
    atomic_max(&session.threads, min(roll.arrivals, count_usable_processors(&roll.processors)))


cdef inline int workers_of_run(Session* session, Call* call) noexcept nogil:
    """Return how many threads a run should plan for. Large runs number 1, 4, 16 and so on count them first."""
    cdef int64_t index, number, elements = call.broadcast.size
    for index in range(call.input_count):
        elements += 0 if call.prepared and index == call.op.prepared_input else call.inputs[index].size
    if call.op.gather_input >= 0:
        elements += (
            min(call.inputs[call.op.gather_input].size + call.length, LARGE_RUN) * min(call.lanes.inner, LARGE_RUN)
        )
    if elements >= LARGE_RUN and load_relaxed(&session.threads) < process.processor_count:
        number = atomic_add(&session.large_runs, 1) + 1
        if number & (number - 1) == 0 and trailing_zeros(number) % 2 == 0:
            count_threads(session, call, elements)
    return load_relaxed(&session.threads)
