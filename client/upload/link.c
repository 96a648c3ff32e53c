#include "client/upload/link.h"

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
    struct buffer input;
    uint64_t sent_bytes;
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
    *room = uv_buf_init((char *)buffer_reserve(&link->input, READ_BYTES), READ_BYTES);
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
    (void)room;
    struct link *link = CONTAINER_OF(stream, struct link, tcp);
    if (size < 0) {
        fail(link, size == UV_EOF ? "the connection was closed" : uv_strerror((int)size));
        return;
    }
    link->input.size += (size_t)size;
    if (!deliver_frames(link)) {
        struct error error;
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
    link->owner->connected(link->owner);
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
    /* Without a callback libuv starts no worker threads, which would outlive a library. */
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    uv_getaddrinfo_t lookup;
    const int status = uv_getaddrinfo(loop, &lookup, NULL, server->host, server->port, &hints);
    uv_update_time(loop);
    if (status < 0) {
        error_set(error, ERROR_UNAVAILABLE, "%s", uv_strerror(status));
        return NULL;
    }
    struct link *link = NEW(struct link);
    link->owner = owner;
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

/* A failed write is left for reading to find, after any error frame that explains it. */
static void on_written(uv_write_t *request, int status)
{
    (void)status;
    struct output *output = CONTAINER_OF(request, struct output, request);
    buffer_free(&output->bytes);
    free(output);
}

void link_send(struct link *link, const ClientFrame *frame)
{
    struct output *output = NEW(struct output);
    if (link->sent_bytes == 0)
        buffer_append(&output->bytes, UPLOAD_MAGIC);
    frame_write(&output->bytes, &frame->base);
    link->sent_bytes += output->bytes.size;
    const uv_buf_t bytes = uv_buf_init((char *)output->bytes.data, (unsigned)output->bytes.size);
    const int status = uv_write(&output->request, (uv_stream_t *)&link->tcp, &bytes, 1, on_written);
    if (status < 0)
        on_written(&output->request, status);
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
