/* A URL's query, on to the catalog, and the spellings of times and sizes. */
#include "server/api/query.h"
#include "protocol/base/timespec.h"
#include "tests/fuzz/bench.h"

void fuzz_seeds(void (*add)(struct bytes seed))
{
    add(BYTES("source=a%2A[!b]&label=k=v&label=k=w&state=open&limit=5&since=-1.5h"));
    add(BYTES("id=00112233445566778899aabb&until=2026-01-02T03:04:05.678+01:00"));
    add(BYTES("cursor=17-00112233445566778899aabb&name_by=label:k&align=start&clock=device"));
    add(BYTES(
        "format=ndjson&intern=0&from=2.5s&to=-30ms&name=!x*&category=c&pid=3&min_level=warn"));
    add(BYTES("min_dur=1ms&arg=a.b=!c&group_by=name,label:k&group_by=arg:x&over=5&sort=p90:asc"));
    add(BYTES("2024-02-29T23:59:60Z"));
    add(BYTES("1.25GiB"));
    add(BYTES("7d"));
}

static void check_quantity(struct bytes text, bool (*parse)(struct bytes, int64_t *),
                           void (*append)(struct buffer *, int64_t))
{
    int64_t value = 0;
    int64_t again = 0;
    if (!parse(text, &value))
        return;
    struct buffer *spelled = scope_buffer();
    append(spelled, value);
    assert_true(parse(buffer_bytes(spelled), &again));
    assert_int_equal(again, value);
}

void fuzz_one(struct bytes input)
{
    int64_t ns = 0;
    parse_wall_time(input, &ns);
    check_quantity(input, parse_duration, append_duration);
    check_quantity(input, parse_size, append_size);

    struct query query;
    struct trace_list list = {0};
    struct error error;
    if (query_parse(&query, input, ~(unsigned)UPLOAD_PARAMETERS, &error) &&
        !store_list(bench_reused()->store, &query.selection, query.cursor, query.limit, &list,
                    &error))
        STOP("%s", error.message);
    query_free(&query);
    query_parse(&query, input, UPLOAD_PARAMETERS, &error);
    query_free(&query);
}
