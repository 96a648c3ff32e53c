#include "storage/write/labels.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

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
        return FAIL(error, ERROR_LIMIT, "max_label_bytes: the source is longer than %zu bytes",
                    MAX_LABEL_BYTES);
    return (source[0] != 0 && is_utf8(source)) ||
           FAIL(error, ERROR_BAD_REQUEST, "the source must be UTF-8 text, and not empty");
}

static bool label_check(const struct label *label, struct error *error)
{
    const char *value = label->value ? label->value : "";
    if (strlen(label->key) + strlen(value) > MAX_LABEL_BYTES)
        return FAIL(error, ERROR_LIMIT, "max_label_bytes: a label is longer than %zu bytes",
                    MAX_LABEL_BYTES);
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
            return FAIL(error, ERROR_LIMIT, "max_labels: a trace may have %d labels", MAX_LABELS);
        StoredLabel *label = MESSAGE_NEW(StoredLabel, stored_label);
        message_set_string(&label->key, bytes_of(labels[i].key));
        message_set_string(&label->value, bytes_of(labels[i].value));
        MESSAGE_APPEND(settings, labels, label);
    }
    if (settings->n_labels > 1)
        qsort(settings->labels, settings->n_labels, sizeof(StoredLabel *), compare_keys);
    return true;
}
