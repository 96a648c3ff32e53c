/* Writes a scheduler-heavy trace of a given size to standard output, shaped like an Android
 * device's: for each CPU in turn, a bundle of compact switches and wakings, with idle states as
 * whole events. The same size gives the same bytes. */
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/inner.h"
#include "protocol/wire/perfetto.h"
#include "tests/support/random.h"

#include <stdio.h>
#include <stdlib.h>

#define CPUS 8
#define TASKS 64 /* of each CPU. The first is the idle task */
#define DRAIN_NS (100 * NS_PER_MS)
#define BOOT_NS (3600 * NS_PER_S)
#define PRIORITY 120

enum {
    IDLE_STATE = 1,
    IDLE_CPU = 2
};

struct cpu {
    uint32_t number;
    uint32_t task;
    int64_t now_ns;
};

/* The switches of a bundle, or its wakings. */
struct compact {
    int64_t time_ns;
    struct buffer deltas;
    struct buffer columns[COLUMN_COUNT];
};

static struct buffer out;
static struct random chance;
static struct compact compacts[2];

static void add_compact(struct compact *compact, struct cpu *cpu, uint32_t task, uint32_t detail)
{
    const uint64_t values[COLUMN_COUNT] = {
        [COLUMN_PID] = task != 0 ? 1000 + cpu->number * TASKS + task : 0,
        [COLUMN_PRIO] = PRIORITY - task % 3 * 10,
        [COLUMN_COMM] = task,
        [COLUMN_STATE_OR_CPU] = detail,
        [COLUMN_FLAGS] = 1,
    };
    cpu->now_ns += 1000 + random_below(&chance, 1 + random_below(&chance, 400000));
    encode_varint(&compact->deltas, (uint64_t)(cpu->now_ns - compact->time_ns));
    compact->time_ns = cpu->now_ns;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        encode_varint(&compact->columns[i], values[i]);
}

static void write_idle(const struct cpu *cpu, uint32_t state)
{
    const size_t event = encode_begin(&out, BUNDLE_EVENTS);
    encode_int(&out, FTRACE_TIMESTAMP, cpu->now_ns + 500);
    encode_uint(&out, FTRACE_PID, 0);
    const size_t idle = encode_begin(&out, FTRACE_CPU_IDLE);
    encode_uint(&out, IDLE_STATE, state);
    encode_uint(&out, IDLE_CPU, cpu->number);
    encode_end(&out, idle);
    encode_end(&out, event);
}

static void switch_task(struct cpu *cpu)
{
    const bool idles = cpu->task != 0 && random_one_in(&chance, 3);
    uint32_t next = idles ? 0 : 1 + random_below(&chance, 1 + random_below(&chance, TASKS - 2));
    next += next == cpu->task;
    if (cpu->task == 0)
        write_idle(cpu, UINT32_MAX);
    if (!idles)
        add_compact(&compacts[1], cpu, next, cpu->number);
    add_compact(&compacts[0], cpu, next, cpu->task != 0);
    if (idles)
        write_idle(cpu, 0);
    cpu->task = next;
}

static void move_column(uint32_t field, struct buffer *column)
{
    if (field != 0)
        encode_bytes(&out, field, buffer_bytes(column));
    buffer_free(column);
}

static void write_bundle(struct cpu *cpu, int64_t until_ns)
{
    const size_t packet = encode_begin(&out, TRACE_PACKET);
    encode_uint(&out, PACKET_SEQUENCE_ID, 2);
    const size_t bundle = encode_begin(&out, PACKET_FTRACE_EVENTS);
    encode_uint(&out, BUNDLE_CPU, cpu->number);
    while (cpu->now_ns < until_ns)
        switch_task(cpu);
    const size_t compact = encode_begin(&out, BUNDLE_COMPACT_SCHED);
    for (uint32_t task = 0; task < TASKS; task++) {
        const size_t name = encode_begin(&out, COMPACT_INTERN_TABLE);
        buffer_printf(&out, "%s/%u", task == 0 ? "swapper" : "worker", task + cpu->number);
        encode_end(&out, name);
    }
    for (size_t wakings = 0; wakings < COUNT_OF(compacts); wakings++) {
        move_column(wakings ? COMPACT_WAKING_TIMESTAMP : COMPACT_SWITCH_TIMESTAMP,
                    &compacts[wakings].deltas);
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            move_column(compact_columns[wakings][i], &compacts[wakings].columns[i]);
        compacts[wakings].time_ns = 0;
    }
    encode_end(&out, compact);
    encode_end(&out, bundle);
    encode_end(&out, packet);
}

int main(int argc, char **argv)
{
    int64_t left = 0;
    if (argc != 2 || !text_parse_signed(bytes_of(argv[1]), &left)) {
        fputs("usage: generate-sched BYTES\n", stderr);
        return EXIT_FAILURE;
    }
    struct cpu cpus[CPUS];
    for (uint32_t i = 0; i < CPUS; i++)
        cpus[i] = (struct cpu){.number = i, .now_ns = BOOT_NS};
    for (int64_t until_ns = BOOT_NS + DRAIN_NS; left > 0 && !ferror(stdout); until_ns += DRAIN_NS) {
        for (size_t i = 0; i < CPUS; i++)
            write_bundle(&cpus[i], until_ns);
        left -= (int64_t)fwrite(out.data, 1, out.size, stdout);
        out.size = 0;
    }
    buffer_free(&out);
    return fflush(stdout) == 0 && left <= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
