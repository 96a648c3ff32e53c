#include "storage/block/census.h"

#include "protocol/base/limits.h"
#include "protocol/events/sightings.h"
#include "protocol/wire/encoder.h"

/* One event in 16 is asked whose it is, at uneven steps so that no rhythm of a program's is met. */
#define STEP_BITS 5

struct column {
    int64_t number; /* its times, shifted right */
    uint64_t bytes;
};

struct tally {
    uint32_t events[CENSUS_COLUMNS];
};

struct census {
    struct sighting_sink sink;
    struct directory directory; /* as much as this block describes */
    int64_t first;
    int64_t last;
    unsigned shift;
    size_t column_count;
    struct column columns[CENSUS_COLUMNS];
    MAP(struct tally) owners;

    /* The last sample, which stands for the next few events in its column. */
    size_t column;
    struct tally *tally;
    uint64_t unsampled;
    uint64_t samples;
};

/* Its position, or the count if there is none. */
static size_t find_column(const struct census *census, int64_t number)
{
    size_t at = 0;
    while (at < census->column_count && census->columns[at].number != number)
        at++;
    return at;
}

static void double_width(struct census *census)
{
    const size_t count = census->column_count;
    census->shift++;
    census->column_count = 0;
    for (size_t from = 0; from < count; from++) {
        const struct column old = census->columns[from];
        const size_t to = find_column(census, old.number >> 1);
        if (to == census->column_count)
            census->columns[census->column_count++] = (struct column){old.number >> 1, 0};
        census->columns[to].bytes += old.bytes;
        MAP_EACH (tally, census->owners) {
            const uint32_t events = tally->events[from];
            tally->events[from] = 0;
            tally->events[to] += events;
        }
    }
}

static void take_sample(struct census *census, const struct sighting *sighting)
{
    while ((census->column = find_column(census, sighting->time >> census->shift)) ==
           CENSUS_COLUMNS)
        double_width(census);
    if (census->column == census->column_count)
        census->columns[census->column_count++] =
            (struct column){sighting->time >> census->shift, 0};
    census->tally = MAP_AT(census->owners, sighting_owner(sighting));
    census->unsampled = ++census->samples * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STEP_BITS);
}

ALWAYS_INLINE void count_sighting(struct census *census, const struct sighting *sighting)
{
    if (census->unsampled > 0 &&
        census->columns[census->column].number == sighting->time >> census->shift)
        census->unsampled--;
    else
        take_sample(census, sighting);
    census->tally->events[census->column]++;
    census->columns[census->column].bytes += sighting->bytes;
    census->first = MIN(census->first, sighting->time);
    census->last = MAX(census->last, sighting->time);
}

static void count_event(struct sighting_sink *sink, const struct sighting *sighting)
{
    count_sighting(CONTAINER_OF(sink, struct census, sink), sighting);
}

struct census *census_new(void)
{
    struct census *census = NEW(struct census);
    *census = (struct census){.sink = {count_event}, .first = INT64_MAX, .last = INT64_MIN};
    return census;
}

void census_add(struct census *census, const struct record *record)
{
    const enum stream stream = record_stream(record->kind);
    if (record->kind == RECORD_TRACK_EVENT) {
        const struct sighting sighting = sighting_of(record);
        count_sighting(census, &sighting);
    } else if (record->kind == RECORD_DESCRIPTOR || record->kind == RECORD_REPEAT) {
        directory_add(&census->directory, record);
    } else if (stream == STREAM_EVENTS || stream == STREAM_BUNDLES) {
        sightings_walk(record, &census->sink);
    }
}

/* A block may have thousands of tracks, but most are described in it, and lead to few processes. */
static void write_owners(const struct census *census, struct buffer *out)
{
    MAP(struct tally) resolved = {0};
    MAP_EACH (tally, census->owners) {
        struct tally *sum =
            MAP_AT(resolved, owner_resolve(&census->directory, MAP_KEY_OF(census->owners, tally)));
        for (size_t i = 0; i < census->column_count; i++)
            sum->events[i] += tally->events[i];
    }
    MAP_EACH (tally, resolved) {
        encode_varint(out, MAP_KEY_OF(resolved, tally).high);
        encode_varint(out, MAP_KEY_OF(resolved, tally).low);
        for (size_t i = 0; i < census->column_count; i++)
            encode_varint(out, tally->events[i]);
    }
    MAP_FREE(resolved);
}

void census_finish(struct census *census, struct page_sink *sink)
{
    struct buffer body = {0};
    encode_varint(&body, census->shift);
    encode_varint(&body, census->column_count);
    int64_t previous = census->first >> census->shift;
    for (size_t i = 0; i < census->column_count; i++) {
        encode_varint(&body, zigzag_encode(wrapping_sub(census->columns[i].number, previous)));
        encode_varint(&body, (census->columns[i].bytes + KIB / 2) / KIB);
        previous = census->columns[i].number;
    }
    write_owners(census, &body);
    struct record row = record_at(RECORD_METADATA, census->first, buffer_bytes(&body));
    row.last = census->last;
    if (census->column_count > 0)
        sink->add(sink, STREAM_CENSUS, &row);
    buffer_free(&body);
    directory_free(&census->directory);
    MAP_FREE(census->owners);
    free(census);
}

/* Zero at the end. */
static uint64_t take_varint(struct bytes *input)
{
    uint64_t value = 0;
    return scan_varint(input, &value) ? value : 0;
}

void census_read(struct census_reader *reader, const struct record *row)
{
    reader->rest = row->body;
    const uint64_t shift = take_varint(&reader->rest) % 64;
    const uint64_t count = take_varint(&reader->rest);
    reader->column_count = MIN(count, CENSUS_COLUMNS);
    int64_t number = row->first >> shift;
    for (size_t i = 0; i < reader->column_count; i++) {
        number = wrapping_add(number, zigzag_decode(take_varint(&reader->rest)));
        const uint64_t first = (uint64_t)number << shift;
        const uint64_t last = first | ((UINT64_C(1) << shift) - 1);
        reader->columns[i] =
            (struct census_column){MAX((int64_t)first, row->first), MIN((int64_t)last, row->last),
                                   take_varint(&reader->rest) * KIB};
    }
}

bool census_next_owner(struct census_reader *reader)
{
    if (!scan_varint(&reader->rest, &reader->owner.high))
        return false;
    reader->owner.low = take_varint(&reader->rest);
    for (size_t i = 0; i < reader->column_count; i++)
        reader->events[i] = take_varint(&reader->rest);
    return true;
}
