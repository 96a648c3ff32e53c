/* What the simulated devices have sent and been told, and whether a store agrees with it. */
#pragma once

#include "storage/ingest.h"
#include "storage/read/download.h"

#define SCRIPT_EVENTS 40

/* The stream that every device sends. Its events need interned names, a delta clock and a clock
 * that is explained late, and some are out of order, so a parser that is restored wrongly shows. */
struct script {
    struct buffer bytes;
    struct script_event {
        int64_t ts;
        size_t name;
        size_t end;          /* it can be read once this many bytes have come */
    } events[SCRIPT_EVENTS]; /* in order of time */
};

struct promise {
    uint64_t offset;
    bool is_finished;
    int64_t edit; /* the wall offset, which each edit raises */
    bool is_deleted;
};

/* One trace that a device began. */
struct model_trace {
    struct trace_id id;
    size_t device;
    struct promise asked;
    struct promise acknowledged;
    uint64_t ticket; /* after which all that was asked is acknowledged */
};

/* A check that fails leaves its sentence in `violation`, unless that has one already. */
struct model {
    struct script script;
    ARRAY(struct model_trace) traces;
    struct error violation;
};

#define REQUIRE(model, condition, ...)                                                             \
    ((condition) || (model)->violation.code != ERROR_NONE                                          \
         ? (void)0                                                                                 \
         : error_set(&(model)->violation, ERROR_DAMAGED, __VA_ARGS__))

void model_init(struct model *model);
void model_free(struct model *model);
struct model_trace *model_find(const struct model *model, struct trace_id id);
void model_acknowledge(struct model *model, uint64_t durable_ticket);

/* Reads and closes a download, which must hold each event of its bytes once, and in order. */
void model_check_download(struct model *model, struct download *download);
/* After a start: the store must have all that was acknowledged and nothing that was not asked. */
void model_check_store(struct model *model, struct store *store);
