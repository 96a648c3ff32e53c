/* A digest lets a search do without most of a trace. It has a row for each kind of slice, which is
 * a name with its categories and process: how the durations are distributed, and when the longest
 * began. It comes from the same scan that a search would make, so the two cannot disagree. */
#pragma once

#include "storage/find/distribution.h"
#include "storage/find/scan.h"

/* Raise it when their form or what a scan finds changes, so that saved ones are made again. */
#define DIGEST_FORMAT 1

struct digest_maker;

/* Takes the snapshot. */
struct digest_maker *digest_maker_new(struct snapshot *snapshot);
/* Does a few milliseconds of work. At the end it replaces `digest`, with nothing if the trace has
 * too many kinds of slice. */
bool digest_maker_step(struct digest_maker *maker, struct buffer *digest, bool *is_done,
                       struct error *error);
const StoredTrace *digest_maker_trace(const struct digest_maker *maker);
size_t digest_maker_memory(const struct digest_maker *maker);
void digest_maker_free(struct digest_maker *maker);

struct digest_row {
    struct event longest; /* with no thread, track or arguments */
    struct sums sums;
    struct bytes cells; /* those that digest_next_cell() has not taken */
    uint32_t bucket;
};

/* Zeroed, it is ready to open any number of digests in turn. */
struct digest_reader {
    struct digest_row row;
    struct buffer processes;
    struct bytes parts;
    struct bytes next_parts;
    struct buffer plain_kinds; /* of the open part */
    struct buffer plain_numbers;
    struct bytes kinds; /* what is left of them */
    struct bytes numbers;
};

/* `digest` is not empty, and is borrowed. */
void digest_open(struct digest_reader *reader, struct bytes digest);
void digest_rewind(struct digest_reader *reader);
/* The next row that passes the filter, or NULL. It lasts until the next call. */
struct digest_row *digest_next(struct digest_reader *reader, const struct filter *filter);
/* Sets the bucket and the count, in rising order of buckets. */
bool digest_next_cell(struct digest_row *row, struct cell *cell);
void digest_reader_free(struct digest_reader *reader);
