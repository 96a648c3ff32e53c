#include "storage/read/track_names.h"

#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"

struct first_use {
    int64_t time;
    size_t block;
    size_t name_offset; /* into `fields` */
    size_t name_size;
    uint32_t interval;
    bool is_noted;
    bool is_settled;
};

static bool needs_name(const struct track *track)
{
    return !track || (track->name.size == 0 && track->pid == 0 && track->tid == 0);
}

static void note(struct track_names *names, const struct record *use, struct map_key key,
                 size_t block, struct bytes name)
{
    struct first_use *first = MAP_AT(names->uses, key);
    if (!first->is_noted || use->first < first->time ||
        (use->first == first->time && block < first->block)) {
        *first = (struct first_use){use->first, block, names->fields.size, name.size, use->interval,
                                    true,       false};
        buffer_append(&names->fields, name);
    }
}

void track_names_note(struct track_names *names, const struct record *use, struct map_key key,
                      size_t block, struct bytes name)
{
    if (key_family(key) == FAMILY_ASYNC) {
        note(names, use, key, block, name);
        return;
    }
    for (int depth = 0; key.low != 0 && depth < MAX_NESTING; depth++) {
        const struct track *track = MAP_FIND(names->directory->tracks, KEY(use->machine, key.low));
        if (needs_name(track))
            note(names, use, key, block, name);
        name = (struct bytes){0};
        key.low = track ? track->parent : 0;
    }
}

/* Has no data if the event has no name. */
static struct bytes name_in(struct track_names *names, struct bytes fields, uint32_t interval)
{
    const uint64_t iid = scan_find(fields, EVENT_NAME_IID).value;
    return iid != 0 ? interval_string(definitions_get(names->definitions, interval),
                                      INTERNED_EVENT_NAMES, iid)
                    : scan_find(fields, EVENT_NAME).bytes;
}

struct bytes track_names_first(struct track_names *names, struct map_key key)
{
    const struct first_use *first = MAP_FIND(names->uses, key);
    if (!first || first->name_size == 0)
        return (struct bytes){0};
    return name_in(names, (struct bytes){names->fields.data + first->name_offset, first->name_size},
                   first->interval);
}

/* The directory sends the descriptor with the track's first event. */
static void describe_with_name(struct track_names *names, struct map_key key,
                               const struct first_use *first, struct bytes name)
{
    const struct track *track = MAP_FIND(names->directory->tracks, key);
    const size_t mark = encode_begin(&names->body, PACKET_TRACK_DESCRIPTOR);
    if (track)
        buffer_append(&names->body, scan_find(directory_text(names->directory, track->descriptor),
                                              PACKET_TRACK_DESCRIPTOR)
                                        .bytes);
    encode_uint(&names->body, TRACK_UUID, key.low);
    encode_bytes(&names->body, TRACK_NAME, name);
    encode_end(&names->body, mark);
    struct record descriptor =
        record_at(RECORD_DESCRIPTOR, first->time, buffer_bytes(&names->body));
    descriptor.machine = (uint32_t)key.high;
    directory_add(names->directory, &descriptor);
}

/* An end that closes nothing shows nothing, but it counts as the track's first event. */
static void write_first_event(struct track_names *names, struct map_key key,
                              const struct first_use *first, struct bytes name,
                              struct output *output)
{
    const size_t mark = encode_begin(&names->body, PACKET_TRACK_EVENT);
    encode_uint(&names->body, EVENT_TYPE, TYPE_END);
    encode_uint(&names->body, EVENT_TRACK_UUID, key.low);
    if (name.data)
        encode_bytes(&names->body, EVENT_NAME, name);
    encode_end(&names->body, mark);
    struct record end = record_at(RECORD_TRACK_EVENT, first->time, buffer_bytes(&names->body));
    end.machine = (uint32_t)key.high;
    output->write_record(output, &end, NULL);
}

/* An end with no category closes nothing, but it counts as the id's first event. */
static void settle_async_id(struct track_names *names, const struct record *event,
                            struct output *output)
{
    const struct moment moment = moment_of(event);
    struct marks marks;
    marks_read(&moment, &marks);
    const struct map_key key = marks.count > 0 ? marks.items[0].key : KEY(0, 0);
    struct first_use *first = key_family(key) == FAMILY_ASYNC ? MAP_FIND(names->uses, key) : NULL;
    if (!first || first->is_settled)
        return;
    first->is_settled = true;
    const struct bytes fields = record_payload(event).bytes;
    const struct bytes name = track_names_first(names, key);
    if (!name.data || bytes_equal(name, name_in(names, fields, event->interval)))
        return;
    names->body.size = 0;
    const size_t outer = encode_begin(&names->body, PACKET_TRACK_EVENT);
    buffer_append(&names->body, scan_find(fields, EVENT_TRACK_UUID).whole);
    encode_bytes(&names->body, EVENT_NAME, name);
    const size_t inner = encode_begin(&names->body, EVENT_LEGACY);
    encode_without(&names->body, scan_find(fields, EVENT_LEGACY).bytes,
                   (const uint32_t[]){LEGACY_PHASE, LEGACY_NAME_IID, LEGACY_BIND_ID, 0});
    encode_uint(&names->body, LEGACY_PHASE, 'e');
    encode_end(&names->body, inner);
    encode_end(&names->body, outer);
    struct record end = *event;
    end.body = buffer_bytes(&names->body);
    output->write_record(output, &end, definitions_get(names->definitions, event->interval));
}

void track_names_settle(struct track_names *names, const struct record *event,
                        struct output *output)
{
    if (MAP_COUNT(names->uses) == 0 || event->kind != RECORD_TRACK_EVENT)
        return;
    const struct bytes fields = record_payload(event).bytes;
    if (scan_find(fields, EVENT_LEGACY).number != 0)
        settle_async_id(names, event, output);
    uint64_t uuid = scan_find(fields, EVENT_TRACK_UUID).value;
    for (int depth = 0; uuid != 0 && depth < MAX_NESTING; depth++) {
        const struct map_key key = KEY(event->machine, uuid);
        const struct track *track = MAP_FIND(names->directory->tracks, key);
        const struct map_key used = mark_key(event->machine, FAMILY_TRACK, uuid);
        struct first_use *first = MAP_FIND(names->uses, used);
        uuid = track ? track->parent : 0;
        if (!first || first->is_settled)
            continue;
        first->is_settled = true;
        const struct bytes name = track_names_first(names, used);
        const struct bytes own =
            depth == 0 ? name_in(names, fields, event->interval) : (struct bytes){0};
        names->body.size = 0;
        if (bytes_equal(name, own) && !name.data == !own.data)
            continue;
        if (name.size > 0)
            describe_with_name(names, key, first, name);
        else
            write_first_event(names, key, first, name, output);
    }
}

void track_names_free(struct track_names *names)
{
    MAP_FREE(names->uses);
    buffer_free(&names->fields);
    buffer_free(&names->body);
}
