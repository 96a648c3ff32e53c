#include "server/log.h"

#include "protocol/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static enum log_format chosen_format;
static enum log_severity least_severity;

void log_configure(enum log_format format, enum log_severity least)
{
    chosen_format = format;
    least_severity = least;
}

json_t *log_text(const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, bytes_of(text));
    json_t *string = text[0] ? json_string(buffer_string(&printable)) : NULL;
    buffer_free(&printable);
    return string;
}

static void write_line(enum log_severity severity, json_t *fields, const char *message)
{
    static const char *const names[] = {"info", "warning", "error"};
    const time_t now = time(NULL);
    struct tm calendar;
    char stamp[32];
    (void)strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &calendar));

    struct buffer line = {0};
    if (chosen_format == LOG_JSON) {
        json_t *object = json_pack("{ss ss so}", "time", stamp, "level", names[severity], "message",
                                   log_text(message));
        json_object_update(object, fields);
        char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(6));
        buffer_append(&line, bytes_of(text));
        free(text);
        json_decref(object);
    } else {
        buffer_printf(&line, "%s %s: ", stamp, names[severity]);
        text_append_printable(&line, bytes_of(message));
    }
    buffer_append_byte(&line, '\n');
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}

void log_fields(enum log_severity severity, json_t *fields, const char *format, ...)
{
    if (severity >= least_severity) {
        char message[2048];
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        write_line(severity, fields, message);
    }
    json_decref(fields);
}
