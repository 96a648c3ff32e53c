/* The server's log: one line on standard error for each call, from any thread. Whatever is not
 * printable is escaped, so arguments may hold a device's text. */
#pragma once

enum log_severity {
    LOG_INFO,
    LOG_WARNING, /* a peer's fault */
    LOG_ERROR,   /* ours, or the machine's */
};

__attribute__((format(printf, 2, 3))) void log_line(enum log_severity severity, const char *format,
                                                    ...);
