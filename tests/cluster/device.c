#include "tests/cluster/device.h"

#include "protocol/base/message.h"
#include "protocol/upload/frames.h"
#include "tests/support/random.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <sys/socket.h>
#include <unistd.h>

#define NAMES 8
#define FRAME_BYTES (4 * KIB)

struct bytes trace_of_slices(uint64_t seed, size_t count)
{
    struct random random = {seed};
    struct buffer *trace = scope_buffer();
    unsigned depths[] = {0, 0};
    trace_add(trace, "seq:9 snapshot{clock{id:6 ts:1000} clock{id:1 ts:1700000000000000000}}");
    for (unsigned thread = 1; thread <= COUNT_OF(depths); thread++) {
        trace_add(trace,
                  "seq:%u flags:1 track{uuid:%u thread{pid:1 tid:%u name:'worker'}}"
                  " defaults{clock:64 event{track:%u}}",
                  thread, thread, thread, thread);
        trace_add(trace, "seq:%u snapshot{clock{id:6 ts:1000} clock{id:64 ts:1000 incremental:1}}",
                  thread);
        for (unsigned name = 1; name <= NAMES; name++)
            trace_add(trace, "seq:%u flags:2 interned{name{iid:%u text:'step %u'}}", thread, name,
                      name);
    }
    for (size_t i = 0; i < count; i++) {
        const unsigned thread = 1 + random_below(&random, COUNT_OF(depths));
        const unsigned delta = 1 + random_below(&random, 1000);
        unsigned *depth = &depths[thread - 1];
        const bool is_begin = random_below(&random, 4) >= *depth;
        *depth = is_begin ? *depth + 1 : *depth - 1;
        if (is_begin)
            trace_add(trace, "seq:%u flags:2 ts:%u event{type:1 name_iid:%u arg{name:'n' int:%zu}}",
                      thread, delta, 1 + random_below(&random, NAMES), i);
        else
            trace_add(trace, "seq:%u flags:2 ts:%u event{type:2}", thread, delta);
    }
    return buffer_bytes(trace);
}

const char *events_at(const struct server *server, const char *path)
{
    const char *target = format("%s%cformat=ndjson", path, strchr(path, '?') ? '&' : '?');
    const char *events = ndjson_table(http_get(server, target), "ts wall_ns tid type name args");
    assert_contains(events, "step");
    return events;
}

void assert_holds(const struct server *node, const char *id, const struct server *reference,
                  struct bytes trace)
{
    const char *original = upload(reference, "", trace);
    const json_t *description = describe(node, id);
    assert_string_equal(json_at(description, "state"), "complete");
    assert_string_equal(json_at(description, "bytes_received"), format("%zu", trace.size));
    assert_same_lines(events_at(node, format("/v1/traces/%s/download", id)),
                      events_at(reference, format("/v1/traces/%s/download", original)));
    assert_string_equal(json_at(describe(node, id), "problems"),
                        json_at(describe(reference, original), "problems"));
}

void device_disconnect(struct device *device)
{
    if (device->stream >= 0)
        close(device->stream);
    device->stream = -1;
}

static void release_device(void *device)
{
    device_disconnect(device);
    free(device);
}

struct device *device_new(const char *name, struct bytes trace)
{
    struct device *device = NEW(struct device);
    *device = (struct device){.name = name, .trace = trace, .stream = -1};
    return scope_keep(device, release_device);
}

static void send_frame(const struct device *device, const ClientFrame *frame)
{
    struct buffer *out = scope_buffer();
    frame_write(out, &frame->base);
    stream_try_write(device->stream, buffer_bytes(out));
}

static struct bytes receive(const struct device *device, size_t size)
{
    uint8_t *room = buffer_reserve(scope_buffer(), size);
    if (recv(device->stream, room, size, MSG_WAITALL) != (ssize_t)size)
        STOP("%s got no answer", device->name);
    return (struct bytes){room, size};
}

static void take_welcome(struct device *device, const UploadWelcome *welcome)
{
    struct prefix_hash hash = {0};
    assert_in_range(welcome->offset, MAX(device->least_offset, device->shared), device->trace.size);
    prefix_hash_add(&hash, (struct bytes){device->trace.data, welcome->offset});
    assert_int_equal(welcome->prefix_hash, prefix_hash_value(&hash));
    if (device->id)
        assert_string_equal(welcome->trace_id, device->id);
    device->id = format("%s", welcome->trace_id);
    device->is_welcomed = true;
    device->epoch = welcome->epoch;
    device->acknowledged = welcome->offset;
}

void device_listen(struct device *device)
{
    const size_t size = scan_fixed(receive(device, 4).data, 4);
    ServerFrame *frame =
        memory_require(server_frame__unpack(NULL, size, receive(device, size).data));
    if (frame->body_case == SERVER_FRAME__BODY_WELCOME)
        take_welcome(device, frame->welcome);
    if (frame->body_case == SERVER_FRAME__BODY_ACK) {
        device->acknowledged = MAX(device->acknowledged, frame->ack->offset);
        device->shared = MAX(device->shared, frame->ack->shared_offset);
    }
    if (frame->body_case == SERVER_FRAME__BODY_ERROR)
        device->error = format("%s: %s", frame->error->code, frame->error->message);
    device->is_done |= frame->body_case == SERVER_FRAME__BODY_DONE;
    MESSAGE_FREE(frame);
}

bool device_try_connect(struct device *device, const struct server *node)
{
    const struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    UploadHello hello = UPLOAD_HELLO__INIT;
    hello.version = UPLOAD_VERSION;
    hello.source = (char *)device->name;
    hello.key = message_borrow(bytes_of(format("%-*s", UPLOAD_KEY_BYTES, device->name)));
    hello.least_offset = device->least_offset;
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_HELLO;
    frame.hello = &hello;

    device_disconnect(device);
    device->stream = stream_connect(node->port);
    device->is_welcomed = device->is_done = false;
    device->error = NULL;
    setsockopt(device->stream, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    stream_write(device->stream, UPLOAD_MAGIC);
    send_frame(device, &frame);
    while (!device->is_welcomed && !device->error)
        device_listen(device);
    return device->is_welcomed;
}

void device_connect(struct device *device, const struct server *node)
{
    for (int tries = 0; !device_try_connect(device, node);) {
        assert_contains(device->error, "unavailable");
        pause_or_fail(&tries, device->error);
    }
}

bool device_send(struct device *device, uint64_t until)
{
    UploadData data = UPLOAD_DATA__INIT;
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_DATA;
    frame.data = &data;
    for (data.offset = device->acknowledged; data.offset < until; data.offset += FRAME_BYTES) {
        const struct bytes plain = {device->trace.data + data.offset,
                                    MIN(FRAME_BYTES, until - data.offset)};
        data.zstd_frame = message_borrow(wrapped(plain, WRAP_ZSTD));
        send_frame(device, &frame);
    }
    while (device->acknowledged < until && !device->error)
        device_listen(device);
    return !device->error;
}

bool device_finish(struct device *device)
{
    UploadFinish finish = UPLOAD_FINISH__INIT;
    finish.offset = device->trace.size;
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_FINISH;
    frame.finish = &finish;
    if (device_send(device, device->trace.size))
        send_frame(device, &frame);
    while (!device->is_done && !device->error)
        device_listen(device);
    return device->is_done;
}

bool device_await_shared(struct device *device)
{
    while (device->shared < device->acknowledged && !device->error)
        device_listen(device);
    return !device->error;
}
