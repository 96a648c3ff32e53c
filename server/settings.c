#include "server/settings.h"

#include "protocol/base/text.h"
#include "protocol/base/timespec.h"
#include "server/net/address.h"

#include <stddef.h>

/* How a value is spelled: as a number, as one of some words, or else as text. */
struct spelling {
    const char *placeholder;
    const char *expected;
    bool (*parse)(struct bytes text, int64_t *value);
    void (*append)(struct buffer *out, int64_t value);
    const char *words[4];
    bool (*is_valid)(struct bytes text);
};

static bool is_web_address(struct bytes text)
{
    return (bytes_start_with(text, BYTES("https://")) ||
            bytes_start_with(text, BYTES("http://"))) &&
           !memchr(text.data, ' ', text.size);
}

static bool is_subnet_list(struct bytes text)
{
    struct subnets subnets = {0};
    const bool ok = subnets_parse(text, &subnets);
    ARRAY_FREE(subnets.list);
    return ok;
}

static const struct spelling
    a_size = {"SIZE", "a size such as 512MiB or 2GB", .parse = parse_size, .append = append_size},
    a_time = {"TIME", "a duration such as 30s or 7d", .parse = parse_duration,
              .append = append_duration},
    a_count = {"N", "a whole number", .parse = text_parse_signed, .append = text_append_signed},
    a_switch = {"", "true or false", .words = {"false", "true"}},
    a_format = {"FORMAT", "text or json", .words = {"text", "json"}},
    a_level = {"LEVEL", "info, warning or error", .words = {"info", "warning", "error"}},
    a_folder = {.placeholder = "DIR"}, a_file = {.placeholder = "FILE"},
    an_address = {"HOST:PORT", "HOST:PORT, such as 127.0.0.1:7740", .is_valid = address_is_spelled},
    a_store = {.placeholder = "s3://BUCKET/PREFIX"}, a_name = {.placeholder = "NAME"},
    a_url = {"URL", "an http:// or https:// URL", .is_valid = is_web_address},
    some_subnets = {"LIST", "a list of networks such as 10.1.0.0/16,fd00::/8",
                    .is_valid = is_subnet_list};

#define FIELD(name) offsetof(struct settings, name)

static const struct setting {
    const char *name;
    size_t offset;
    const struct spelling *spelling;
    int64_t least; /* a setting whose least is 0 can be "off", unless it is one of some words */
    const char *help;
} table[] = {
    {"data", FIELD(data), &a_folder, 1, "where traces are stored"},
    {"listen", FIELD(listen), &an_address, 1, "where to listen; port 0 picks a free one"},
    {"memory", FIELD(memory_bytes), &a_size, 16 * MIB, "the memory budget"},
    {"block-bytes", FIELD(block_bytes), &a_size, 1,
     "a trace's buffers become a block at this size"},
    {"checkpoint-interval", FIELD(checkpoint_ns), &a_time, NS_PER_MS,
     "the longest that the journal waits to be cut"},
    {"compact-interval", FIELD(compact_ns), &a_time, NS_PER_MS,
     "how often compaction and retention run"},
    {"disk-reserve", FIELD(reserve_bytes), &a_size, 0, "uploads pause when less than this is free"},
    {"retain-age", FIELD(retain_ns), &a_time, 0, "delete traces older than this"},
    {"retain-bytes", FIELD(retain_bytes), &a_size, 0, "delete the oldest traces beyond this total"},
    {"idle-timeout", FIELD(idle_ns), &a_time, NS_PER_S,
     "end an upload that is silent for this long"},
    {"store", FIELD(store), &a_store, 0, "be one node of several on this bucket"},
    {"store-endpoint", FIELD(store_endpoint), &a_url, 0, "in place of $AWS_ENDPOINT_URL"},
    {"store-region", FIELD(store_region), &a_name, 0, "in place of $AWS_REGION"},
    {"store-credentials", FIELD(store_credentials), &a_file, 0,
     "in place of $AWS_ACCESS_KEY_ID and the rest"},
    {"keeper", FIELD(is_keeper), &a_switch, 0,
     "this node applies retention, and tends departed nodes' packs"},
    {"follow-interval", FIELD(follow_ns), &a_time, 10 * NS_PER_MS,
     "how often an idle node reads the others' logs"},
    {"grace-period", FIELD(grace_ns), &a_time, 100 * NS_PER_MS,
     "how long replaced packs stay, and a node may be silent"},
    {"cache-size", FIELD(cache_bytes), &a_size, 0, "of a node's local copies from the bucket"},
    {"tls-cert", FIELD(tls_cert), &a_file, 0, "the certificate chain, as PEM"},
    {"tls-key", FIELD(tls_key), &a_file, 0, "its private key, unless that file has it too"},
    {"allow-plaintext", FIELD(allows_plaintext), &a_switch, 0,
     "a proxy or a private network does the job of TLS"},
    {"bare-networks", FIELD(bare_networks), &some_subnets, 0,
     "who may send bare traces, with no token or TLS"},
    {"source-connections", FIELD(source_connections), &a_count, 0,
     "the most uploads at once from one source"},
    {"source-rate", FIELD(source_rate), &a_size, 0, "the most bytes a second from one source"},
    {"token-connections", FIELD(token_connections), &a_count, 0,
     "the most uploads and requests at once with one token"},
    {"token-rate", FIELD(token_rate), &a_size, 0, "the most bytes a second with one token"},
    {"log-format", FIELD(log_format), &a_format, 0, "text or json"},
    {"log-level", FIELD(log_level), &a_level, 0, "info, warning or error"},
    {"perfetto-ui", FIELD(perfetto_ui), &a_url, 1, "where the web page opens traces"},
};

_Static_assert(COUNT_OF(table) <= MAX_SETTINGS, "each setting has an origin");

struct settings settings_defaults(void)
{
    const struct store_options store = STORE_DEFAULTS;
    return (struct settings){
        .data = "./tracewell-data",
        .listen = "127.0.0.1:7740",
        .memory_bytes = 1024 * MIB,
        .block_bytes = (int64_t)store.block_bytes,
        .checkpoint_ns = store.checkpoint_ns,
        .compact_ns = store.compact_ns,
        .reserve_bytes = (int64_t)store.reserve_bytes,
        .idle_ns = NS_PER_S * 3600 * 24,
        .follow_ns = store.node.follow_ns,
        .grace_ns = store.node.grace_ns,
        .cache_bytes = (int64_t)store.node.cache_bytes,
        .source_connections = 1000,
        .perfetto_ui = "https://ui.perfetto.dev",
    };
}

void settings_free(struct settings *settings)
{
    ARRAY_EACH (string, settings->strings)
        free(*string);
    ARRAY_FREE(settings->strings);
}

static const char **text_of(const struct settings *settings, const struct setting *setting)
{
    return (const char **)((const char *)settings + setting->offset);
}

static int64_t *number_of(const struct settings *settings, const struct setting *setting)
{
    return (int64_t *)((const char *)settings + setting->offset);
}

static const char *keep(struct settings *settings, struct bytes text)
{
    ARRAY_PUSH(settings->strings, string_copy(text));
    return ARRAY_LAST(settings->strings);
}

static bool parse_value(struct settings *settings, const struct setting *setting,
                        struct bytes value)
{
    const struct spelling *spelling = setting->spelling;
    const bool is_off = setting->least == 0 && bytes_equal(value, BYTES("off"));
    if (spelling->parse) {
        *number_of(settings, setting) = 0;
        return is_off || spelling->parse(value, number_of(settings, setting));
    }
    if (!spelling->words[0]) {
        *text_of(settings, setting) = is_off ? NULL : keep(settings, value);
        return is_off || !spelling->is_valid || spelling->is_valid(value);
    }
    int64_t *index = number_of(settings, setting);
    for (*index = 0; spelling->words[*index]; ++*index)
        if (bytes_equal(value, bytes_of(spelling->words[*index])))
            return true;
    return false;
}

static bool set(struct settings *settings, const struct setting *setting, struct bytes value,
                struct error *error)
{
    if (value.size == 0)
        return FAIL(error, ERROR_BAD_REQUEST, "a value is missing");
    if (!parse_value(settings, setting, value))
        return FAIL(error, ERROR_BAD_REQUEST, "\"%.*s\" is not %s", (int)MIN(value.size, 100),
                    (const char *)value.data, setting->spelling->expected);
    if (!setting->spelling->parse || *number_of(settings, setting) >= setting->least)
        return true;
    struct buffer least = {0};
    setting->spelling->append(&least, setting->least);
    error_set(error, ERROR_BAD_REQUEST, "it must be at least %s", buffer_string(&least));
    buffer_free(&least);
    return false;
}

static const struct setting *find(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (bytes_equal(bytes_of(table[i].name), name))
            return &table[i];
    return NULL;
}

bool settings_set(struct settings *settings, struct bytes name, struct bytes value,
                  const char *origin, struct error *error)
{
    const struct setting *setting = find(name);
    if (!setting)
        return FAIL(error, ERROR_BAD_REQUEST, "%s: unknown setting \"%.*s\"", origin,
                    (int)MIN(name.size, 100), (const char *)name.data);
    settings->origins[setting - table] = keep(settings, bytes_of(origin));
    return set(settings, setting, value, error) ||
           FAIL_WITHIN(error, "%s: %s", origin, setting->name);
}

bool setting_is_switch(struct bytes name)
{
    const struct setting *setting = find(name);
    return setting && setting->spelling == &a_switch;
}

static struct buffer spell(const struct settings *settings, const struct setting *setting)
{
    const struct spelling *spelling = setting->spelling;
    struct buffer value = {0};
    if (spelling->words[0])
        buffer_append(&value, bytes_of(spelling->words[*number_of(settings, setting)]));
    else if (spelling->parse && *number_of(settings, setting) != 0)
        spelling->append(&value, *number_of(settings, setting));
    else if (!spelling->parse && *text_of(settings, setting))
        buffer_append(&value, bytes_of(*text_of(settings, setting)));
    else
        buffer_append(&value, BYTES("off"));
    return value;
}

void settings_print_help(FILE *out)
{
    const struct settings defaults = settings_defaults();
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        struct buffer value = spell(&defaults, setting);
        (void)fprintf(out, "  --%s %-*s %s (%s)\n", setting->name, 24 - (int)strlen(setting->name),
                      setting->spelling->placeholder, setting->help, buffer_string(&value));
        buffer_free(&value);
    }
}

void settings_print(const struct settings *settings, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct buffer value = spell(settings, &table[i]);
        const char *quote = strpbrk(buffer_string(&value), "# ") ? "\"" : "";
        const int width =
            fprintf(out, "%s = %s%s%s", table[i].name, quote, buffer_string(&value), quote);
        if (settings->origins[i])
            (void)fprintf(out, "%*s# %s", MAX(44 - width, 1), "", settings->origins[i]);
        (void)fputc('\n', out);
        buffer_free(&value);
    }
}
