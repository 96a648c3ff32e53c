/* Stack frames: those of stackFrames, and the nodes and samples of V8's profiles. */
#include "protocol/import/json/context.h"

/* Each V8 profile numbers its own nodes. `profile` is 0 for stackFrames. */
static uint64_t frame_id(uint64_t profile, const struct token *id)
{
    return profile << 32 ^ read_id(id);
}

static void write_frame(struct buffer *out, uint64_t profile, const struct token *id,
                        const struct token *parent, struct bytes name, struct bytes module)
{
    const size_t mark = encode_begin(out, STACK_FRAME);
    encode_uint(out, STACK_FRAME_ID, frame_id(profile, id));
    if (token_text(parent).data)
        encode_uint(out, STACK_FRAME_PARENT, frame_id(profile, parent));
    encode_bytes(out, STACK_FRAME_NAME, name.size > 0 ? name : BYTES("(anonymous)"));
    encode_bytes(out, STACK_FRAME_MODULE, module);
    encode_end(out, mark);
}

void convert_stack_frames(struct converter *converter, const struct token *frames)
{
    const size_t mark = encode_begin(&converter->other, PACKET_STACK_FRAMES);
    EACH_MEMBER (id, frames)
        write_frame(&converter->other, 0, id, token_member(id + 1, "parent"),
                    token_text(token_member(id + 1, "name")),
                    token_text(token_member(id + 1, "category")));
    encode_end(&converter->other, mark);
    converter_send_context(converter, RECORD_METADATA);
}

static void convert_nodes(struct converter *converter, uint64_t profile, const struct token *nodes)
{
    const size_t mark = encode_begin(&converter->other, PACKET_STACK_FRAMES);
    EACH_ELEMENT (node, nodes) {
        const struct token *call = token_member(node, "callFrame");
        write_frame(&converter->other, profile, token_member(node, "id"),
                    token_member(node, "parent"), token_text(token_member(call, "functionName")),
                    token_text(token_member(call, "url")));
    }
    encode_end(&converter->other, mark);
    converter_send_context(converter, RECORD_METADATA);
}

/* Returns the time of the last one. */
static int64_t convert_samples(struct converter *converter, uint64_t profile, uint64_t thread,
                               int64_t time, const struct token *data)
{
    const struct token *samples = token_member(token_member(data, "cpuProfile"), "samples");
    const struct token *deltas = token_member(data, "timeDeltas");
    if (!token_is(samples, TOKEN_ARRAY) || !token_is(deltas, TOKEN_ARRAY))
        return time;
    for (uint32_t i = 1; i < MIN(samples->span, deltas->span); i++) {
        int64_t delta = 0;
        if (!read_time(&deltas[i], &delta) || llabs(time + delta) > LARGEST_TIME_NS)
            break;
        time += delta;
        const size_t mark = converter_begin_event(converter, thread);
        encode_uint(&converter->event, EVENT_STACK_FRAME, frame_id(profile, &samples[i]));
        converter_send_event(converter, mark, time, 0);
    }
    return time;
}

/* The thread that starts a profile is the one that is sampled. Its chunks come from another. */
void convert_v8_profile(struct converter *converter, const struct imported_task *thread,
                        uint64_t id, const struct token *data)
{
    int64_t start = 0;
    const bool starts = read_time(token_member(data, "startTime"), &start);
    const struct token *nodes = token_member(token_member(data, "cpuProfile"), "nodes");
    if (!starts && !token_member(data, "cpuProfile"))
        return;
    uint64_t *sampled = converter_remember(converter, KNOWN_PROFILE_THREAD, thread->parent, id);
    if (sampled && starts)
        *sampled = thread->uuid;
    const uint64_t track = sampled ? *sampled : 0;
    uint64_t *time = converter_remember(converter, KNOWN_PROFILE_TIME, thread->parent, id);
    if (!time || track == 0)
        return;
    const uint64_t profile = (uint64_t)(time - converter->known.values.values);
    if (nodes)
        convert_nodes(converter, profile, nodes);
    *time =
        (uint64_t)convert_samples(converter, profile, track, starts ? start : (int64_t)*time, data);
}
