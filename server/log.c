#include "server/log.h"

#include "protocol/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void log_line(enum log_severity severity, const char *format, ...)
{
    static const char *const names[] = {"info", "warning", "error"};
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    const time_t now = time(NULL);
    struct tm calendar;
    char stamp[32];
    (void)strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &calendar));

    struct buffer line = {0};
    buffer_printf(&line, "%s %s: ", stamp, names[severity]);
    text_append_printable(&line, bytes_of(message));
    buffer_append_byte(&line, '\n');
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}
