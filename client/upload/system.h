/* The system calls that the client makes in several places. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"
#include "protocol/base/limits.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>

/* For `return FAIL_ERRNO(error, "cannot read %s", path)`. */
#define FAIL_ERRNO(error, ...)                                                                     \
    (error_set(error, ERROR_DISK, "%s", strerror(errno)), FAIL_WITHIN(error, __VA_ARGS__))

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int64_t clock_ns(clockid_t clock);
void random_fill(void *bytes, size_t size);
/* With every signal blocked: the program's stay with its own threads, and a dead socket's SIGPIPE
 * is never seen. */
pthread_t thread_start_quiet(void *(*run)(void *argument), void *argument);

/* These set errno when they fail. */
bool file_write(int file, struct bytes bytes);
/* Appends `size` bytes from `offset`, or fewer at the end of the file. */
bool file_read(int file, uint64_t offset, size_t size, struct buffer *out);

/* Whether two looks found the same file, with nothing written to it in between. */
bool file_is_unchanged(const struct stat *before, const struct stat *after);
