#include "tests/storage/data.h"

#include "tests/support/random.h"
#include "tests/support/trace.h"

#include <glob.h>
#include <sys/stat.h>

#define NAME_BYTES 1365 /* of six bits each, which make 1 KiB */

struct bytes trace_of_noise(uint64_t seed, size_t size)
{
    struct random random = {seed << 32};
    struct buffer *trace = scope_buffer();
    char name[NAME_BYTES + 1] = {0};
    for (size_t i = 0; i < size / KIB; i++) {
        for (size_t at = 0; at < NAME_BYTES; at++)
            name[at] = (char)('0' + random_below(&random, 64));
        trace_add(trace, "seq:1 ts:%zu event{type:3 name:'%s'}", 1 + i, name);
    }
    return buffer_bytes(trace);
}

size_t data_bytes(const struct server *server)
{
    glob_t found = {0};
    size_t total = 0;
    glob(format("%s/{packs/*,journal/*.log}", server->data), GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        total += stat(found.gl_pathv[i], &status) == 0 ? (size_t)status.st_size : 0;
    }
    globfree(&found);
    return total;
}

void await_data_below(const struct server *server, size_t size)
{
    for (int tries = 0; data_bytes(server) >= size;)
        pause_or_fail(&tries, "bytes to leave the disk");
}

void delete_trace(const struct server *server, const char *id)
{
    assert_int_equal(HTTP(server, .method = "DELETE", .path = format("/v1/traces/%s", id)).status,
                     204);
}

bool has_trace(const struct server *server, const char *id)
{
    return HTTP(server, .path = format("/v1/traces/%s", id)).status == 200;
}
