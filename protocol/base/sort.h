/* A stable sort by time, whose cost does not depend on the order that things come in. */
#pragma once

#include "protocol/base/memory.h"

struct timed {
    int64_t time;
    const uint8_t *item;
};

struct timed_list {
    ARRAY(struct timed) entries;
};

void sort_by_time(struct timed_list *list);
