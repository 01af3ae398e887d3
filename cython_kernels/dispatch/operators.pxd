# The table of ops, and the types and numbers of inputs that they take.

from libc.stdint cimport int64_t
from libc.string cimport strcmp

from contract.call cimport BAD_INPUT, Call, port_type
from contract.messages cimport fail
from contract.operator cimport Operator, Port
from generated.names cimport ARITY_VARIADIC, OP_COUNT

cdef extern from "generated/table.h" nogil:
    const Operator operators[OP_COUNT]


cdef inline const Operator* operator_named(const char* name) noexcept nogil:
    cdef int index
    for index in range(OP_COUNT):
        if strcmp(operators[index].name, name) == 0:
            return &operators[index]
    return NULL


cdef inline bint accepts_type(const Operator* op, int type) noexcept nogil:
    return 0 <= type < 32 and op.types >> type & 1


cdef inline const Port* input_port(const Operator* op, int64_t index) noexcept nogil:
    """Return the port of an input. Inputs past the last port belong to that port, which is then variadic."""
    return &op.inputs[min(index, op.input_count - 1)]


cdef inline bint check_input_count(Call* call) noexcept nogil:
    cdef int least = call.op.input_count
    if call.input_count < least or (call.input_count > least and call.op.inputs[least - 1].arity != ARITY_VARIADIC):
        return fail(call, BAD_INPUT, "cannot take %lld inputs", <long long>call.input_count)
    return True


cdef inline bint check_input_type(Call* call, int64_t index, int type) noexcept nogil:
    """Fail the call unless an input has its port's type.

    A saved .ort model is not type-checked again, and a tensor of the wrong width would be read out of bounds.
    """
    cdef const Port* port = input_port(call.op, index)
    cdef int expected = port_type(port, call.type)
    return type == expected or fail(call, BAD_INPUT, "%s must have ONNX type %d, but has %d", port.name, expected, type)
