# Made from onnx_ops/domain.py by `python -m cython_kernels.generate`.

from contract.call cimport KernelSet
from ops.list_diff cimport prepare_list_diff, run_list_diff
from ops.invert_permutation cimport run_invert_permutation
from ops.hash_code cimport run_hash_code
from ops.multi_unique cimport run_multi_unique
from ops.is_in cimport prepare_is_in, run_is_in
from ops.unique cimport run_unique
from ops.is_in_row cimport prepare_is_in_row, run_is_in_row
from ops.index_of cimport prepare_index_of, run_index_of
from ops.search_sorted cimport prepare_search_sorted, run_search_sorted
from ops.sort cimport run_sort
from ops.hash_bucket cimport run_hash_bucket
from ops.fingerprint cimport run_fingerprint
from ops.top_k cimport run_top_k
from ops.segment_reduce cimport run_segment_reduce


cdef inline void list_ops(KernelSet* kernels) noexcept nogil:
    kernels.run[0] = run_list_diff
    kernels.prepare[0] = prepare_list_diff
    kernels.run[1] = run_invert_permutation
    kernels.run[2] = run_hash_code
    kernels.run[3] = run_multi_unique
    kernels.run[4] = run_is_in
    kernels.prepare[4] = prepare_is_in
    kernels.run[5] = run_unique
    kernels.run[6] = run_is_in_row
    kernels.prepare[6] = prepare_is_in_row
    kernels.run[7] = run_index_of
    kernels.prepare[7] = prepare_index_of
    kernels.run[8] = run_search_sorted
    kernels.prepare[8] = prepare_search_sorted
    kernels.run[9] = run_sort
    kernels.run[10] = run_hash_bucket
    kernels.run[11] = run_fingerprint
    kernels.run[12] = run_top_k
    kernels.run[13] = run_segment_reduce
