/* One event of the file as a TrackEvent. */
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"

/* The commonest first. */
enum key {
    KEY_PH,
    KEY_TS,
    KEY_PID,
    KEY_TID,
    KEY_NAME,
    KEY_CAT,
    KEY_ARGS,
    KEY_DUR,
    KEY_TTS,
    KEY_TDUR,
    KEY_ID,
    KEY_S,
    KEY_BP,
    KEY_ID2,
    KEY_SCOPE,
    KEY_BIND_ID,
    KEY_FLOW_IN,
    KEY_FLOW_OUT,
    KEY_OTHER,
};

struct json_event {
    const struct token *object;
    const struct token *values[KEY_OTHER + 1]; /* NULL where absent */
    char phase;
    bool is_thread_state;
    int64_t time;
    int64_t duration; /* negative if it has none */
    uint64_t track;
    struct imported_task thread;
};

/* Every key that we know fits in a word, and so is compared as one. */
ALWAYS_INLINE enum key key_of(struct bytes text)
{
    static const uint8_t names[KEY_OTHER][sizeof(uint64_t)] = {
        "ph",   "ts", "pid", "tid", "name", "cat",   "args",    "dur",     "tts",
        "tdur", "id", "s",   "bp",  "id2",  "scope", "bind_id", "flow_in", "flow_out",
    };
    if (text.size == 0 || text.size > sizeof *names || text.data[text.size - 1] == 0)
        return KEY_OTHER;
    const uint64_t word = word_of_short(text);
#pragma GCC unroll 32
    for (enum key key = 0; key < KEY_OTHER; key++)
        if (word_load(names[key]) == word)
            return key;
    return KEY_OTHER;
}

static void read_keys(struct json_event *event, const struct token *object)
{
    memory_clear(event, sizeof *event);
    event->object = object;
    event->duration = -1;
    EACH_MEMBER (key, object)
        if (key[1].type != TOKEN_NULL)
            event->values[key_of(key->text)] = key + 1;
}

static char letter_of(const struct token *token)
{
    return (char)(token_is(token, TOKEN_STRING) && token->text.size > 0 ? token->text.data[0] : 0);
}

static void write_categories(struct converter *converter, const struct json_event *event)
{
    for (struct bytes rest = token_text(event->values[KEY_CAT]); rest.size > 0;)
        encode_uint(&converter->event, EVENT_CATEGORY_IIDS,
                    converter_intern(converter, INTERNED_CATEGORIES, bytes_split(&rest, ',')));
}

static void write_id(struct buffer *out, const struct json_event *event)
{
    const struct token *global = token_member(event->values[KEY_ID2], "global");
    const struct token *local = token_member(event->values[KEY_ID2], "local");
    if (event->values[KEY_ID] || !(global || local)) {
        encode_uint(out, LEGACY_UNSCOPED_ID, read_id(event->values[KEY_ID]));
        if (phase_is_among(event->phase, "ND")) /* an object's id is its process's */
            encode_int(out, LEGACY_PID_OVERRIDE, event->thread.pid);
    } else if (global) {
        encode_uint(out, LEGACY_GLOBAL_ID, read_id(global));
    } else {
        encode_uint(out, LEGACY_LOCAL_ID, read_id(local));
        encode_int(out, LEGACY_PID_OVERRIDE, event->thread.pid);
    }
    if (token_text(event->values[KEY_SCOPE]).size > 0)
        encode_bytes(out, LEGACY_ID_SCOPE, event->values[KEY_SCOPE]->text);
}

static bool is_set(const struct token *flag)
{
    return token_is(flag, TOKEN_TRUE) || bytes_equal(token_text(flag), BYTES("1")) ||
           bytes_equal(token_text(flag), BYTES("true"));
}

static void write_microseconds(struct buffer *out, uint32_t number, const struct token *token)
{
    int64_t value = 0;
    if (token && number_scaled(token->text, 0, &value) && llabs(value) < INT64_MAX / 2 / NS_PER_US)
        encode_int(out, number, value);
}

/* Writes its type if TrackEvent has one for it, and otherwise its phase. */
static void write_kind(struct buffer *out, const struct json_event *event)
{
    const char phase = event->phase;
    const bool has_type = phase_is_among(phase, "BEiI");
    const unsigned direction = (is_set(event->values[KEY_FLOW_IN]) ? FLOW_IN : 0U) |
                               (is_set(event->values[KEY_FLOW_OUT]) ? FLOW_OUT : 0U);
    const bool is_bound = direction != 0 && event->values[KEY_BIND_ID];
    if (has_type)
        encode_uint(out, EVENT_TYPE,
                    phase == 'B'   ? TYPE_BEGIN
                    : phase == 'E' ? TYPE_END
                                   : TYPE_INSTANT);
    if (has_type && !is_bound)
        return;
    const size_t mark = encode_begin(out, EVENT_LEGACY);
    if (!has_type)
        encode_uint(out, LEGACY_PHASE, (uint8_t)phase);
    if (phase == 'X')
        write_microseconds(out, LEGACY_THREAD_DURATION_US, event->values[KEY_TDUR]);
    else if (phase_is_among(phase, "benSTpFstfNOD") ||
             (!has_type && (event->values[KEY_ID] || event->values[KEY_ID2])))
        write_id(out, event);
    if (letter_of(event->values[KEY_BP]) == 'e')
        encode_uint(out, LEGACY_BIND_TO_ENCLOSING, true);
    if (is_bound) {
        encode_uint(out, LEGACY_BIND_ID, read_id(event->values[KEY_BIND_ID]));
        encode_uint(out, LEGACY_FLOW_DIRECTION, direction);
    }
    encode_end(out, mark);
}

/* An object's id is kept as text too, since that is how an `id_ref` names it. */
static void write_other_keys(struct converter *converter, const struct json_event *event)
{
    const bool is_object = phase_is_among(event->phase, "NOD");
    if (!event->values[KEY_OTHER] && !is_object)
        return;
    const size_t mark = encode_begin(&converter->event, EVENT_ANNOTATIONS);
    encode_uint(&converter->event, ANNOTATION_NAME_IID,
                converter_intern(converter, INTERNED_ANNOTATION_NAMES, OTHER_KEYS));
    EACH_MEMBER (member, event->object) {
        const enum key key = key_of(member->text);
        if (key == KEY_OTHER || (is_object && (key == KEY_ID || key == KEY_ID2)))
            write_annotation(converter, ANNOTATION_DICT_ENTRIES, member->text, member + 1);
    }
    encode_end(&converter->event, mark);
}

static void write_run(struct buffer *out, const struct json_event *event)
{
    uint64_t cpu = 0;
    if (!bytes_equal(token_text(event->values[KEY_NAME]), BYTES("Running")) ||
        !number_unsigned(token_text(token_member(event->values[KEY_ARGS], "cpu")), &cpu) ||
        cpu >= FTRACE_MAX_CPUS)
        return;
    const size_t mark = encode_begin(out, EVENT_RUN);
    encode_uint(out, TASK_STATE_CPU, cpu);
    encode_int(out, TASK_STATE_TID, event->thread.tid);
    encode_end(out, mark);
}

static void write_event(struct converter *converter, const struct json_event *event)
{
    struct buffer *out = &converter->event;
    const struct bytes name = token_text(event->values[KEY_NAME]);
    const struct token *args = event->values[KEY_ARGS];
    const struct token *frame = event->phase == 'P' ? token_member(event->object, "sf") : NULL;
    const size_t mark = converter_begin_event(converter, event->track);
    write_kind(out, event);
    if (name.size > 0)
        encode_uint(out, EVENT_NAME_IID, converter_intern(converter, INTERNED_EVENT_NAMES, name));
    write_categories(converter, event);
    write_microseconds(out, EVENT_THREAD_TIME_US, event->values[KEY_TTS]);
    if (event->is_thread_state)
        write_run(out, event);
    if (frame)
        encode_uint(out, EVENT_STACK_FRAME, read_id(frame));
    if (args && args->type != TOKEN_OBJECT)
        write_annotation(converter, EVENT_ANNOTATIONS, BYTES("args"), args);
    EACH_MEMBER (key, args)
        write_annotation(converter, EVENT_ANNOTATIONS, key->text, key + 1);
    write_other_keys(converter, event);
    converter_send_event(converter, mark, event->time, MAX(event->duration, 0));
}

/* Series are named as Perfetto names them. */
static uint64_t find_series(struct converter *converter, const struct json_event *event,
                            uint64_t process, struct bytes key)
{
    struct buffer *name = &converter->event;
    const struct bytes id = token_text(event->values[KEY_ID]);
    buffer_assign(name, token_text(event->values[KEY_NAME]));
    if (id.size > 0) {
        buffer_append(name, BYTES(" id: "));
        buffer_append(name, id);
    }
    if (name->size > 0)
        buffer_append_byte(name, ' ');
    buffer_append(name, key);
    return find_child_track(converter, process, buffer_bytes(name), true);
}

/* Returns whether all that the event says is in its series. */
static bool write_counters(struct converter *converter, const struct json_event *event)
{
    const struct token *args = event->values[KEY_ARGS];
    const uint64_t process = find_process(converter, event->values[KEY_PID]).uuid;
    bool is_all = token_is(args, TOKEN_OBJECT) && args->span > 1;
    EACH_MEMBER (key, args) {
        double value = 0;
        if (!number_real(token_text(key + 1), &value)) {
            is_all = false;
            continue;
        }
        const size_t mark =
            converter_begin_event(converter, find_series(converter, event, process, key->text));
        encode_uint(&converter->event, EVENT_TYPE, TYPE_COUNTER);
        write_categories(converter, event);
        if (is_exact_integer(value))
            encode_int(&converter->event, EVENT_COUNTER_VALUE, (int64_t)value);
        else
            encode_double(&converter->event, EVENT_DOUBLE_VALUE, value);
        converter_send_event(converter, mark, event->time, 0);
    }
    return is_all;
}

static void place(struct converter *converter, struct json_event *event)
{
    const char scope = letter_of(phase_is_among(event->phase, "iI") ? event->values[KEY_S] : NULL);
    if (scope == 'p') {
        event->track = find_process(converter, event->values[KEY_PID]).uuid;
    } else if (scope != 'g') {
        event->thread = find_thread(converter, event->values[KEY_PID], event->values[KEY_TID]);
        event->track = event->thread.uuid;
    }
    if (event->phase == 'T' && event->duration >= 0) {
        event->track = find_child_track(converter, event->track, BYTES("Thread state"), false);
        event->phase = 'X';
        event->is_thread_state = true;
    } else if (event->phase == 'X' && event->duration < 0) {
        event->phase = 'B';
    }
}

static const char *read_times(struct json_event *event)
{
    const struct token *duration = event->values[KEY_DUR];
    const bool lasts = event->phase == 'X' ||
                       (event->phase == 'T' && !event->values[KEY_ID] && !event->values[KEY_ID2]);
    if (!read_time(event->values[KEY_TS], &event->time))
        return event->values[KEY_TS] ? "an event's ts is not a number of microseconds in range"
                                     : "an event has no ts";
    if (lasts && duration && !read_time(duration, &event->duration))
        return "an event's dur is not a number of microseconds in range";
    return NULL;
}

static void convert(struct converter *converter, struct json_event *event)
{
    converter_begin_value(converter);
    converter->fault = read_times(event);
    if (converter->fault)
        return;
    if (event->phase == 'C' && write_counters(converter, event))
        return;
    if (event->phase == 'C')
        event->phase = 'i';
    place(converter, event);
    write_event(converter, event);
    if (event->phase == 'P' && !converter->fault)
        convert_v8_profile(converter, &event->thread, read_id(event->values[KEY_ID]),
                           token_member(event->values[KEY_ARGS], "data"));
}

void convert_event(struct converter *converter, const struct token *object)
{
    struct json_event event;
    read_keys(&event, object);
    event.phase = letter_of(event.values[KEY_PH]);
    if (event.phase == 'M')
        convert_metadata_event(converter, object);
    else if (event.phase != 0)
        convert(converter, &event);
    else if (object->span > 1) /* writers end with {} to absorb their last comma */
        converter->fault = "an event has no ph";
}

void convert_sample(struct converter *converter, const struct token *object)
{
    struct json_event event;
    read_keys(&event, object);
    event.phase = 'P';
    convert(converter, &event);
}
