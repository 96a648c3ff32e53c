#include "storage/write/sealer.h"

static void *run(void *argument)
{
    struct sealer *sealer = argument;
    sealer->block = buffers_seal(&sealer->buffers, sealer->full_size, EFFORT_QUICKEST);
    return NULL;
}

void sealer_start(struct sealer *sealer, struct buffers *buffers, size_t full_size)
{
    *sealer = (struct sealer){.is_busy = true,
                              .memory = buffers_sealing_memory(buffers),
                              .buffers = *buffers,
                              .full_size = full_size};
    *buffers = (struct buffers){0};
    if (pthread_create(&sealer->thread, NULL, run, sealer) != 0)
        abort();
}

bool sealer_collect(struct sealer *sealer, struct block *block)
{
    if (!sealer->is_busy)
        return false;
    pthread_join(sealer->thread, NULL);
    *block = sealer->block;
    *sealer = (struct sealer){0};
    return true;
}
