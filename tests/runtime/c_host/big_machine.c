/* A library to preload. It reports 64 processors, reads control groups from the folder FAKE_ROOT, and counts the bytes
 * that are allocated. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

long allocated;

long sysconf(int name) { return name == _SC_NPROCESSORS_ONLN ? 64 : NEXT(sysconf)(name); }

int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t* allowed) {
  CPU_ZERO_S(bytes, allowed);
  for (int processor = 0; processor < atoi(getenv("ALLOWED")); processor++) CPU_SET_S(processor, bytes, allowed);
  return 0;
}

FILE* fopen(const char* path, const char* mode) {
  char moved[4096];
  snprintf(moved, sizeof moved, "%s%s", strstr(path, "/cgroup") ? getenv("FAKE_ROOT") : "", path);
  return NEXT(fopen)(moved, mode);
}

/* ONNX Runtime allocates tensors and scratch memory with one of these, depending on its version. */
void* aligned_alloc(size_t alignment, size_t bytes) {
  __atomic_fetch_add(&allocated, bytes, __ATOMIC_RELAXED);
  return memalign(alignment, bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) {
  return (*memory = aligned_alloc(alignment, bytes)) ? 0 : ENOMEM;
}
