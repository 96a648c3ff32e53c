#include "storage/find/hits.h"

#include "protocol/output/json_event.h"
#include "protocol/output/json_text.h"
#include "storage/read/wall_time.h"

#include <inttypes.h>
#include <xxhash.h>

struct hit {
    struct heap_node node;
    struct buffer json;
};

static struct heap_node merit_of(int64_t duration, size_t trace_number, int64_t time)
{
    return (struct heap_node){duration, UINT64_MAX - trace_number,
                              (uint64_t)INT64_MAX - (uint64_t)time};
}

static const struct heap_node *worst_if_full(const struct hits *hits)
{
    return hits->heap.nodes.count == hits->options->limit ? heap_top(&hits->heap) : NULL;
}

int64_t hits_threshold(const struct hits *hits)
{
    const struct heap_node *worst = worst_if_full(hits);
    return worst ? worst->time : hits->options->min_duration_ns;
}

bool hits_would_take(const struct hits *hits, int64_t duration, size_t trace_number)
{
    const struct heap_node *worst = worst_if_full(hits);
    const struct heap_node best = merit_of(duration, trace_number, INT64_MIN);
    return worst ? heap_precedes(worst, &best) : duration >= hits->options->min_duration_ns;
}

/* No slice of the row but its longest is longer than this. */
static int64_t bound_second(struct digest_row *row)
{
    struct cell cell = {0};
    int64_t below = -1; /* the bucket before the last */
    for (int64_t last = -1; digest_next_cell(row, &cell); last = cell.bucket)
        below = last;
    return cell.count > 1 ? row->sums.max : below >= 0 ? bucket_edge((uint32_t)below) : -1;
}

struct prospect hits_foresee(const struct hits *hits, struct digest_reader *reader)
{
    struct prospect prospect = {.longest = -1, .others = -1};
    for (struct digest_row *row; (row = digest_next(reader, hits->options->filter)) != NULL;) {
        if (row->sums.max <= prospect.longest) {
            prospect.others = MAX(prospect.others, row->sums.max);
            continue;
        }
        const int64_t second = bound_second(row);
        prospect =
            (struct prospect){row->sums.max, row->longest.time, MAX(prospect.longest, second)};
    }
    return prospect;
}

/* Where the end repeats an argument of the begin, its value counts. */
static void write_arguments(const struct token *arguments, struct buffer *out)
{
    MAP(const struct token *) names = {0};
    EACH_MEMBER (name, arguments) {
        const XXH128_hash_t hash = XXH3_128bits(name->text.data, name->text.size);
        *MAP_AT(names, KEY(hash.high64, hash.low64)) = name;
    }
    if (MAP_COUNT(names) == 0)
        return;
    buffer_append(out, BYTES("\"args\":{"));
    MAP_EACH (name, names) {
        json_write_key(out, (*name)->text);
        token_write(*name + 1, out);
        buffer_append_byte(out, ',');
    }
    json_close(out, '}');
    buffer_append_byte(out, ',');
    MAP_FREE(names);
}

void hit_write(const StoredTrace *trace, const struct event *slice, const struct token *arguments,
               int64_t pad_ns, struct buffer *out)
{
    struct event bare = *slice;
    bare.track_event = bare.frame = bare.message = (struct bytes){0};
    bare.fields = NULL;
    bare.phase = 0;
    const struct trace_id id = trace_id_of(trace->id);
    struct json_origin origin;
    json_origin_init(&origin, trace_id_format(id).text, trace->source,
                     wall_offset_at(trace, slice->time).offset_ns);
    json_write_event(&origin, &bare, out);
    json_origin_free(&origin);
    out->data[out->size - 1] = ','; /* opens the object again */
    write_arguments(arguments, out);
    const int64_t last = saturating_add(saturating_add(slice->time, slice->duration), pad_ns);
    buffer_printf(out, "\"url\":\"/v1/traces/%s/download?from=%" PRId64 "&to=%" PRId64 "\"}",
                  trace_id_format(id).text, saturating_sub(slice->time, pad_ns),
                  saturating_add(last, 1));
}

void hits_add(struct hits *hits, struct scan *scan, size_t trace_number, const struct event *slice)
{
    const struct heap_node merit = merit_of(slice->duration, trace_number, slice->time);
    const struct heap_node *worst = worst_if_full(hits);
    if (worst && !heap_precedes(worst, &merit))
        return;
    struct hit *hit =
        worst ? CONTAINER_OF(heap_top(&hits->heap), struct hit, node) : NEW(struct hit);
    hits->memory -= hit->json.capacity;
    hit->node = merit;
    hit->json.size = 0;
    hit_write(scan_trace(scan), slice, scan_arguments(scan), hits->options->pad_ns, &hit->json);
    hits->memory += hit->json.capacity;
    if (worst)
        heap_top_changed(&hits->heap);
    else
        heap_push(&hits->heap, &hit->node);
}

static void hit_free(struct hit *hit)
{
    buffer_free(&hit->json);
    free(hit);
}

void hits_write(struct hits *hits, struct buffer *out)
{
    ARRAY(struct hit *) worst_first = {0};
    for (; heap_top(&hits->heap); heap_pop(&hits->heap))
        ARRAY_PUSH(worst_first, CONTAINER_OF(heap_top(&hits->heap), struct hit, node));
    buffer_append(out, BYTES("\"hits\":["));
    for (size_t i = worst_first.count; i-- > 0;) {
        buffer_append(out, buffer_bytes(&worst_first.items[i]->json));
        buffer_append_byte(out, ',');
        hit_free(worst_first.items[i]);
    }
    json_close(out, ']');
    buffer_append_byte(out, ',');
    ARRAY_FREE(worst_first);
}

void hits_free(struct hits *hits)
{
    ARRAY_EACH (node, hits->heap.nodes)
        hit_free(CONTAINER_OF(*node, struct hit, node));
    heap_free(&hits->heap);
}
