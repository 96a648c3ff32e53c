#include "storage/block/codec.h"

#include "protocol/base/compress.h"
#include "storage/codec/columnar.h"

#define TINY_BYTES 256 /* columns save nothing on less */

/* Forms are compared at a quick level, which ranks them nearly as the slow one would. */
#define TRIAL_LEVEL COMPRESS_NORMAL

/* Each style takes time, so the rarer ones are kept for small pages. */
#define SMALL_PAGE_BYTES MIB
#define LEAST_STYLED_BYTES (4 * KIB)

struct choice {
    struct draft draft; /* empty while plain rows are the smallest */
    size_t trial_bytes;
};

/* The strongest level is slow, but for little input. */
static int final_level(size_t size)
{
    if (size <= 128 * KIB)
        return 19;
    return size <= COLUMNAR_MAX_BYTES ? 18 : 9;
}

static void try_style(struct bytes rows, enum columnar_style style, struct choice *best)
{
    struct choice choice = {.draft = columnar_draft(rows, style)};
    struct buffer page = {0};
    columnar_write(&choice.draft, TRIAL_LEVEL, &page);
    choice.trial_bytes = page.size;
    buffer_free(&page);
    if (choice.trial_bytes < best->trial_bytes) {
        draft_free(&best->draft);
        *best = choice;
    } else {
        draft_free(&choice.draft);
    }
}

static struct draft choose_draft(struct bytes rows)
{
    struct buffer plain = {0};
    compress_frame(rows, TRIAL_LEVEL, &plain);
    struct choice best = {.trial_bytes = plain.size};
    try_style(rows, STYLE_EVENTS, &best);
    /* Another style seldom wins where columns have saved a third. */
    if (rows.size >= LEAST_STYLED_BYTES && rows.size <= SMALL_PAGE_BYTES &&
        best.trial_bytes > plain.size / 3 * 2) {
        try_style(rows, STYLE_TABLES, &best);
        try_style(rows, STYLE_SNAPSHOTS, &best);
    }
    buffer_free(&plain);
    return best.draft;
}

/* Appends the page if columns pay and it is proven to decode, since it may be the only copy. */
static bool write_columnar(struct bytes rows, struct buffer *out)
{
    struct draft draft = choose_draft(rows);
    if (draft.contents.size == 0)
        return false;
    struct buffer page = {0};
    struct buffer decoded = {0};
    columnar_write(&draft, final_level(draft.contents.size), &page);
    draft_free(&draft);
    const bool ok = columnar_decode(buffer_bytes(&page), rows.size, &decoded) &&
                    bytes_equal(buffer_bytes(&decoded), rows);
    if (ok)
        buffer_append(out, buffer_bytes(&page));
    buffer_free(&page);
    buffer_free(&decoded);
    return ok;
}

enum codec codec_encode(struct bytes rows, enum effort effort, struct buffer *out)
{
    if (effort == EFFORT_SMALL && rows.size >= TINY_BYTES && rows.size <= COLUMNAR_MAX_BYTES &&
        write_columnar(rows, out))
        return CODEC_COLUMNAR;
    const int quick_level = effort == EFFORT_QUICKEST ? COMPRESS_FASTEST : COMPRESS_FAST;
    compress_frame(rows, effort == EFFORT_SMALL ? final_level(rows.size) : quick_level, out);
    return CODEC_ZSTD;
}

bool codec_decode(uint32_t codec, struct bytes page, size_t plain_size, struct buffer *rows)
{
    if (codec == CODEC_COLUMNAR)
        return columnar_decode(page, plain_size, rows);
    rows->size = 0;
    return codec == CODEC_ZSTD && decompress_frame(page, plain_size, rows) &&
           rows->size == plain_size;
}
