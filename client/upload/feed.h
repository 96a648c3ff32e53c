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
    /* A feed that keeps everything has none of the rest. The server has all before `offset` on its
     * disk. Also called with 0 every second, connected or not, for upkeep. */
    void (*settle)(struct feed *feed, uint64_t offset);
    /* Only that server has what follows `offset`, so settling should spare it if there is room. */
    void (*spare)(struct feed *feed, uint64_t offset);
    /* How far back it can seek. */
    uint64_t (*least_offset)(struct feed *feed);
};
