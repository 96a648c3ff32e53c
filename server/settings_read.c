/* The three places that settings come from. */
#include "protocol/base/text.h"
#include "server/settings.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#define CONFIG_VARIABLE SETTINGS_PREFIX "CONFIG"
#define MAX_FILE_BYTES MIB

static void remove_first(char **flags)
{
    for (; *flags; flags++)
        flags[0] = flags[1];
}

bool flags_take(char **flags, const char *flag)
{
    while (*flags && strcmp(*flags, flag) != 0)
        flags++;
    const bool is_there = *flags != NULL;
    remove_first(flags);
    return is_there;
}

const char *flags_take_value(char **flags, const char *name)
{
    const size_t size = strlen(name);
    while (*flags && !(strncmp(*flags, name, size) == 0 && strchr("=", (*flags)[size])))
        flags++;
    if (!*flags)
        return NULL;
    const char *rest = *flags + size;
    remove_first(flags);
    if (*rest)
        return rest + 1;
    const char *value = *flags ? *flags : "";
    remove_first(flags);
    return value;
}

/* Takes a value without its quotes, and leaves what follows it. Fails if they do not close. */
static bool take_value(struct bytes *line, struct bytes *value)
{
    *line = text_trim(*line);
    if (line->size > 0 && strchr("\"'", line->data[0])) {
        const char quote = (char)bytes_take(line, 1).data[0];
        const size_t size = line->size;
        *value = bytes_split(line, quote);
        return value->size < size;
    }
    size_t size = 0;
    while (size < line->size &&
           !(line->data[size] == '#' && (size == 0 || isspace(line->data[size - 1]))))
        size++;
    *value = text_trim(bytes_take(line, size));
    return true;
}

static bool is_blank(struct bytes text)
{
    text = text_trim(text);
    return text.size == 0 || text.data[0] == '#';
}

/* Sets `name`, unless the line is blank. */
static bool read_line(struct settings *settings, struct bytes line, const char *origin,
                      struct bytes *name, struct error *error)
{
    if (is_blank(line))
        return true;
    if (memchr(line.data, 0, line.size))
        return FAIL(error, ERROR_BAD_REQUEST, "%s: this is not UTF-8 text; is it UTF-16?", origin);
    struct bytes value;
    const bool has_equals = memchr(line.data, '=', line.size);
    *name = text_trim(bytes_split(&line, '='));
    if (!has_equals || !take_value(&line, &value) || !is_blank(line))
        return FAIL(error, ERROR_BAD_REQUEST, "%s: expected NAME = VALUE at \"%.*s\"", origin,
                    (int)MIN(name->size, 100), (const char *)name->data);
    return settings_set(settings, *name, value, origin, error);
}

static bool read_lines(struct settings *settings, struct bytes text, const char *path,
                       struct error *error)
{
    struct bytes names[MAX_SETTINGS];
    size_t count = 0;
    struct buffer origin = {0};
    bool ok = true;
    const char ending = memchr(text.data, '\n', text.size) ? '\n' : '\r';
    for (size_t number = 1; ok && text.size > 0; number++) {
        struct bytes name = {0};
        origin.size = 0;
        buffer_printf(&origin, "%s:%zu", path, number);
        ok = read_line(settings, bytes_split(&text, ending), buffer_string(&origin), &name, error);
        for (size_t i = 0; ok && i < count; i++)
            ok = !bytes_equal(names[i], name) ||
                 FAIL(error, ERROR_BAD_REQUEST, "%s: %.*s is set twice", buffer_string(&origin),
                      (int)name.size, (const char *)name.data);
        if (ok && name.size > 0)
            names[count++] = name;
    }
    buffer_free(&origin);
    return ok;
}

static bool read_file(struct settings *settings, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(error, ERROR_BAD_REQUEST, "cannot read %.200s: %s", path, strerror(errno));
    struct buffer text = {0};
    text.size = fread(buffer_reserve(&text, MAX_FILE_BYTES), 1, MAX_FILE_BYTES, file);
    const bool ok = feof(file) ? read_lines(settings, buffer_bytes(&text), path, error)
                               : FAIL(error, ERROR_BAD_REQUEST, "cannot read %.200s: %s", path,
                                      ferror(file) ? strerror(errno) : "it is larger than 1 MiB");
    (void)fclose(file);
    buffer_free(&text);
    return ok;
}

static bool read_variable(struct settings *settings, struct bytes entry, struct error *error)
{
    const struct bytes variable = bytes_split(&entry, '=');
    if (!bytes_start_with(variable, BYTES(SETTINGS_PREFIX)) ||
        bytes_equal(variable, BYTES(CONFIG_VARIABLE)) || entry.size == 0)
        return true;
    char *origin = string_copy(variable);
    char *name = string_copy(bytes_of(origin + strlen(SETTINGS_PREFIX)));
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((uint8_t)*letter));
    const bool ok = settings_set(settings, bytes_of(name), entry, origin, error);
    free(name);
    free(origin);
    return ok;
}

static bool read_flags(struct settings *settings, char **flags, struct error *error)
{
    while (*flags) {
        const char *flag = *flags++;
        struct bytes value = bytes_of(flag);
        if (!bytes_equal(bytes_take(&value, 2), BYTES("--")))
            return FAIL(error, ERROR_BAD_REQUEST, "unknown %s \"%.100s\"",
                        flag[0] == '-' ? "option" : "argument", flag);
        const struct bytes name = bytes_split(&value, '=');
        if (!strchr(flag, '=') && setting_is_switch(name))
            value = BYTES("true");
        else if (!strchr(flag, '=') && *flags)
            value = bytes_of(*flags++);
        char *origin = string_copy((struct bytes){(const uint8_t *)flag, name.size + 2});
        const bool ok = settings_set(settings, name, value, origin, error);
        free(origin);
        if (!ok)
            return false;
    }
    return true;
}

bool settings_read(struct settings *settings, char **flags, struct error *error)
{
    const char *path = flags_take_value(flags, "--config");
    if (path && !path[0])
        return FAIL(error, ERROR_BAD_REQUEST, "--config: a value is missing");
    path = path ? path : getenv(CONFIG_VARIABLE);
    if (path && path[0] && !read_file(settings, path, error))
        return false;
    for (char **entry = environ; *entry; entry++)
        if (!read_variable(settings, bytes_of(*entry), error))
            return false;
    return read_flags(settings, flags, error);
}
