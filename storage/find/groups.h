/* Slices gathered into groups, from scans and from digests alike. */
#pragma once

#include "storage/find/digest.h"
#include "storage/find/options.h"

struct group_extras {
    uint64_t over_count;
    struct buffer longest; /* as JSON */
};

/* Zeroed but for its options, which are borrowed, it is empty. */
struct groups {
    const struct search_options *options;
    struct distributions rows;
    ARRAY(struct group_extras) extras; /* of each row */
    size_t longest_bytes;
    struct buffer key;
};

bool groups_need_arguments(const struct search_options *options);

/* From within the scan's add(), for a slice that passes the search's filters. */
void groups_add_slice(struct groups *groups, struct scan *scan, const struct event *slice);
/* For a search that needs no arguments. Adds nothing and returns false if `min_dur` or `over`
 * divides slices that the digest does not tell apart. */
bool groups_add_digest(struct groups *groups, const StoredTrace *trace,
                       struct digest_reader *reader);

/* Appends the reply's members, each with a comma. Nothing may be added afterwards. */
void groups_write(struct groups *groups, struct buffer *out);
size_t groups_memory(const struct groups *groups);
void groups_free(struct groups *groups);
