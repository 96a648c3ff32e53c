/* Lines of the kernel's trace text, for systrace files and for JSON's systemTraceEvents. */
#pragma once

#include "protocol/output/device_ids.h"
#include "protocol/output/exporter.h"

/* Zeroed but for `ids`, which is borrowed, it is ready. */
struct kernel_text {
    struct device_ids *ids;
    struct buffer fields;
};

void kernel_text_header(struct buffer *out);
/* The columns before the time: task, TGID, CPU and flags. `tid` is the task's. */
void kernel_text_columns(struct kernel_text *text, const struct export_part *part,
                         const struct event *event, int64_t tid, struct buffer *out);
void kernel_text_time(int64_t time_ns, struct buffer *out);
/* A whole line for an EVENT_FTRACE, or nothing if it concerns only the clock that it was on. */
void kernel_text_event(struct kernel_text *text, const struct export_part *part,
                       const struct event *event, int64_t time_ns, struct buffer *out);
void kernel_text_free(struct kernel_text *text);
