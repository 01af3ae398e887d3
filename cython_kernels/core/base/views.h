/* Typed memoryviews over plain memory, with no Python object behind them.
 *
 * This relies on the layout of Cython's slices, which is why pyproject.toml pins its version.
 * kernels.pyx includes this file after Cython's helpers, so that it can replace them. */
#include <stdlib.h>

#include "core/base/checks.h"

/* Cython takes a NULL owner for an unset view. Any other value will do, since it is never dereferenced. */
#define VIEW_OVER(pointer, length) \
  ((__Pyx_memviewslice){(struct __pyx_memoryview_obj*)1, (char*)(pointer), {(Py_ssize_t)(length)}})

#undef __PYX_INC_MEMVIEW
#undef __PYX_XCLEAR_MEMVIEW
#define __PYX_INC_MEMVIEW(slice, have_gil) ((void)0)
#define __PYX_XCLEAR_MEMVIEW(slice, have_gil) ((void)0)

/* Cython takes the GIL to raise an error: for an index out of bounds, if it checks those, or for an unset view. There
 * is no interpreter to raise it in. */
#define PyGILState_Ensure() (invariant(0, "an index lies within its view"), abort(), PyGILState_LOCKED)
