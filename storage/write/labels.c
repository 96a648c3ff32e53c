#include "storage/write/labels.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/events/directory.h"
#include "protocol/events/trigger.h"
#include "protocol/import/json/tokens.h"
#include "protocol/wire/perfetto.h"

enum {
    PACKET_TRACE_CONFIG = 33,
    CONFIG_SESSION_NAME = 22,
    CHROME_APP_VERSION = 6,
    METADATA_STRING = 2
};

static bool is_utf8(const char *text)
{
    for (struct bytes rest = bytes_of(text); rest.size > 0;)
        if (bytes_take(&rest, text_character_size(rest)).size == 0)
            return false;
    return true;
}

bool source_check(const char *source, struct error *error)
{
    if (strlen(source) > MAX_LABEL_BYTES)
        return FAIL_AT(LIMIT_LABEL_BYTES, error, ERROR_LIMIT,
                       "max_label_bytes: the source is longer than %zu bytes", MAX_LABEL_BYTES);
    return (source[0] != 0 && is_utf8(source)) ||
           FAIL(error, ERROR_BAD_REQUEST, "the source must be UTF-8 text, and not empty");
}

static bool label_check(const struct label *label, struct error *error)
{
    const char *value = label->value ? label->value : "";
    if (strlen(label->key) + strlen(value) > MAX_LABEL_BYTES)
        return FAIL_AT(LIMIT_LABEL_BYTES, error, ERROR_LIMIT,
                       "max_label_bytes: a label is longer than %zu bytes", MAX_LABEL_BYTES);
    if (label->key[0] == 0 || strchr(label->key, '='))
        return FAIL(error, ERROR_BAD_REQUEST, "a label's key must not be empty or hold '='");
    return (is_utf8(label->key) && is_utf8(value)) ||
           FAIL(error, ERROR_BAD_REQUEST, "a label must be UTF-8 text");
}

static void remove_label(TraceSettings *settings, const char *key)
{
    for (size_t i = 0; i < settings->n_labels; i++) {
        if (strcmp(settings->labels[i]->key, key) == 0) {
            MESSAGE_FREE(settings->labels[i]);
            MESSAGE_REMOVE(settings, labels, i);
            return;
        }
    }
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(StoredLabel *const *)a)->key, (*(StoredLabel *const *)b)->key);
}

bool labels_change(TraceSettings *settings, const struct label *labels, size_t count,
                   struct error *error)
{
    for (size_t i = 0; i < count; i++) { /* removals first, so that they make room */
        if (!label_check(&labels[i], error))
            return false;
        remove_label(settings, labels[i].key);
    }
    for (size_t i = 0; i < count; i++) {
        remove_label(settings, labels[i].key);
        if (!labels[i].value)
            continue;
        if (settings->n_labels == MAX_LABELS)
            return FAIL_AT(LIMIT_LABELS, error, ERROR_LIMIT,
                           "max_labels: a trace may have %d labels", MAX_LABELS);
        StoredLabel *label = MESSAGE_NEW(StoredLabel, stored_label);
        message_set_string(&label->key, bytes_of(labels[i].key));
        message_set_string(&label->value, bytes_of(labels[i].value));
        MESSAGE_APPEND(settings, labels, label);
    }
    if (settings->n_labels > 1)
        qsort(settings->labels, settings->n_labels, sizeof(StoredLabel *), compare_keys);
    return true;
}

const char *label_value(const TraceSettings *settings, const char *key)
{
    for (size_t i = 0; i < settings->n_labels; i++)
        if (strcmp(settings->labels[i]->key, key) == 0)
            return settings->labels[i]->value;
    return NULL;
}

/* A value that would be refused from a user is left out. */
static void offer(TraceSettings *settings, const char *key, struct bytes value)
{
    if (value.size == 0 || value.size > MAX_LABEL_BYTES || label_value(settings, key))
        return;
    char *text = string_copy(value);
    const struct label label = {key, text};
    struct error ignored;
    labels_change(settings, &label, 1, &ignored);
    free(text);
}

static void offer_member(TraceSettings *settings, const char *key, struct bytes json,
                         const char *member)
{
    struct tokens tokens = {0};
    if (tokens_read(&tokens, &json) == READ_WHOLE)
        offer(settings, key, token_text(token_member(tokens.list.items, member)));
    json_tokens_free(&tokens);
}

/* Chrome's own metadata, or the top-level keys of a JSON file. */
static void learn_from_metadata(TraceSettings *settings, struct bytes bundle)
{
    for (struct field entry; scan_next(&bundle, CHROME_METADATA, &entry);) {
        const struct bytes name = scan_find(entry.bytes, METADATA_NAME).bytes;
        const struct bytes json = scan_find(entry.bytes, METADATA_JSON).bytes;
        if (bytes_equal(name, BYTES("product-version")))
            offer(settings, "chrome_version", scan_find(entry.bytes, METADATA_STRING).bytes);
        else if (bytes_equal(name, BYTES("metadata")))
            offer_member(settings, "chrome_version", json, "product-version");
        else if (bytes_equal(name, BYTES("distributedInfo")))
            offer_member(settings, "rank", json, "rank");
    }
}

bool labels_learn(TraceSettings *settings, const struct record *record)
{
    if (record->machine != 0 || (record->kind != RECORD_METADATA && record->kind != RECORD_PAYLOAD))
        return false;
    const size_t known = settings->n_labels;
    const struct field payload = record_payload(record);
    if (payload.number == PACKET_SYSTEM_INFO) {
        const struct bytes utsname = scan_find(payload.bytes, SYSTEM_UTSNAME).bytes;
        offer(settings, "build_fingerprint", scan_find(payload.bytes, SYSTEM_FINGERPRINT).bytes);
        offer(settings, "kernel_release", scan_find(utsname, UTSNAME_RELEASE).bytes);
        offer(settings, "arch", scan_find(utsname, UTSNAME_MACHINE).bytes);
    } else if (payload.number == PACKET_TRACE_CONFIG) {
        offer(settings, "session_name", scan_find(payload.bytes, CONFIG_SESSION_NAME).bytes);
    } else if (payload.number == PACKET_CHROME_METADATA) {
        offer(settings, "chrome_version", scan_find(payload.bytes, CHROME_APP_VERSION).bytes);
    } else if (payload.number == PACKET_CHROME_EVENTS) {
        learn_from_metadata(settings, payload.bytes);
    } else {
        offer(settings, "trigger_name", record_trigger(record));
    }
    return settings->n_labels > known;
}
