/* Sending a finished file. Its key comes from its content, so that doing it again adds nothing. */
#include "client/command/push/hello.h"
#include "client/command/push/jobs.h"
#include "client/upload/file_feed.h"
#include "client/upload/system.h"

#include <unistd.h>

struct file_job {
    struct job job;
    const char *path;
    const struct arguments *arguments;
};

static void open_file(struct job *job, struct error *error)
{
    const struct file_job *file_job = CONTAINER_OF(job, struct file_job, job);
    const int file =
        file_job->path ? open(file_job->path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (file < 0) {
        (void)FAIL_ERRNO(error, "cannot open it");
        return;
    }
    struct stat identity;
    struct key content;
    if (fstat(file, &identity) < 0)
        (void)FAIL_ERRNO(error, "cannot read it");
    else if (S_ISDIR(identity.st_mode))
        error_set(error, ERROR_BAD_REQUEST, "it is a folder: name its files, or use --watch");
    else if (key_of_file(file, &content, error))
        job->feed = file_feed_new(file, &identity, FILE_FIXED);
    if (!job->feed) {
        close(file);
        return;
    }
    job->hello = hello_new(file_job->arguments, file_job->path);
    hello_set_key(job->hello, content);
    job->file_bytes = (uint64_t)identity.st_size;
}

static void close_file(struct job *job, enum upload_outcome outcome, bool is_stored)
{
    (void)outcome, (void)is_stored;
    if (job->feed)
        file_feed_free(job->feed);
    free(CONTAINER_OF(job, struct file_job, job));
}

void file_job_add(struct sender *sender, const char *path)
{
    struct file_job *file_job = NEW(struct file_job);
    file_job->path = path;
    file_job->arguments = sender->arguments;
    file_job->job = (struct job){.name = string_copy(bytes_of(path ? path : "standard input")),
                                 .is_ordered = true,
                                 .open = open_file,
                                 .close = close_file};
    sender_add(sender, &file_job->job);
}
