#include "protocol/arrange/profile.h"

#include "protocol/import/json/form.h"
#include "protocol/wire/encoder.h"

#include <xxhash.h>

#define DEEPEST_STACK 1024 /* which also ends a loop of parents */

enum {
    PACKET_PERF_SAMPLE = 66,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_CALLSTACK = 4
};

enum {
    INTERNED_FUNCTION_NAMES = 5,
    INTERNED_FRAMES = 6,
    INTERNED_CALLSTACKS = 7,
    INTERNED_MAPPING_PATHS = 17,
    INTERNED_MAPPINGS = 19
};

enum {
    FRAME_FUNCTION = 2,
    FRAME_MAPPING = 3,
    CALLSTACK_FRAMES = 2,
    MAPPING_PATH = 7
};

/* Its place in the map, from 1, is the iid of its name, of itself and of the stack that it tops. */
struct stack_frame {
    size_t offset; /* of its fields in `text` */
    size_t size;
    bool is_sent;
    bool is_stack_sent;
};

void profile_add_frames(struct profile *profile, struct bytes frames)
{
    for (struct field frame; scan_next(&frames, STACK_FRAME, &frame);) {
        *MAP_AT(profile->frames, KEY(0, scan_find(frame.bytes, STACK_FRAME_ID).value)) =
            (struct stack_frame){.offset = profile->text.size, .size = frame.bytes.size};
        buffer_append(&profile->text, frame.bytes);
    }
}

static struct field field_of(const struct profile *profile, const struct stack_frame *frame,
                             uint32_t number)
{
    return scan_find((struct bytes){profile->text.data + frame->offset, frame->size}, number);
}

static uint64_t iid_of(const struct profile *profile, const struct stack_frame *frame)
{
    return (uint64_t)(frame - profile->frames.values) + 1;
}

static size_t begin_entry(struct buffer *out, uint32_t table, uint64_t iid)
{
    const size_t mark = encode_begin(out, table);
    encode_uint(out, INTERNED_IID, iid);
    return mark;
}

static void define_text(struct buffer *out, uint32_t table, uint64_t iid, struct bytes text)
{
    const size_t mark = begin_entry(out, table, iid);
    encode_bytes(out, INTERNED_STRING, text);
    encode_end(out, mark);
}

static uint64_t define_module(struct profile *profile, struct bytes name)
{
    bool *is_sent = MAP_AT(profile->modules, KEY(0, XXH3_64bits(name.data, name.size)));
    const uint64_t iid = (uint64_t)(is_sent - profile->modules.values) + 1;
    if (!*is_sent) {
        define_text(&profile->body, INTERNED_MAPPING_PATHS, iid, name);
        const size_t mark = begin_entry(&profile->body, INTERNED_MAPPINGS, iid);
        encode_uint(&profile->body, MAPPING_PATH, iid);
        encode_end(&profile->body, mark);
    }
    *is_sent = true;
    return iid;
}

static void define_frame(struct profile *profile, struct stack_frame *frame)
{
    const uint64_t iid = iid_of(profile, frame);
    const uint64_t module =
        define_module(profile, field_of(profile, frame, STACK_FRAME_MODULE).bytes);
    define_text(&profile->body, INTERNED_FUNCTION_NAMES, iid,
                field_of(profile, frame, STACK_FRAME_NAME).bytes);
    const size_t mark = begin_entry(&profile->body, INTERNED_FRAMES, iid);
    encode_uint(&profile->body, FRAME_FUNCTION, iid);
    encode_uint(&profile->body, FRAME_MAPPING, module);
    encode_end(&profile->body, mark);
    frame->is_sent = true;
}

static void define_stack(struct profile *profile, struct stack_frame *top)
{
    uint64_t iids[DEEPEST_STACK];
    size_t depth = 0;
    const size_t interned = encode_begin(&profile->body, PACKET_INTERNED_DATA);
    for (struct stack_frame *frame = top; frame && depth < DEEPEST_STACK;) {
        const struct field parent = field_of(profile, frame, STACK_FRAME_PARENT);
        if (!frame->is_sent)
            define_frame(profile, frame);
        iids[depth++] = iid_of(profile, frame);
        frame = parent.number != 0 ? MAP_FIND(profile->frames, KEY(0, parent.value)) : NULL;
    }
    const size_t stack = begin_entry(&profile->body, INTERNED_CALLSTACKS, iid_of(profile, top));
    while (depth > 0)
        encode_uint(&profile->body, CALLSTACK_FRAMES, iids[--depth]);
    encode_end(&profile->body, stack);
    encode_end(&profile->body, interned);
    top->is_stack_sent = true;
}

bool profile_write_sample(struct profile *profile, int64_t time, struct roster_entry thread,
                          uint64_t frame, struct arranged_port *port)
{
    struct stack_frame *top = MAP_FIND(profile->frames, KEY(0, frame));
    struct buffer *out = &profile->body;
    if (!top)
        return false;
    const size_t mark = encode_begin(out, PACKET_PERF_SAMPLE);
    encode_int(out, SAMPLE_PID, thread.pid);
    encode_int(out, SAMPLE_TID, thread.tid);
    encode_uint(out, SAMPLE_CALLSTACK, iid_of(profile, top));
    encode_end(out, mark);
    encode_uint(out, PACKET_SEQUENCE_ID, JSON_SAMPLE_SEQUENCE);
    if (!profile->has_begun)
        encode_uint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
    profile->has_begun = true;
    if (!top->is_stack_sent)
        define_stack(profile, top);
    port_send(port, RECORD_PAYLOAD, time, out);
    return true;
}

size_t profile_memory(const struct profile *profile)
{
    return profile->text.capacity + MAP_COUNT(profile->frames) * 2 * sizeof(struct stack_frame);
}

void profile_free(struct profile *profile)
{
    MAP_FREE(profile->frames);
    MAP_FREE(profile->modules);
    buffer_free(&profile->text);
    buffer_free(&profile->body);
}
