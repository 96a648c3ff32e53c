#include "tests/client/checks.h"

#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"
#include "tests/support/random.h"
#include "tests/support/stream.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

struct bytes long_trace(size_t count, uint64_t salt)
{
    struct random random = {salt};
    struct buffer *trace = scope_buffer();
    buffer_append(trace, trace_of_instants(0));
    for (size_t i = 0; i < count; i++) {
        const size_t packet = encode_begin(trace, TRACE_PACKET);
        encode_uint(trace, PACKET_SEQUENCE_ID, 1);
        encode_uint(trace, PACKET_TIMESTAMP, 1000 + 10 * i);
        const size_t event = encode_begin(trace, PACKET_TRACK_EVENT);
        encode_uint(trace, EVENT_TYPE, TYPE_INSTANT);
        encode_uint(trace, EVENT_TRACK_UUID, 1);
        encode_bytes(trace, EVENT_NAME, BYTES("a step of a long trace"));
        encode_uint(trace, EVENT_THREAD_TIME_US, random_below(&random, 100));
        encode_end(trace, event);
        encode_end(trace, packet);
    }
    return buffer_bytes(trace);
}

size_t count_instants(struct bytes download)
{
    size_t count = 0;
    for (struct bytes packet; trace_next(&download, &packet);)
        if (scan_find(packet, PACKET_TRACK_EVENT).number != 0)
            assert_int_equal(scan_find(packet, PACKET_TIMESTAMP).value, 1000 + 10 * count++);
    return count;
}

void assert_whole(const struct server *server, const char *id, size_t count)
{
    assert_string_equal(json_at(describe(server, id), "state"), "complete");
    assert_int_equal(count_instants(download(server, id, "")), count);
}

const char *next_id(const struct process *command)
{
    struct bytes line = bytes_of(stream_read_until(command->output, "\n"));
    return text_of(bytes_split(&line, '\n'));
}

const char *only_id(struct outcome outcome)
{
    struct bytes output = output_of(outcome);
    const char *id = text_of(bytes_split(&output, '\n'));
    assert_true(id[0] != '\0');
    assert_int_equal(output.size, 0);
    return id;
}

size_t count_traces(const struct server *server, const char *query)
{
    const json_t *list = http_get_json(server, format("/v1/traces?%s", query));
    return json_array_size(json_object_get(list, "traces"));
}

void await_value(const struct server *server, const char *id, const char *path, const char *value)
{
    for (int tries = 0; strcmp(json_at(describe(server, id), path), value) != 0;)
        pause_or_fail(&tries, format("%s to be %s", path, value));
}

void await_message(const struct process *command, const char *part)
{
    for (int tries = 0; access(command->errors_path, F_OK) != 0 ||
                        !strstr(text_of(read_file(command->errors_path)), part);)
        pause_or_fail(&tries, part);
}

void append_to_file(const char *path, struct bytes bytes)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_true(file >= 0);
    assert_int_equal(write(file, bytes.data, bytes.size), bytes.size);
    close(file);
}

const char *spool_path(void)
{
    return scratch_path(".local/state/tracewell/spool");
}

size_t count_spool_entries(void)
{
    glob_t found = {0};
    glob(format("%s/upload-*", spool_path()), 0, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}
