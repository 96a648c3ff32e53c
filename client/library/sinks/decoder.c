#include "client/library/sinks/decoder.h"

#include "protocol/base/message.h"

static void define(struct decoder *decoder, const struct record *record)
{
    if (record->kind == RECORD_INTERVAL) {
        uint32_t *latest =
            MAP_AT(decoder->latest, KEY(0, interval_header_read(record->body).sequence_id));
        struct interval *earlier = MAP_FIND(decoder->intervals, KEY(0, *latest));
        if (earlier && *latest != record->interval) {
            interval_free(earlier);
            MAP_REMOVE(decoder->intervals, KEY(0, *latest));
        }
        *latest = record->interval;
    }
    struct interval *interval = MAP_AT(decoder->intervals, KEY(0, record->interval));
    interval->id = record->interval;
    interval_add(interval, record);
}

static void add_record(struct record_sink *records, const struct record *record)
{
    struct decoder *decoder = CONTAINER_OF(records, struct decoder, records);
    const struct moment moment = moment_of(record);
    if (record_stream(record->kind) == STREAM_DEFINITIONS)
        define(decoder, record);
    else if (record->kind == RECORD_DESCRIPTOR || record->kind == RECORD_REPEAT)
        directory_add(&decoder->directory, record);
    else if (record->kind == RECORD_TRACK_EVENT &&
             event_read(&decoder->event, &moment,
                        MAP_FIND(decoder->intervals, KEY(0, record->interval)),
                        &decoder->directory))
        decoder->take(decoder, &moment, &decoder->event);
}

void decoder_init(struct decoder *decoder)
{
    decoder->records.add = add_record;
    decoder->facts = facts_new();
    decoder->parser = parser_new((struct bytes){0}, decoder->facts, &decoder->records);
}

bool decoder_feed(struct decoder *decoder, struct bytes packets, struct error *error)
{
    return parser_feed(decoder->parser, packets, error);
}

void decoder_free(struct decoder *decoder)
{
    parser_free(decoder->parser);
    MESSAGE_FREE(decoder->facts);
    directory_free(&decoder->directory);
    MAP_EACH (interval, decoder->intervals)
        interval_free(interval);
    MAP_FREE(decoder->intervals);
    MAP_FREE(decoder->latest);
    event_free(&decoder->event);
}
