#include "client/command/terminal.h"

#include "client/command/units.h"
#include "client/upload/system.h"
#include "protocol/base/text.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)
#define BAR_CELLS 20
#define MESSAGE_BYTES 8192
#define ERASE_LINE "\r\033[K"

static struct {
    int64_t started_ns;
    int64_t drawn_ns;
    bool is_shown;
} progress;

static void write_line(FILE *stream, const char *prefix, const char *text)
{
    struct buffer line = {0};
    buffer_append(&line, bytes_of(prefix));
    text_append_printable(&line, bytes_of(text));
    buffer_append_byte(&line, '\n');
    progress_clear();
    fwrite(line.data, 1, line.size, stream);
    fflush(stream);
    buffer_free(&line);
}

void report_list(const char *format, va_list values)
{
    char text[MESSAGE_BYTES];
    vsnprintf(text, sizeof text, format, values);
    write_line(stderr, "tracewell: ", text);
}

void report(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    report_list(format, values);
    va_end(values);
}

void print_line(const char *text)
{
    write_line(stdout, "", text);
}

void progress_show(const char *label, uint64_t done_bytes, uint64_t total_bytes)
{
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (progress.started_ns == 0)
        progress.started_ns = progress.drawn_ns = now_ns;
    if (now_ns - progress.drawn_ns < PROGRESS_PERIOD_NS)
        return;
    progress.drawn_ns = now_ns;
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
        return; /* not a terminal */

    struct buffer line = {0};
    if (total_bytes > 0) {
        const int percent = (int)(100 * MIN(done_bytes, total_bytes) / total_bytes);
        buffer_printf(&line, "[%-*.*s] %3d%%  ", BAR_CELLS, percent * BAR_CELLS / 100,
                      "####################", percent);
    }
    const double seconds = (double)(now_ns - progress.started_ns) / NS_PER_S;
    buffer_printf(&line, "%s  %s/s  ", format_size(done_bytes).text,
                  format_size((uint64_t)((double)done_bytes / seconds)).text);
    text_append_printable(&line, bytes_of(label));
    /* A line that wraps could not be erased. */
    fprintf(stderr, ERASE_LINE "%.*s", window.ws_col > 0 ? window.ws_col - 1 : (int)line.size,
            buffer_string(&line));
    progress.is_shown = true;
    buffer_free(&line);
}

void progress_clear(void)
{
    if (progress.is_shown)
        fputs(ERASE_LINE, stderr);
    progress.is_shown = false;
}

/* Returns the number of characters that it appended. */
static size_t append_counted(struct buffer *out, const char *text)
{
    size_t at = out->size;
    size_t count = 0;
    text_append_printable(out, bytes_of(text));
    for (; at < out->size; at++)
        count += (out->data[at] & 0xc0) != 0x80;
    return count;
}

void append_padded(struct buffer *out, const char *text, size_t width)
{
    for (size_t count = append_counted(out, text); count < width; count++)
        buffer_append_byte(out, ' ');
}

size_t printed_width(const char *text)
{
    struct buffer printed = {0};
    const size_t count = append_counted(&printed, text);
    buffer_free(&printed);
    return count;
}
