#include "client/library/sinks/decoder.h"
#include "client/library/sinks/sink.h"
#include "client/upload/system.h"
#include "protocol/output/json_event.h"

struct callback_sink {
    struct sink sink;
    struct decoder decoder;
    void (*callback)(const struct tracewell_event *event, void *context);
    void *context;
    struct json_origin origin;
    struct buffer strings; /* of one event */
};

/* Returns its offset, since the buffer may yet move. */
static size_t add_string(struct buffer *strings, struct bytes text)
{
    const size_t offset = strings->size;
    buffer_append(strings, text);
    buffer_append_byte(strings, 0);
    return offset;
}

static void take(struct decoder *decoder, const struct moment *moment, struct event *event)
{
    (void)moment;
    struct callback_sink *sink = CONTAINER_OF(decoder, struct callback_sink, decoder);
    struct buffer *strings = &sink->strings;
    strings->size = 0;
    const size_t type = add_string(strings, event_type_name(event));
    const size_t category =
        add_string(strings, event->categories.count > 0 ? event->categories.items[0] : BYTES(""));
    const size_t name =
        add_string(strings, event->type == EVENT_LOG ? event->message : event->name);
    const size_t track = add_string(strings, event->track);
    const size_t json = strings->size;
    json_write_event(&sink->origin, event, strings);
    const char *text = buffer_string(strings);
    const struct tracewell_event shown = {.type = text + type,
                                          .time_ns = event->time,
                                          .category = text + category,
                                          .name = text + name,
                                          .track = text + track,
                                          .pid = event->pid,
                                          .tid = event->tid,
                                          .value = event->value,
                                          .level = (enum tracewell_level)event->level,
                                          .json = text + json};
    sink->callback(&shown, sink->context);
}

static bool write_packets(struct sink *sink, struct bytes packets, struct error *error)
{
    return decoder_feed(&CONTAINER_OF(sink, struct callback_sink, sink)->decoder, packets, error);
}

static void close_sink(struct sink *base)
{
    struct callback_sink *sink = CONTAINER_OF(base, struct callback_sink, sink);
    decoder_free(&sink->decoder);
    json_origin_free(&sink->origin);
    buffer_free(&sink->strings);
    free(sink);
}

struct sink *callback_sink_open(const struct tracewell_sink *request, const char *source)
{
    struct callback_sink *sink = NEW(struct callback_sink);
    sink->sink = (struct sink){.write = write_packets, .close = close_sink};
    sink->callback = request->callback;
    sink->context = request->context;
    sink->decoder.take = take;
    decoder_init(&sink->decoder);
    json_origin_init(&sink->origin, "", source,
                     clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME));
    return &sink->sink;
}
