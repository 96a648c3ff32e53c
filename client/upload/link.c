#include "client/upload/link.h"

#include "client/upload/trust.h"
#include "protocol/base/message.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#define READ_BYTES (16 * KIB)
#define CONNECT_MS 4000
#define KEEPALIVE_SECONDS 30

struct link {
    struct link_owner *owner; /* NULL once closed */
    uv_tcp_t tcp;
    uv_timer_t deadline; /* for connecting to one address */
    uv_connect_t connecting;
    struct addrinfo *addresses;
    const struct addrinfo *address; /* the one being tried */
    int cause;                      /* why the last one failed */
    bool has_tcp;
    bool has_deadline;
    struct tls *tls;       /* or NULL */
    struct buffer pending; /* for it to encrypt */
    struct buffer input;
    bool has_sent_magic;
    uint64_t sent_bytes;
    char received[READ_BYTES];
};

struct output {
    uv_write_t request;
    struct buffer bytes;
};

static void free_if_closed(struct link *link)
{
    if (link->has_tcp || link->has_deadline)
        return;
    freeaddrinfo(link->addresses);
    tls_free(link->tls);
    buffer_free(&link->pending);
    buffer_free(&link->input);
    free(link);
}

static void fail(struct link *link, const char *cause)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "%s", cause);
    link->owner->failed(link->owner, &error);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    struct link *link = CONTAINER_OF(handle, struct link, tcp);
    *room = uv_buf_init(link->received, sizeof link->received);
}

/* A failed write is left for reading to find, after any error frame that explains it. */
static void on_written(uv_write_t *request, int status)
{
    (void)status;
    struct output *output = CONTAINER_OF(request, struct output, request);
    buffer_free(&output->bytes);
    free(output);
}

/* Takes `wire`. */
static void write_wire(struct link *link, struct buffer wire)
{
    struct output *output = NEW(struct output);
    output->bytes = wire;
    link->sent_bytes += wire.size;
    const uv_buf_t bytes = uv_buf_init((char *)wire.data, (unsigned)wire.size);
    if (wire.size == 0 ||
        uv_write(&output->request, (uv_stream_t *)&link->tcp, &bytes, 1, on_written) < 0)
        on_written(&output->request, 0);
}

/* Nothing is sent to a server until its certificate has passed. */
static void encrypt_pending(struct link *link, struct buffer *wire)
{
    if (tls_is_established(link->tls)) {
        tls_send(link->tls, buffer_bytes(&link->pending), wire);
        link->pending.size = 0;
    }
}

static bool receive(struct link *link, struct bytes received, struct error *error)
{
    if (!link->tls) {
        buffer_append(&link->input, received);
        return true;
    }
    struct buffer wire = {0};
    const bool was_established = tls_is_established(link->tls);
    const bool ok = tls_receive(link->tls, received, &link->input, &wire, error);
    encrypt_pending(link, &wire);
    write_wire(link, wire);
    if (!ok && was_established)
        error->code = ERROR_UNAVAILABLE;
    return ok;
}

/* Returns false if the peer does not speak the protocol. */
static bool deliver_frames(struct link *link)
{
    struct bytes rest = buffer_bytes(&link->input);
    while (link->owner) {
        struct bytes message;
        struct error ignored;
        if (!frame_read(&rest, &message, &ignored))
            return false;
        if (!message.data)
            break;
        ServerFrame *frame = server_frame__unpack(NULL, message.size, message.data);
        if (!frame)
            return false;
        link->owner->received(link->owner, frame);
        MESSAGE_FREE(frame);
    }
    buffer_consume(&link->input, link->input.size - rest.size);
    return true;
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *room)
{
    struct link *link = CONTAINER_OF(stream, struct link, tcp);
    if (size < 0) {
        fail(link, size == UV_EOF ? "the connection was closed" : uv_strerror((int)size));
        return;
    }
    struct error error;
    if (!receive(link, (struct bytes){(const uint8_t *)room->base, (size_t)size}, &error)) {
        link->owner->failed(link->owner, &error);
    } else if (!deliver_frames(link)) {
        error_set(&error, ERROR_BAD_REQUEST, "what answers there is not a Tracewell server");
        link->owner->failed(link->owner, &error);
    }
}

static void try_address(struct link *link);

static void on_tcp_closed(uv_handle_t *handle)
{
    struct link *link = CONTAINER_OF(handle, struct link, tcp);
    link->has_tcp = false;
    if (!link->owner) {
        free_if_closed(link);
        return;
    }
    link->address = link->address->ai_next;
    if (link->address)
        try_address(link);
    else
        fail(link, uv_strerror(link->cause));
}

static void close_tcp(struct link *link, int cause)
{
    uv_timer_stop(&link->deadline);
    if (link->has_tcp && !uv_is_closing((uv_handle_t *)&link->tcp)) {
        link->cause = cause;
        uv_close((uv_handle_t *)&link->tcp, on_tcp_closed);
    }
}

static void on_connected(uv_connect_t *request, int status)
{
    struct link *link = CONTAINER_OF(request, struct link, connecting);
    if (status < 0) {
        close_tcp(link, status);
        return;
    }
    uv_timer_stop(&link->deadline);
    uv_tcp_nodelay(&link->tcp, true);
    uv_tcp_keepalive(&link->tcp, true, KEEPALIVE_SECONDS);
    uv_read_start((uv_stream_t *)&link->tcp, on_allocate, on_read);
    struct error error;
    if (receive(link, (struct bytes){0}, &error)) /* which begins the handshake */
        link->owner->connected(link->owner);
    else
        link->owner->failed(link->owner, &error);
}

static void on_deadline(uv_timer_t *timer)
{
    close_tcp(CONTAINER_OF(timer, struct link, deadline), UV_ETIMEDOUT);
}

static void try_address(struct link *link)
{
    uv_tcp_init(link->deadline.loop, &link->tcp);
    link->has_tcp = true;
    uv_timer_start(&link->deadline, on_deadline, CONNECT_MS, 0);
    const int status =
        uv_tcp_connect(&link->connecting, &link->tcp, link->address->ai_addr, on_connected);
    if (status < 0)
        close_tcp(link, status);
}

struct link *link_open(uv_loop_t *loop, const struct address *server, struct link_owner *owner,
                       struct error *error)
{
    struct tls *tls = server->has_tls ? trust_connect(server, error) : NULL;
    if (server->has_tls && !tls)
        return NULL;
    /* Without a callback libuv starts no worker threads, which would outlive a library. */
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    uv_getaddrinfo_t lookup;
    const int status = uv_getaddrinfo(loop, &lookup, NULL, server->host, server->port, &hints);
    uv_update_time(loop);
    if (status < 0) {
        error_set(error, ERROR_UNAVAILABLE, "%s", uv_strerror(status));
        tls_free(tls);
        return NULL;
    }
    struct link *link = NEW(struct link);
    link->owner = owner;
    link->tls = tls;
    link->address = link->addresses = lookup.addrinfo;
    uv_timer_init(loop, &link->deadline);
    link->has_deadline = true;
    try_address(link);
    return link;
}

static void on_deadline_closed(uv_handle_t *handle)
{
    struct link *link = CONTAINER_OF(handle, struct link, deadline);
    link->has_deadline = false;
    free_if_closed(link);
}

void link_close(struct link *link)
{
    link->owner = NULL;
    close_tcp(link, UV_ECANCELED);
    uv_close((uv_handle_t *)&link->deadline, on_deadline_closed);
}

void link_send(struct link *link, const ClientFrame *frame)
{
    struct buffer wire = {0};
    struct buffer *plain = link->tls ? &link->pending : &wire;
    if (!link->has_sent_magic)
        buffer_append(plain, UPLOAD_MAGIC);
    link->has_sent_magic = true;
    frame_write(plain, &frame->base);
    if (link->tls)
        encrypt_pending(link, &wire);
    write_wire(link, wire);
}

uint64_t link_delivered(const struct link *link)
{
    uv_os_fd_t socket = -1;
    int in_kernel = 0;
    if (link->sent_bytes == 0 || uv_fileno((const uv_handle_t *)&link->tcp, &socket) < 0 ||
        ioctl(socket, SIOCOUTQ, &in_kernel) < 0)
        return 0;
    return link->sent_bytes - link->tcp.write_queue_size - (uint64_t)in_kernel;
}
