/* What the checked builds add to the kernels. In a release build, none of it makes any code. */
#ifndef ONNX_OPS_CHECKS_H
#define ONNX_OPS_CHECKS_H

#ifdef ONNX_OPS_CHECKED
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHECKED = 1 };

static inline __attribute__((noreturn, cold)) void abort_for_invariant(const char* statement) {
  fprintf(stderr, "onnx-ops: broken invariant: %s\n", statement);
  __sanitizer_print_stack_trace();
  abort();
}

/* `statement` says in words what the condition means. An invariant must hold even if the caller changes an input while
 * the kernel runs. */
#define invariant(condition, statement) ((condition) ? (void)0 : abort_for_invariant(statement))
#define is_addressable(address) (!__asan_address_is_poisoned(address))
/* Makes AddressSanitizer report any access to these bytes, until their allocation is freed. */
#define poison(address, bytes) __asan_poison_memory_region(address, bytes)
#else
enum { CHECKED = 0 };
#define invariant(condition, statement) ((void)0)
#define is_addressable(address) 1
#define poison(address, bytes) ((void)0)
#endif

/* ThreadSanitizer reports only what two threads really did, and on few cores one worker would take most ranges of a
 * loop. A short sleep after each range deals the ranges out among the workers. */
#ifdef ONNX_OPS_CHECK_RACES
#include <unistd.h>
#define let_other_workers_run() usleep(100)
#else
#define let_other_workers_run() ((void)0)
#endif

#endif
