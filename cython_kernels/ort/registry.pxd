# What the nodes of one session share, found by a key and counted by its users. The registration lock guards it all.

from libc.stdint cimport uint64_t
from libc.string cimport memcmp

from contract.keys cimport mix64
from core.base.platform cimport lock_registration, unlock_registration

cdef extern from "ort/registry.h" nogil:
    enum:
        REGISTRY_BITS

    ctypedef struct EntryKey:
        const void* session
        const void* kind
        const void* data
        uint64_t details

    ctypedef struct Entry:
        EntryKey key
        Entry* next
        size_t users
        void* owner

    Entry* registry[1]


cdef inline Entry** link_to(const EntryKey* key, const Entry* entry) noexcept nogil:
    """Return the link to `entry` or, if that is NULL, to any entry with this key. At the end of a chain it is NULL."""
    cdef Entry** link = &registry[mix64(<size_t>key.data, <size_t>key.session) >> 64 - REGISTRY_BITS]
    while link[0] and (link[0] != entry if entry else memcmp(&link[0].key, key, sizeof(EntryKey)) != 0):
        link = &link[0].next
    return link


cdef inline Entry* use_entry(EntryKey key) noexcept nogil:
    """Return the entry with this key, and count one more user of it. Return NULL if there is none."""
    lock_registration()
    cdef Entry* entry = link_to(&key, NULL)[0]
    if entry:
        entry.users += 1
    unlock_registration()
    return entry


cdef inline void add_entry(Entry* entry, EntryKey key, void* owner) noexcept nogil:
    """Let others find `entry`, which lies in the memory of `owner`. The caller is its first user."""
    entry[0] = Entry(key, NULL, 1, owner)
    lock_registration()
    link_to(&key, entry)[0] = entry
    unlock_registration()


cdef inline void* leave_entry(Entry* entry) noexcept nogil:
    """Count one user fewer. If that was the last, remove the entry, and return its owner, for the caller to free."""
    cdef void* owner = NULL
    lock_registration()
    entry.users -= 1
    if entry.users == 0:
        link_to(&entry.key, entry)[0] = entry.next
        owner = entry.owner
    unlock_registration()
    return owner
