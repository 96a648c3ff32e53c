/* The server's log: one line on standard error for each call, from any thread. Whatever is not
 * printable is escaped, so arguments may hold a device's text. */
#pragma once

#include <jansson.h>

enum log_format {
    LOG_TEXT,
    LOG_JSON
};

enum log_severity {
    LOG_INFO,
    LOG_WARNING, /* a peer's fault */
    LOG_ERROR,   /* ours, or the machine's */
};

/* Before there are threads. */
void log_configure(enum log_format format, enum log_severity least);
/* Releases `fields`, an object or NULL, whose members a line of JSON has beside the message. */
__attribute__((format(printf, 3, 4))) void log_fields(enum log_severity severity, json_t *fields,
                                                      const char *format, ...);
#define log_line(severity, ...) log_fields(severity, NULL, __VA_ARGS__)

/* Any text as a JSON string for `fields`, or NULL if it is empty. */
json_t *log_text(const char *text);
