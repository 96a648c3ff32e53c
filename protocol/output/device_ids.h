/* JSON and text know nothing of machines, so each device's pids, tids and CPUs must differ from
 * every other's. The first keeps its own. Zeroed, it is ready. */
#pragma once

#include "protocol/base/map.h"

struct id_space {
    MAP(uint32_t) ids; /* by device and its own id */
    MAP(bool) taken;
    uint32_t spares; /* how many of those were tried */
};

struct device_ids {
    MAP(uint32_t) devices; /* their numbers, by key */
    struct id_space tasks;
    struct id_space cpus;
};

/* A machine within a part of the file. */
static inline uint64_t device_key(uint32_t part, uint32_t machine)
{
    return (uint64_t)part << 32 | machine;
}

/* For a pid or a tid. The result is positive and fits in 32 signed bits, also for 0. */
uint32_t device_task(struct device_ids *ids, uint64_t device, int64_t id);
uint32_t device_cpu(struct device_ids *ids, uint64_t device, uint32_t cpu);

size_t device_ids_memory(const struct device_ids *ids);
void device_ids_free(struct device_ids *ids);
