/* To a file: the packets as they are. */
#include "client/library/sinks/sink.h"
#include "client/upload/system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

struct file_sink {
    struct sink sink;
    struct buffer path;
    int file;
};

static bool write_out(struct file_sink *sink, struct bytes bytes, struct error *error)
{
    return file_write(sink->file, bytes) ||
           FAIL_ERRNO(error, "cannot write %s", buffer_string(&sink->path));
}

static bool write_packets(struct sink *sink, struct bytes packets, struct error *error)
{
    return write_out(CONTAINER_OF(sink, struct file_sink, sink), packets, error);
}

/* The lock is given up by hand, since the child of a fork may still hold the descriptor. */
static void close_sink(struct sink *base)
{
    struct file_sink *sink = CONTAINER_OF(base, struct file_sink, sink);
    if (sink->file >= 0) {
        flock(sink->file, LOCK_UN);
        close(sink->file);
    }
    buffer_free(&sink->path);
    free(sink);
}

static void expand(struct buffer *path, const char *pattern)
{
    for (const char *at; (at = strstr(pattern, "{pid}")); pattern = at + strlen("{pid}"))
        buffer_printf(path, "%.*s%d", (int)(at - pattern), pattern, getpid());
    buffer_append(path, bytes_of(pattern));
}

/* Children inherit TRACEWELL_FILE, and must not empty the file that their parent is writing. */
static bool create(struct file_sink *sink, struct error *error)
{
    const char *path = buffer_string(&sink->path);
    struct stat status;
    sink->file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, DEFFILEMODE);
    if (sink->file < 0 || fstat(sink->file, &status) < 0)
        return FAIL_ERRNO(error, "cannot create %s", path);
    if (!S_ISREG(status.st_mode))
        return true;
    if (flock(sink->file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return FAIL(error, ERROR_CONFLICT, "%s is being written; put {pid} in its name", path);
    return ftruncate(sink->file, 0) == 0 || FAIL_ERRNO(error, "cannot empty %s", path);
}

struct sink *file_sink_open(const struct tracewell_sink *request, struct error *error)
{
    struct file_sink *sink = NEW(struct file_sink);
    sink->sink = (struct sink){.write = write_packets, .close = close_sink};
    expand(&sink->path, request->target);
    if (create(sink, error))
        return &sink->sink;
    close_sink(&sink->sink);
    return NULL;
}
