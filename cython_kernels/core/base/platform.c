/* platform.h for each operating system. It is a unit of its own because windows.h takes many of our names. */
#define _GNU_SOURCE
#define _CRT_RAND_S

#include "core/base/platform.h"

#include <stdlib.h>

/* A sandbox may forbid asking for random bytes. The library's randomised address is still hard to guess. */
static uint64_t secret;

#ifdef _WIN32

#include <process.h>
#include <windows.h>

static SRWLOCK registration_lock = SRWLOCK_INIT;

uint64_t random_secret(void) {
  unsigned low, high;
  return rand_s(&low) || rand_s(&high) ? (uintptr_t)&secret : (uint64_t)high << 32 | low;
}

int64_t nanoseconds_now(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return (int64_t)(ticks.QuadPart * (1e9 / per_second.QuadPart));
}

void yield_processor(void) { SwitchToThread(); }

/* Windows gives large pages only to a privileged process, and only when it allocates. */
void advise_huge_pages(void* start, size_t bytes) {}

void keep_library_loaded(void) {
  HMODULE library;
  DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
  GetModuleHandleExW(flags, (LPCWSTR)&secret, &library);
}

void run_once(void (*setup)(void)) {
  static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
  BOOL is_first;
  if (InitOnceBeginInitialize(&once, 0, &is_first, NULL) && is_first) {
    setup();
    InitOnceComplete(&once, 0, NULL);
  }
}

void lock_registration(void) { AcquireSRWLockExclusive(&registration_lock); }
void unlock_registration(void) { ReleaseSRWLockExclusive(&registration_lock); }

static unsigned __stdcall run_thread(void* thread) {
  ((Thread*)thread)->body(((Thread*)thread)->argument);
  return 0;
}

int start_thread(Thread* thread, void (*body)(void*), void* argument) {
  *thread = (Thread){body, argument, 0};
  thread->handle = _beginthreadex(NULL, 0, run_thread, thread, 0, NULL);
  return thread->handle != 0;
}

void join_thread(Thread* thread) {
  WaitForSingleObject((HANDLE)thread->handle, INFINITE);
  CloseHandle((HANDLE)thread->handle);
}

#else

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

_Static_assert(sizeof(pthread_t) == sizeof(uintptr_t), "a Thread's handle holds a pthread_t");

static pthread_mutex_t registration_lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t random_secret(void) { return getentropy(&secret, sizeof secret) ? (uintptr_t)&secret : secret; }

int64_t nanoseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void yield_processor(void) { sched_yield(); }

void advise_huge_pages(void* start, size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

void keep_library_loaded(void) {
  Dl_info library;
  if (dladdr(&secret, &library)) dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void run_once(void (*setup)(void)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, setup);
}

void lock_registration(void) { pthread_mutex_lock(&registration_lock); }
void unlock_registration(void) { pthread_mutex_unlock(&registration_lock); }

static void* run_thread(void* thread) {
  ((Thread*)thread)->body(((Thread*)thread)->argument);
  return NULL;
}

int start_thread(Thread* thread, void (*body)(void*), void* argument) {
  pthread_t handle;
  *thread = (Thread){body, argument, 0};
  if (pthread_create(&handle, NULL, run_thread, thread)) return 0;
  thread->handle = (uintptr_t)handle;
  return 1;
}

void join_thread(Thread* thread) { pthread_join((pthread_t)thread->handle, NULL); }

#endif
