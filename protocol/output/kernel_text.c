#include "protocol/output/kernel_text.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/events/ftrace_text.h"
#include "protocol/wire/encoder.h"

#define TASK_COLUMN_BYTES ((size_t)16)
#define ID_COLUMN_BYTES 7

void kernel_text_header(struct buffer *out)
{
    buffer_append(out,
                  BYTES("# tracer: nop\n#\n"
                        "#           TASK-PID       TGID    CPU#  FLAGS TIMESTAMP  FUNCTION\n"));
}

/* The idle task is 0 on every device. */
static uint32_t task_id(struct kernel_text *text, uint64_t device, int64_t id)
{
    return id <= 0 ? 0 : device_task(text->ids, device, id);
}

/* Readers find the columns by their shape, so a name must not imitate the CPU's. */
static void write_task_name(struct buffer *out, struct bytes name)
{
    for (size_t size = name.size; size < TASK_COLUMN_BYTES; size++)
        buffer_append_byte(out, ' ');
    const size_t start = out->size;
    text_append_printable(out, (struct bytes){name.data, MIN(name.size, 3 * TASK_COLUMN_BYTES)});
    for (uint8_t *byte = out->data + start; byte < out->data + out->size; byte++)
        *byte = *byte == '['                                ? '('
                : *byte == ']'                              ? ')'
                : *byte == '#' && byte == out->data + start ? '_'
                                                            : *byte;
}

void kernel_text_columns(struct kernel_text *text, const struct export_part *part,
                         const struct event *event, int64_t tid, struct buffer *out)
{
    const uint64_t device = device_key(part->index, event->machine);
    const struct task *task =
        tid > 0 ? directory_thread(event->directory, event->machine, event->pid, tid) : NULL;
    const struct bytes name =
        task ? directory_text(event->directory, task->name) : (struct bytes){0};
    write_task_name(out, name.size > 0 ? name : tid == 0 ? BYTES("<idle>") : BYTES("<...>"));
    buffer_append_byte(out, '-');
    const size_t end = out->size + ID_COLUMN_BYTES;
    text_append_unsigned(out, task_id(text, device, tid));
    while (out->size < end)
        buffer_append_byte(out, ' ');
    buffer_append(out, BYTES(" ("));
    if (task && task->pid > 0)
        text_append_padded(out, task_id(text, device, task->pid), ID_COLUMN_BYTES, ' ');
    else
        buffer_append(out, BYTES("-------"));
    buffer_append(out, BYTES(") ["));
    text_append_padded(out, device_cpu(text->ids, device, event->cpu), 3, '0');
    buffer_append(out, BYTES("] .... "));
}

void kernel_text_time(int64_t time_ns, struct buffer *out)
{
    const uint64_t time = (uint64_t)MAX(time_ns, 0);
    const uint64_t ns = time % NS_PER_S;
    const bool is_whole = ns % NS_PER_US == 0;
    text_append_unsigned(out, time / NS_PER_S);
    buffer_append_byte(out, '.');
    text_append_padded(out, is_whole ? ns / NS_PER_US : ns, is_whole ? 6 : 9, '0');
    buffer_append(out, BYTES(": "));
}

static bool is_one_of(struct bytes name, struct bytes names)
{
    while (names.size > 0)
        if (bytes_equal(name, bytes_split(&names, ' ')))
            return true;
    return false;
}

/* The event's fields, with the ids that the file has for the tasks and CPUs that they name. */
static struct bytes renumber(struct kernel_text *text, uint64_t device,
                             const struct ftrace_event *event)
{
    if (device == 0 || event->kind == FTRACE_GENERIC)
        return event->fields;
    text->fields.size = 0;
    struct bytes rest = event->fields;
    for (struct ftrace_pair pair; ftrace_next_pair(event->kind, &rest, &pair);) {
        const struct field *field = &pair.value;
        if (is_one_of(pair.name, BYTES("pid prev_pid next_pid tgid to_proc to_thread")))
            encode_uint(&text->fields, field->number, task_id(text, device, (int32_t)field->value));
        else if (is_one_of(pair.name, BYTES("cpu_id target_cpu")) && field->value < FTRACE_MAX_CPUS)
            encode_uint(&text->fields, field->number,
                        device_cpu(text->ids, device, (uint32_t)field->value));
        else
            buffer_append(&text->fields, field->whole);
    }
    return buffer_bytes(&text->fields);
}

void kernel_text_event(struct kernel_text *text, const struct export_part *part,
                       const struct event *event, int64_t time_ns, struct buffer *out)
{
    struct ftrace_event ftrace = event->ftrace;
    struct bytes printed = ftrace.kind == FTRACE_PRINT ? scan_find(ftrace.fields, PRINT_TEXT).bytes
                                                       : (struct bytes){0};
    if (bytes_start_with(printed, BYTES("trace_event_clock_sync:")))
        return;
    kernel_text_columns(text, part, event, ftrace.tid, out);
    kernel_text_time(time_ns, out);
    if (ftrace.kind == FTRACE_PRINT) {
        printed.size -= printed.size > 0 && printed.data[printed.size - 1] == '\n';
        buffer_append(out, BYTES("tracing_mark_write: "));
        text_append_printable(out, printed);
    } else {
        const size_t start = out->size;
        text_append_printable(out, event_type_name(event));
        for (size_t i = start; i < out->size; i++)
            out->data[i] = out->data[i] == ' ' ? '_' : out->data[i];
        buffer_append(out, out->size > start ? BYTES(": ") : BYTES("ftrace: "));
        const uint32_t *kernel = MAP_FIND(event->directory->kernels, KEY(event->machine, 0));
        ftrace.fields = renumber(text, device_key(part->index, event->machine), &ftrace);
        ftrace_print_fields(&ftrace, event->interval, kernel ? *kernel : 0, out);
    }
    buffer_append_byte(out, '\n');
}

void kernel_text_free(struct kernel_text *text)
{
    buffer_free(&text->fields);
}
