/* To a file: the packets as they are, or an export of them. */
#include "client/library/sinks/export.h"
#include "client/library/sinks/sink.h"
#include "client/upload/system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

struct file_sink {
    struct sink sink;
    struct buffer path;
    int file;
    struct export *export; /* or NULL */
    struct buffer text;
};

static bool write_out(struct file_sink *sink, struct bytes bytes, struct error *error)
{
    return file_write(sink->file, bytes) ||
           FAIL_ERRNO(error, "cannot write %s", buffer_string(&sink->path));
}

static bool write_text(struct file_sink *sink, struct error *error)
{
    const struct bytes text = buffer_bytes(&sink->text);
    sink->text.size = 0;
    return write_out(sink, text, error);
}

static bool write_packets(struct sink *base, struct bytes packets, struct error *error)
{
    struct file_sink *sink = CONTAINER_OF(base, struct file_sink, sink);
    if (!sink->export)
        return write_out(sink, packets, error);
    return export_feed(sink->export, packets, error) && write_text(sink, error);
}

static bool end(struct sink *base, struct error *error)
{
    struct file_sink *sink = CONTAINER_OF(base, struct file_sink, sink);
    if (sink->export)
        export_finish(sink->export);
    return write_text(sink, error);
}

/* The lock is given up by hand, since the child of a fork may still hold the descriptor. */
static void close_sink(struct sink *base)
{
    struct file_sink *sink = CONTAINER_OF(base, struct file_sink, sink);
    if (sink->file >= 0) {
        flock(sink->file, LOCK_UN);
        close(sink->file);
    }
    export_free(sink->export);
    buffer_free(&sink->text);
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

struct sink *file_sink_open(const struct tracewell_sink *request, const char *source,
                            struct error *error)
{
    struct file_sink *sink = NEW(struct file_sink);
    sink->sink = (struct sink){.write = write_packets, .end = end, .close = close_sink};
    if (request->type != TRACEWELL_TO_PFTRACE)
        sink->export = export_new(request->type, source, &sink->text);
    expand(&sink->path, request->target);
    if (create(sink, error))
        return &sink->sink;
    close_sink(&sink->sink);
    return NULL;
}
