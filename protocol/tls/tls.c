#include "protocol/tls/tls.h"

#include "protocol/base/memory.h"

#include <openssl/err.h>
#include <pthread.h>

/* OpenSSL's memory BIOs would copy everything once more, and keep their largest size for good. */
struct tls {
    SSL *ssl;
    struct bytes received; /* these two are the caller's, during a call */
    struct buffer *wire;
    bool has_failed;
};

static BIO_METHOD *wire_method;

static int read_wire(BIO *bio, char *room, size_t size, size_t *taken)
{
    struct tls *tls = BIO_get_data(bio);
    const struct bytes front = bytes_take(&tls->received, size);
    *taken = front.size;
    BIO_clear_retry_flags(bio);
    if (front.size > 0)
        memcpy(room, front.data, front.size);
    else
        BIO_set_retry_read(bio);
    return front.size > 0;
}

static int write_wire(BIO *bio, const char *data, size_t size, size_t *written)
{
    const struct tls *tls = BIO_get_data(bio);
    buffer_append(tls->wire, (struct bytes){(const uint8_t *)data, size});
    *written = size;
    return true;
}

static long control_wire(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_wire_method(void)
{
    wire_method = memory_require(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire"));
    BIO_meth_set_read_ex(wire_method, read_wire);
    BIO_meth_set_write_ex(wire_method, write_wire);
    BIO_meth_set_ctrl(wire_method, control_wire);
}

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = memory_require(SSL_CTX_new(method));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"); /* as TLS 1.3 demands */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

bool tls_fail(struct error *error, enum error_code code)
{
    const unsigned long cause = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(cause) ? strerror(ERR_GET_REASON(cause)) : ERR_reason_error_string(cause);
    ERR_clear_error();
    return FAIL(error, code, "%s", reason ? reason : "OpenSSL gave no reason");
}

struct tls *tls_new(SSL *ssl)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_wire_method);
    struct tls *tls = NEW(struct tls);
    tls->ssl = ssl;
    BIO *bio = memory_require(BIO_new(wire_method));
    BIO_set_data(bio, tls);
    BIO_set_init(bio, true);
    SSL_set_bio(ssl, bio, bio);
    return tls;
}

void tls_free(struct tls *tls)
{
    if (tls)
        SSL_free(tls->ssl);
    free(tls);
}

bool tls_receive(struct tls *tls, struct bytes received, struct buffer *plain, struct buffer *wire,
                 struct error *error)
{
    if (tls->has_failed)
        return FAIL(error, ERROR_BROKEN_STREAM, "TLS has failed");
    tls->received = received;
    tls->wire = wire;
    ERR_clear_error();
    size_t size = 0;
    while (SSL_read_ex(tls->ssl, buffer_reserve(plain, SSL3_RT_MAX_PLAIN_LENGTH),
                       SSL3_RT_MAX_PLAIN_LENGTH, &size))
        plain->size += size;
    const int status = SSL_get_error(tls->ssl, 0);
    tls->has_failed = status != SSL_ERROR_WANT_READ && status != SSL_ERROR_ZERO_RETURN;
    if (!tls->has_failed)
        return true;
    const long verdict = SSL_get_verify_result(tls->ssl);
    tls_fail(error, ERROR_BROKEN_STREAM);
    if (verdict != X509_V_OK)
        return FAIL(error, ERROR_FORBIDDEN, "its certificate is refused: %s",
                    X509_verify_cert_error_string(verdict));
    return FAIL_WITHIN(error, "TLS failed");
}

void tls_send(struct tls *tls, struct bytes plain, struct buffer *wire)
{
    size_t size = 0;
    tls->wire = wire;
    if (tls_is_established(tls) && plain.size > 0)
        tls->has_failed = !SSL_write_ex(tls->ssl, plain.data, plain.size, &size);
}

void tls_send_end(struct tls *tls, struct buffer *wire)
{
    tls->wire = wire;
    if (tls_is_established(tls))
        SSL_shutdown(tls->ssl);
}

bool tls_is_established(const struct tls *tls)
{
    return !tls->has_failed && SSL_is_init_finished(tls->ssl);
}

bool tls_has_ended(const struct tls *tls)
{
    return !tls->has_failed && SSL_get_shutdown(tls->ssl) & SSL_RECEIVED_SHUTDOWN;
}
