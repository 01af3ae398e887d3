# Presents Python's str and bytes objects as the kernels' strings. They are scattered in memory, so the loops prefetch.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsStringAndSize
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF, PyObject
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from contract.call cimport STRING, String, Tensor
from core.base.scratch cimport prefer_huge_pages
from core.base.vector cimport LOOKAHEAD, prefetch

cdef extern from "Python.h":
    bint PyUnicode_Check(PyObject* item)
    bint PyUnicode_CheckExact(PyObject* item)
    bint PyBytes_Check(PyObject* item)
    const char* PyUnicode_AsUTF8AndSize(PyObject* item, Py_ssize_t* length)
    void PyErr_Clear()
    PyObject* PyList_GetItem(object items, Py_ssize_t index) except NULL

cdef enum:
    TEXT = 1
    BYTES = 2

cdef struct HeldString:
    String text
    PyObject* owner  # A reference of our own, since another thread may change the array while the kernel runs.


cdef inline void* address_of(array) except? NULL:
    """Return the address of a contiguous array's data, which is valid for as long as the array lives."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef void* address = buffer.buf
    PyBuffer_Release(&buffer)
    return address


cdef inline int kind_of(PyObject* item) noexcept:
    """Return TEXT for a str, BYTES for a bytes object, and TEXT | BYTES for anything else."""
    if item != NULL and (PyUnicode_CheckExact(item) or PyUnicode_Check(item)):
        return TEXT
    return BYTES if item != NULL and PyBytes_Check(item) else TEXT | BYTES


cdef inline bint copy_if_strings(items, PyObject** out, Py_ssize_t count) except -1:
    """Store references to the first `count` items in `out`. Stop and return False at one that is not str or bytes."""
    cdef list listed = items if type(items) is list else list(items)
    cdef PyObject* item
    cdef Py_ssize_t index
    for index in range(count):
        prefetch(PyList_GetItem(listed, min(index + LOOKAHEAD, count - 1)))
        item = PyList_GetItem(listed, index)
        if kind_of(item) == TEXT | BYTES:
            return False
        Py_XINCREF(item)
        Py_XDECREF(out[index])
        out[index] = item
    return True


cdef inline int hold_as_bytes(HeldString* held, item) except -1:
    """Point `held` to a bytes object, or to an encoded copy of a str that has lone surrogates."""
    cdef Py_ssize_t length
    if isinstance(item, str):
        item = str.encode(item, errors="surrogatepass")
    PyBytes_AsStringAndSize(item, <char**>&held.text.bytes, &length)
    Py_INCREF(item)
    held.text.length, held.owner = length, <PyObject*>item
    return 0


cdef inline int hold_strings(Tensor* tensor, array) except -1:
    """Point the tensor to the bytes of the array's objects, until release_strings. Return the OR of their kinds.

    It stops as soon as that is TEXT | BYTES. The tensor's size is left as the number of objects that are held.
    """
    cdef PyObject** items = <PyObject**>address_of(array)
    cdef int64_t index, count = tensor.size
    cdef HeldString* held = <HeldString*>malloc((count + 1) * sizeof(HeldString))
    cdef Py_ssize_t length = 0
    cdef int kinds = 0
    if held == NULL:
        raise MemoryError
    prefer_huge_pages(held, count * sizeof(HeldString))
    tensor.data, tensor.item_size, tensor.size = held, sizeof(HeldString), 0
    for index in range(count):
        prefetch(items[min(index + LOOKAHEAD, count - 1)])
        prefetch(<char*>items[min(index + LOOKAHEAD, count - 1)] + 32)
        kinds |= kind_of(items[index])
        if kinds == TEXT | BYTES:
            break
        held[index].text.bytes = PyUnicode_AsUTF8AndSize(items[index], &length) if kinds == TEXT else NULL
        if held[index].text.bytes:
            held[index].text.length, held[index].owner = length, items[index]
            Py_XINCREF(items[index])
        else:
            PyErr_Clear()  # A lone surrogate has no UTF-8.
            hold_as_bytes(&held[index], <object>items[index])
        tensor.size += 1
    return kinds


cdef inline void release_strings(const Tensor* tensor) noexcept:
    """Undo hold_strings. Do nothing for a tensor that it didn't fill."""
    cdef HeldString* held = <HeldString*>tensor.data
    cdef int64_t index
    if tensor.type == STRING and tensor.item_size == sizeof(HeldString):
        for index in range(tensor.size):
            prefetch(held[min(index + LOOKAHEAD, tensor.size - 1)].owner)
            Py_XDECREF(held[index].owner)
        free(held)
