#include "protocol/import/ftrace/line.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/wire/perfetto.h"

#include <ctype.h>

/* The columns before the event's name end within this many bytes. */
#define MAX_COLUMNS_BYTES ((size_t)256)
#define MIN_FLAGS 4

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct bytes ftrace_trim(struct bytes text)
{
    while (text.size > 0 && is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && is_blank(text.data[0]))
        bytes_take(&text, 1);
    return text;
}

struct bytes ftrace_take_word(struct bytes *text)
{
    while (text->size > 0 && text->data[0] == ' ')
        bytes_take(text, 1);
    return bytes_split(text, ' ');
}

/* Removes and returns the digits at the end. */
static struct bytes take_last_digits(struct bytes *text)
{
    const size_t size = text->size;
    while (text->size > 0 && isdigit(text->data[text->size - 1]))
        text->size--;
    return (struct bytes){text->data + text->size, size - text->size};
}

static bool take_last(struct bytes *text, uint8_t byte)
{
    const bool is_there = text->size > 0 && text->data[text->size - 1] == byte;
    text->size -= is_there;
    return is_there;
}

static bool parse_id(struct bytes text, int32_t *id)
{
    int64_t value = 0;
    const bool ok = text_parse_signed(text, &value) && value >= 0 && value <= INT32_MAX;
    *id = ok ? (int32_t)value : 0;
    return ok;
}

/* A task's name may hold anything, so this reads from the right. */
static bool parse_task(struct bytes text, struct ftrace_line *line)
{
    text = ftrace_trim(text);
    line->tgid = 0;
    if (take_last(&text, ')')) {
        const uint8_t *open = memrchr(text.data, '(', text.size);
        if (!open)
            return false;
        parse_id(ftrace_trim(bytes_between(open + 1, text.data + text.size)), &line->tgid);
        text = ftrace_trim(bytes_between(text.data, open));
    }
    struct bytes digits = take_last_digits(&text);
    if (take_last(&text, ' ') && parse_id(digits, &line->tgid)) { /* a TGID without brackets */
        text = ftrace_trim(text);
        digits = take_last_digits(&text);
    }
    if (!parse_id(digits, &line->tid) || !take_last(&text, '-'))
        return false;
    const bool is_unknown =
        bytes_equal(text, BYTES("<...>")) || bytes_equal(text, BYTES("<unknown>"));
    const struct bytes none = {0};
    line->task = is_unknown ? none : ftrace_trim(text);
    return true;
}

/* `text` is the flags, if any, and the time. Some tools leave no space between the two. */
static const char *parse_time(struct bytes text, int64_t *ns)
{
    text = ftrace_trim(text);
    const struct bytes fraction = take_last_digits(&text);
    if (fraction.size == 0 || !take_last(&text, '.'))
        return "the time is not in seconds: record with a trace_clock such as local or boot";
    struct bytes whole = take_last_digits(&text);
    if (text.size > 0 && text.size < MIN_FLAGS && text.data[text.size - 1] != ' ')
        bytes_take(&whole, MIN_FLAGS - text.size);
    const struct bytes flags = ftrace_trim(text);
    for (size_t i = 0; i < flags.size; i++)
        if (!isalnum(flags.data[i]) && flags.data[i] != '.')
            return "something other than flags stands between the CPU and the time";
    int64_t part = 0;
    for (size_t i = 0; i < 9; i++)
        part = part * 10 + (i < fraction.size ? fraction.data[i] - '0' : 0);
    return text_parse_signed(whole, ns) && !__builtin_mul_overflow(*ns, NS_PER_S, ns) &&
                   !__builtin_add_overflow(*ns, part, ns)
               ? NULL
               : "the time is not a number of seconds that fits";
}

static const char *parse_event(struct bytes text, struct ftrace_line *line)
{
    if (text.size == 0 || !memchr(text.data, ':', text.size))
        return "there is no time after the CPU";
    const char *fault = parse_time(bytes_split(&text, ':'), &line->time_ns);
    line->fields = text = ftrace_trim(text);
    line->event = bytes_split(&text, ' ');
    if (take_last(&line->event, ':'))
        line->fields = ftrace_trim(text);
    else
        line->event.size = 0;
    return fault;
}

const char *ftrace_line_parse(struct bytes text, struct ftrace_line *line)
{
    const char *fault = "this is not a line of ftrace text";
    for (size_t i = 0; i < MIN(text.size, MAX_COLUMNS_BYTES); i++) {
        if (text.data[i] != '[')
            continue;
        struct bytes rest = {text.data + i + 1, text.size - i - 1};
        int32_t cpu = 0;
        if (!parse_id(bytes_split(&rest, ']'), &cpu) ||
            !parse_task((struct bytes){text.data, i}, line))
            continue;
        line->cpu = (uint32_t)cpu;
        fault = cpu < FTRACE_MAX_CPUS ? parse_event(rest, line) : "the CPU's number is above 1023";
        if (!fault)
            break;
    }
    return fault;
}
