# cython: preliminary_late_includes_cy28=True
# The CPU kernels, as one unit so that the core is inlined into the ops' loops. The build compiles it
# once for each instruction set. It is linked as plain C and never imported.

from contract.call cimport KernelSet
from core.passes.bools cimport normalise_bools
from core.passes.halves cimport round_to_halves
from generated.kernel_list cimport list_ops

# It declares a function, which is what makes Cython include it late.
cdef extern from "core/base/views.h":
    void included_late()


cdef public void list_kernels "LIST_KERNELS"(KernelSet* kernels) noexcept nogil:
    list_ops(kernels)
    kernels.normalise_bools = normalise_bools
    kernels.round_to_halves = round_to_halves
