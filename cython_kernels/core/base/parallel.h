/* The body of a parallel loop: a function, and the job (a struct of its arguments) that it is called with. */
#ifndef ONNX_OPS_PARALLEL_H
#define ONNX_OPS_PARALLEL_H

#include "contract/call.h"

/* `run` handles [start, stop) of its job. `worker` numbers the threads, for memory of their own. The last argument is
 * always NULL: its type selects the width of a function that is fused. */
typedef struct Task {
  void (*run)(void* job, int64_t start, int64_t stop, int worker, void* width);
  void* job;
} Task;

/* `run` handles one row, and returns whether it succeeded. It must use the call that it is given. */
typedef struct RowTask {
  int (*run)(Call* call, void* job, int64_t row, void* width);
  void* job;
} RowTask;

/* These make a task, and check its types. Cython has no generics over structs, so each macro holds a call that never
 * runs, which the C compiler refuses if the function doesn't take this job. */
#define task_of(function, job) \
  ((void)(0 ? (function)(job, (int64_t)0, (int64_t)0, 0, NULL) : (void)0), \
   (Task){(void (*)(void*, int64_t, int64_t, int, void*))(function), (void*)(job)})
#define row_task_of(function, job) \
  ((void)(0 ? (function)((Call*)NULL, job, (int64_t)0, NULL) : 0), \
   (RowTask){(int (*)(Call*, void*, int64_t, void*))(function), (void*)(job)})

#endif
