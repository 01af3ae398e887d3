# HashBucket: TensorFlow's bucket for each string, or for each integer's decimal text.
#
# The bucket is the text's Fingerprint64, or its SipHash if the node has a key, modulo `buckets`.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.byte_hashes cimport (
    DECIMAL_BUFFER_SIZE, DECIMAL_GROUP, Divisor, divisor_of, fingerprint64, fingerprint_of_decimal, remainder_of,
    sip_hash, write_decimal,
)
from contract.call cimport STRING, Call, String, Tensor, output_like_input
from contract.keys cimport is_signed_integer_type
from contract.strings cimport string_at
from core.base.parallel cimport LOOKUP_GRAIN, Task, for_elements, task_of
from core.base.vector cimport LOOKAHEAD, prefetch_sequential
from core.base.views cimport bits_t, view
from core.passes.strings cimport prefetch_string
from generated.names cimport Attributes

cdef enum:
    BATCH = 128  # Integers that go through each step together.

cdef struct BucketJob:
    const Tensor* x
    const Attributes* attributes
    Divisor buckets
    uint64_t* out

cdef struct Integers:
    uint64_t magnitudes[BATCH]
    uint64_t signs[BATCH]  # 1 for a negative integer, or else 0.
    uint64_t largest


cdef inline void split_off_signs(const bits_t[::1] keys, bint is_signed, Integers* out) noexcept nogil:
    cdef uint64_t largest = 0
    cdef bits_t key, is_negative
    cdef int64_t i
    for i in range(keys.shape[0]):
        key = keys[i]
        is_negative = key >> (8 * sizeof(bits_t) - 1) & is_signed
        out.signs[i] = is_negative
        out.magnitudes[i] = <bits_t>(0 - key) if is_negative else key
        largest = max(largest, out.magnitudes[i])
    out.largest = largest


cdef inline void fingerprint_decimals(const Integers* integers, int words, uint64_t[::1] hashes) noexcept nogil:
    """Fingerprint each integer's decimal text, without writing the text to memory.

    An integer is split into `words` groups of 8 digits. `words` is a constant, so that the loops are compiled for it.
    The divisions have a loop of their own, because they can't be vectorised.
    """
    cdef uint64_t tops[BATCH]  # All but the last 16 digits.
    cdef uint64_t uppers[BATCH]  # All but the last 8 digits.
    cdef uint64_t last, group = DECIMAL_GROUP
    cdef int64_t i
    for i in range(hashes.shape[0]):
        uppers[i] = integers.magnitudes[i] // group if words > 1 else 0
        tops[i] = uppers[i] // group if words > 2 else 0
    for i in range(hashes.shape[0]):
        last = integers.magnitudes[i] - uppers[i] * group
        hashes[i] = fingerprint_of_decimal(tops[i], uppers[i] - tops[i] * group, last, integers.signs[i], words)


cdef inline void sip_hash_decimals(const Integers* integers, const uint64_t* key, uint64_t[::1] hashes) noexcept nogil:
    """SipHash each integer's decimal text. Writing has a loop of its own, to avoid store-forwarding stalls."""
    cdef char texts[BATCH][DECIMAL_BUFFER_SIZE]
    cdef size_t lengths[BATCH]
    cdef int64_t i
    for i in range(hashes.shape[0]):
        lengths[i] = write_decimal(integers.magnitudes[i], integers.signs[i], texts[i])
    for i in range(hashes.shape[0]):
        hashes[i] = sip_hash(texts[i] + DECIMAL_BUFFER_SIZE - lengths[i], lengths[i], key[0], key[1])


cdef inline void hash_integers(
    const Integers* integers, const Attributes* attributes, uint64_t[::1] hashes
) noexcept nogil:
    if attributes.has_key:
        sip_hash_decimals(integers, <const uint64_t*>attributes.key, hashes)
    # Below these limits, the text fits one or two words of 8 characters, even with a sign.
    elif integers.largest < 10_000_000:
        fingerprint_decimals(integers, 1, hashes)
    elif integers.largest < 1_000_000_000_000_000ULL:
        fingerprint_decimals(integers, 2, hashes)
    else:
        fingerprint_decimals(integers, 3, hashes)


cdef inline void bucket_integers(
    BucketJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width
) noexcept nogil:
    cdef bint is_signed = is_signed_integer_type(job.x.type)
    cdef Divisor buckets = job.buckets
    cdef Integers integers
    cdef uint64_t hashes[BATCH]
    cdef uint64_t[::1] out
    cdef int64_t i
    while start < stop:
        out = view(job.out + start, min(BATCH, stop - start))
        split_off_signs[bits_t](view(<bits_t*>job.x.data + start, out.shape[0]), is_signed, &integers)
        hash_integers(&integers, job.attributes, view(&hashes[0], out.shape[0]))
        for i in range(out.shape[0]):
            prefetch_sequential(<bits_t*>job.x.data + start + i)
            out[i] = remainder_of(hashes[i], buckets)
        start += BATCH


cdef inline void bucket_strings(BucketJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef Attributes attributes = job.attributes[0]
    cdef Divisor buckets = job.buckets
    cdef Tensor x = job.x[0]
    cdef uint64_t[::1] out = view(job.out, stop)
    cdef String text
    cdef int64_t i
    for i in range(start, stop):
        prefetch_string(&x, i + LOOKAHEAD // 2)
        text = string_at(&x, i)
        if attributes.has_key:
            out[i] = remainder_of(sip_hash(text.bytes, text.length, attributes.key[0], attributes.key[1]), buckets)
        else:
            out[i] = remainder_of(fingerprint64(text.bytes, text.length), buckets)


cdef inline bint run_hash_bucket(Call* call) noexcept nogil:
    cdef BucketJob job = BucketJob(call.inputs, &call.attributes, divisor_of(call.attributes.buckets), NULL)
    cdef Task task
    if call.type == STRING:
        task = task_of(bucket_strings, &job)
    elif job.x.item_size == 1:
        task = task_of(bucket_integers[uint8_t], &job)
    elif job.x.item_size == 2:
        task = task_of(bucket_integers[uint16_t], &job)
    elif job.x.item_size == 4:
        task = task_of(bucket_integers[uint32_t], &job)
    else:
        task = task_of(bucket_integers[uint64_t], &job)
    if not output_like_input(call, <void**>&job.out):
        return False
    for_elements(call, task, job.x.size, LOOKUP_GRAIN // 2)
    return True
