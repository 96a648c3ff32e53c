#include "storage/bucket/s3_keys.h"

#include "protocol/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* The file has the variables' names, in either case. */
static const char *const names[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                    "AWS_SESSION_TOKEN"};

static bool read_file(const char *path, struct buffer *const *values, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(error, ERROR_BAD_REQUEST, "cannot read %.200s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    unsigned profiles = 0;
    while (profiles < 2 && getline(&line, &capacity, file) > 0) {
        struct bytes rest = bytes_of(line);
        const struct bytes name = text_trim(bytes_split(&rest, '='));
        profiles += bytes_start_with(name, BYTES("["));
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (name.size == strlen(names[i]) &&
                strncasecmp((const char *)name.data, names[i], name.size) == 0)
                buffer_assign(values[i], text_trim(rest));
    }
    free(line);
    (void)fclose(file);
    return true;
}

bool s3_keys_read(const char *path, struct s3_keys *keys, struct error *error)
{
    struct buffer *const values[] = {&keys->key_id, &keys->secret, &keys->token};
    if (path && !read_file(path, values, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *variable = path ? NULL : getenv(names[i]);
        if (variable)
            buffer_assign(values[i], text_trim(bytes_of(variable)));
        if (values[i]->size == 0 && values[i] != &keys->token)
            return FAIL(error, ERROR_BAD_REQUEST, "%.200s has no %s",
                        path ? path : "the environment", names[i]);
        if (!text_is_printable(buffer_bytes(values[i])))
            return FAIL(error, ERROR_BAD_REQUEST, "%s has a control character", names[i]);
    }
    return true;
}

void s3_keys_free(struct s3_keys *keys)
{
    buffer_free(&keys->key_id);
    buffer_free(&keys->secret);
    buffer_free(&keys->token);
}
