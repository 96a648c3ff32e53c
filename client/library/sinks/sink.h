/* Where packets go. Sinks are opened by the thread that starts the trace, and then belong to the
 * collector's. One that fails takes no more, and the others go on. */
#pragma once

#include "client/library/settings.h"
#include "client/upload/upload.h"

#define ALL_SINKS UINT8_MAX

/* How far a sink has got. All zeroes means that it has nothing left to do. */
struct progress {
    uint64_t written; /* bytes */
    uint64_t safe;
    bool is_busy; /* also after the end, until its trace is complete */
    bool has_failed;
    struct error error; /* why it failed, or is held up */
    char trace_id[sizeof((struct upload_status *)NULL)->trace_id];
};

/* Each kind of sink embeds this. */
struct sink {
    /* Takes whole packets. */
    bool (*write)(struct sink *sink, struct bytes packets, struct error *error);
    bool (*end)(struct sink *sink, struct error *error);
    /* Called often, also for upkeep. NULL if whatever was written is safe. */
    struct progress (*tend)(struct sink *sink);
    void (*close)(struct sink *sink);

    struct filter filter;
    struct buffer pending; /* packets for the next write */
    struct error failure;
};

struct sinks {
    struct sink *items[MAX_SINKS];
    size_t count;
};

/* `observer` is borrowed, and hears when a sink may have made progress. */
bool sinks_open(struct sinks *sinks, const struct tracewell_config *config,
                struct upload_observer *observer, struct error *error);
void sinks_write(const struct sinks *sinks);
void sinks_end(const struct sinks *sinks);
void sinks_close(struct sinks *sinks);
struct progress sink_tend(struct sink *sink);

/* The kinds. They return NULL on failure. */
struct sink *server_sink_open(const char *url, const struct tracewell_config *config,
                              struct upload_observer *observer, struct error *error);
struct sink *file_sink_open(const struct tracewell_sink *request, const char *source,
                            struct error *error);
struct sink *callback_sink_open(const struct tracewell_sink *request, const char *source);
