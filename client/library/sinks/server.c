/* To a server, by way of the spool, as `tracewell push -` does it. Beside its own trace, it sends
 * those that earlier runs left, one at a time. */
#include "client/library/sinks/sink.h"
#include "client/spool/recording.h"
#include "protocol/base/message.h"

#include <assert.h>
#include <errno.h>

/* A spooled trace on its way. Zeroed, there is none. */
struct delivery {
    struct spool_entry *entry;
    struct backlog *backlog;
    struct upload *upload;
};

struct server_sink {
    struct sink sink;
    struct address address;
    char *token; /* these two are its credentials */
    char *ca_file;
    struct upload_observer *observer;
    struct spool *spool;
    struct delivery own;
    struct recording *recording;
    struct spool_names leftovers; /* what was in the spool at the start */
    size_t leftovers_tried;
    struct delivery leftover;
};

static bool deliver(const struct server_sink *server, struct delivery *delivery,
                    struct error *error)
{
    assert(delivery->entry);
    const struct upload_request request = {.server = server->address,
                                           .hello = delivery->entry->manifest->hello,
                                           .feed = backlog_feed(delivery->backlog),
                                           .observer = server->observer,
                                           .waits_for_server = true,
                                           .patience_ns = UPLOAD_FOREVER};
    delivery->upload = upload_start(&request, error);
    return delivery->upload;
}

static bool may_yet_arrive(const struct delivery *delivery)
{
    const enum upload_outcome outcome =
        delivery->upload ? upload_status(delivery->upload).outcome : UPLOAD_POSTPONED;
    return outcome == UPLOAD_RUNNING || outcome == UPLOAD_POSTPONED;
}

static void end_delivery(struct delivery *delivery, bool is_kept)
{
    upload_free(delivery->upload);
    if (delivery->backlog)
        backlog_free(delivery->backlog, is_kept);
    if (delivery->entry)
        (is_kept ? spool_release : spool_remove)(delivery->entry);
    *delivery = (struct delivery){0};
}

/* Copies of files are the command's to send. */
static void try_leftover(struct server_sink *server, const char *name)
{
    struct delivery *leftover = &server->leftover;
    struct error error;
    leftover->entry = spool_claim(server->spool, name);
    if (leftover->entry && leftover->entry->manifest->receipt.len == 0 &&
        strcmp(leftover->entry->manifest->server, server->address.url) == 0)
        leftover->backlog = backlog_recover(leftover->entry, &error);
    if (!leftover->backlog || !deliver(server, leftover, &error))
        end_delivery(leftover, true);
}

static void tend_leftovers(struct server_sink *server)
{
    struct delivery *leftover = &server->leftover;
    if (leftover->upload && upload_status(leftover->upload).outcome != UPLOAD_RUNNING)
        end_delivery(leftover, may_yet_arrive(leftover));
    while (!leftover->upload && server->leftovers_tried < server->leftovers.names.count)
        try_leftover(server, server->leftovers.names.items[server->leftovers_tried++]);
}

static struct progress tend(struct sink *sink)
{
    struct server_sink *server = CONTAINER_OF(sink, struct server_sink, sink);
    const struct upload_status status = upload_status(server->own.upload);
    if (status.was_welcomed)
        tend_leftovers(server);
    struct progress progress = {
        .written = backlog_size(server->own.backlog),
        .safe = status.acknowledged,
        .is_busy = status.outcome == UPLOAD_RUNNING,
        .has_failed = status.outcome != UPLOAD_RUNNING && status.outcome != UPLOAD_DONE,
        .error = status.error,
    };
    memcpy(progress.trace_id, status.trace_id, sizeof progress.trace_id);
    if (progress.error.code == ERROR_NONE && recording_losses(server->recording).packets > 0)
        error_set(&progress.error, ERROR_LIMIT, "the spool was full, so events were dropped");
    return progress;
}

static bool write_packets(struct sink *sink, struct bytes packets, struct error *error)
{
    struct server_sink *server = CONTAINER_OF(sink, struct server_sink, sink);
    if (!may_yet_arrive(&server->own)) {
        *error = upload_status(server->own.upload).error;
        return false;
    }
    const bool is_written = recording_write(server->recording, packets);
    upload_wake(server->own.upload);
    return is_written || FAIL(error, ERROR_DISK, "cannot write to the spool");
}

static bool end(struct sink *sink, struct error *error)
{
    (void)error;
    struct server_sink *server = CONTAINER_OF(sink, struct server_sink, sink);
    recording_end(server->recording, NULL);
    upload_wake(server->own.upload);
    return true;
}

static void close_sink(struct sink *sink)
{
    struct server_sink *server = CONTAINER_OF(sink, struct server_sink, sink);
    if (server->recording)
        recording_free(server->recording);
    end_delivery(&server->leftover, may_yet_arrive(&server->leftover));
    end_delivery(&server->own, server->own.upload && may_yet_arrive(&server->own) &&
                                   backlog_size(server->own.backlog) > 0);
    spool_names_free(&server->leftovers);
    if (server->spool)
        spool_close(server->spool);
    free(server->token);
    free(server->ca_file);
    free(server);
}

static bool add_labels(UploadHello *hello, struct bytes labels, struct error *error)
{
    while (labels.size > 0) {
        struct bytes value = bytes_split(&labels, ',');
        const size_t size = value.size;
        const struct bytes key = bytes_split(&value, '=');
        if (key.size == 0 || key.size == size)
            return FAIL(error, ERROR_BAD_REQUEST, "labels must be KEY=VALUE, with commas between");
        UploadLabel *label = MESSAGE_NEW(UploadLabel, upload_label);
        message_set_string(&label->key, key);
        message_set_string(&label->value, value);
        MESSAGE_APPEND(hello, labels, label);
    }
    return true;
}

static bool create_entry(struct server_sink *server, const struct tracewell_config *config,
                         struct error *error)
{
    const struct key key = key_random();
    SpoolManifest manifest = SPOOL_MANIFEST__INIT;
    manifest.server = server->address.url;
    manifest.name = program_invocation_short_name;
    manifest.hello = MESSAGE_NEW(UploadHello, upload_hello);
    message_set_string(&manifest.hello->source, bytes_of(config->source));
    message_set_bytes(&manifest.hello->key, key_bytes(&key));
    if (add_labels(manifest.hello, bytes_of(config->labels ? config->labels : ""), error))
        server->own.entry = spool_create(server->spool, error);
    if (server->own.entry && spool_commit(server->own.entry, &manifest, error))
        server->own.backlog = backlog_create(server->own.entry, error);
    MESSAGE_FREE(manifest.hello);
    return server->own.backlog;
}

struct sink *server_sink_open(const char *url, const struct tracewell_config *config,
                              struct upload_observer *observer, struct error *error)
{
    struct server_sink *server = NEW(struct server_sink);
    server->sink =
        (struct sink){.write = write_packets, .end = end, .tend = tend, .close = close_sink};
    server->token = config->token ? string_copy(bytes_of(config->token)) : NULL;
    server->ca_file = config->ca_file ? string_copy(bytes_of(config->ca_file)) : NULL;
    const struct credentials credentials = {server->token, server->ca_file};
    server->observer = observer;
    if (address_parse(url, credentials, &server->address, error))
        server->spool = spool_open(config->spool, config->spool_bytes, error);
    if (server->spool)
        server->leftovers = spool_list(server->spool);
    if (!server->spool || !create_entry(server, config, error) ||
        !deliver(server, &server->own, error)) {
        close_sink(&server->sink);
        return NULL;
    }
    server->recording = recording_new(server->spool, server->own.backlog, true);
    return &server->sink;
}
