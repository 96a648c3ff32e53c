/* How the kernel prints the events that Perfetto's format has messages for. One table of patterns
 * serves to read that text and to write it.
 *
 * A pattern is literal text with conversions. A conversion is `%`, the number of the message's
 * field, and one of these letters:
 *
 *     d  a decimal number                s  text
 *     c  the same, of three digits       k  a kernel symbol, which is interned
 *     p  the same, a task's priority     t  a task's state, as letters
 *     x  a hexadecimal number with 0x    H, B, M  a word that stands for a number
 *     h  the same without 0x
 */
#pragma once

#include "protocol/events/ftrace.h"
#include "protocol/events/interval.h"

#define FTRACE_PATTERN_FIELDS 8 /* no field's number is as high */

struct ftrace_pattern {
    uint32_t kind;
    struct bytes name;
    const char *text;
};

/* Those of one event are adjacent, the fullest first. The last has a kind of 0. */
extern const struct ftrace_pattern ftrace_patterns[];

/* Reads the text of any conversion but `s` and `k`. */
bool ftrace_parse_value(char conversion, struct bytes text, uint64_t *value);

/* Appends what the kernel prints after the event's name. The symbols are those of `interval`, and
 * the bits of a task's state depend on `kernel`, a KERNEL_VERSION() or 0. */
void ftrace_print_fields(const struct ftrace_event *event, const struct interval *interval,
                         uint32_t kernel, struct buffer *out);
