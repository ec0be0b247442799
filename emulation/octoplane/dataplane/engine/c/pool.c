/* An engine's memory for frames, ports, wires and table entries.
 *
 * A large fabric visits these in no order, so with malloc most of its time goes to page-table
 * walks. Here they lie in huge pages, and the block freed last is the next to be taken. */
#include "engine.h"

#include <sys/mman.h>

enum { SLAB_BYTES = 2 << 20 };

void *checked(void *allocation) {
    if (!allocation) {
        fputs("octoplane: out of memory\n", stderr);
        exit(1);
    }
    return allocation;
}

/* AddressSanitizer can guard only what malloc gave. */
static bool pooled(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    return false;
#endif
    return bytes <= (POOL_SIZES - 1) * CACHE_LINE_BYTES;
}

static size_t lines(size_t bytes) { return (bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES; }

void *pool_take(pool_t *pool, size_t bytes) {
    if (!pooled(bytes)) return checked(malloc(bytes));
    void **block = pool->spare[lines(bytes)];
    if (block) {
        pool->spare[lines(bytes)] = *block;
        return block;
    }
    bytes = lines(bytes) * CACHE_LINE_BYTES;
    if (pool->room < bytes) {
        uint8_t *slab = checked(aligned_alloc(SLAB_BYTES, SLAB_BYTES));
        if (pool->slabs.count) madvise(slab, SLAB_BYTES, MADV_HUGEPAGE);
        APPEND(pool->slabs, slab);
        pool->room = SLAB_BYTES;
    }
    pool->room -= bytes;
    return pool->slabs.items[pool->slabs.count - 1] + pool->room;
}

void pool_give(pool_t *pool, void *block, size_t bytes) {
    if (!pooled(bytes)) return free(block);
    *(void **)block = pool->spare[lines(bytes)];
    pool->spare[lines(bytes)] = block;
}

void pool_free(pool_t *pool) {
    for (size_t i = 0; i < pool->slabs.count; i++) free(pool->slabs.items[i]);
    free(pool->slabs.items);
}
