#include "tests/import_json/viewer.h"

#include "protocol/base/limits.h"
#include "protocol/base/map.h"
#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"

#include <inttypes.h>

/* Slices are known by their place in the list, from 1. */
struct shown {
    struct bytes name;
    int64_t begin;
    int64_t end;
    size_t parent;
    uint64_t track;
};

struct shown_track {
    struct bytes name;
    size_t top;
    size_t instant; /* stays on top until the next slice event */
};

struct viewer {
    int64_t now;
    ARRAY(struct shown) slices;
    MAP(struct shown_track) tracks;
    MAP(size_t) flows;
    MAP(struct bytes) interned;
    struct buffer *links;
    struct buffer *samples;
    struct buffer *runs;
};

static void follow_flow(struct viewer *viewer, uint64_t id, bool arrives, bool leaves, size_t slice)
{
    size_t *source = MAP_AT(viewer->flows, KEY(0, id));
    assert_int_not_equal(slice, 0);
    assert_int_equal(*source != 0, arrives);
    if (arrives)
        buffer_printf(viewer->links, "%s>%s\n", text_of(viewer->slices.items[*source - 1].name),
                      text_of(viewer->slices.items[slice - 1].name));
    *source = leaves ? slice : *source;
}

static void show_event(struct viewer *viewer, struct bytes event)
{
    const uint64_t uuid = scan_find(event, EVENT_TRACK_UUID).value;
    const uint64_t type = scan_find(event, EVENT_TYPE).value;
    const struct bytes legacy = scan_find(event, EVENT_LEGACY).bytes;
    const uint64_t phase = scan_find(legacy, LEGACY_PHASE).value;
    const uint64_t direction = scan_find(legacy, LEGACY_FLOW_DIRECTION).value;
    struct shown_track *track = MAP_AT(viewer->tracks, KEY(0, uuid));
    if (phase != 0) {
        follow_flow(viewer, scan_find(legacy, LEGACY_UNSCOPED_ID).value, phase != 's', phase != 'f',
                    track->instant != 0 ? track->instant : track->top);
        return;
    }
    track->instant = 0;
    if (type == TYPE_BEGIN || type == TYPE_INSTANT) {
        ARRAY_PUSH(viewer->slices,
                   (struct shown){scan_find(event, EVENT_NAME).bytes, viewer->now,
                                  type == TYPE_BEGIN ? -1 : viewer->now, track->top, uuid});
        *(type == TYPE_BEGIN ? &track->top : &track->instant) = viewer->slices.count;
    } else if (type == TYPE_END && scan_find(event, EVENT_CATEGORIES).number == 0) {
        assert_int_not_equal(track->top, 0);
        viewer->slices.items[track->top - 1].end = viewer->now;
        track->top = viewer->slices.items[track->top - 1].parent;
    }
    if (direction != 0)
        follow_flow(viewer, scan_find(legacy, LEGACY_BIND_ID).value, direction & FLOW_IN,
                    direction & FLOW_OUT, viewer->slices.count);
}

static struct bytes look_up(const struct viewer *viewer, uint32_t table, uint64_t iid)
{
    const struct bytes *entry = MAP_FIND(viewer->interned, KEY(table, iid));
    if (!entry)
        STOP("iid %" PRIu64 " of table %" PRIu32 " is not defined", iid, table);
    return *entry;
}

/* Tables 7, 6 and 5 hold stacks, frames and names, and each refers to the next in its field 2. */
static void show_sample(struct viewer *viewer, struct bytes sample)
{
    struct bytes stack = look_up(viewer, 7, scan_find(sample, 4).value);
    buffer_printf(viewer->samples, "%" PRId64 " %" PRIu64 " ", viewer->now / NS_PER_US,
                  scan_find(sample, 3).value);
    for (struct field frame; scan_next(&stack, 2, &frame);) {
        const uint64_t name = scan_find(look_up(viewer, 6, frame.value), 2).value;
        buffer_append(viewer->samples, scan_find(look_up(viewer, 5, name), 2).bytes);
        buffer_append_byte(viewer->samples, stack.size > 0 ? '/' : '\n');
    }
}

static void show_packet(struct viewer *viewer, struct bytes packet)
{
    const struct bytes event = scan_find(packet, PACKET_TRACK_EVENT).bytes;
    const struct bytes sample = scan_find(packet, 66).bytes;
    const struct bytes track = scan_find(packet, PACKET_TRACK_DESCRIPTOR).bytes;
    const struct bytes state = scan_find(packet, 117).bytes;
    struct bytes interned = scan_find(packet, PACKET_INTERNED_DATA).bytes;
    for (struct field entry; scan_field(&interned, &entry);)
        *MAP_AT(viewer->interned, KEY(entry.number, scan_find(entry.bytes, INTERNED_IID).value)) =
            entry.bytes;
    if (track.data)
        MAP_AT(viewer->tracks, KEY(0, scan_find(track, TRACK_UUID).value))->name =
            scan_find(track, TRACK_NAME).bytes;
    if (!event.data && !sample.data && !state.data)
        return;
    const int64_t time = (int64_t)scan_find(packet, PACKET_TIMESTAMP).value;
    assert_true(time >= viewer->now);
    viewer->now = time;
    if (event.data)
        show_event(viewer, event);
    else if (sample.data)
        show_sample(viewer, sample);
    else if (scan_find(state, 4).value == 3)
        buffer_printf(viewer->runs, "%" PRId64 " %" PRIu64 " %" PRIu64 "\n", time / NS_PER_US,
                      scan_find(state, 1).value, scan_find(state, 3).value);
}

static const char *list_slices(struct viewer *viewer)
{
    struct buffer *out = scope_buffer();
    ARRAY_EACH (slice, viewer->slices) {
        const struct bytes track = MAP_AT(viewer->tracks, KEY(0, slice->track))->name;
        buffer_append(out, slice->name);
        buffer_printf(out, " %" PRId64 "+", slice->begin / NS_PER_US);
        if (slice->end < 0)
            buffer_append_byte(out, '?');
        else
            buffer_printf(out, "%" PRId64, (slice->end - slice->begin) / NS_PER_US);
        if (slice->parent != 0 || track.size > 0) {
            buffer_append(out, slice->parent != 0 ? BYTES(" in ") : BYTES(" on "));
            buffer_append(out, slice->parent != 0 ? viewer->slices.items[slice->parent - 1].name
                                                  : track);
        }
        buffer_append_byte(out, '\n');
    }
    return buffer_string(out);
}

struct view view_of(struct bytes download)
{
    struct viewer viewer = {
        .links = scope_buffer(), .samples = scope_buffer(), .runs = scope_buffer()};
    for (struct field packet; scan_field(&download, &packet);)
        show_packet(&viewer, packet.bytes);
    const struct view view = {list_slices(&viewer), buffer_string(viewer.links),
                              buffer_string(viewer.samples), buffer_string(viewer.runs)};
    ARRAY_FREE(viewer.slices);
    MAP_FREE(viewer.tracks);
    MAP_FREE(viewer.flows);
    MAP_FREE(viewer.interned);
    return view;
}
