/* Makes packets of parsed lines and gives them to the resolver: a bundle for each CPU, and what the
 * lines tell of tasks and clocks. After a flush it holds nothing that needs saving. */
#pragma once

#include "protocol/import/ftrace/fields.h"
#include "protocol/resolve/resolver.h"

struct cpu_bundle {
    struct buffer events;
    struct symbols symbols;
};

struct known_task {
    uint64_t name; /* a hash */
    int32_t tgid;
};

/* Zeroed but for `resolver`, which is borrowed, it is ready. */
struct bundler {
    struct resolver *resolver;
    MAP(struct cpu_bundle) bundles; /* by CPU */
    size_t pending_bytes;
    MAP(struct known_task) tasks; /* as last described, by tid */
    struct buffer packet;
};

/* Returns what ftrace_encode_fields() does. */
bool bundler_add(struct bundler *bundler, const struct ftrace_line *line);
void bundler_add_process(struct bundler *bundler, int32_t pid, int32_t parent, struct bytes name);
void bundler_add_thread(struct bundler *bundler, int32_t tid, int32_t pid, struct bytes name);
void bundler_flush(struct bundler *bundler);
size_t bundler_memory(const struct bundler *bundler);
void bundler_free(struct bundler *bundler);
