#include "protocol/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const names[ERROR_CODE_COUNT] = {
    [ERROR_NONE] = "none",
    [ERROR_BAD_REQUEST] = "bad_request",
    [ERROR_NOT_A_TRACE] = "not_a_trace",
    [ERROR_BROKEN_STREAM] = "broken_stream",
    [ERROR_LIMIT] = "limit",
    [ERROR_NOT_FOUND] = "not_found",
    [ERROR_UNAUTHORIZED] = "unauthorized",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_METHOD] = "method_not_allowed",
    [ERROR_TIMEOUT] = "timeout",
    [ERROR_CONFLICT] = "conflict",
    [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_DISK] = "disk",
    [ERROR_DAMAGED] = "damaged",
};

void error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
}

void error_prefix(struct error *error, const char *format, ...)
{
    const struct error cause = *error;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(error, cause.code, "%s: %s", context, cause.message);
}

const char *error_code_name(enum error_code code)
{
    return names[code];
}

enum error_code error_code_named(const char *name)
{
    for (int code = ERROR_NONE + 1; code < ERROR_CODE_COUNT; code++)
        if (strcmp(names[code], name) == 0)
            return (enum error_code)code;
    return ERROR_BAD_REQUEST;
}
