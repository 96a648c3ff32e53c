#include "tests/storage/model.h"

#include "protocol/upload/prefix_hash.h"
#include "tests/support/trace.h"

#include <inttypes.h>

#define NAMES 3
#define LATE_SNAPSHOT_AFTER 20

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct script_event *)a)->ts, ((const struct script_event *)b)->ts);
}

static void add_event(struct script *script, size_t i)
{
    struct script_event *event = &script->events[i];
    *event = (struct script_event){.ts = 1000 + 10 * (int64_t)i, .name = i % NAMES};
    if (i % 2 == 0) {
        trace_add(&script->bytes, "seq:1 flags:2 ts:20 event{type:3 name_iid:%zu}",
                  event->name + 1);
    } else {
        event->ts -= 105;
        trace_add(&script->bytes, "seq:2 %s ts:%" PRId64 " event{type:3 track:1 name:'n%zu'}",
                  i % 8 == 1 ? "clock:200" : "", event->ts, event->name);
    }
    event->end = script->bytes.size;
}

void model_init(struct model *model)
{
    *model = (struct model){0};
    struct script *script = &model->script;
    trace_add(&script->bytes, "seq:1 flags:1 track{uuid:1 thread{pid:1 tid:2}}"
                              " defaults{clock:64 event{track:1}} interned{name{iid:1 text:'n0'}"
                              " name{iid:2 text:'n1'} name{iid:3 text:'n2'}}");
    trace_add(&script->bytes,
              "seq:1 snapshot{clock{id:6 ts:980} clock{id:64 ts:980 incremental:1}}");
    for (size_t i = 0; i < SCRIPT_EVENTS; i++) {
        add_event(script, i);
        if (i != LATE_SNAPSHOT_AFTER)
            continue;
        trace_add(&script->bytes, "seq:2 snapshot{clock{id:6 ts:990} clock{id:200 ts:990}}");
        for (size_t waiting = 1; waiting < i; waiting += 8)
            script->events[waiting].end = script->bytes.size;
    }
    qsort(script->events, SCRIPT_EVENTS, sizeof script->events[0], compare_times);
}

void model_free(struct model *model)
{
    buffer_free(&model->script.bytes);
    ARRAY_FREE(model->traces);
}

struct model_trace *model_find(const struct model *model, struct trace_id id)
{
    ARRAY_EACH (trace, model->traces)
        if (bytes_equal(trace_id_bytes(&trace->id), trace_id_bytes(&id)))
            return trace;
    return NULL;
}

void model_acknowledge(struct model *model, uint64_t durable_ticket)
{
    ARRAY_EACH (trace, model->traces)
        if (trace->ticket <= durable_ticket)
            trace->acknowledged = trace->asked;
}

static void check_events(struct model *model, struct bytes ndjson, uint64_t size)
{
    for (size_t i = 0; i < SCRIPT_EVENTS; i++) {
        const struct script_event *event = &model->script.events[i];
        if (event->end > size)
            continue;
        const char *line = text_of(bytes_split(&ndjson, '\n'));
        REQUIRE(model,
                strstr(line, format("\"ts\":\"%" PRId64 "\"", event->ts)) &&
                    strstr(line, format("\"name\":\"n%zu\"", event->name)),
                "expected the event at %" PRId64 " in %" PRIu64 " bytes, and found: %s", event->ts,
                size, line);
    }
    REQUIRE(model, ndjson.size == 0, "there are events too many: %s", text_of(ndjson));
}

void model_check_download(struct model *model, struct download *download)
{
    struct buffer ndjson = {0};
    struct error error;
    bool ok = true;
    for (bool is_done = false; ok && !is_done;)
        ok = download_read(download, &ndjson, &is_done, &error);
    REQUIRE(model, ok, "a download failed: %s", error.message);
    check_events(model, buffer_bytes(&ndjson), download_subject(download)->bytes_received);
    download_close(download);
    buffer_free(&ndjson);
}

static void check_description(struct model *model, const struct model_trace *trace,
                              const StoredTrace *stored)
{
    const struct promise *least = &trace->acknowledged;
    const struct promise *most = &trace->asked;
    const bool is_finished = stored->state == TRACE_STATE__TRACE_COMPLETE;
    const int64_t edit = stored->settings->wall_offset_ns;
    struct prefix_hash hash = {0};
    struct bytes sent = buffer_bytes(&model->script.bytes);
    prefix_hash_add(&hash, bytes_take(&sent, stored->bytes_received));
    REQUIRE(model, !least->is_deleted, "a deleted trace returned");
    REQUIRE(model,
            least->offset <= stored->bytes_received && stored->bytes_received <= most->offset,
            "%" PRIu64 " bytes are stored of %" PRIu64 " acknowledged and %" PRIu64 " sent",
            stored->bytes_received, least->offset, most->offset);
    REQUIRE(model, stored->prefix_hash == prefix_hash_value(&hash), "other bytes are stored");
    REQUIRE(model, least->is_finished <= is_finished && is_finished <= most->is_finished,
            "a trace has the wrong state");
    REQUIRE(model, least->edit <= edit && edit <= most->edit, "an edit was lost");
}

/* Returns whether it should be listed. */
static bool check_trace(struct model *model, struct store *store, const struct model_trace *trace)
{
    const struct promise *promised = &trace->acknowledged;
    struct error error;
    StoredTrace *stored = store_describe(store, trace->id, &error);
    if (!stored) {
        REQUIRE(model,
                error.code == ERROR_NOT_FOUND && (trace->asked.is_deleted || promised->offset == 0),
                "a trace was lost: %s", error.message);
        return false;
    }
    check_description(model, trace, stored);
    const bool is_listed = stored->facts->packets > 0;
    MESSAGE_FREE(stored);
    const struct download_options options = {.format = DOWNLOAD_NDJSON};
    struct download *download =
        is_listed ? download_trace(store, trace->id, &options, &error) : NULL;
    REQUIRE(model, download || !is_listed, "a download was refused: %s", error.message);
    if (download)
        model_check_download(model, download);
    return is_listed;
}

void model_check_store(struct model *model, struct store *store)
{
    size_t expected = 0;
    ARRAY_EACH (trace, model->traces)
        expected += check_trace(model, store, trace);
    struct trace_list list = {0};
    struct error error;
    const bool ok =
        store_list(store, &(struct selection){0}, (struct list_cursor){0}, SIZE_MAX, &list, &error);
    REQUIRE(model, ok && list.traces.count == expected, "%zu traces are listed of %zu",
            list.traces.count, expected);
    for (size_t i = 0; i < list.traces.count; i++) {
        const struct bytes key = message_bytes(list.traces.items[i]->key);
        for (size_t j = 0; key.size > 0 && j < i; j++)
            REQUIRE(model, !bytes_equal(key, message_bytes(list.traces.items[j]->key)),
                    "one upload became two traces");
    }
    trace_list_free(&list);
}
