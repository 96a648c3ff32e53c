/* Files, pipes, a followed file and a watched folder all upload over a link that keeps breaking,
 * while in each round the server or a client gets SIGKILL. $TRACEWELL_ROUNDS sets how many. */
#include "protocol/base/limits.h"
#include "tests/client/checks.h"
#include "tests/client/relay.h"
#include "tests/support/random.h"
#include "tests/support/stream.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define USUAL_ROUNDS 12
#define FILE_COUNT 80000 /* of events; a file has several pieces */
#define PIPE_COUNT 40000
#define PIPE_ROUNDS 6
#define WATCHED_COUNT 5000
#define FOLLOWED_PER_ROUND 1000
#define MAX_PAUSE_US 200000

enum role {
    ROLE_FILE,
    ROLE_GZIP_FILE,
    ROLE_PIPE,
    ROLE_OTHER_PIPE,
    ROLE_FOLLOW,
    ROLE_WATCH,
    ROLE_COUNT
};

/* The trace that one source must end up with. */
struct expectation {
    const char *source;
    size_t count;
    bool is_cut;        /* a pipe whose client was killed */
    size_t least_bytes; /* what the server had of it by then */
};

struct client {
    struct process *process;
    size_t expectation;
    const char *path;
    struct bytes unwritten;
};

struct fleet {
    struct server *server;
    const struct server *relay;
    struct random random;
    struct bytes piped;
    struct bytes watched;
    struct client clients[ROLE_COUNT];
    ARRAY(struct expectation) expected;
};

static const char *expect(struct fleet *fleet, size_t count)
{
    const char *source = format("device-%zu", fleet->expected.count);
    ARRAY_PUSH(fleet->expected, (struct expectation){.source = source, .count = count});
    return source;
}

static const json_t *traces_of(const struct fleet *fleet, const char *source)
{
    return json_object_get(http_get_json(fleet->server, format("/v1/traces?source=%s", source)),
                           "traces");
}

static bool is_pipe(enum role role)
{
    return role == ROLE_PIPE || role == ROLE_OTHER_PIPE;
}

static void run_client(struct fleet *fleet, enum role role)
{
    struct client *client = &fleet->clients[role];
    const char *source =
        role == ROLE_WATCH ? "{stem}" : fleet->expected.items[client->expectation].source;
    const char *mode = role == ROLE_WATCH ? "--watch" : role == ROLE_FOLLOW ? "--follow" : "--";
    client->process =
        command_start(fleet->relay, LIST("push", "--wait", "--source", source, mode, client->path));
}

static void begin_trace(struct fleet *fleet, enum role role)
{
    struct client *client = &fleet->clients[role];
    client->expectation = fleet->expected.count;
    expect(fleet, is_pipe(role) ? PIPE_COUNT : FILE_COUNT);
    client->unwritten = fleet->piped;
    run_client(fleet, role);
}

static bool has_exited(const struct process *process)
{
    struct pollfd output = {process->output, 0, 0};
    return poll(&output, 1, 0) > 0;
}

static void write_to_pipe(struct client *client, size_t size)
{
    if (client->process->input < 0)
        return;
    stream_write(client->process->input, bytes_take(&client->unwritten, size));
    if (client->unwritten.size == 0) {
        close(client->process->input);
        client->process->input = -1;
    }
}

static void work(struct fleet *fleet, size_t followed_bytes)
{
    for (enum role role = ROLE_FILE; role < ROLE_FOLLOW; role++) {
        struct client *client = &fleet->clients[role];
        if (has_exited(client->process)) {
            only_id(process_finish(client->process));
            begin_trace(fleet, role);
        }
        if (is_pipe(role))
            write_to_pipe(client,
                          random_below(&fleet->random, 2 * fleet->piped.size / PIPE_ROUNDS));
    }
    struct client *follower = &fleet->clients[ROLE_FOLLOW];
    append_to_file(follower->path, bytes_take(&follower->unwritten, followed_bytes));
    scratch_file(format("watched/%s.pftrace", expect(fleet, WATCHED_COUNT)), fleet->watched);
}

/* A pipe dies with its reader, so its trace is a start of what was written. */
static void kill_client(struct fleet *fleet, enum role role)
{
    struct client *client = &fleet->clients[role];
    process_signal(client->process, SIGKILL);
    if (!is_pipe(role)) {
        run_client(fleet, role);
        return;
    }
    struct expectation *expectation = &fleet->expected.items[client->expectation];
    expectation->is_cut = true;
    expectation->least_bytes =
        strtoull(json_at(traces_of(fleet, expectation->source), "0.bytes_received"), NULL, 10);
    begin_trace(fleet, role);
}

static void start(struct fleet *fleet, size_t rounds)
{
    fleet->server = server_start(NULL);
    fleet->relay = relay_start(
        fleet->server, (struct faults){.seed = 1, .cut_within_bytes = 400 * KIB, .delay_us = 2000});
    const struct bytes file = long_trace(FILE_COUNT, 1);
    fleet->piped = long_trace(PIPE_COUNT, 2);
    fleet->watched = long_trace(WATCHED_COUNT, 3);
    output_of(RUN("mkdir", scratch_path("watched")));
    const char *const paths[ROLE_COUNT] = {scratch_file("plain", file),
                                           scratch_file("gzip", wrapped(file, WRAP_GZIP)),
                                           "-",
                                           "-",
                                           scratch_path("followed"),
                                           scratch_path("watched")};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        fleet->clients[role].path = paths[role];
    for (enum role role = ROLE_FILE; role < ROLE_FOLLOW; role++)
        begin_trace(fleet, role);
    fleet->clients[ROLE_FOLLOW].expectation = fleet->expected.count;
    fleet->clients[ROLE_FOLLOW].unwritten = long_trace(rounds * FOLLOWED_PER_ROUND, 4);
    expect(fleet, rounds * FOLLOWED_PER_ROUND);
    run_client(fleet, ROLE_FOLLOW);
    run_client(fleet, ROLE_WATCH);
}

static void finish(struct fleet *fleet)
{
    for (enum role role = ROLE_FILE; role < ROLE_FOLLOW; role++) {
        if (is_pipe(role))
            write_to_pipe(&fleet->clients[role], SIZE_MAX);
        only_id(process_finish(fleet->clients[role].process));
    }
    assert_int_equal(unlink(fleet->clients[ROLE_FOLLOW].path), 0);
    only_id(process_finish(fleet->clients[ROLE_FOLLOW].process));
    ARRAY_EACH (expected, fleet->expected)
        for (int tries = 0;
             !expected->is_cut &&
             strcmp(json_at(traces_of(fleet, expected->source), "0.state"), "complete") != 0;)
            pause_or_fail(&tries, expected->source);
    output_of(process_signal(fleet->clients[ROLE_WATCH].process, SIGTERM));
    COMMAND(fleet->relay, "push", "--wait", "--leftovers");
    assert_int_equal(count_spool_entries(), 0);
}

static void check(const struct fleet *fleet, const struct expectation *expected)
{
    const json_t *traces = traces_of(fleet, expected->source);
    if (json_array_size(traces) == 0 && expected->is_cut && expected->least_bytes == 0)
        return;
    assert_int_equal(json_array_size(traces), 1);
    const char *id = json_at(traces, "0.id");
    if (!expected->is_cut || strcmp(json_at(traces, "0.state"), "complete") == 0) {
        assert_whole(fleet->server, id, expected->count);
        return;
    }
    assert_true(strtoull(json_at(traces, "0.bytes_received"), NULL, 10) >= expected->least_bytes);
    assert_string_equal(json_at(traces, "0.packets"),
                        format("%zu", count_instants(download(fleet->server, id, "")) + 1));
}

static void release(void *object)
{
    struct fleet *fleet = object;
    ARRAY_FREE(fleet->expected);
    free(fleet);
}

DEFINE_TEST(every_trace_ends_with_every_event_once)
{
    const char *wanted = getenv("TRACEWELL_ROUNDS");
    const size_t rounds = wanted ? strtoul(wanted, NULL, 10) : USUAL_ROUNDS;
    struct fleet *fleet = scope_keep(NEW(struct fleet), release);
    fleet->random.state = rounds;
    start(fleet, rounds);
    size_t server_kills = 0;
    for (size_t round = 0; round < rounds; round++) {
        work(fleet, fleet->clients[ROLE_FOLLOW].unwritten.size / (rounds - round));
        usleep(random_below(&fleet->random, MAX_PAUSE_US));
        const enum role victim =
            (enum role)random_below(&fleet->random, ROLE_COUNT + ROLE_COUNT / 2);
        if (victim >= ROLE_COUNT) {
            server_restart(fleet->server, SIGKILL);
            server_kills++;
        } else {
            kill_client(fleet, victim);
        }
    }
    const struct client *follower = &fleet->clients[ROLE_FOLLOW];
    for (int tries = 0;
         strcmp(json_at(traces_of(fleet, fleet->expected.items[follower->expectation].source),
                        "0.packets"),
                format("%zu", rounds * FOLLOWED_PER_ROUND + 1)) != 0;)
        pause_or_fail(&tries, "the followed file");
    finish(fleet);
    size_t cut_count = 0;
    ARRAY_EACH (expected, fleet->expected) {
        check(fleet, expected);
        cut_count += expected->is_cut;
    }
    print_message("%zu rounds, %zu of them on the server; %zu uploads, %zu of them killed pipes\n",
                  rounds, server_kills, fleet->expected.count, cut_count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_trace_ends_with_every_event_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
