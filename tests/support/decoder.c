#include "tests/support/decoder.h"

#include "protocol/base/map.h"
#include "protocol/base/text.h"
#include "protocol/wire/scanner.h"
#include "tests/support/trace.h"

#include <inttypes.h>

enum {
    CLEARED = 1,
    NEEDS_STATE = 2,
    FIRST_SEQUENCE_CLOCK = 64,
    LAST_SEQUENCE_CLOCK = 127
};

struct sequence {
    uint64_t interval; /* 0 while it is not valid */
    struct bytes thread;
};

struct machine {
    struct bytes name;
    int64_t latest_ns;
};

struct timed_event {
    int64_t time_ns;
    size_t position;
    uint64_t machine;
    json_t *json;
};

struct decoder {
    MAP(struct machine) machines;
    MAP(struct sequence) sequences;
    MAP(struct bytes) tracks;
    MAP(struct bytes) strings; /* by interval and table, and iid */
    ARRAY(struct timed_event) events;
    uint64_t intervals;

    /* Of the packet in hand. */
    uint64_t machine;
    struct sequence *sequence;
    bool used_iid;
};

static json_t *string_of(struct bytes text)
{
    return json_stringn_nocheck(text.size > 0 ? (const char *)text.data : "", text.size);
}

static void set_text(json_t *object, const char *key, struct bytes text)
{
    if (text.data)
        json_object_set_new(object, key, string_of(text));
}

static void set_integer(json_t *object, const char *key, struct field field)
{
    if (field.number != 0)
        json_object_set_new(object, key, json_integer((json_int_t)field.value));
}

/* The tables' initials differ. */
static struct map_key string_key(const struct decoder *decoder, const char *table, uint64_t iid)
{
    return KEY(decoder->sequence->interval << 8 | (uint8_t)table[strlen("interned.")], iid);
}

static void add_definitions(struct decoder *decoder, struct bytes interned, const char *table)
{
    for (struct field entry; field_next(&interned, table, &entry);) {
        assert_int_not_equal(decoder->sequence->interval, 0);
        const uint64_t iid = field_at(entry.bytes, "entry.iid").value;
        struct bytes *text = MAP_AT(decoder->strings, string_key(decoder, table, iid));
        if (text->data)
            STOP("%s %" PRIu64 " is defined twice in one interval", table, iid);
        *text = field_at(entry.bytes, "entry.text").bytes;
    }
}

static struct bytes look_up(struct decoder *decoder, const char *table, uint64_t iid)
{
    const struct bytes *text = MAP_FIND(decoder->strings, string_key(decoder, table, iid));
    if (!text)
        STOP("%s %" PRIu64 " is used but not defined", table, iid);
    decoder->used_iid = true;
    return *text;
}

/* The string at `path`, or the one that `path`_iid refers to. */
static struct bytes text_at(struct decoder *decoder, struct bytes message, const char *path,
                            const char *table)
{
    const struct field iid = field_at(message, format("%s_iid", path));
    if (iid.number != 0)
        return look_up(decoder, table, iid.value);
    return field_at(message, path).bytes;
}

static json_t *read_arguments(struct decoder *decoder, struct bytes message, const char *path);

static json_t *read_value(struct decoder *decoder, struct bytes argument)
{
    const struct bytes text = text_at(decoder, argument, "arg.string", "interned.string");
    if (text.data)
        return string_of(text);
    if (field_at(argument, "arg.entry").number != 0)
        return read_arguments(decoder, argument, "arg.entry");
    return json_integer((json_int_t)field_at(argument, "arg.int").value);
}

/* NULL if there are none. */
static json_t *read_arguments(struct decoder *decoder, struct bytes message, const char *path)
{
    json_t *object = NULL;
    for (struct field argument; field_next(&message, path, &argument);) {
        const struct bytes name = text_at(decoder, argument.bytes, "arg.name", "interned.arg");
        object = object ? object : json_object();
        json_object_set_new(object, text_of(name), read_value(decoder, argument.bytes));
    }
    return object;
}

static void read_categories(struct decoder *decoder, struct bytes event, json_t *json)
{
    json_t *categories = json_array();
    struct field field;
    for (struct bytes rest = event; field_next(&rest, "event.cat_iid", &field);)
        json_array_append_new(categories, string_of(look_up(decoder, "interned.cat", field.value)));
    while (field_next(&event, "event.cat", &field))
        json_array_append_new(categories, string_of(field.bytes));
    if (json_array_size(categories) > 0)
        json_object_set(json, "categories", categories);
    json_decref(categories);
}

static void read_track(const struct decoder *decoder, struct field uuid, json_t *json)
{
    const struct bytes *track = MAP_FIND(decoder->tracks, KEY(decoder->machine, uuid.value));
    struct bytes thread = decoder->sequence->thread;
    if (uuid.value != 0) {
        if (!track)
            STOP("track %" PRIu64 " is used before its descriptor", uuid.value);
        assert_false(field_at(*track, "track.counter.incremental").value);
        assert_true(field_at(*track, "track.counter.multiplier").value <= 1);
        set_text(json, "track", field_at(*track, "track.name").bytes);
        thread = field_at(*track, "track.thread").bytes;
    }
    set_integer(json, "uuid", uuid);
    set_integer(json, "pid", field_at(thread, "thread.pid"));
    set_integer(json, "tid", field_at(thread, "thread.tid"));
}

static json_t *add_event(struct decoder *decoder, int64_t time_ns, const char *type)
{
    json_t *json = json_pack("{sssIsI}", "type", type, "ts", (json_int_t)time_ns, "machine",
                             (json_int_t)decoder->machine);
    const struct timed_event event = {time_ns, decoder->events.count, decoder->machine, json};
    ARRAY_PUSH(decoder->events, event);
    return json;
}

static void read_track_event(struct decoder *decoder, struct bytes packet, struct bytes event)
{
    static const char *const types[] = {"legacy", "begin", "end", "instant", "counter", "state"};
    static const char *const deltas[] = {"event.delta_us", "event.time_us", "event.cpu_delta_us"};
    for (size_t i = 0; i < COUNT_OF(deltas); i++)
        assert_int_equal(field_at(event, deltas[i]).number, 0);
    assert_not_in_range(field_at(packet, "packet.clock").value, FIRST_SEQUENCE_CLOCK,
                        LAST_SEQUENCE_CLOCK);
    const int64_t time_ns = (int64_t)field_at(packet, "packet.ts").value;
    struct machine *machine = MAP_AT(decoder->machines, KEY(0, decoder->machine));
    assert_true(time_ns >= machine->latest_ns);
    machine->latest_ns = time_ns;

    const uint64_t type = field_at(event, "event.type").value;
    assert_in_range(type, 0, COUNT_OF(types) - 1);
    json_t *json = add_event(decoder, time_ns, types[type % COUNT_OF(types)]);
    decoder->used_iid = false;
    set_text(json, "name", text_at(decoder, event, "event.name", "interned.name"));
    read_categories(decoder, event, json);
    read_track(decoder, field_at(event, "event.track"), json);
    json_object_set_new(json, "args", read_arguments(decoder, event, "event.arg"));
    json_object_set_new(json, "interned", json_boolean(decoder->used_iid));
    set_integer(json, "value", field_at(event, "event.value"));
    set_integer(json, "cpu_us", field_at(event, "event.cpu_us"));
    set_integer(json, "extra", field_at(event, "event.extra"));
    const struct field real = field_at(event, "event.real");
    if (real.number != 0)
        json_object_set_new(json, "value", json_real(field_double(&real)));
}

/* "B|PID|NAME", "E|PID" or "C|PID|NAME|VALUE", and a newline. */
static json_t *read_atrace(struct decoder *decoder, int64_t time_ns, struct bytes text)
{
    text = bytes_split(&text, '\n');
    const char *kind = text_of(bytes_split(&text, '|'));
    json_t *json = add_event(decoder, time_ns,
                             *kind == 'B'   ? "begin"
                             : *kind == 'E' ? "end"
                                            : "counter");
    int64_t number = 0;
    if (text_parse_signed(bytes_split(&text, '|'), &number))
        json_object_set_new(json, "pid", json_integer(number));
    if (text.size > 0)
        set_text(json, "name", bytes_split(&text, '|'));
    if (text_parse_signed(text, &number))
        json_object_set_new(json, "value", json_integer(number));
    return json;
}

static void add_switch(struct decoder *decoder, struct bytes bundle, int64_t time_ns, uint64_t next)
{
    json_t *json = add_event(decoder, time_ns, "sched_switch");
    set_integer(json, "cpu", field_at(bundle, "ftrace.cpu"));
    json_object_set_new(json, "value", json_integer((json_int_t)next));
}

static void read_ftrace(struct decoder *decoder, struct bytes bundle)
{
    struct bytes rest = bundle;
    for (struct field event; field_next(&rest, "ftrace.event", &event);) {
        const int64_t time_ns = (int64_t)field_at(event.bytes, "kernel.ts").value;
        const struct bytes text = field_at(event.bytes, "kernel.print.text").bytes;
        if (text.data)
            set_integer(read_atrace(decoder, time_ns, text), "tid",
                        field_at(event.bytes, "kernel.tid"));
        else
            add_switch(decoder, bundle, time_ns, field_at(event.bytes, "kernel.switch.next").value);
    }
    struct bytes deltas = field_at(bundle, "ftrace.compact.ts").bytes;
    struct bytes tids = field_at(bundle, "ftrace.compact.next").bytes;
    uint64_t time_ns = 0;
    for (uint64_t delta = 0, tid = 0; scan_varint(&deltas, &delta) && scan_varint(&tids, &tid);)
        add_switch(decoder, bundle, (int64_t)(time_ns += delta), tid);
    assert_int_equal(deltas.size + tids.size, 0);
}

static void read_state(struct decoder *decoder, struct bytes packet)
{
    static const char *const tables[] = {"interned.name", "interned.cat", "interned.arg",
                                         "interned.string"};
    struct sequence *sequence = decoder->sequence;
    const uint64_t flags = field_at(packet, "packet.flags").value;
    if (flags & CLEARED || field_at(packet, "packet.cleared").value)
        sequence->interval = ++decoder->intervals;
    else if (field_at(packet, "packet.dropped").value)
        sequence->interval = 0;
    assert_true(sequence->interval != 0 || !(flags & NEEDS_STATE));
    assert_int_equal(field_at(packet, "packet.defaults.clock").number, 0);
    assert_int_equal(field_at(packet, "packet.defaults.event").number, 0);
    const struct bytes interned = field_at(packet, "packet.interned").bytes;
    for (size_t i = 0; interned.size > 0 && i < COUNT_OF(tables); i++)
        add_definitions(decoder, interned, tables[i]);
}

static void read_packet(struct decoder *decoder, struct bytes packet)
{
    decoder->machine = field_at(packet, "packet.machine").value;
    decoder->sequence =
        MAP_AT(decoder->sequences, KEY(decoder->machine, field_at(packet, "packet.seq").value));
    read_state(decoder, packet);

    const struct bytes track = field_at(packet, "packet.track").bytes;
    if (track.data)
        *MAP_AT(decoder->tracks, KEY(decoder->machine, field_at(track, "track.uuid").value)) =
            track;
    const struct field thread =
        track.data ? field_at(track, "track.thread") : field_at(packet, "packet.thread");
    if (thread.number != 0 && decoder->sequence->interval != 0)
        decoder->sequence->thread = thread.bytes;

    struct machine *machine = MAP_AT(decoder->machines, KEY(0, decoder->machine));
    if (field_at(packet, "packet.system.name").number != 0)
        machine->name = field_at(packet, "packet.system.name").bytes;
    read_ftrace(decoder, field_at(packet, "packet.ftrace").bytes);
    const struct bytes event = field_at(packet, "packet.event").bytes;
    if (event.data)
        read_track_event(decoder, packet, event);
}

static int compare_events(const void *first, const void *second)
{
    const struct timed_event *a = first;
    const struct timed_event *b = second;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->position, b->position);
}

json_t *decode_events(struct bytes download)
{
    struct decoder decoder = {0};
    for (struct bytes packet; trace_next(&download, &packet);)
        read_packet(&decoder, packet);
    ARRAY_SORT(decoder.events, compare_events);
    json_t *events = json_of(BYTES("[]"));
    ARRAY_EACH (event, decoder.events) {
        set_text(event->json, "source", MAP_AT(decoder.machines, KEY(0, event->machine))->name);
        json_array_append_new(events, event->json);
    }
    MAP_FREE(decoder.machines);
    MAP_FREE(decoder.sequences);
    MAP_FREE(decoder.tracks);
    MAP_FREE(decoder.strings);
    ARRAY_FREE(decoder.events);
    return events;
}

void assert_events(const struct server *server, const char *id, const char *query,
                   const char *paths, const char *expected)
{
    assert_same_lines(json_table(decode_events(download(server, id, query)), paths), expected);
    const char *as_ndjson = format("format=ndjson%s%s", *query ? "&" : "", query);
    assert_same_lines(ndjson_table(download(server, id, as_ndjson), paths), expected);
}
