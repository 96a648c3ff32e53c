/* One connection's writing to one trace. These calls do the work of inflating, journalling and
 * resolving, so they belong on a worker; one thread at a time may use an ingest. */
#pragma once

#include "storage/store.h"

struct ingest;

/* Borrowed for the call. */
struct ingest_request {
    const char *source;
    const struct label *labels;
    size_t label_count;
    struct bytes key;      /* UPLOAD_KEY_BYTES that make the upload resumable, or empty */
    uint64_t least_offset; /* the sender no longer has the bytes before this */
    const char *owner;     /* who asks, or NULL; only a trace's owner may resume it, */
    bool may_resume_any;   /* or one who has this right */
};

/* Where an upload stands. It may be acknowledged once store_durable() reaches `ticket`. */
struct ingest_status {
    struct trace_id id;
    uint64_t ticket;
    uint64_t offset; /* of the stream as sent */
    uint64_t prefix_hash;
    uint64_t epoch;
    bool has_packets; /* until then the trace is not listed, and ending removes it */
    bool is_complete; /* from ingest_begin(): it was finished before, and only ending is left */
};

/* Starts a trace, or resumes the one with this key and shuts out any earlier ingest of it. On a
 * node, an upload with a key first waits for store_request_round(). */
struct ingest *ingest_begin(struct store *store, const struct ingest_request *request,
                            struct ingest_status *status, struct error *error);
const struct ingest_status *ingest_status(const struct ingest *ingest);

/* Gives the ingest its next input, which ingest_has_input() must say it is ready for. Raw bytes are
 * borrowed until that is so again; a data frame of the upload protocol is copied. */
void ingest_offer(struct ingest *ingest, struct bytes bytes);
bool ingest_offer_frame(struct ingest *ingest, uint64_t offset, struct bytes zstd_frame,
                        struct error *error);
bool ingest_has_input(const struct ingest *ingest);
/* Works through at most MAX_PIECE_BYTES of inflated input, so that uploads can take turns. */
bool ingest_feed(struct ingest *ingest, struct error *error);

/* As UploadClock and UploadLoss. */
bool ingest_note_clock(struct ingest *ingest, const OffsetPoint *measurement, struct error *error);
bool ingest_note_loss(struct ingest *ingest, uint64_t total_packets, struct error *error);

/* Every ingest ends here, which frees it. `cause` is NULL for a clean finish. Otherwise it says why
 * the upload stopped, as from a failed call above, and the trace is left partial; so it is if the
 * stream stops inside a packet.
 *
 * Returns the trace for MESSAGE_FREE, or NULL with `error` if there is none: nothing usable came,
 * or it was deleted or taken over. Either may be told once `ticket` is durable. */
StoredTrace *ingest_end(struct ingest *ingest, const struct error *cause, uint64_t *ticket,
                        struct error *error);
