/* Reads packets back into events, with the server's own resolver, in the order that they came. */
#pragma once

#include "protocol/events/event.h"
#include "protocol/input/parser.h"

/* Its user embeds it. */
struct decoder {
    /* Both arguments last for the call. */
    void (*take)(struct decoder *decoder, const struct moment *moment, struct event *event);
    struct directory directory;
    TraceFacts *facts;

    struct record_sink records;
    struct parser *parser;
    MAP(struct interval) intervals; /* only the latest of each sequence, by id */
    MAP(uint32_t) latest;           /* their ids, by sequence */
    struct event event;
};

/* Of a zeroed decoder that has its `take`. */
void decoder_init(struct decoder *decoder);
bool decoder_feed(struct decoder *decoder, struct bytes packets, struct error *error);
void decoder_free(struct decoder *decoder);
