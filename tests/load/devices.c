/* usage: load_devices [DEVICES [SECONDS [FRAMES A SECOND]]]
 *
 * Each device holds a connection of the upload protocol and sends 100 events a second. A delay runs
 * from when a frame was due to its acknowledgement, so it includes any lateness of this program.
 * At the end the server is killed and started again, and must have every event. */
#include "protocol/base/message.h"
#include "protocol/upload/frames.h"
#include "tests/load/measure.h"
#include "tests/support/random.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define EVENTS_PER_SECOND 100
#define NAMES 20
#define DOWNLOADED_ONE_IN 100

/* All devices send the same frames, which leaves the processor to the server. */
struct round {
    struct buffer frame;
    uint64_t end; /* of the stream */
};

struct device {
    int stream;
    size_t acknowledged_rounds;
    struct buffer input;
};

struct fleet {
    struct device *devices;
    size_t count;
    ARRAY(struct round) rounds;
    int64_t round_ns;
    int64_t start_ns;
    int poller;
    size_t answered; /* welcomes, and then descriptions */
    struct samples delays;
};

static void add_events(struct buffer *plain, struct random *random, size_t count)
{
    static bool is_open;
    for (size_t i = 0; i < count; i++) {
        const unsigned delta_ns = 1 + random_below(random, 2 * NS_PER_S / EVENTS_PER_SECOND);
        if (is_open)
            trace_add(plain, "seq:1 flags:2 ts:%u event{type:2}", delta_ns);
        else
            trace_add(plain, "seq:1 flags:2 ts:%u event{type:1 name_iid:%u arg{name_iid:1 int:%u}}",
                      delta_ns, 1 + random_below(random, NAMES), random_below(random, 1000));
        is_open = !is_open;
    }
}

static void add_prologue(struct buffer *plain)
{
    struct buffer *names = scope_buffer();
    for (int iid = 1; iid <= NAMES; iid++)
        buffer_printf(names, " name{iid:%d text:'step %d'}", iid, iid);
    trace_add(plain,
              "seq:1 flags:1 track{uuid:1 thread{pid:1 tid:1 name:'main'}}"
              " defaults{clock:64 event{track:1}} interned{arg{iid:1 text:'size'}%s}",
              buffer_string(names));
    trace_add(plain, "seq:1 snapshot{clock{id:6 ts:1000} clock{id:64 ts:1000 incremental:1}}");
}

static void write_rounds(struct fleet *fleet, size_t count, size_t events_each)
{
    struct random random = {1};
    struct buffer *plain = scope_buffer();
    UploadData data = UPLOAD_DATA__INIT;
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_DATA;
    frame.data = &data;
    for (add_prologue(plain); fleet->rounds.count < count; plain->size = 0) {
        add_events(plain, &random, events_each);
        data.zstd_frame = message_borrow(wrapped(buffer_bytes(plain), WRAP_ZSTD));
        ARRAY_PUSH(fleet->rounds, (struct round){.end = data.offset + plain->size});
        frame_write(&ARRAY_LAST(fleet->rounds).frame, &frame.base);
        data.offset += plain->size;
    }
}

/* The devices' turns are spread evenly over each round. */
static int64_t due_ns(const struct fleet *fleet, size_t round, size_t device)
{
    return fleet->start_ns + (int64_t)round * fleet->round_ns +
           fleet->round_ns * (int64_t)device / (int64_t)fleet->count;
}

static void take_frame(struct fleet *fleet, size_t index, const ServerFrame *frame)
{
    size_t *round = &fleet->devices[index].acknowledged_rounds;
    if (frame->body_case == SERVER_FRAME__BODY_ERROR)
        STOP("device %zu: %s", index, frame->error->message);
    fleet->answered += frame->body_case == SERVER_FRAME__BODY_WELCOME ||
                       frame->body_case == SERVER_FRAME__BODY_DONE;
    while (frame->body_case == SERVER_FRAME__BODY_ACK && *round < fleet->rounds.count &&
           fleet->rounds.items[*round].end <= frame->ack->offset)
        ARRAY_PUSH(fleet->delays.ns, now_ns() - due_ns(fleet, (*round)++, index));
}

static void read_device(struct fleet *fleet, size_t index)
{
    struct device *device = &fleet->devices[index];
    const ssize_t got = read(device->stream, buffer_reserve(&device->input, KIB), KIB);
    if (got <= 0) {
        close(device->stream);
        return;
    }
    device->input.size += (size_t)got;
    struct bytes rest = buffer_bytes(&device->input);
    struct error error;
    for (struct bytes message; frame_read(&rest, &message, &error) && message.data;) {
        ServerFrame *frame = memory_require(server_frame__unpack(NULL, message.size, message.data));
        take_frame(fleet, index, frame);
        MESSAGE_FREE(frame);
    }
    buffer_consume(&device->input, device->input.size - rest.size);
}

static bool listen_for(struct fleet *fleet, int timeout_ms)
{
    struct epoll_event events[256];
    const int count = epoll_wait(fleet->poller, events, COUNT_OF(events), timeout_ms);
    for (int i = 0; i < count; i++)
        read_device(fleet, events[i].data.u64);
    return count != 0;
}

static void await_count(struct fleet *fleet, const size_t *count, size_t expected)
{
    while (*count < expected)
        if (!listen_for(fleet, PATIENCE_MS))
            STOP("the server stopped answering, at %zu of %zu", *count, expected);
}

static void send_frame(const struct device *device, struct bytes before, const ClientFrame *frame)
{
    struct buffer out = {0};
    buffer_append(&out, before);
    frame_write(&out, &frame->base);
    stream_write(device->stream, buffer_bytes(&out));
    buffer_free(&out);
}

static void connect_all(struct fleet *fleet, int port)
{
    UploadHello hello = UPLOAD_HELLO__INIT;
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_HELLO;
    frame.hello = &hello;
    hello.version = UPLOAD_VERSION;
    for (size_t i = 0; i < fleet->count; i++) {
        struct device *device = &fleet->devices[i];
        hello.source = (char *)format("device-%zu", i);
        hello.key = message_borrow(bytes_of(format("%0*zu", UPLOAD_KEY_BYTES, i)));
        device->stream = stream_connect(port);
        epoll_ctl(fleet->poller, EPOLL_CTL_ADD, device->stream,
                  &(struct epoll_event){EPOLLIN, {.u64 = i}});
        send_frame(device, UPLOAD_MAGIC, &frame);
    }
    await_count(fleet, &fleet->answered, fleet->count);
}

static void send_rounds(struct fleet *fleet)
{
    fleet->start_ns = now_ns();
    for (size_t round = 0; round < fleet->rounds.count; round++) {
        for (size_t i = 0; i < fleet->count; i++) {
            while (now_ns() < due_ns(fleet, round, i)) {
                usleep(1000); /* waking for each acknowledgement would cost more than reading it */
                listen_for(fleet, 0);
            }
            if (i % 100 == 0)
                listen_for(fleet, 0);
            stream_write(fleet->devices[i].stream, buffer_bytes(&fleet->rounds.items[round].frame));
        }
    }
    await_count(fleet, &fleet->delays.ns.count, fleet->count * fleet->rounds.count);
}

static void finish_all(struct fleet *fleet)
{
    UploadFinish finish = UPLOAD_FINISH__INIT;
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_FINISH;
    frame.finish = &finish;
    for (size_t i = 0; i < fleet->rounds.count; i++)
        finish.offset = MAX(finish.offset, fleet->rounds.items[i].end);
    for (size_t i = 0; i < fleet->count; i++)
        send_frame(&fleet->devices[i], (struct bytes){0}, &frame);
    await_count(fleet, &fleet->answered, 2 * fleet->count);
}

static void check_stored(const struct server *server, size_t devices, size_t events_each)
{
    size_t seen = 0;
    for (const char *cursor = ""; seen < devices;) {
        const json_t *page = http_get_json(server, format("/v1/traces?limit=1000%s", cursor));
        const json_t *traces = json_object_get(page, "traces");
        assert_true(json_array_size(traces) > 0);
        for (size_t i = 0; i < json_array_size(traces); i++, seen++) {
            const json_t *trace = json_array_get(traces, i);
            assert_string_equal(json_at(trace, "state"), "complete");
            assert_string_equal(json_at(trace, "packets"), format("%zu", events_each + 2));
            if (seen % DOWNLOADED_ONE_IN == 0)
                assert_int_equal(
                    count_packets_with(download(server, json_at(trace, "id"), ""), "packet.event"),
                    events_each);
        }
        cursor = format("&cursor=%s", json_at(page, "next"));
    }
    printf("all %zu events are stored\n", devices * events_each);
}

/* A server has these if TRACEWELLD_STORE makes it a node. */
static void print_bucket_use(const struct server *server)
{
    for (struct bytes rest = http_get(server, "/metrics"); rest.size > 0;) {
        const struct bytes line = bytes_split(&rest, '\n');
        if (bytes_start_with(line, BYTES("tracewell_bucket_")))
            puts(text_of(line));
    }
}

int main(int argc, char **argv)
{
    struct fleet fleet = {.count = argument_or(argc, argv, 1, 10000), .poller = epoll_create1(0)};
    const size_t seconds = argument_or(argc, argv, 2, 300);
    const size_t rate = MIN(argument_or(argc, argv, 3, 1), EVENTS_PER_SECOND);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    fleet.devices = scope_keep(memory_zeroed(fleet.count, sizeof *fleet.devices), free);
    fleet.round_ns = NS_PER_S / (int64_t)rate;
    write_rounds(&fleet, seconds * rate, EVENTS_PER_SECOND / rate);

    struct server *server = server_start(NULL);
    connect_all(&fleet, server->port);
    send_rounds(&fleet);
    finish_all(&fleet);
    print_samples("acknowledgements", &fleet.delays);
    printf("the server's peak memory: %zu MiB\n", process_peak_bytes(server->process) / MIB);
    print_bucket_use(server);
    server_restart(server, SIGKILL);
    check_stored(server, fleet.count, fleet.rounds.count * (EVENTS_PER_SECOND / rate));

    for (size_t i = 0; i < fleet.count; i++)
        buffer_free(&fleet.devices[i].input);
    ARRAY_EACH (round, fleet.rounds)
        buffer_free(&round->frame);
    ARRAY_FREE(fleet.rounds);
    return scope_end(NULL);
}
