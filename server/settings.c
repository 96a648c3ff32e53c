#include "server/settings.h"

#include "protocol/base/timespec.h"

/* How a number is spelled. */
struct quantity {
    const char *examples;
    bool (*parse)(struct bytes text, int64_t *value);
    void (*append)(struct buffer *out, int64_t value);
};

static const struct quantity size = {"a size such as 512MiB or 2GB", parse_size, append_size};
static const struct quantity duration = {"a duration such as 30s or 7d", parse_duration,
                                         append_duration};

#define FIELD(name) offsetof(struct settings, name)

static const struct setting {
    const char *name;
    const char *placeholder;
    size_t offset;
    const struct quantity *quantity; /* NULL for text */
    int64_t least;
    const char *help;
} table[] = {
    {"data", "DIR", FIELD(data), NULL, 0, "where traces are stored"},
    {"listen", "HOST:PORT", FIELD(listen), NULL, 0, "a loopback address; port 0 picks a free one"},
    {"memory", "SIZE", FIELD(memory_bytes), &size, 16 * MIB, "the memory budget"},
    {"block-bytes", "SIZE", FIELD(block_bytes), &size, 1,
     "a trace's buffers become a block at this size"},
    {"checkpoint-interval", "TIME", FIELD(checkpoint_ns), &duration, NS_PER_MS,
     "the longest that the journal waits to be cut"},
    {"compact-interval", "TIME", FIELD(compact_ns), &duration, NS_PER_MS,
     "how often compaction and retention run"},
    {"disk-reserve", "SIZE", FIELD(reserve_bytes), &size, 0,
     "uploads pause when less than this is free"},
    {"retain-age", "TIME", FIELD(retain_ns), &duration, 0, "delete traces older than this"},
    {"retain-bytes", "SIZE", FIELD(retain_bytes), &size, 0,
     "delete the oldest traces beyond this total"},
    {"idle-timeout", "TIME", FIELD(idle_ns), &duration, NS_PER_S,
     "end an upload that is silent for this long"},
};

static const char **text_of(struct settings *settings, const struct setting *setting)
{
    return (const char **)((char *)settings + setting->offset);
}

static int64_t *number_of(struct settings *settings, const struct setting *setting)
{
    return (int64_t *)((char *)settings + setting->offset);
}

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
    };
}

static bool set(struct settings *settings, const struct setting *setting, const char *value,
                struct error *error)
{
    if (!value || !value[0])
        return FAIL(error, ERROR_BAD_REQUEST, "a value is missing");
    if (!setting->quantity) {
        *text_of(settings, setting) = value;
        return true;
    }
    int64_t *number = number_of(settings, setting);
    if (!setting->quantity->parse(bytes_of(value), number))
        return FAIL(error, ERROR_BAD_REQUEST, "\"%.100s\" is not %s", value,
                    setting->quantity->examples);
    if (*number >= setting->least)
        return true;
    struct buffer least = {0};
    setting->quantity->append(&least, setting->least);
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

bool settings_read_flags(struct settings *settings, char **arguments, struct error *error)
{
    while (*arguments) {
        const char *flag = *arguments++;
        struct bytes name = bytes_of(flag);
        const bool is_flag = bytes_equal(bytes_take(&name, 2), BYTES("--"));
        const struct setting *setting = is_flag ? find(bytes_split(&name, '=')) : NULL;
        if (!setting)
            return FAIL(error, ERROR_BAD_REQUEST, "unknown %s \"%.100s\"",
                        flag[0] == '-' ? "option" : "argument", flag);
        const char *equals = strchr(flag, '=');
        if (!set(settings, setting, equals ? equals + 1 : *arguments++, error))
            return FAIL_WITHIN(error, "--%s", setting->name);
    }
    return true;
}

void settings_print_help(FILE *out)
{
    struct settings defaults = settings_defaults();
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        struct buffer value = {0};
        if (!setting->quantity)
            buffer_append(&value, bytes_of(*text_of(&defaults, setting)));
        else if (*number_of(&defaults, setting) != 0)
            setting->quantity->append(&value, *number_of(&defaults, setting));
        (void)fprintf(out, "  --%s %-*s %s (%s)\n", setting->name, 24 - (int)strlen(setting->name),
                      setting->placeholder, setting->help,
                      value.size > 0 ? buffer_string(&value) : "off");
        buffer_free(&value);
    }
}

bool settings_open_data(const struct settings *settings, struct store_options *options,
                        struct error *error)
{
    struct disk *disk = local_disk_open(settings->data, error);
    if (!disk)
        return false;
    struct buffer catalog = {0};
    buffer_printf(&catalog, "%s/catalog.sqlite", settings->data);
    *options = (struct store_options){
        .disk = disk,
        .catalog_path = buffer_string(&catalog),
        .memory_bytes = (size_t)settings->memory_bytes / 2,
        .block_bytes = (size_t)settings->block_bytes,
        .checkpoint_ns = settings->checkpoint_ns,
        .compact_ns = settings->compact_ns,
        .reserve_bytes = (uint64_t)settings->reserve_bytes,
        .retain_ns = settings->retain_ns,
        .retain_bytes = (uint64_t)settings->retain_bytes,
    };
    return true;
}

void settings_close_data(struct store_options *options)
{
    options->disk->destroy(options->disk);
    free((char *)options->catalog_path);
}
