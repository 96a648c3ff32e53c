#include "tests/client/relay.h"

#include "protocol/upload/frames.h"
#include "protocol/wire/scanner.h"
#include "tests/support/random.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_BYTES 4096

struct relay {
    struct server front;
    pid_t pid;
    int server_port;
    struct faults *faults; /* shared with the process of each connection */
};

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* These two end the connection's process if the other side has gone. */
static void receive(int from, const struct faults *faults, struct buffer *into)
{
    usleep(faults->delay_us);
    const ssize_t size = read(from, buffer_reserve(into, READ_BYTES), READ_BYTES);
    if (size <= 0)
        _exit(0);
    into->size += (size_t)size;
}

static void transmit(int to, struct bytes bytes)
{
    if (send(to, bytes.data, bytes.size, MSG_NOSIGNAL) != (ssize_t)bytes.size)
        _exit(0);
}

static void relay_replies(struct buffer *replies, struct faults *faults, int client)
{
    struct bytes rest = buffer_bytes(replies);
    struct error error;
    struct field body;
    for (struct bytes message;
         frame_read(&rest, &message, &error) && scan_field(&message, &body);) {
        if (body.number == faults->lost_kind) {
            faults->lost_kind = SERVER_FRAME__BODY__NOT_SET;
            _exit(0);
        }
    }
    transmit(client, (struct bytes){replies->data, replies->size - rest.size});
    buffer_consume(replies, replies->size - rest.size);
}

static _Noreturn void relay_connection(const struct relay *relay, int client, size_t allowance)
{
    const struct sockaddr_in address = loopback(relay->server_port);
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (const struct sockaddr *)&address, sizeof address) < 0)
        _exit(0);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct buffer sent = {0};
    struct buffer replies = {0};
    while (allowance > 0) {
        struct pollfd sides[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
        poll(sides, COUNT_OF(sides), -1);
        if (sides[1].revents) {
            receive(server, relay->faults, &replies);
            relay_replies(&replies, relay->faults, client);
        } else {
            sent.size = 0;
            receive(client, relay->faults, &sent);
            sent.size = MIN(sent.size, allowance);
            allowance -= sent.size;
            transmit(server, buffer_bytes(&sent));
        }
    }
    _exit(0);
}

static _Noreturn void serve(const struct relay *relay, int listener)
{
    /* The test's pipes must not stay open here, or a command would never see its input end. */
    dup2(listener, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, SIG_IGN);
    struct random random = {relay->faults->seed};
    for (int client; (client = accept(STDIN_FILENO, NULL, NULL)) >= 0; close(client)) {
        const size_t bound = relay->faults->cut_within_bytes;
        const size_t allowance = bound > 0 ? random_below(&random, bound) : SIZE_MAX;
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            relay_connection(relay, client, allowance);
        }
    }
    _exit(1);
}

static void release(void *object)
{
    struct relay *relay = object;
    kill(relay->pid, SIGKILL);
    waitpid(relay->pid, NULL, 0);
    munmap(relay->faults, sizeof *relay->faults);
    free(relay);
}

int listen_on_loopback(struct server *front)
{
    struct sockaddr_in address = loopback(0);
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (const struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, SOMAXCONN), 0);
    assert_int_equal(
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    front->url = format("http://127.0.0.1:%d", ntohs(address.sin_port));
    return listener;
}

const struct server *relay_start(const struct server *server, struct faults faults)
{
    struct relay *relay = NEW(struct relay);
    relay->server_port = server->port;
    const int listener = listen_on_loopback(&relay->front);
    relay->faults =
        mmap(NULL, sizeof faults, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *relay->faults = faults;
    relay->pid = fork();
    if (relay->pid < 0)
        abort();
    if (relay->pid == 0)
        serve(relay, listener);
    close(listener);
    scope_keep(relay, release);
    return &relay->front;
}
