#include "client/library/encode.h"

#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <assert.h>
#include <xxhash.h>

enum {
    OPTION_COUNT = TRACEWELL_ARG_MEASURE_ + 1 - TRACEWELL_ARG_FLOW_
};

/* An entry on its way out. */
struct draft {
    const struct ring_entry *entry;
    struct writer *writer;
    struct sequence *sequence;
    struct buffer *out;
    struct bytes args;
    const struct tracewell_arg *options[OPTION_COUNT]; /* the last of each type, or NULL */
    int64_t time;
    uint64_t track; /* a uuid */
};

#define OPTION(draft, type) ((draft)->options[TRACEWELL_ARG_##type##_ - TRACEWELL_ARG_FLOW_])

static const struct tracewell_arg *take_arg(struct bytes *args)
{
    const struct tracewell_arg *arg = (const struct tracewell_arg *)args->data;
    bytes_take(args, (size_t)arg_size(arg));
    return arg;
}

static struct bytes text_of(const struct tracewell_arg *arg)
{
    return (struct bytes){(const uint8_t *)(arg + 1), arg->size_};
}

/* A list's items are taken from `rest`. */
static void encode_value(const struct draft *draft, const struct tracewell_arg *arg,
                         struct bytes *rest)
{
    struct buffer *out = draft->out;
    switch (arg->type_) {
    case TRACEWELL_ARG_BOOL_:
        encode_uint(out, ANNOTATION_BOOL, arg->value_.bits);
        break;
    case TRACEWELL_ARG_INT_:
        encode_int(out, ANNOTATION_INT, arg->value_.integer);
        break;
    case TRACEWELL_ARG_UINT_:
        encode_uint(out, ANNOTATION_UINT, arg->value_.bits);
        break;
    case TRACEWELL_ARG_DOUBLE_:
        encode_double(out, ANNOTATION_DOUBLE, arg->value_.real);
        break;
    case TRACEWELL_ARG_POINTER_:
        encode_uint(out, ANNOTATION_POINTER, (uintptr_t)arg->value_.pointer);
        break;
    case TRACEWELL_ARG_STATIC_STRING_:
        encode_uint(
            out, ANNOTATION_STRING_IID,
            sequence_intern_static(draft->sequence, INTERNED_STRING_VALUES, arg->value_.pointer));
        break;
    case TRACEWELL_ARG_STRING_:
        encode_bytes(out, ANNOTATION_STRING, text_of(arg));
        break;
    case TRACEWELL_ARG_LIST_:
        for (uint32_t i = 0; i < arg->size_; i++) {
            const size_t item = encode_begin(out, ANNOTATION_ARRAY_VALUES);
            encode_value(draft, take_arg(rest), rest);
            encode_end(out, item);
        }
        break;
    default: /* an option, which means nothing in a list */
        break;
    }
}

static void encode_annotation(const struct draft *draft, const struct tracewell_arg *arg,
                              struct bytes *rest)
{
    const size_t annotation = encode_begin(draft->out, EVENT_ANNOTATIONS);
    encode_uint(draft->out, ANNOTATION_NAME_IID,
                sequence_intern_static(draft->sequence, INTERNED_ANNOTATION_NAMES, arg->name_));
    encode_value(draft, arg, rest);
    encode_end(draft->out, annotation);
}

static void encode_args(const struct draft *draft)
{
    for (struct bytes rest = draft->args; rest.size > 0;) {
        const struct tracewell_arg *arg = take_arg(&rest);
        if (arg->type_ == TRACEWELL_ARG_FLOW_)
            encode_fixed64(draft->out, EVENT_FLOW_IDS, arg->value_.bits);
        else if (arg->type_ == TRACEWELL_ARG_FLOW_END_)
            encode_fixed64(draft->out, EVENT_TERMINATING_FLOW_IDS, arg->value_.bits);
        else if (arg->type_ < TRACEWELL_ARG_FLOW_)
            encode_annotation(draft, arg, &rest);
    }
}

static struct bytes event_name(const struct draft *draft)
{
    if (OPTION(draft, NAME))
        return text_of(OPTION(draft, NAME));
    return bytes_of(draft->entry->name ? draft->entry->name : "");
}

static void encode_category(const struct draft *draft)
{
    encode_uint(
        draft->out, EVENT_CATEGORY_IIDS,
        sequence_intern_static(draft->sequence, INTERNED_CATEGORIES, draft->entry->category));
}

static void encode_details(const struct draft *draft)
{
    encode_category(draft);
    encode_uint(
        draft->out, EVENT_NAME_IID,
        OPTION(draft, NAME)
            ? sequence_intern(draft->sequence, INTERNED_EVENT_NAMES, event_name(draft))
            : sequence_intern_static(draft->sequence, INTERNED_EVENT_NAMES, draft->entry->name));
    encode_args(draft);
}

/* Writes one event, whose fields beyond its type and track come from `fill`, if there is one. */
static void emit(const struct draft *draft, uint32_t type, void (*fill)(const struct draft *draft))
{
    const size_t event =
        sequence_begin_event(draft->sequence, draft->time, draft->time != draft->entry->time);
    if (type != 0)
        encode_uint(draft->out, EVENT_TYPE, type);
    if (draft->track != draft->writer->uuid)
        encode_uint(draft->out, EVENT_TRACK_UUID, draft->track);
    if (fill)
        fill(draft);
    sequence_end_event(draft->sequence, event);
}

static struct track_plan process_track(const struct draft *draft, struct bytes name,
                                       bool is_counter)
{
    const uint64_t process = draft->writer->stream->process_uuid;
    return (struct track_plan){XXH3_64bits_withSeed(name.data, name.size, process + is_counter),
                               process, name, is_counter};
}

static void move_to(struct draft *draft, struct track_plan track)
{
    sequence_describe(draft->sequence, track);
    draft->track = track.uuid;
}

/* The lanes of a named track have its name, so Perfetto shows them as one. */
static void place_complete(struct draft *draft, struct extent slice)
{
    struct writer *writer = draft->writer;
    struct track_plan track = {writer->uuid, writer->uuid, BYTES("overlapping"), false};
    uint64_t lane = 0;
    if (OPTION(draft, TRACK)) {
        track = process_track(draft, text_of(OPTION(draft, TRACK)), false);
        lane =
            lanes_place(MAP_AT(writer->stream->named_tracks, KEY(0, track.uuid)), slice, INT64_MAX);
    } else {
        lane = lanes_place(&writer->lanes, slice, draft->entry->time);
    }
    if (lane > 0)
        track.uuid = XXH3_64bits_withSeed(&lane, sizeof lane, track.uuid);
    if (track.uuid != writer->uuid)
        move_to(draft, track);
}

static void emit_complete(struct draft *draft)
{
    assert(OPTION(draft, DURATION));
    const int64_t duration = MAX(OPTION(draft, DURATION)->value_.integer, 0);
    const struct extent slice = {MAX(draft->time - duration, 0), draft->time};
    place_complete(draft, slice);
    draft->time = slice.start;
    emit(draft, TYPE_BEGIN, encode_details);
    draft->time = slice.end;
    emit(draft, TYPE_END, NULL);
}

/* In the legacy form an id is enough. The other would need a track for each. */
static void encode_async(const struct draft *draft)
{
    static const uint8_t phases[] = {[TRACEWELL_KIND_ASYNC_BEGIN_] = 'b',
                                     [TRACEWELL_KIND_ASYNC_INSTANT_] = 'n',
                                     [TRACEWELL_KIND_ASYNC_END_] = 'e'};
    const struct tracewell_arg *object = OPTION(draft, OBJECT);
    assert(object || OPTION(draft, ID));
    encode_details(draft);
    if (object && draft->entry->kind == TRACEWELL_KIND_ASYNC_BEGIN_) {
        const struct tracewell_arg address = tracewell_pointer("object", object->value_.pointer);
        encode_annotation(draft, &address, NULL);
    }
    const size_t legacy = encode_begin(draft->out, EVENT_LEGACY);
    encode_uint(draft->out, LEGACY_PHASE, phases[draft->entry->kind]);
    if (object) { /* it has the address of its first member, so its type is part of its id */
        const struct bytes type = event_name(draft);
        encode_uint(draft->out, LEGACY_LOCAL_ID,
                    XXH3_64bits_withSeed(type.data, type.size, (uintptr_t)object->value_.pointer));
    } else {
        encode_uint(draft->out, LEGACY_LOCAL_ID, OPTION(draft, ID)->value_.bits);
    }
    encode_end(draft->out, legacy);
}

static void encode_count(const struct draft *draft)
{
    assert(OPTION(draft, COUNT) || OPTION(draft, MEASURE));
    encode_category(draft);
    if (OPTION(draft, COUNT))
        encode_int(draft->out, EVENT_COUNTER_VALUE, OPTION(draft, COUNT)->value_.integer);
    else
        encode_double(draft->out, EVENT_DOUBLE_VALUE, OPTION(draft, MEASURE)->value_.real);
}

static void encode_log(const struct draft *draft)
{
    struct draft rest = *draft;
    const struct bytes message = text_of(take_arg(&rest.args));
    encode_details(&rest);
    const size_t log = encode_begin(draft->out, EVENT_LOG_MESSAGE);
    encode_uint(draft->out, LOG_MESSAGE_BODY_IID,
                sequence_intern(draft->sequence, INTERNED_LOG_BODIES, message));
    encode_uint(draft->out, LOG_MESSAGE_PRIORITY, draft->entry->level);
    encode_end(draft->out, log);
}

static void emit_at_any_time(struct draft *draft)
{
    if (OPTION(draft, TIME))
        draft->time = MAX(OPTION(draft, TIME)->value_.integer, 0);
    switch (draft->entry->kind) {
    case TRACEWELL_KIND_COMPLETE_:
        emit_complete(draft);
        break;
    case TRACEWELL_KIND_INSTANT_:
        if (OPTION(draft, TRACK))
            move_to(draft, process_track(draft, text_of(OPTION(draft, TRACK)), false));
        emit(draft, TYPE_INSTANT, encode_details);
        break;
    case TRACEWELL_KIND_PROCESS_:
        draft->track = draft->writer->stream->process_uuid;
        emit(draft, TYPE_INSTANT, encode_details);
        break;
    case TRACEWELL_KIND_GLOBAL_:
        draft->track = 0;
        emit(draft, TYPE_INSTANT, encode_details);
        break;
    case TRACEWELL_KIND_COUNTER_:
        move_to(draft, process_track(draft, event_name(draft), true));
        emit(draft, TYPE_COUNTER, encode_count);
        break;
    case TRACEWELL_KIND_LOG_:
        emit(draft, TYPE_INSTANT, encode_log);
        break;
    default:
        emit(draft, 0, encode_async);
    }
}

static struct draft draft_of(struct writer *writer, struct sequence *sequence,
                             const struct ring_entry *entry, struct bytes args)
{
    return (struct draft){.entry = entry,
                          .writer = writer,
                          .sequence = sequence,
                          .out = &writer->stream->packet,
                          .args = args,
                          .time = entry->time,
                          .track = writer->uuid};
}

void encode_entry(struct writer *writer, const struct ring_entry *entry)
{
    struct bytes args = {(const uint8_t *)(entry + 1), entry->size - sizeof *entry};
    struct draft draft = draft_of(writer, writer_sequence(writer, entry->sinks), entry, args);
    while (args.size > 0) {
        const struct tracewell_arg *arg = take_arg(&args);
        if (arg->type_ >= TRACEWELL_ARG_FLOW_)
            draft.options[arg->type_ - TRACEWELL_ARG_FLOW_] = arg;
    }
    if (entry->kind == TRACEWELL_KIND_BEGIN_) {
        lanes_begin(&writer->lanes, entry->time);
        emit(&draft, TYPE_BEGIN, encode_details);
    } else if (entry->kind != TRACEWELL_KIND_END_) {
        emit_at_any_time(&draft);
    } else if (lanes_end(&writer->lanes, entry->time)) { /* else it began in an earlier trace */
        emit(&draft, TYPE_END, encode_args);
    }
}

void encode_loss(struct writer *writer, uint64_t count, int64_t time)
{
    const struct ring_entry entry = {
        .time = time, .category = "tracewell", .name = "events dropped"};
    const struct tracewell_arg arg = tracewell_uint("count", count);
    const struct draft draft = draft_of(writer, writer_sequence_after_loss(writer), &entry,
                                        (struct bytes){(const uint8_t *)&arg, sizeof arg});
    emit(&draft, TYPE_INSTANT, encode_details);
}
