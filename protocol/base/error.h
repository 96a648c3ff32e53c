/* A failure: a code for programs and a sentence for people. Functions that can fail return false
 * or NULL and fill in the caller's `struct error`. */
#pragma once

#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_BAD_REQUEST,
    ERROR_NOT_A_TRACE,
    ERROR_BROKEN_STREAM,
    ERROR_LIMIT,
    ERROR_NOT_FOUND,
    ERROR_UNAUTHORIZED, /* no valid token */
    ERROR_FORBIDDEN,
    ERROR_METHOD,
    ERROR_TIMEOUT,
    ERROR_CONFLICT,
    ERROR_UNAVAILABLE, /* trying again later may work */
    ERROR_DISK,
    ERROR_DAMAGED,
    ERROR_CODE_COUNT,
};

struct error {
    enum error_code code;
    char message[380];
};

__attribute__((format(printf, 3, 4))) void error_set(struct error *error, enum error_code code,
                                                     const char *format, ...);
/* Puts "CONTEXT: " before the message. */
__attribute__((format(printf, 2, 3))) void error_prefix(struct error *error, const char *format,
                                                        ...);

/* For `return FAIL(...)`. Macros, so that static analysis sees the result. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_WITHIN(...) (error_prefix(__VA_ARGS__), false)

/* The name that the HTTP API and the upload protocol give a code, and the reverse. */
const char *error_code_name(enum error_code code);
enum error_code error_code_named(const char *name);
