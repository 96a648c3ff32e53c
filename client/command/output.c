#include "client/command/output.h"

#include "client/command/terminal.h"
#include "client/upload/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct writer {
    struct sink sink;
    struct output *output;
    const char *name;
    int file;
    bool is_terminal;
};

static bool write_bytes(struct sink *sink, struct bytes bytes, struct error *error)
{
    const struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
    struct output *output = writer->output;
    output->bytes += bytes.size;
    if (output->limit_bytes > 0 && output->bytes > output->limit_bytes)
        return FAIL(error, ERROR_LIMIT, "%s is too large", writer->name);
    if (!file_write(writer->file, bytes))
        return FAIL_ERRNO(error, "cannot write %s", writer->name);
    if (!writer->is_terminal)
        progress_show(writer->name, output->bytes, 0);
    return true;
}

/* A redirection or a link may lead to a regular file too, and that is cut back after a failure. */
static bool write_all(struct writer *writer, struct api *api, struct buffer *target,
                      struct error *error)
{
    struct stat before;
    const bool is_regular = fstat(writer->file, &before) == 0 && S_ISREG(before.st_mode);
    writer->is_terminal = isatty(writer->file);
    if (api_get(api, target, &writer->sink, error))
        return true;
    if (is_regular && writer->output->bytes > 0 && ftruncate(writer->file, before.st_size) < 0)
        error_prefix(error, "%s is incomplete", writer->name);
    return false;
}

bool output_download(struct output *output, struct api *api, struct buffer *target,
                     const char *path, struct error *error)
{
    struct writer writer = {
        {.write = write_bytes}, output, "standard output", STDOUT_FILENO, false};
    output->bytes = 0;
    if (!path)
        return write_all(&writer, api, target, error);

    struct stat old = {.st_mode = DEFFILEMODE};
    const bool is_replaced = lstat(path, &old) < 0 || S_ISREG(old.st_mode);
    struct buffer draft = {0};
    buffer_printf(&draft, "%s.%d.part", path, getpid());
    writer.name = path;
    writer.file = is_replaced ? open(buffer_string(&draft), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                     old.st_mode & DEFFILEMODE)
                              : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE);
    bool ok = writer.file >= 0 || FAIL_ERRNO(error, "cannot write %s", path);
    if (ok) {
        ok = write_all(&writer, api, target, error);
        const bool is_closed = close(writer.file) == 0;
        if (ok && (!is_closed || (is_replaced && rename(buffer_string(&draft), path) < 0)))
            ok = FAIL_ERRNO(error, "cannot write %s", path);
        if (!ok && is_replaced)
            unlink(buffer_string(&draft));
    }
    buffer_free(&draft);
    return ok;
}
