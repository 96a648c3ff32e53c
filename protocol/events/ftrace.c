#include "protocol/events/ftrace.h"

#include "protocol/wire/perfetto.h"

/* The events that people read most. The fields of the others go by number. */
static const struct {
    uint32_t kind;
    const char *fields[8];
} known[] = {
    {3, {"ip", "buf"}},
    {4, {"prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio"}},
    {11, {"state", "cpu_id"}},
    {12, {"min_freq", "max_freq", "cpu_id"}},
    {13, {"state", "cpu_id"}},
    {14, {"name", "state", "cpu_id"}},
    {15, {"name", "state", "cpu_id"}},
    {16, {"name", "state", "cpu_id"}},
    {17, {"comm", "pid", "prio", "success", "target_cpu"}},
    {18, {"pid", "caller", "io_wait"}},
    {20, {"comm", "pid", "prio", "success", "target_cpu"}},
    {24, {"vec"}},
    {25, {"vec"}},
    {26, {"vec"}},
    {36, {"irq", "name", "handler"}},
    {37, {"irq", "ret"}},
    {50, {"debug_id", "target_node", "to_proc", "to_thread", "reply", "code", "flags"}},
    {51, {"debug_id"}},
    {53, {"tag"}},
    {54, {"tag"}},
    {55, {"tag"}},
    {57, {"work", "function"}},
    {58, {"work", "function"}},
    {113, {"action", "val", "start"}},
    {114, {"comm", "pid", "prio", "success", "target_cpu"}},
    {235, {"pid", "comm", "clone_flags", "oom_score_adj"}},
    {236, {"pid", "oldcomm", "newcomm", "oom_score_adj"}},
    {238, {"comm", "pid", "tgid", "prio"}},
    {240, {"comm", "pid", "prio"}},
    {313, {"member", "size", "curr", "mm_id"}},
    {323, {"data_size", "debug_id", "offsets_size", "extra_buffers_size"}},
    {326, {"comm", "oom_score_adj", "pid"}},
    {332, {"gpu_id", "state"}},
    {341, {"id", "temp", "temp_prev", "thermal_zone"}},
    {342, {"target", "type"}},
    {485, {"cmd"}},
    {486, {"cmd"}},
};

static const char *field_name(uint32_t kind, uint32_t field)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].kind == kind && field - 1 < COUNT_OF(known[i].fields))
            return known[i].fields[field - 1];
    return NULL;
}

bool ftrace_is_symbol(uint32_t kind, uint32_t field)
{
    const char *name = field_name(kind, field);
    return name && (strcmp(name, "caller") == 0 || strcmp(name, "function") == 0);
}

struct ftrace_event ftrace_read(struct bytes event)
{
    struct ftrace_event result = {0};
    for (struct field field; scan_field(&event, &field);) {
        if (field.number == FTRACE_PID) {
            result.tid = (int32_t)field.value;
        } else if (field.type == WIRE_BYTES && result.kind == 0) {
            result.kind = field.number;
            result.fields = field.bytes;
        } else if (field.number == FTRACE_GENERIC) {
            result.extras = field.bytes;
        }
    }
    return result;
}

bool ftrace_next_pair(uint32_t kind, struct bytes *fields, struct ftrace_pair *pair)
{
    *pair = (struct ftrace_pair){0};
    if (kind != FTRACE_GENERIC) {
        if (!scan_field(fields, &pair->value))
            return false;
        const char *name = field_name(kind, pair->value.number);
        pair->name = name ? bytes_of(name) : pair->name;
        return true;
    }
    struct field both;
    if (!scan_next(fields, GENERIC_FIELDS, &both))
        return false;
    for (struct field field; scan_field(&both.bytes, &field);) {
        if (field.number == GENERIC_FIELD_NAME)
            pair->name = field.bytes;
        else
            pair->value = field;
    }
    return true;
}
