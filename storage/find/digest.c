/* A digest is the names of processes, and then its rows in order of name. These are in parts, so
 * that a search for a name unpacks only one: each is its first and last names, and then the rows'
 * kinds and their numbers. Everything but those two names is in zstd frames. */
#include "storage/find/digest.h"

#include "protocol/base/compress.h"
#include "protocol/wire/encoder.h"

#define ROWS_PER_PART 512

enum kind_field {
    KIND_NAME = 1,
    KIND_CATEGORY,
    KIND_PID,
    KIND_PROCESS, /* where its name is, which may be a long command line */
    KIND_MACHINE
};

struct digest_maker {
    struct slice_sink sink;
    struct scan *scan;
    size_t memory_limit; /* of the rows */
    struct distributions rows;
    ARRAY(int64_t) longest_times; /* of each row */
    struct buffer kind;
    struct buffer processes;
    MAP(size_t) process_offsets; /* by machine and pid */
};

static inline uint64_t take_number(struct bytes *numbers)
{
    uint64_t number = 0;
    scan_varint(numbers, &number);
    return number;
}

static void put_sized(struct buffer *out, struct bytes bytes)
{
    encode_varint(out, bytes.size);
    buffer_append(out, bytes);
}

static struct bytes take_sized(struct bytes *bytes)
{
    return bytes_take(bytes, take_number(bytes));
}

static size_t place_process(struct digest_maker *maker, const struct event *slice)
{
    const size_t known = MAP_COUNT(maker->process_offsets);
    size_t *offset = MAP_AT(maker->process_offsets, KEY(slice->machine, slice->pid));
    if (MAP_COUNT(maker->process_offsets) > known) {
        *offset = maker->processes.size;
        put_sized(&maker->processes, slice->process);
    }
    return *offset;
}

static void write_kind(struct digest_maker *maker, const struct event *slice)
{
    struct buffer *out = &maker->kind;
    out->size = 0;
    if (slice->name.data)
        encode_bytes(out, KIND_NAME, slice->name);
    ARRAY_EACH (category, slice->categories)
        encode_bytes(out, KIND_CATEGORY, *category);
    if (slice->has_pid)
        encode_int(out, KIND_PID, slice->pid);
    if (slice->process.data)
        encode_uint(out, KIND_PROCESS, place_process(maker, slice));
    if (slice->machine != 0)
        encode_uint(out, KIND_MACHINE, slice->machine);
}

static void read_kind(struct bytes kind, struct bytes processes, struct event *slice)
{
    slice->name = slice->process = (struct bytes){0};
    slice->categories.count = slice->machine = 0;
    slice->has_pid = false;
    for (struct field field; scan_field(&kind, &field);) {
        if (field.number == KIND_NAME) {
            slice->name = field.bytes;
        } else if (field.number == KIND_CATEGORY) {
            ARRAY_PUSH(slice->categories, field.bytes);
        } else if (field.number == KIND_PID) {
            slice->has_pid = true;
            slice->pid = (int64_t)field.value;
        } else if (field.number == KIND_PROCESS) {
            bytes_take(&processes, field.value);
            slice->process = take_sized(&processes);
        } else {
            slice->machine = (uint32_t)field.value;
        }
    }
}

static void add_slice(struct slice_sink *sink, struct scan *scan, const struct event *slice)
{
    (void)scan;
    struct digest_maker *maker = CONTAINER_OF(sink, struct digest_maker, sink);
    write_kind(maker, slice);
    const uint32_t row = distributions_row(&maker->rows, buffer_bytes(&maker->kind));
    if (row == maker->longest_times.count)
        ARRAY_PUSH(maker->longest_times, 0);
    if (distributions_add_sums(&maker->rows, row, sums_of(slice->duration)))
        maker->longest_times.items[row] = slice->time;
    const struct cell cell = {row, bucket_of(slice->duration), 1};
    distributions_add_cell(&maker->rows, cell);
}

struct digest_maker *digest_maker_new(struct snapshot *snapshot)
{
    const struct scan_options whole = {.window = WHOLE_TRACE};
    struct digest_maker *maker = NEW(struct digest_maker);
    maker->sink.add = add_slice;
    maker->memory_limit = READ_SHARE(snapshot->store) / 8;
    maker->scan = scan_new(snapshot, whole, &maker->sink);
    return maker;
}

/* Each number is a difference from another, so that a row of one slice is mostly zeroes. */
static void write_numbers(const struct distribution *row, int64_t time_step, struct buffer *cells,
                          struct buffer *out)
{
    cells->size = 0;
    uint32_t bucket = bucket_of(row->sums.min);
    for (const struct cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
        encode_varint(cells, cell->bucket - bucket);
        encode_varint(cells, cell->count);
        bucket = cell->bucket;
    }
    encode_varint(out, zigzag_encode(time_step));
    encode_varint(out, (uint64_t)row->sums.max);
    encode_varint(out, (uint64_t)(row->sums.max - row->sums.min));
    encode_varint(out, (uint64_t)(row->sums.total - row->sums.max));
    encode_varint(out, row->sums.count);
    put_sized(out, buffer_bytes(cells));
}

struct named_row {
    struct bytes name;
    size_t row;
};

static int compare_names(const void *a, const void *b)
{
    const struct named_row *x = a;
    const struct named_row *y = b;
    const int by_name = compare_bytes(x->name, y->name);
    return by_name != 0 ? by_name : COMPARE(x->row, y->row);
}

static void put_frame(struct buffer *out, struct bytes plain)
{
    struct buffer frame = {0};
    compress_frame(plain, COMPRESS_NORMAL, &frame);
    put_sized(out, buffer_bytes(&frame));
    buffer_free(&frame);
}

static void write_part(struct digest_maker *maker, const struct named_row *rows, size_t count,
                       struct buffer *digest)
{
    struct buffer kinds = {0};
    struct buffer numbers = {0};
    int64_t previous = 0;
    for (const struct named_row *named = rows; named < rows + count; named++) {
        const struct distribution *row = &maker->rows.rows.values[named->row];
        const int64_t time = maker->longest_times.items[named->row];
        put_sized(&kinds, distribution_key(&maker->rows, row));
        write_numbers(row, wrapping_sub(time, previous), &maker->kind, &numbers);
        previous = time;
    }
    put_sized(digest, rows[0].name);
    put_sized(digest, rows[count - 1].name);
    put_frame(digest, buffer_bytes(&kinds));
    put_frame(digest, buffer_bytes(&numbers));
    buffer_free(&kinds);
    buffer_free(&numbers);
}

static void write_digest(struct digest_maker *maker, struct buffer *digest)
{
    ARRAY(struct named_row) rows = {0};
    distributions_finish(&maker->rows);
    MAP_EACH (row, maker->rows.rows) {
        const struct bytes name = scan_find(distribution_key(&maker->rows, row), KIND_NAME).bytes;
        ARRAY_PUSH(rows, (struct named_row){name, rows.count});
    }
    ARRAY_SORT(rows, compare_names);
    put_frame(digest, buffer_bytes(&maker->processes));
    for (size_t at = 0; at < rows.count; at += ROWS_PER_PART)
        write_part(maker, rows.items + at, MIN(rows.count - at, ROWS_PER_PART), digest);
    ARRAY_FREE(rows);
}

bool digest_maker_step(struct digest_maker *maker, struct buffer *digest, bool *is_done,
                       struct error *error)
{
    if (!scan_step(maker->scan, is_done, error))
        return false;
    digest->size = 0;
    if (distributions_memory(&maker->rows) > maker->memory_limit)
        *is_done = true;
    else if (*is_done)
        write_digest(maker, digest);
    return true;
}

const StoredTrace *digest_maker_trace(const struct digest_maker *maker)
{
    return scan_trace(maker->scan);
}

size_t digest_maker_memory(const struct digest_maker *maker)
{
    return scan_memory(maker->scan) + distributions_memory(&maker->rows);
}

void digest_maker_free(struct digest_maker *maker)
{
    if (!maker)
        return;
    scan_free(maker->scan);
    distributions_free(&maker->rows);
    ARRAY_FREE(maker->longest_times);
    buffer_free(&maker->kind);
    buffer_free(&maker->processes);
    MAP_FREE(maker->process_offsets);
    free(maker);
}

/* A digest is either this process's own, or has passed a checksum. */
static struct bytes unpack(struct bytes frame, struct buffer *plain)
{
    plain->size = 0;
    if (!decompress_frame(frame, SIZE_MAX, plain))
        abort();
    return buffer_bytes(plain);
}

void digest_open(struct digest_reader *reader, struct bytes digest)
{
    unpack(take_sized(&digest), &reader->processes);
    reader->parts = digest;
    reader->row.longest.type = EVENT_COMPLETE;
    digest_rewind(reader);
}

void digest_rewind(struct digest_reader *reader)
{
    reader->next_parts = reader->parts;
    reader->numbers.size = 0;
}

static bool open_part(struct digest_reader *reader, const struct globs *names)
{
    while (reader->next_parts.size > 0) {
        const struct bytes first = take_sized(&reader->next_parts);
        const struct bytes last = take_sized(&reader->next_parts);
        const struct bytes kinds = take_sized(&reader->next_parts);
        const struct bytes numbers = take_sized(&reader->next_parts);
        if (globs_may_pass_between(names, first, last)) {
            reader->kinds = unpack(kinds, &reader->plain_kinds);
            reader->numbers = unpack(numbers, &reader->plain_numbers);
            reader->row.longest.time = 0;
            return true;
        }
    }
    return false;
}

struct digest_row *digest_next(struct digest_reader *reader, const struct filter *filter)
{
    struct digest_row *row = &reader->row;
    struct bytes *numbers = &reader->numbers;
    while (numbers->size > 0 || open_part(reader, &filter->names)) {
        row->longest.time = wrapping_add(row->longest.time, zigzag_decode(take_number(numbers)));
        row->longest.duration = row->sums.max = (int64_t)take_number(numbers);
        row->sums.min = row->sums.max - (int64_t)take_number(numbers);
        row->sums.total = row->sums.max + (int64_t)take_number(numbers);
        row->sums.count = take_number(numbers);
        read_kind(take_sized(&reader->kinds), buffer_bytes(&reader->processes), &row->longest);
        row->cells = take_sized(numbers);
        if (filter_passes(filter, &row->longest)) {
            row->bucket = bucket_of(row->sums.min);
            return row;
        }
    }
    return NULL;
}

bool digest_next_cell(struct digest_row *row, struct cell *cell)
{
    if (row->cells.size == 0)
        return false;
    cell->bucket = row->bucket += (uint32_t)take_number(&row->cells);
    cell->count = take_number(&row->cells);
    return true;
}

void digest_reader_free(struct digest_reader *reader)
{
    event_free(&reader->row.longest);
    buffer_free(&reader->processes);
    buffer_free(&reader->plain_kinds);
    buffer_free(&reader->plain_numbers);
}
