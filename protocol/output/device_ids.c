#include "protocol/output/device_ids.h"

#include "protocol/wire/perfetto.h"

/* Device 3's pid 42 becomes 30000042, and its CPU 7 becomes 307, while such numbers last. Linux's
 * pids end at 2^22. */
#define TASKS_PER_DEVICE 10000000
#define CPUS_PER_DEVICE 100
#define FIRST_SPARE_TASK 2000000000
#define ENTRY_MEMORY_BYTES 64

static uint64_t number_of(struct device_ids *ids, uint64_t device)
{
    if (device == 0)
        return 0;
    uint32_t *number = MAP_AT(ids->devices, KEY(0, device));
    if (*number == 0)
        *number = (uint32_t)MAP_COUNT(ids->devices);
    return *number;
}

/* Gives `wanted` if that is below `limit` and free, and otherwise a free one from `first_spare`. */
static uint32_t claim(struct id_space *space, struct map_key key, uint64_t wanted, uint32_t limit,
                      uint32_t first_spare)
{
    while (wanted >= limit || MAP_FIND(space->taken, KEY(0, wanted))) {
        wanted = first_spare + space->spares++;
        limit = UINT32_MAX;
    }
    *MAP_AT(space->taken, KEY(0, wanted)) = true;
    return *MAP_AT(space->ids, key) = (uint32_t)wanted;
}

uint32_t device_task(struct device_ids *ids, uint64_t device, int64_t id)
{
    if (device == 0 && id > 0 && id < TASKS_PER_DEVICE)
        return (uint32_t)id;
    const uint32_t *known = MAP_FIND(ids->tasks.ids, KEY(device, id));
    if (known)
        return *known;
    const uint64_t wanted = number_of(ids, device) * TASKS_PER_DEVICE + (uint64_t)id;
    return claim(&ids->tasks, KEY(device, id), wanted >= TASKS_PER_DEVICE ? wanted : UINT64_MAX,
                 INT32_MAX, FIRST_SPARE_TASK);
}

uint32_t device_cpu(struct device_ids *ids, uint64_t device, uint32_t cpu)
{
    const uint32_t *known = MAP_FIND(ids->cpus.ids, KEY(device, cpu));
    return known ? *known
                 : claim(&ids->cpus, KEY(device, cpu),
                         number_of(ids, device) * CPUS_PER_DEVICE + cpu, FTRACE_MAX_CPUS, 0);
}

size_t device_ids_memory(const struct device_ids *ids)
{
    return (MAP_COUNT(ids->tasks.ids) + MAP_COUNT(ids->cpus.ids)) * 2 * ENTRY_MEMORY_BYTES;
}

void device_ids_free(struct device_ids *ids)
{
    MAP_FREE(ids->devices);
    MAP_FREE(ids->tasks.ids);
    MAP_FREE(ids->tasks.taken);
    MAP_FREE(ids->cpus.ids);
    MAP_FREE(ids->cpus.taken);
}
