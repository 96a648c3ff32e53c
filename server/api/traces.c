/* Listing, showing, editing and deleting traces. The static functions run on a worker. */
#include "protocol/base/text.h"
#include "server/api/call.h"
#include "server/describe.h"

static bool list(struct call *call, json_t **reply, struct error *error)
{
    const struct query *query = &call->query;
    struct trace_list page = {0};
    if (!store_list(call->api->store, &query->selection, query->cursor, query->limit, &page, error))
        return false;
    json_t *traces = json_array();
    ARRAY_EACH (trace, page.traces)
        json_array_append_new(traces, describe_trace(*trace));
    struct buffer next = {0};
    cursor_append(&next, page.next);
    *reply = json_pack("{so ss?}", "traces", traces, "next",
                       page.has_more ? buffer_string(&next) : NULL);
    buffer_free(&next);
    trace_list_free(&page);
    return true;
}

static bool show(struct call *call, json_t **reply, struct error *error)
{
    StoredTrace *trace = store_describe(call->api->store, call->id, error);
    if (!trace)
        return false;
    *reply = describe_trace(trace);
    MESSAGE_FREE(trace);
    return true;
}

/* The edit owns its array of labels, whose strings are borrowed from `object`. */
static bool read_labels(json_t *object, struct trace_edit *edit, struct error *error)
{
    if (!json_is_object(object))
        return FAIL(error, ERROR_BAD_REQUEST, "\"labels\" must be an object");
    struct label *labels = memory_zeroed(json_object_size(object), sizeof *labels);
    edit->labels = labels;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (!json_is_string(value) && !json_is_null(value))
            return FAIL(error, ERROR_BAD_REQUEST,
                        "in \"labels\", \"%.100s\" must be a string, or null to remove it", key);
        labels[edit->label_count++] = (struct label){key, json_string_value(value)};
    }
    return true;
}

static bool read_wall_offset(const json_t *value, struct trace_edit *edit, struct error *error)
{
    edit->wall_offset = json_is_null(value) ? EDIT_UNSET : EDIT_SET;
    edit->wall_offset_ns = json_integer_value(value);
    return json_is_null(value) || json_is_integer(value) ||
           (json_is_string(value) &&
            text_parse_signed(bytes_of(json_string_value(value)), &edit->wall_offset_ns)) ||
           FAIL(error, ERROR_BAD_REQUEST, "\"wall_offset_ns\" must be a decimal string, or null");
}

static bool read_field(const char *name, json_t *value, struct trace_edit *edit,
                       struct error *error)
{
    if (strcmp(name, "labels") == 0)
        return read_labels(value, edit, error);
    if (strcmp(name, "wall_offset_ns") == 0)
        return read_wall_offset(value, edit, error);
    if (strcmp(name, "keep") != 0)
        return FAIL(error, ERROR_BAD_REQUEST,
                    "unknown field \"%.100s\": an edit takes labels, wall_offset_ns, keep", name);
    edit->keep = json_is_true(value) ? EDIT_SET : EDIT_UNSET;
    return json_is_boolean(value) ||
           FAIL(error, ERROR_BAD_REQUEST, "\"keep\" must be true or false");
}

static bool read_edit(json_t *body, struct trace_edit *edit, struct error *error)
{
    if (!json_is_object(body))
        return FAIL(error, ERROR_BAD_REQUEST, "the body must be a JSON object");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(body, name, value)
    {
        if (!read_field(name, value, edit, error))
            return false;
    }
    return true;
}

static bool apply_edit(struct call *call, json_t **reply, struct error *error)
{
    json_t *body = call_json_body(call, error);
    if (!body)
        return false;
    struct trace_edit edit = {0};
    const bool ok = read_edit(body, &edit, error) &&
                    store_edit(call->api->store, call->id, &edit, &call->wait.ticket, error);
    free((struct label *)edit.labels);
    json_decref(body);
    return ok && show(call, reply, error);
}

static bool delete_trace(struct call *call, json_t **reply, struct error *error)
{
    *reply = NULL;
    return store_delete(call->api->store, call->id, &call->wait.ticket, error);
}

void handle_list(struct call *call)
{
    call_run(call, list);
}

void handle_show(struct call *call)
{
    call_run(call, show);
}

void handle_edit(struct call *call)
{
    call_run(call, apply_edit);
}

void handle_delete(struct call *call)
{
    call_run(call, delete_trace);
}
