/* What the encoder and the decoder of columnar pages must agree on. docs/codec.md has the layout.
 *
 * A page's rows are cut into pieces. A piece is a pattern, which is literal bytes with holes, and
 * each hole takes its next value from a column. The numbers of these enums are stored. */
#pragma once

#include "protocol/wire/encoder.h"

/* How a hole's value is written in the rows. */
enum spelling {
    SPELL_TIME = 0, /* a row's step from the time before; the value is the time itself */
    SPELL_VARINT = 1,
    SPELL_PADDED = 2, /* a varint of four bytes, as Perfetto writes lengths */
    SPELL_FIXED32 = 3,
    SPELL_FIXED64 = 4,
    SPELL_TEXT = 5, /* any bytes */
    SPELLING_COUNT,
};

/* What follows a pattern's literal bytes. A length is not stored: it is that of whatever is written
 * between its opening and its close. */
enum action {
    ACTION_END = 0,
    ACTION_OPEN = 1,
    ACTION_OPEN_PADDED = 2,
    ACTION_CLOSE = 3,
    ACTION_FILL = 4, /* plus the index of a column */
};

#define MAX_OPEN_LENGTHS 40
#define PADDED_BYTES 4

/* What a column's values are expected to be. It holds the differences from that. */
enum mode {
    MODE_PLAIN = 0,   /* zero */
    MODE_HOLE = 1,    /* the last value in the same hole of the same pattern */
    MODE_FIELD = 2,   /* the last value of the same field in the same lane */
    MODE_CLOCKED = 3, /* the same, plus the time that has passed since */
    MODE_COUNT,
};

/* The runs of bytes that make up a column. They are stored apart, since each compresses best among
 * its own kind: heads are skewed, tails are mostly noise, and slips are nearly all -1, 0 or 1. */
enum part {
    PART_HEADS = 0,
    PART_TAILS = 1, /* also holds text */
    PART_SLIPS = 2, /* what whole ticks leave of each difference */
    PART_COUNT,
};

/* The last value of one field in one lane. */
struct history {
    uint64_t value;
    uint64_t time;
};

static inline uint64_t predict(enum mode mode, uint64_t last_in_hole, const struct history *history,
                               uint64_t now)
{
    if (mode == MODE_PLAIN)
        return 0;
    if (mode == MODE_HOLE)
        return last_in_hole;
    return mode == MODE_FIELD ? history->value : history->value + (now - history->time);
}

/* Notes a hole's value. A row's time also sets the clock. */
static inline void remember(enum spelling spelling, uint64_t value, struct history *history,
                            uint64_t *now)
{
    *now = spelling == SPELL_TIME ? value : *now;
    *history = (struct history){value, *now};
}

/* Many writers count microseconds, and rows hold nanoseconds. Values with the same phase are whole
 * microseconds apart. A phase is never 0, which stands for none. */
#define PHASE_COUNT 1000

static inline uint16_t phase_of(uint64_t value)
{
    return (uint16_t)(value % PHASE_COUNT + 1);
}

/* A tick is the period of a hardware counter, in units of 2^-32 ns. Times that were read from one
 * are within a nanosecond of whole ticks apart. */
#define TICK_SHIFT 32

static inline uint64_t ticks_to_ns(int64_t count, uint64_t tick)
{
    __extension__ const __int128 product = (__int128)count * tick;
    return (uint64_t)(((product >> (TICK_SHIFT - 1)) + 1) >> 1);
}

/* A number is a head byte and a tail of 0 to 8 bytes. As in UTF-8, the head's leading ones count
 * the tail's bytes, and its other bits are the number's highest. */
static inline void number_write(struct buffer *heads, struct buffer *tails, uint64_t number)
{
    const size_t size = MIN(varint_size(number) - 1, 8);
    buffer_append_byte(heads, (uint8_t)(0xff00U >> size | (size < 8 ? number >> 8 * size : 0)));
    if (size > 0)
        encode_fixed(tails, number, size);
}

/* Eight bytes beyond the end of `tails` must be there to read. */
static inline bool number_read(struct bytes *heads, struct bytes *tails, uint64_t *number)
{
    if (heads->size == 0)
        return false;
    const uint64_t head = *heads->data;
    *heads = (struct bytes){heads->data + 1, heads->size - 1};
    *number = head;
    if (head < 0x80)
        return true;
    const size_t size = (size_t)__builtin_clzll(~(head << 56));
    if (size > tails->size)
        return false;
    *number = scan_fixed(tails->data, 8);
    if (size < 8)
        *number = (*number & ~(UINT64_MAX << 8 * size)) | (head & 0x7fU >> size) << 8 * size;
    *tails = (struct bytes){tails->data + size, tails->size - size};
    return true;
}

/* A section is a size and as many bytes. */
static inline void section_write(struct buffer *out, struct bytes section)
{
    encode_varint(out, section.size);
    buffer_append(out, section);
}
