#include "storage/tail/audience.h"

#include "protocol/wire/encoder.h"

#include <inttypes.h>
#include <xxhash.h>

#define MAX_VERDICTS 16384

/* NOLINTBEGIN(bugprone-macro-parentheses): `seat` is being declared */
#define SEAT_EACH(seat, set)                                                                       \
    for (seats rest = (set), seat = 0; rest != 0 && (seat = (seats)__builtin_ctzll(rest), true);   \
         rest &= rest - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

struct bytes tail_keep_alive(enum tail_format format)
{
    if (format == TAIL_PFTRACE)
        return BYTES("\x0a\x00"); /* an empty packet */
    return format == TAIL_SSE ? BYTES(": keep-alive\n\n") : BYTES("\n");
}

static seats seat_set(uint64_t seat)
{
    return (seats)1 << seat;
}

seats audience_add(struct audience *audience, struct tail *tail)
{
    const uint64_t seat = (uint64_t)__builtin_ctzll(~audience->taken);
    audience->tails[seat] = tail;
    audience->taken |= seat_set(seat);
    audience->filtered |= filter_is_empty(&tail->filter) ? 0 : seat_set(seat);
    MAP_FREE(audience->verdicts);
    if (tail->format == TAIL_PFTRACE)
        recording_begin(&audience->recording, store_now(tail->hub->store), &tail->staged);
    return seat_set(seat);
}

void audience_remove(struct audience *audience, const struct tail *tail)
{
    SEAT_EACH (seat, audience->taken)
        if (audience->tails[seat] == tail)
            audience->taken &= ~seat_set(seat);
    audience->filtered &= audience->taken;
    MAP_FREE(audience->verdicts);
}

void audience_free(struct audience *audience)
{
    MAP_FREE(audience->verdicts);
    recording_free(&audience->recording);
    event_free(&audience->event);
    buffer_free(&audience->scratch);
}

static void add_text(struct buffer *key, struct bytes text)
{
    encode_varint(key, text.data ? text.size + 1 : 0);
    if (text.data)
        buffer_append(key, text);
}

static struct map_key verdict_key(const struct event *event, struct buffer *key)
{
    key->size = 0;
    encode_varint(key, event->type == EVENT_LOG ? event->level + 1 : 0);
    encode_varint(key, event->has_pid);
    encode_varint(key, (uint64_t)event->pid);
    add_text(key, event->type == EVENT_FTRACE ? event_type_name(event) : event->name);
    add_text(key, event->process);
    ARRAY_EACH (category, event->categories)
        add_text(key, *category);
    const XXH128_hash_t hash = XXH3_128bits(key->data, key->size);
    return KEY(hash.high64, hash.low64);
}

/* Traces repeat few kinds of event, so the cost of an event does not grow with the filters. */
static seats filter_for_all(struct audience *audience, const struct event *event)
{
    if (audience->filtered == 0)
        return audience->taken;
    if (MAP_COUNT(audience->verdicts) == MAX_VERDICTS)
        MAP_CLEAR(audience->verdicts);
    const size_t known = MAP_COUNT(audience->verdicts);
    seats *verdict = MAP_AT(audience->verdicts, verdict_key(event, &audience->scratch));
    if (MAP_COUNT(audience->verdicts) > known)
        SEAT_EACH (seat, audience->taken)
            *verdict |= filter_passes(&audience->tails[seat]->filter, event) ? seat_set(seat) : 0;
    return *verdict;
}

/* A recording takes more than events, and judges them as a filtered download does. */
static seats filter_for_recording(const struct audience *audience, const struct moment *moment,
                                  bool is_event)
{
    const struct event *event = &audience->event;
    const struct filter *filter = &audience->tails[0]->filter;
    if (!is_event)
        return moment->record->kind == RECORD_REPEAT || filter_passes(filter, &(struct event){0});
    return event_is_scheduling(event) ? filter_passes_kind(filter, event)
                                      : filter_passes(filter, event);
}

static bool has_room(const struct tail *tail)
{
    return tail->staged.size < tail->room;
}

static void write_json(struct tail *tail, struct bytes json)
{
    if (tail->format == TAIL_SSE)
        buffer_append(&tail->staged, BYTES("data: "));
    buffer_append(&tail->staged, json);
    buffer_append(&tail->staged, tail->format == TAIL_SSE ? BYTES("\n\n") : BYTES("\n"));
}

static void write_gap(struct audience *audience, struct tail *tail)
{
    if (tail->format == TAIL_PFTRACE) {
        recording_write_gap(&audience->recording, audience->gap_ns, tail->missed, &tail->staged);
    } else {
        audience->scratch.size = 0;
        buffer_printf(&audience->scratch, "{\"type\":\"gap\",\"missed\":%" PRIu64 "}",
                      tail->missed);
        write_json(tail, buffer_bytes(&audience->scratch));
    }
    tail->missed = 0;
}

static void miss(struct audience *audience, seats set, uint64_t count, int64_t wall_ns)
{
    SEAT_EACH (seat, set) {
        if (audience->tails[seat]->missed == 0)
            audience->gap_ns = wall_ns;
        audience->tails[seat]->missed += count;
    }
}

void audience_miss(struct audience *audience, uint64_t count, int64_t wall_ns)
{
    miss(audience, audience->taken, count, wall_ns);
}

/* Returns those of `set` that have room, having told them of any gap. */
static seats admit(struct audience *audience, seats set)
{
    SEAT_EACH (seat, set) {
        struct tail *tail = audience->tails[seat];
        if (!has_room(tail))
            set &= ~seat_set(seat);
        else if (tail->missed > 0)
            write_gap(audience, tail);
    }
    return set;
}

void audience_catch_up(struct audience *audience, struct follower *follower)
{
    if (admit(audience, audience->taken) != 0 && follower && follower->recorder)
        recorder_catch_up(follower->recorder, &audience->tails[0]->staged);
}

/* An end is for those whom its begin was for. A recording gets it exactly if it got the begin, room
 * or not, since in Perfetto any other end would close the wrong slice. */
static struct open_slice choose_seats(struct audience *audience, struct follower *follower,
                                      const struct moment *moment, seats passes)
{
    struct marks marks;
    struct open_slice choice = {.wanted = passes};
    marks_read(moment, &marks);
    const enum mark_role role = marks.count > 0 ? marks.items[0].role : MARK_VALUE;
    if (role == MARK_END && follower_end_slice(follower, moment, &marks.items[0], &choice)) {
        if (follower->recorder)
            return choice;
        choice.wanted = (choice.wanted | ~audience->filtered) & audience->taken;
    }
    choice.sent = admit(audience, choice.wanted);
    struct open_slice *begun =
        role == MARK_BEGIN ? follower_begin_slice(follower, moment, &marks.items[0]) : NULL;
    if (begun) {
        begun->wanted = choice.wanted;
        begun->sent = choice.sent;
    }
    return choice;
}

static void write_event(struct audience *audience, const struct follower *follower, seats set,
                        bool is_late)
{
    struct buffer *json = &audience->scratch;
    json->size = 0;
    json_write_event(&follower->origin, &audience->event, json);
    if (is_late) {
        json->size--; /* its closing brace */
        buffer_append(json, BYTES(",\"late\":true}"));
    }
    SEAT_EACH (seat, set)
        write_json(audience->tails[seat], buffer_bytes(json));
}

void audience_deliver(struct audience *audience, struct follower *follower,
                      const struct moment *moment, bool is_late)
{
    const struct interval *interval =
        follower->intervals.get(&follower->intervals, moment->record->interval);
    const bool is_event = event_read(&audience->event, moment, interval, &follower->directory);
    if (!is_event && !follower->recorder)
        return;
    const seats passes = follower->recorder ? filter_for_recording(audience, moment, is_event)
                                            : filter_for_all(audience, &audience->event);
    const struct open_slice choice = choose_seats(audience, follower, moment, passes);
    miss(audience, choice.wanted & ~choice.sent, 1,
         saturating_add(moment->time, follower->origin.wall_offset_ns));
    if (follower->recorder)
        recorder_write(follower->recorder, moment, interval, choice.sent != 0,
                       &audience->tails[0]->staged);
    else if (choice.sent != 0)
        write_event(audience, follower, choice.sent, is_late);
}
