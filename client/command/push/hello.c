#include "client/command/push/hello.h"

#include "protocol/base/message.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

static struct bytes without_ending(struct bytes name)
{
    const uint8_t *dot = memrchr(name.data, '.', name.size);
    return dot && dot > name.data ? bytes_between(name.data, dot) : name;
}

/* "run7" for "out/run7.pftrace.gz". */
static void append_stem(struct buffer *out, const char *path)
{
    const char *slash = strrchr(path, '/');
    const struct bytes name = bytes_of(slash ? slash + 1 : path);
    const struct bytes stem = without_ending(name);
    const char *ending = (const char *)stem.data + stem.size;
    const bool is_wrapped = strcmp(ending, ".gz") == 0 || strcmp(ending, ".zst") == 0;
    buffer_append(out, is_wrapped ? without_ending(stem) : stem);
}

/* "out" for the same. */
static void append_folder(struct buffer *out, const char *path)
{
    char *copy = string_copy(bytes_of(path));
    char *folder = dirname(copy);
    const size_t size = strlen(folder);
    char resolved[PATH_MAX];
    if (folder[size - 1] == '.' && realpath(folder, resolved))
        folder = resolved;
    buffer_append(out, bytes_of(basename(folder)));
    free(copy);
}

static void append_host(struct buffer *out)
{
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, HOST_NAME_MAX);
    buffer_append(out, bytes_of(host));
}

static struct bytes expand(struct buffer *out, struct bytes pattern, const char *path)
{
    out->size = 0;
    while (pattern.size > 0) {
        if (bytes_start_with(pattern, BYTES("{stem}"))) {
            append_stem(out, path);
        } else if (bytes_start_with(pattern, BYTES("{dir}"))) {
            append_folder(out, path);
        } else if (bytes_start_with(pattern, BYTES("{host}"))) {
            append_host(out);
        } else {
            buffer_append(out, bytes_take(&pattern, 1));
            continue;
        }
        bytes_split(&pattern, '}');
    }
    return buffer_bytes(out);
}

/* A later value of a key replaces an earlier one. */
static void set_label(UploadHello *hello, struct bytes key, struct bytes value)
{
    size_t at = 0;
    while (at < hello->n_labels && !bytes_equal(bytes_of(hello->labels[at]->key), key))
        at++;
    if (at == hello->n_labels)
        MESSAGE_APPEND(hello, labels, MESSAGE_NEW(UploadLabel, upload_label));
    message_set_string(&hello->labels[at]->key, key);
    message_set_string(&hello->labels[at]->value, value);
}

UploadHello *hello_new(const struct arguments *arguments, const char *path)
{
    const char *source = flag_value(arguments, "source");
    UploadHello *hello = MESSAGE_NEW(UploadHello, upload_hello);
    struct buffer text = {0};
    path = path ? path : "stdin";
    message_set_string(&hello->source, expand(&text, bytes_of(source ? source : "{host}"), path));
    ARRAY_EACH (flag, arguments->flags) {
        if (strcmp(flag->name, "label") == 0) {
            struct bytes value = bytes_of(flag->value);
            const struct bytes key = bytes_split(&value, '=');
            set_label(hello, key, expand(&text, value, path));
        }
    }
    buffer_free(&text);
    /* A trace belongs to the token that began it, so another token must come to another key. */
    const char *token = arguments->server.credentials.token;
    const struct key none = {0};
    const struct key seed = key_mix(none, bytes_of(token ? token : ""));
    message_set_bytes(&hello->key, key_bytes(&seed));
    return hello;
}

void hello_set_key(UploadHello *hello, struct key content)
{
    const struct key key = key_mix(key_mix_hello(content, hello), message_bytes(hello->key));
    message_set_bytes(&hello->key, key_bytes(&key));
}
