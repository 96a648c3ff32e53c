#include "client/library/sinks/sink.h"

bool sinks_open(struct sinks *sinks, const struct tracewell_config *config,
                struct upload_observer *observer, struct error *error)
{
    for (sinks->count = 0; sinks->count < config->sink_count; sinks->count++) {
        const struct tracewell_sink *request = &config->sinks[sinks->count];
        struct sink *sink = request->type == TRACEWELL_TO_SERVER
                                ? server_sink_open(request->target, config, observer, error)
                            : request->type == TRACEWELL_TO_CALLBACK
                                ? callback_sink_open(request, config->source)
                                : file_sink_open(request, config->source, error);
        if (!sink) {
            sinks_close(sinks);
            return false;
        }
        sink->filter = filter_of(request->categories, request->min_level);
        sinks->items[sinks->count] = sink;
    }
    return true;
}

void sinks_write(const struct sinks *sinks)
{
    for (size_t i = 0; i < sinks->count; i++) {
        struct sink *sink = sinks->items[i];
        struct error error;
        if (sink->pending.size > 0 && sink->failure.code == ERROR_NONE &&
            !sink->write(sink, buffer_bytes(&sink->pending), &error))
            sink->failure = error;
        sink->pending.size = 0;
    }
}

void sinks_end(const struct sinks *sinks)
{
    for (size_t i = 0; i < sinks->count; i++) {
        struct sink *sink = sinks->items[i];
        struct error error;
        if (sink->end && sink->failure.code == ERROR_NONE && !sink->end(sink, &error))
            sink->failure = error;
    }
}

void sinks_close(struct sinks *sinks)
{
    while (sinks->count > 0) {
        struct sink *sink = sinks->items[--sinks->count];
        filter_free(&sink->filter);
        buffer_free(&sink->pending);
        sink->close(sink);
    }
}

struct progress sink_tend(struct sink *sink)
{
    struct progress progress = sink->tend ? sink->tend(sink) : (struct progress){0};
    if (sink->failure.code != ERROR_NONE) {
        progress.has_failed = true;
        progress.error = sink->failure;
    }
    return progress;
}
