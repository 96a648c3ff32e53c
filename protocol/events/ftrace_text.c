#include "protocol/events/ftrace_text.h"

#include "protocol/base/text.h"
#include "protocol/wire/perfetto.h"

#include <ctype.h>
#include <inttypes.h>

#define PATTERN(kind, name, text)                                                                  \
    {                                                                                              \
        kind, {(const uint8_t *)(name), sizeof(name) - 1}, text                                    \
    }
/* The last two are as trace-cmd prints them. */
#define WAKEUP_PATTERNS(kind, name)                                                                \
    PATTERN(kind, name, "comm=%1s pid=%2d prio=%3p success=%4d target_cpu=%5c"),                   \
        PATTERN(kind, name, "comm=%1s pid=%2d prio=%3p target_cpu=%5c"),                           \
        PATTERN(kind, name, "%1s:%2d [%3p] success=%4d CPU:%5c"),                                  \
        PATTERN(kind, name, "%1s:%2d [%3p] CPU:%5c")

const struct ftrace_pattern ftrace_patterns[] = {
    PATTERN(4, "sched_switch",
            "prev_comm=%1s prev_pid=%2d prev_prio=%3p prev_state=%4t ==> "
            "next_comm=%5s next_pid=%6d next_prio=%7p"),
    PATTERN(4, "sched_switch", "%1s:%2d [%3p] %4t ==> %5s:%6d [%7p]"),
    WAKEUP_PATTERNS(20, "sched_waking"),
    WAKEUP_PATTERNS(17, "sched_wakeup"),
    PATTERN(13, "cpu_idle", "state=%1d cpu_id=%2d"),
    PATTERN(11, "cpu_frequency", "state=%1d cpu_id=%2d"),
    PATTERN(12, "cpu_frequency_limits", "min=%1d max=%2d cpu_id=%3d"),
    PATTERN(12, "cpu_frequency_limits", "min_freq=%1d max_freq=%2d cpu_id=%3d"),
    PATTERN(14, "clock_enable", "%1s state=%2d cpu_id=%3d"),
    PATTERN(15, "clock_disable", "%1s state=%2d cpu_id=%3d"),
    PATTERN(16, "clock_set_rate", "%1s state=%2d cpu_id=%3d"),
    PATTERN(18, "sched_blocked_reason", "pid=%1d iowait=%3d caller=%2k"),
    PATTERN(24, "softirq_entry", "vec=%1d"),
    PATTERN(25, "softirq_exit", "vec=%1d"),
    PATTERN(26, "softirq_raise", "vec=%1d"),
    PATTERN(36, "irq_handler_entry", "irq=%1d name=%2s"),
    PATTERN(37, "irq_handler_exit", "irq=%1d ret=%2H"),
    PATTERN(50, "binder_transaction",
            "transaction=%1d dest_node=%2d dest_proc=%3d dest_thread=%4d reply=%5d flags=%7x "
            "code=%6x"),
    PATTERN(51, "binder_transaction_received", "transaction=%1d"),
    PATTERN(53, "binder_lock", "tag=%1s"),
    PATTERN(54, "binder_locked", "tag=%1s"),
    PATTERN(55, "binder_unlock", "tag=%1s"),
    PATTERN(57, "workqueue_execute_end", "work struct %1h: function %2k"),
    PATTERN(57, "workqueue_execute_end", "work struct %1h"),
    PATTERN(58, "workqueue_execute_start", "work struct %1h: function %2k"),
    PATTERN(113, "suspend_resume", "%1s[%2d] %3B"),
    WAKEUP_PATTERNS(114, "sched_wakeup_new"),
    PATTERN(235, "task_newtask", "pid=%1d comm=%2s clone_flags=%3h oom_score_adj=%4d"),
    PATTERN(236, "task_rename", "pid=%1d oldcomm=%2s newcomm=%3s oom_score_adj=%4d"),
    PATTERN(238, "sched_process_exit", "comm=%1s pid=%2d prio=%4p"),
    PATTERN(240, "sched_process_free", "comm=%1s pid=%2d prio=%3p"),
    PATTERN(313, "rss_stat", "mm_id=%4d curr=%3d member=%1d size=%2dB"),
    PATTERN(313, "rss_stat", "mm_id=%4d curr=%3d type=%1M size=%2dB"),
    PATTERN(313, "rss_stat", "size=%2d member=%1d curr=%3d mm_id=%4d"),
    PATTERN(313, "rss_stat", "member=%1d size=%2dB"),
    PATTERN(313, "rss_stat", "member=%1d size=%2d"),
    PATTERN(323, "binder_transaction_alloc_buf", "transaction=%2d data_size=%1d offsets_size=%3d"),
    PATTERN(326, "oom_score_adj_update", "pid=%3d comm=%1s oom_score_adj=%2d"),
    PATTERN(332, "gpu_frequency", "state=%2d gpu_id=%1d"),
    PATTERN(341, "thermal_temperature", "thermal_zone=%4s id=%1d temp_prev=%3d temp=%2d"),
    PATTERN(342, "cdev_update", "type=%2s target=%1d"),
    PATTERN(485, "binder_command", "cmd=%1x"),
    PATTERN(486, "binder_return", "cmd=%1x"),
    {0},
};

/* A state's letters, by bit. Perfetto reads those of Linux 4.4 unless a trace names its kernel. */
static const char old_state_letters[] = "SDTtXZxKWPN";
static const char new_state_letters[] = "SDTtXZPI";
enum {
    OLD_STATE_IDLE = 0x402,
    OLD_STATE_PREEMPTED = 0x800
};

static bool parse_state(struct bytes text, uint64_t *state)
{
    *state = bytes_equal(text, BYTES("R+")) ? OLD_STATE_PREEMPTED : 0;
    if (*state != 0 || bytes_equal(text, BYTES("R")))
        return true;
    for (size_t i = 0; i < text.size; i++) {
        const char *letter = memchr(old_state_letters, text.data[i], sizeof old_state_letters - 1);
        if (letter)
            *state |= 1U << (letter - old_state_letters);
        else if (text.data[i] == 'I')
            *state |= OLD_STATE_IDLE;
        else if (text.data[i] != '|' && text.data[i] != '+')
            return false;
    }
    return *state != 0;
}

static void print_state(struct buffer *out, uint64_t state, uint32_t kernel)
{
    const bool is_new = kernel >= KERNEL_VERSION(4, 14);
    const char *letters = is_new ? new_state_letters : old_state_letters;
    const size_t start = out->size;
    if (!is_new && state == OLD_STATE_IDLE) {
        buffer_append_byte(out, 'I');
        return;
    }
    for (size_t bit = 0; letters[bit] != 0; bit++) {
        if (!(state >> bit & 1))
            continue;
        if (out->size > start)
            buffer_append_byte(out, '|');
        buffer_append_byte(out, (uint8_t)letters[bit]);
    }
    if (out->size == start)
        buffer_append(out, state == 0 ? BYTES("R") : BYTES("R+"));
}

/* The word for `value`, or NULL. */
static const char *word_of(char conversion, uint64_t value)
{
    static const char *const handled[] = {"unhandled", "handled"};
    static const char *const begun[] = {"end", "begin"};
    static const char *const memory[] = {"MM_FILEPAGES", "MM_ANONPAGES", "MM_SWAPENTS",
                                         "MM_SHMEMPAGES"};
    if (conversion == 'M')
        return value < COUNT_OF(memory) ? memory[value] : NULL;
    return value > 1 ? NULL : conversion == 'H' ? handled[value] : begun[value];
}

static bool parse_word(char conversion, struct bytes text, uint64_t *value)
{
    for (*value = 0; word_of(conversion, *value); ++*value)
        if (bytes_equal(text, bytes_of(word_of(conversion, *value))))
            return true;
    return false;
}

static bool parse_hexadecimal(struct bytes text, uint64_t *value)
{
    *value = 0;
    if (bytes_equal(text, BYTES("(____ptrval____)"))) /* a pointer that the kernel hides */
        return true;
    if (bytes_start_with(text, BYTES("0x")))
        bytes_take(&text, 2);
    for (size_t i = 0; i < text.size; i++) {
        const int digit = tolower(text.data[i]);
        if (!isxdigit(digit))
            return false;
        *value = *value << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return text.size > 0 && text.size <= 16;
}

bool ftrace_parse_value(char conversion, struct bytes text, uint64_t *value)
{
    if (conversion == 't')
        return parse_state(text, value);
    if (conversion == 'x' || conversion == 'h')
        return parse_hexadecimal(text, value);
    if (isupper(conversion))
        return parse_word(conversion, text, value);
    return text_parse_signed(text, (int64_t *)value);
}

static void print_value(struct buffer *out, char conversion, const struct field *field,
                        const struct interval *interval, uint32_t kernel)
{
    const struct bytes symbol =
        conversion == 'k' ? interval_string(interval, INTERNED_KERNEL_SYMBOLS, field->value)
                          : (struct bytes){0};
    if (conversion == 's' || symbol.data)
        text_append_printable(out, symbol.data ? symbol : field->bytes);
    else if (conversion == 't')
        print_state(out, field->value, kernel);
    else if (conversion == 'x' || conversion == 'k')
        buffer_printf(out, "0x%" PRIx64, field->value);
    else if (conversion == 'h')
        buffer_printf(out, "%" PRIx64, field->value);
    else if (conversion == 'c')
        buffer_printf(out, "%03" PRId64, (int64_t)field->value);
    else if (isupper(conversion))
        buffer_append(out, bytes_of(word_of(conversion, field->value != 0)));
    else
        text_append_signed(out, (int64_t)field->value);
}

static bool has_all_fields(const char *pattern, const struct field *fields)
{
    while ((pattern = strchr(pattern, '%')) != NULL)
        if (fields[*++pattern - '0'].number == 0)
            return false;
    return true;
}

/* The first that needs nothing that the event lacks, or else its first; NULL if it has none. */
static const char *choose_pattern(uint32_t kind, const struct field *fields)
{
    const char *first = NULL;
    for (const struct ftrace_pattern *pattern = ftrace_patterns; pattern->kind != 0; pattern++) {
        if (pattern->kind == kind && has_all_fields(pattern->text, fields))
            return pattern->text;
        first = !first && pattern->kind == kind ? pattern->text : first;
    }
    return first;
}

/* Appends " name=value" for each, or only the value of text that had no name. */
static void print_pairs(struct buffer *out, uint32_t kind, struct bytes fields)
{
    struct ftrace_pair pair;
    while (ftrace_next_pair(kind, &fields, &pair)) {
        if (out->size > 0 && out->data[out->size - 1] != ' ')
            buffer_append_byte(out, ' ');
        if (pair.name.size == 0)
            buffer_printf(out, "field_%" PRIu32, pair.value.number);
        if (!bytes_equal(pair.name, FTRACE_UNNAMED_FIELD)) {
            text_append_printable(out, pair.name);
            buffer_append_byte(out, '=');
        }
        print_value(out, pair.value.type == WIRE_BYTES ? 's' : 'd', &pair.value, NULL, 0);
    }
}

void ftrace_print_fields(const struct ftrace_event *event, const struct interval *interval,
                         uint32_t kernel, struct buffer *out)
{
    struct field fields[FTRACE_PATTERN_FIELDS];
    scan_fields(event->fields, fields, COUNT_OF(fields));
    const char *pattern = choose_pattern(event->kind, fields);
    if (!pattern)
        print_pairs(out, event->kind, event->fields);
    for (; pattern && *pattern != 0; pattern++) {
        if (*pattern != '%') {
            buffer_append_byte(out, (uint8_t)*pattern);
            continue;
        }
        print_value(out, pattern[2], &fields[pattern[1] - '0'], interval, kernel);
        pattern += 2;
    }
    print_pairs(out, FTRACE_GENERIC, event->extras);
}
