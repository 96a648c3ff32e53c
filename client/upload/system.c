#include "client/upload/system.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

void random_fill(void *bytes, size_t size)
{
    if (uv_random(NULL, NULL, bytes, size, 0, NULL) != 0)
        abort();
}

pthread_t thread_start_quiet(void *(*run)(void *argument), void *argument)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort(); /* out of memory */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

bool file_write(int file, struct bytes bytes)
{
    while (bytes.size > 0) {
        const ssize_t size = TEMP_FAILURE_RETRY(write(file, bytes.data, bytes.size));
        if (size < 0)
            return false;
        bytes_take(&bytes, (size_t)size);
    }
    return true;
}

bool file_read(int file, uint64_t offset, size_t size, struct buffer *out)
{
    uint8_t *const room = buffer_reserve(out, size);
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(file, room + done, size - done, (off_t)(offset + done)));
        if (got <= 0)
            return got == 0;
        done += (size_t)got;
        out->size += (size_t)got;
    }
    return true;
}

bool file_is_unchanged(const struct stat *before, const struct stat *after)
{
    return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
           before->st_size == after->st_size &&
           timespec_ns(before->st_mtim) == timespec_ns(after->st_mtim);
}
