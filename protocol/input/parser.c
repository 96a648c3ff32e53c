#include "protocol/input/parser.h"

#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/import/ftrace/importer.h"
#include "protocol/import/json/importer.h"
#include "protocol/input/framer.h"
#include "protocol/input/inflater.h"
#include "protocol/input/sniff.h"
#include "protocol/resolve/tally.h"
#include "protocol/wire/perfetto.h"

#include <inttypes.h>

struct parser {
    enum trace_format format;
    struct buffer head; /* held until it tells the format */
    struct framer framer;
    struct resolver *resolver;
    uint64_t inflated_bytes; /* of bundles, refused ones too */
    TraceFacts *facts;
    struct json_importer *json; /* at most one of these, by the format */
    struct ftrace_importer *ftrace;
};

/* Returns false if `saved` is damaged. */
static bool start_importer(struct parser *parser, struct bytes saved)
{
    if (parser->format == FORMAT_JSON)
        parser->json = json_importer_new(saved, parser->resolver, parser->facts);
    else if (parser->format == FORMAT_FTRACE_TEXT)
        parser->ftrace = ftrace_importer_new(saved, parser->resolver, parser->facts);
    else
        return true;
    return parser->json || parser->ftrace;
}

struct parser *parser_new(struct bytes saved, TraceFacts *facts, struct record_sink *sink)
{
    ParserState *state = parser_state__unpack(NULL, saved.size, saved.data);
    if (!state)
        return NULL;
    struct parser *parser = NEW(struct parser);
    parser->format = (enum trace_format)state->format;
    buffer_append(&parser->head, message_bytes(state->head));
    parser->framer.offset = state->offset;
    parser->framer.oversized = state->oversized;
    buffer_append(&parser->framer.carry, message_bytes(state->carry));
    parser->inflated_bytes = state->inflated_bytes;
    parser->resolver = resolver_new(state->resolver, facts, sink);
    state->resolver = NULL;
    parser->facts = facts;
    const bool is_whole = start_importer(parser, message_bytes(state->importer));
    MESSAGE_FREE(state);
    if (is_whole)
        return parser;
    parser_free(parser);
    return NULL;
}

void parser_free(struct parser *parser)
{
    if (!parser)
        return;
    json_importer_free(parser->json);
    ftrace_importer_free(parser->ftrace);
    resolver_free(parser->resolver);
    buffer_free(&parser->head);
    buffer_free(&parser->framer.carry);
    free(parser);
}

void parser_save(const struct parser *parser, struct buffer *out)
{
    struct buffer importer = {0};
    if (parser->json)
        json_importer_save(parser->json, &importer);
    if (parser->ftrace)
        ftrace_importer_save(parser->ftrace, &importer);
    ParserState state = PARSER_STATE__INIT;
    state.importer = message_borrow(buffer_bytes(&importer));
    state.format = parser->format;
    state.head = message_borrow(buffer_bytes(&parser->head));
    state.offset = parser->framer.offset;
    state.oversized = parser->framer.oversized;
    state.carry = message_borrow(framer_pending(&parser->framer));
    state.inflated_bytes = parser->inflated_bytes;
    state.resolver = resolver_state(parser->resolver);
    message_pack(&state.base, out);
    buffer_free(&importer);
}

/* The ratio keeps a stream of small bombs from costing far more than it took to send. */
static bool inflate_bundle(struct parser *parser, const struct field *bundle, struct buffer *out,
                           struct error *error)
{
    const uint64_t allowed = MAX_PACKET_BYTES + MAX_BUNDLE_RATIO * parser->framer.offset;
    const size_t limit = MIN(allowed - MIN(allowed, parser->inflated_bytes), MAX_PACKET_BYTES);
    const bool ok =
        inflate_whole(bundle->number == PACKET_ZSTD_BUNDLE ? COMPRESSION_ZSTD : COMPRESSION_DEFLATE,
                      bundle->bytes, limit, out, error);
    parser->inflated_bytes += out->size;
    if (!ok && error->code == ERROR_LIMIT && out->size > limit) {
        const enum limit hit = limit == MAX_PACKET_BYTES ? LIMIT_PACKET_BYTES : LIMIT_BUNDLE_RATIO;
        limit_hit(hit);
        error_prefix(error, "%s", limit_name(hit));
    }
    return ok;
}

static void feed_bundle(struct parser *parser, const struct packet *outer)
{
    struct buffer plain = {0};
    struct error error;
    if (!inflate_bundle(parser, &outer->payload, &plain, &error)) {
        resolver_reject(parser->resolver, outer,
                        error.code == ERROR_LIMIT ? PROBLEM_LIMIT : PROBLEM_BAD_BUNDLE,
                        error.message);
        buffer_free(&plain);
        return;
    }
    struct bytes rest = buffer_bytes(&plain);
    for (struct field field; rest.size > 0;) {
        if (rest.data[0] != TRACE_PACKET_TAG || !scan_field(&rest, &field)) {
            resolver_reject(parser->resolver, outer, PROBLEM_BAD_BUNDLE,
                            "a bundle holds something other than whole packets");
            break;
        }
        struct packet packet;
        packet_read(&packet, field.whole, field.bytes, outer->offset);
        if (packet_is_bundle(&packet))
            resolver_reject(parser->resolver, &packet, PROBLEM_BAD_BUNDLE,
                            "a bundle holds another bundle");
        else
            resolver_add(parser->resolver, &packet);
    }
    buffer_free(&plain);
}

static void feed_other(struct parser *parser, enum frame_kind kind, const struct frame *frame)
{
    const struct packet packet = {.framed = frame->whole, .offset = frame->offset};
    if (kind == FRAME_STRAY)
        resolver_reject(parser->resolver, &packet, PROBLEM_MALFORMED,
                        "a top-level field is not a packet");
    else if (kind == FRAME_OVERSIZED)
        resolver_reject(parser->resolver, &packet, tally_over(LIMIT_PACKET_BYTES),
                        "max_packet_bytes: the packet is larger than 64 MiB");
    else
        resolver_set_aside(parser->resolver, frame->whole);
}

static bool feed_packets(struct parser *parser, struct bytes input, struct error *error)
{
    for (;;) {
        struct frame frame;
        const enum frame_kind kind = framer_next(&parser->framer, &input, &frame, error);
        if (kind == FRAME_NONE || kind == FRAME_BROKEN)
            return kind == FRAME_NONE;
        if (kind != FRAME_PACKET) {
            feed_other(parser, kind, &frame);
            continue;
        }
        struct packet packet;
        packet_read(&packet, frame.whole, frame.body, frame.offset);
        if (packet_is_bundle(&packet))
            feed_bundle(parser, &packet);
        else
            resolver_add(parser->resolver, &packet);
    }
}

static bool feed(struct parser *parser, struct bytes input, struct error *error)
{
    if (parser->json)
        return json_importer_feed(parser->json, input, error);
    return parser->ftrace ? ftrace_importer_feed(parser->ftrace, input, error)
                          : feed_packets(parser, input, error);
}

static bool sniff(struct parser *parser, bool is_all, struct error *error)
{
    if (!sniff_format(buffer_bytes(&parser->head), is_all, &parser->format, error))
        return false;
    if (parser->format == FORMAT_UNDECIDED)
        return true;
    start_importer(parser, (struct bytes){0});
    const bool ok = feed(parser, buffer_bytes(&parser->head), error);
    buffer_free(&parser->head);
    return ok;
}

bool parser_feed(struct parser *parser, struct bytes input, struct error *error)
{
    if (parser->format == FORMAT_UNDECIDED) {
        buffer_append(&parser->head, bytes_take(&input, SNIFF_BYTES - parser->head.size));
        if (!sniff(parser, false, error))
            return false;
    }
    return feed(parser, input, error);
}

bool parser_finish(struct parser *parser, struct error *error)
{
    if (parser->format == FORMAT_UNDECIDED && !sniff(parser, true, error))
        return false;
    if (parser->json)
        return json_importer_finish(parser->json, error);
    if (parser->ftrace)
        return ftrace_importer_finish(parser->ftrace, error);
    const size_t pending = framer_pending(&parser->framer).size;
    if (pending == 0 && parser->framer.oversized == 0)
        return true;
    return FAIL(error, ERROR_BROKEN_STREAM, "the stream ends inside a packet, at byte %" PRIu64,
                parser->framer.offset + pending);
}

struct resolver *parser_resolver(struct parser *parser)
{
    return parser->resolver;
}

size_t parser_memory(const struct parser *parser)
{
    return parser->framer.carry.capacity + resolver_memory(parser->resolver) +
           (parser->json ? json_importer_memory(parser->json) : 0) +
           (parser->ftrace ? ftrace_importer_memory(parser->ftrace) : 0);
}
