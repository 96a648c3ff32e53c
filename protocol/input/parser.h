/* Turns the plain bytes of one upload into resolved records: format, then an importer or else
 * framing and compressed bundles, and then the resolver. It can be saved and restored between any
 * two bytes. */
#pragma once

#include "protocol/resolve/resolver.h"

struct parser;

/* `saved` is what parser_save() wrote, or empty for a new trace. `facts` and `sink` are borrowed
 * for the parser's life. Returns NULL if `saved` is damaged. */
struct parser *parser_new(struct bytes saved, TraceFacts *facts, struct record_sink *sink);
void parser_free(struct parser *parser);
void parser_save(const struct parser *parser, struct buffer *out);

/* Fails only if the input is no trace or its framing breaks, which is final. Bad packets are
 * counted and set aside. */
bool parser_feed(struct parser *parser, struct bytes input, struct error *error);
/* Says that the input is over. Fails if it was no trace, or ends inside a packet. */
bool parser_finish(struct parser *parser, struct error *error);
struct resolver *parser_resolver(struct parser *parser);
size_t parser_memory(const struct parser *parser);
