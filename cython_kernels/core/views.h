/* Typed memoryviews over plain memory, with no Python object behind them.
 *
 * This relies on the layout of Cython 3's slices, which is why pyproject.toml pins that version.
 * The directive atop kernels.pyx includes this file after Cython's helpers, so it can replace them. */
#include <stdio.h>
#include <stdlib.h>

/* Cython takes a NULL owner for an unset view. Any other value will do, since nothing follows it. */
#define VIEW_OVER(pointer, length) \
  ((__Pyx_memviewslice){(struct __pyx_memoryview_obj*)1, (char*)(pointer), {(Py_ssize_t)(length)}})

#undef __PYX_INC_MEMVIEW
#undef __PYX_XCLEAR_MEMVIEW
#define __PYX_INC_MEMVIEW(slice, have_gil) ((void)0)
#define __PYX_XCLEAR_MEMVIEW(slice, have_gil) ((void)0)

/* Reached only in a build with bounds checks, which has no interpreter to raise IndexError in. */
#define __Pyx_RaiseBufferIndexErrorNogil(axis) \
  (fprintf(stderr, "onnx-ops: index out of bounds in %s\n", __func__), abort())
