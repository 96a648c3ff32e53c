#include "client/library/settings.h"

#include "client/spool/spool.h"
#include "protocol/base/limits.h"
#include "protocol/base/timespec.h"

#include <unistd.h>

#define DEFAULT_BUFFER_BYTES MIB
#define MIN_BUFFER_BYTES (4 * KIB)
#define MAX_BUFFER_BYTES (1024 * MIB)

/* A privileged program takes no paths from whoever runs it. */
static const char *or_variable(const char *given, const char *name)
{
    const char *value = given ? given : secure_getenv(name);
    return value && value[0] != 0 ? value : NULL;
}

static bool read_size(size_t *size, const char *name, size_t usual, struct error *error)
{
    const char *text = *size == 0 ? or_variable(NULL, name) : NULL;
    int64_t value = (int64_t)usual;
    if (text && !parse_size(bytes_of(text), &value))
        return FAIL(error, ERROR_BAD_REQUEST, "%s must be a size such as 4MiB", name);
    if (*size == 0)
        *size = (size_t)MIN((uint64_t)value, SIZE_MAX);
    return true;
}

static enum tracewell_sink_type type_of_file(const char *path)
{
    const char *ending = strrchr(path, '.');
    if (ending && strcmp(ending, ".json") == 0)
        return TRACEWELL_TO_JSON;
    return ending && strcmp(ending, ".csv") == 0 ? TRACEWELL_TO_CSV : TRACEWELL_TO_PFTRACE;
}

static bool add_sink(struct settings *settings, struct tracewell_sink sink, struct error *error)
{
    if (settings->config.sink_count == MAX_SINKS)
        return FAIL(error, ERROR_LIMIT, "there may be %d sinks", MAX_SINKS);
    if ((unsigned)sink.type > TRACEWELL_TO_CALLBACK ||
        (sink.type == TRACEWELL_TO_CALLBACK ? !sink.callback : !sink.target))
        return FAIL(error, ERROR_BAD_REQUEST, "a sink needs a type, and a target or a callback");
    settings->sinks[settings->config.sink_count++] = sink;
    return true;
}

/* A variable adds a sink unless the program has one of its type. */
static bool add_wanted(struct settings *settings, enum tracewell_sink_type type, const char *target,
                       struct error *error)
{
    for (size_t i = 0; i < settings->config.sink_count; i++)
        if (settings->sinks[i].type == type)
            return true;
    return add_sink(settings, (struct tracewell_sink){.type = type, .target = target}, error);
}

static bool read_sinks(struct settings *settings, struct error *error)
{
    const struct tracewell_config given = settings->config;
    settings->config.sinks = settings->sinks;
    settings->config.sink_count = 0;
    for (size_t i = 0; i < given.sink_count; i++)
        if (!add_sink(settings, given.sinks[i], error))
            return false;
    const char *server = or_variable(NULL, "TRACEWELL_SERVER");
    const char *file = or_variable(NULL, "TRACEWELL_FILE");
    return (!server || add_wanted(settings, TRACEWELL_TO_SERVER, server, error)) &&
           (!file || add_wanted(settings, type_of_file(file), file, error));
}

bool settings_read(struct settings *settings, const struct tracewell_config *config,
                   struct error *error)
{
    *settings = (struct settings){.config = config ? *config : (struct tracewell_config){0}};
    struct tracewell_config *own = &settings->config;
    gethostname(settings->host, sizeof settings->host - 1);
    own->source = or_variable(own->source, "TRACEWELL_SOURCE");
    own->source = own->source ? own->source : settings->host;
    own->categories = or_variable(own->categories, "TRACEWELL_CATEGORIES");
    own->labels = or_variable(own->labels, "TRACEWELL_LABELS");
    own->token = or_variable(own->token, "TRACEWELL_TOKEN");
    own->ca_file = or_variable(own->ca_file, "TRACEWELL_CA_FILE");
    own->spool = or_variable(own->spool, "TRACEWELL_SPOOL");
    if (!read_size(&own->buffer_bytes, "TRACEWELL_BUFFER_SIZE", DEFAULT_BUFFER_BYTES, error) ||
        !read_size(&own->spool_bytes, "TRACEWELL_SPOOL_SIZE", SPOOL_DEFAULT_BYTES, error))
        return false;
    if (own->buffer_bytes < MIN_BUFFER_BYTES || own->buffer_bytes > MAX_BUFFER_BYTES)
        return FAIL(error, ERROR_BAD_REQUEST, "a thread's buffer must be from 4KiB to 1GiB");
    if (own->spool_bytes < SPOOL_MIN_BYTES)
        return FAIL(error, ERROR_BAD_REQUEST, "the spool must be at least 64KiB");
    return read_sinks(settings, error);
}

struct filter filter_of(const char *categories, enum tracewell_level min_level)
{
    struct filter filter = {.min_level = (enum log_level)min_level};
    for (struct bytes rest = bytes_of(categories ? categories : ""); rest.size > 0;) {
        struct bytes glob = bytes_split(&rest, ',');
        while (bytes_start_with(glob, BYTES(" ")))
            bytes_take(&glob, 1);
        if (glob.size > 0)
            ARRAY_PUSH(filter.categories.patterns, string_copy(glob));
    }
    return filter;
}
