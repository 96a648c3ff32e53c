/* Messages and progress on standard error, and lines on standard output. All text is made
 * printable. For the main thread only. */
#pragma once

#include "protocol/base/buffer.h"

#include <stdarg.h>

/* One line on standard error, after the program's name. */
__attribute__((format(printf, 1, 2))) void report(const char *format, ...);
__attribute__((format(printf, 1, 0))) void report_list(const char *format, va_list values);
/* One line on standard output, at once. */
void print_line(const char *text);

/* Shows only on a terminal, and only once the work has taken a moment. `total` may be 0. */
void progress_show(const char *label, uint64_t done_bytes, uint64_t total_bytes);
void progress_clear(void);

/* Appends `text` and then spaces, to at least `width` characters. */
void append_padded(struct buffer *out, const char *text, size_t width);
size_t printed_width(const char *text);
