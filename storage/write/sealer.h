/* Seals a trace's full buffers on a thread of their own, so that one upload can use a second core:
 * sorting and compressing a block costs about as much as resolving the next. Zeroed, it is idle. */
#pragma once

#include "storage/block/buffers.h"

#include <pthread.h>

struct sealer {
    bool is_busy;
    size_t memory; /* of the buffers that it took */
    pthread_t thread;
    struct buffers buffers; /* these three are the thread's while it is busy */
    size_t full_size;
    struct block block;
};

/* Takes the contents of `buffers`. The sealer must be idle. */
void sealer_start(struct sealer *sealer, struct buffers *buffers, size_t full_size);
/* Waits for the block. Returns false if the sealer was idle. */
bool sealer_collect(struct sealer *sealer, struct block *block);
