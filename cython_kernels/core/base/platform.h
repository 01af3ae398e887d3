/* All that the library asks of the operating system. */
#ifndef ONNX_OPS_PLATFORM_H
#define ONNX_OPS_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* Serving many reservations from one buffer spares them the allocator. AddressSanitizer can't see an overrun within a
 * buffer, so in the checked build every reservation is an allocation. */
#ifdef ONNX_OPS_CHECKED
enum { POOLS_SCRATCH = 0, STACK_SCRATCH = 1 };
#else
enum { POOLS_SCRATCH = 1, STACK_SCRATCH = 8192 };
#endif

uint64_t random_secret(void);
void advise_huge_pages(void* start, size_t bytes);
int64_t nanoseconds_now(void);
void yield_processor(void);

/* The machine's processors, or as many as the container's quota of time pays for. */
int count_processors(void);

/* A set of processors. It starts as zeros, and any number of threads may add theirs at once. */
typedef struct Processors {
  uint64_t bits[16];
} Processors;

/* Adds those that the calling thread may run on, if the system tells. */
void add_allowed_processors(Processors* processors);

/* Counts the set, up to count_processors. An empty set stands for all. */
int count_usable_processors(const Processors* processors);

/* Sessions and onnxruntime-extensions keep pointers into the library after a host has closed it. */
void keep_library_loaded(void);

/* The library has one function to run once, and one lock, so these take no handle. */
void run_once(void (*setup)(void));
void lock_registration(void);
void unlock_registration(void);

typedef struct Thread {
  void (*body)(void*);
  void* argument;
  uintptr_t handle;
} Thread;

int start_thread(Thread* thread, void (*body)(void*), void* argument);
void join_thread(Thread* thread);

#endif
