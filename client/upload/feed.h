/* What an upload sends: a stream in compressed pieces, which can go back to wherever the server
 * says that it stands. Only the upload's thread calls these functions. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

struct piece {
    uint64_t offset; /* in the stream, of its first plain byte */
    size_t size;     /* plain: at least 1 and at most MAX_PIECE_BYTES */
    struct buffer frame;
};

enum feed_result {
    FEED_PIECE,
    FEED_WAIT, /* nothing for now; whoever adds more calls upload_wake() */
    FEED_END,
    FEED_CUT, /* the stream stops short of its end, and the error says why */
};

struct feed_status {
    bool is_live;          /* its source is still running, so the upload never gives up */
    uint64_t lost_packets; /* totals */
    uint64_t lost_bytes;
};

struct feed {
    /* Fails with ERROR_CONFLICT if the bytes before `offset` do not have this hash. */
    bool (*seek)(struct feed *feed, uint64_t offset, uint64_t prefix_hash, struct error *error);
    enum feed_result (*next)(struct feed *feed, struct piece *piece, struct error *error);
    struct feed_status (*status)(struct feed *feed);
    /* The server has everything before `offset` for good. Also called every second, connected or
     * not, for upkeep. May be NULL. */
    void (*settle)(struct feed *feed, uint64_t offset);
};
