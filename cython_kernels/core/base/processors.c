/* The part of platform.h that tells how many processors a process can use. */
#define _GNU_SOURCE

#include "core/base/platform.h"

#if defined(_WIN32)

#include <windows.h>

static int find_processor_count(void) { return (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }
void add_allowed_processors(Processors* processors) {}

#elif !defined(__linux__)

#include <unistd.h>

static int find_processor_count(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }
void add_allowed_processors(Processors* processors) {}

#else

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 1024 };

/* Reads up to two numbers from the start of a control group's file. One that is missing, or is "max", is 0. */
static void read_numbers(const char* group, const char* name, long numbers[2]) {
  char path[PATH_BYTES + 64], text[64] = "", *rest;
  snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
  FILE* file = fopen(path, "re");
  if (file && !fgets(text, sizeof text, file)) text[0] = 0;
  if (file) fclose(file);
  numbers[0] = strtol(text, &rest, 10);
  numbers[1] = strtol(rest, NULL, 10);
}

static long within_quota(long processors, long quota, long period) {
  long paid_for = quota > 0 && period > 0 ? (quota - 1) / period + 1 : processors;
  return paid_for < processors ? paid_for : processors;
}

static int find_processor_count(void) {
  long count = sysconf(_SC_NPROCESSORS_ONLN), quota[2], period[2];
  /* With version 1 of control groups, a container sees its own group at the root. */
  read_numbers("/cpu", "cpu.cfs_quota_us", quota);
  read_numbers("/cpu", "cpu.cfs_period_us", period);
  count = within_quota(count, quota[0], period[0]);
  /* With version 2, the process's group and each one above it may have a quota. */
  char line[PATH_BYTES] = "0::", *group = line + 3;
  FILE* groups = fopen("/proc/self/cgroup", "re");
  while (groups && fgets(line, sizeof line, groups) && strncmp(line, "0::", 3)) group[0] = 0;
  if (groups) fclose(groups);
  for (char* end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
    *end = 0;
    read_numbers(group, "cpu.max", quota);
    count = within_quota(count, quota[0], quota[1]);
  }
  return (int)count;
}

void add_allowed_processors(Processors* processors) {
  Processors own;
  if (sched_getaffinity(0, sizeof own, (cpu_set_t*)&own)) return;
  for (size_t i = 0; i < sizeof own / 8; i++) __atomic_fetch_or(&processors->bits[i], own.bits[i], __ATOMIC_RELAXED);
}

#endif

int count_processors(void) {
  static int known;
  int count = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (count < 1) __atomic_store_n(&known, count = find_processor_count(), __ATOMIC_RELAXED);
  return count < 1 ? 1 : count;
}

int count_usable_processors(const Processors* processors) {
  int count = 0;
  for (size_t i = 0; i < sizeof *processors / 8; i++) count += __builtin_popcountll(processors->bits[i]);
  return count && count < count_processors() ? count : count_processors();
}
