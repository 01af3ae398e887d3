/* The memory of registry.pxd: a hash table of chains. */
#include <stddef.h>
#include <stdint.h>

enum { REGISTRY_BITS = 10 };

typedef struct EntryKey {
  const void* session;
  const void* kind; /* These three are 0 in the entry of the session itself. */
  const void* data;
  uint64_t details;
} EntryKey;

typedef struct Entry {
  EntryKey key;
  struct Entry* next;
  size_t users;
  void* owner;
} Entry;

static Entry* registry[1 << REGISTRY_BITS];
