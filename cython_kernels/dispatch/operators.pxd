# The table of ops, and the types and numbers of inputs that they take.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport strcmp

from contract.call cimport BAD_INPUT, Call, has_input
from contract.messages cimport fail
from contract.operator cimport Attribute, Operator, Port, Restriction
from generated.names cimport ARITY_OPTIONAL, ARITY_VARIADIC, OP_COUNT

cdef extern from "generated/table.h" nogil:
    const Operator operators[OP_COUNT]


cdef inline const Operator* operator_named(const char* name) noexcept nogil:
    cdef int index
    for index in range(OP_COUNT):
        if strcmp(operators[index].name, name) == 0:
            return &operators[index]
    return NULL


cdef inline bint is_among(int type, uint32_t types) noexcept nogil:
    return 0 <= type < 32 and types >> type & 1


cdef inline bint accepts_type(const Operator* op, int type) noexcept nogil:
    return is_among(type, op.types)


cdef inline const Port* input_port(const Operator* op, int64_t index) noexcept nogil:
    """Return the port of an input. Inputs past the last port belong to that port, which is then variadic."""
    return &op.inputs[min(index, op.input_count - 1)]


cdef inline bint has_optional_inputs(const Operator* op) noexcept nogil:
    return op.inputs[op.input_count - 1].arity == ARITY_OPTIONAL


cdef inline bint complete_inputs(Call* call) noexcept nogil:
    """Check the number of inputs, and count the optional ones past the last as left out."""
    cdef int64_t index, given = call.input_count
    cdef bint fits = given <= call.op.input_count or input_port(call.op, given).arity == ARITY_VARIADIC
    for index in range(given, call.op.input_count):
        fits &= call.op.inputs[index].arity == ARITY_OPTIONAL
        call.left_out_inputs |= 1 << index
    call.input_count = max(given, call.op.input_count)
    return fits or fail(call, BAD_INPUT, "cannot take %lld inputs", <long long>given)


cdef inline bint check_restrictions(Call* call) noexcept nogil:
    """Fail the call if it has a type or an input that the choice of one of its attributes rules out."""
    cdef const char* rule = "%s '%s' takes no %s"
    cdef const Restriction* restriction
    cdef const Attribute* attribute
    cdef const char* choice
    cdef int number, index
    for number in range(call.op.restriction_count):
        restriction = &call.op.restrictions[number]
        attribute = &call.op.attributes[restriction.attribute]
        choice = attribute.choices[restriction.choice]
        if (<const int64_t*>(<char*>&call.attributes + attribute.offset))[1] != restriction.choice:
            continue
        if is_among(call.type, restriction.refused_types):
            return fail(call, BAD_INPUT, "%s '%s' cannot take ONNX type %d", attribute.name, choice, call.type)
        for index in range(call.op.input_count):
            if restriction.refused_inputs >> index & 1 and has_input(call, index):
                return fail(call, BAD_INPUT, rule, attribute.name, choice, call.op.inputs[index].name)
    return True


cdef inline bint check_input_type(Call* call, int64_t index, int type) noexcept nogil:
    """Fail the call unless an input has its port's type.

    A saved .ort model is not type-checked again, and a tensor of the wrong width would be read out of bounds.
    """
    cdef const Port* port = input_port(call.op, index)
    if port.types:
        return is_among(type, port.types) or fail(call, BAD_INPUT, "%s cannot have ONNX type %d", port.name, type)
    return type == call.type or fail(
        call, BAD_INPUT, "%s must have ONNX type %d, but has %d", port.name, call.type, type
    )
