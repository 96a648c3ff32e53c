/* libcurl signs the requests, but version 7.88 leaves three things to its caller: it does not send
 * x-amz-content-sha256, does not sort the query, and signs the path and query as they are written.
 * So we hash the body, write queries sorted and escaped, and allow only keys that need no escaping.
 * Later versions come to the same signature. */
#include "storage/bucket/s3.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "storage/bucket/s3_keys.h"
#include "storage/bucket/s3_reply.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define TRIES 4
#define FIRST_BACKOFF_US 100000U
#define CONNECT_SECONDS 5L
#define STALL_SECONDS 10L
#define MAX_XML_BYTES (8 * MIB)

struct s3 {
    char *url;
    struct buffer base;    /* the bucket's address, with no final slash */
    struct buffer prefix;  /* empty, or with a final slash */
    struct buffer signing; /* for CURLOPT_AWS_SIGV4 */
    char *credentials_path;

    pthread_mutex_t lock;
    ARRAY(CURL *) idle; /* each keeps its connection */
    struct s3_totals totals;
};

struct request {
    enum s3_verb verb;
    const char *key;
    const char *query;          /* of a listing */
    const struct s3_body *body; /* of a PUT */
    uint64_t offset;            /* these two of a GET */
    size_t size;

    struct buffer hash;
    uint64_t sent;
    struct buffer piece;
    struct error unread; /* why the body could not be read */
    struct buffer received;
    struct s3_reply reply;
};

enum verdict {
    VERDICT_DONE,
    VERDICT_RETRY,
    VERDICT_FAILED
};

static const char *first_set(const char *setting, const char *variable, const char *otherwise)
{
    const char *value = setting && setting[0] ? setting : getenv(variable);
    return value && value[0] ? value : otherwise;
}

static bool is_plain_name(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!strchr(NAME_CHARACTERS, name.data[i]))
            return false;
    return name.size > 0 && !bytes_equal(name, BYTES(".")) && !bytes_equal(name, BYTES(".."));
}

static struct bytes without_final_slash(const char *text)
{
    struct bytes bytes = bytes_of(text);
    bytes.size -= bytes.size > 0 && text[bytes.size - 1] == '/';
    return bytes;
}

/* Amazon wants the bucket in the host's name, unless a dot in it would not fit the certificate. */
static bool set_address(struct s3 *s3, const struct s3_options *options, struct bytes bucket,
                        struct error *error)
{
    const char *region = first_set(options->region, "AWS_REGION", "us-east-1");
    const char *endpoint = first_set(options->endpoint, "AWS_ENDPOINT_URL", NULL);
    const int size = (int)bucket.size;
    const char *name = (const char *)bucket.data;
    if (!is_plain_name(bytes_of(region)))
        return FAIL(error, ERROR_BAD_REQUEST, "the region is not a name such as eu-west-1");
    buffer_printf(&s3->signing, "aws:amz:%s:s3", region);
    if (endpoint) {
        buffer_append(&s3->base, without_final_slash(endpoint));
        buffer_printf(&s3->base, "/%.*s", size, name);
    } else if (memchr(name, '.', bucket.size)) {
        buffer_printf(&s3->base, "https://s3.%s.amazonaws.com/%.*s", region, size, name);
    } else {
        buffer_printf(&s3->base, "https://%.*s.s3.%s.amazonaws.com", size, name, region);
    }
    return bytes_start_with(buffer_bytes(&s3->base), BYTES("http://")) ||
           bytes_start_with(buffer_bytes(&s3->base), BYTES("https://")) ||
           FAIL(error, ERROR_BAD_REQUEST, "the endpoint must begin with https:// or http://");
}

static bool configure(struct s3 *s3, const struct s3_options *options, struct error *error)
{
    struct bytes rest = bytes_of(s3->url);
    bool is_plain = bytes_equal(bytes_take(&rest, strlen("s3://")), BYTES("s3://"));
    const struct bytes bucket = bytes_split(&rest, '/');
    while (rest.size > 0) {
        const struct bytes folder = bytes_split(&rest, '/');
        is_plain = is_plain && is_plain_name(folder);
        buffer_append(&s3->prefix, folder);
        buffer_append_byte(&s3->prefix, '/');
    }
    if (!is_plain || !is_plain_name(bucket))
        return FAIL(error, ERROR_BAD_REQUEST,
                    "a store is s3://BUCKET/PREFIX, in letters, digits and - _ . /");
    struct s3_keys keys = {0};
    const bool ok =
        set_address(s3, options, bucket, error) && s3_keys_read(s3->credentials_path, &keys, error);
    s3_keys_free(&keys);
    return ok;
}

struct s3 *s3_open(const struct s3_options *options, struct error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    struct s3 *s3 = NEW(struct s3);
    pthread_mutex_init(&s3->lock, NULL);
    s3->url = string_copy(without_final_slash(options->url));
    if (options->credentials_path && options->credentials_path[0])
        s3->credentials_path = string_copy(bytes_of(options->credentials_path));
    if (configure(s3, options, error)) {
        buffer_string(&s3->signing); /* from here on threads share it */
        return s3;
    }
    s3_close(s3);
    return NULL;
}

void s3_close(struct s3 *s3)
{
    if (!s3)
        return;
    ARRAY_EACH (curl, s3->idle)
        curl_easy_cleanup(*curl);
    ARRAY_FREE(s3->idle);
    pthread_mutex_destroy(&s3->lock);
    buffer_free(&s3->base);
    buffer_free(&s3->prefix);
    buffer_free(&s3->signing);
    free(s3->credentials_path);
    free(s3->url);
    free(s3);
    curl_global_cleanup();
}

const char *s3_url(const struct s3 *s3)
{
    return s3->url;
}

struct s3_totals s3_totals(struct s3 *s3)
{
    pthread_mutex_lock(&s3->lock);
    const struct s3_totals totals = s3->totals;
    pthread_mutex_unlock(&s3->lock);
    return totals;
}

/* The next part of the body, which is empty at its end and if it cannot be read. */
static struct bytes next_piece(struct request *request, size_t room)
{
    const struct s3_body *body = request->body;
    const size_t size = body ? MIN(room, body->bytes.size - request->sent) : 0;
    request->piece.size = 0;
    if (size > 0 && body->disk)
        body->disk->read(body->disk, body->name, request->sent, size, &request->piece,
                         &request->unread);
    else if (size > 0)
        buffer_append(&request->piece, (struct bytes){body->bytes.data + request->sent, size});
    request->sent += request->piece.size;
    return buffer_bytes(&request->piece);
}

/* The store checks the hash, so an object is never stored other than as it was read. */
static void hash_body(struct request *request)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    EVP_MD_CTX *context = memory_require(EVP_MD_CTX_new());
    EVP_DigestInit(context, EVP_sha256());
    for (struct bytes piece; (piece = next_piece(request, MIB)).size > 0;)
        EVP_DigestUpdate(context, piece.data, piece.size);
    EVP_DigestFinal(context, hash, NULL);
    EVP_MD_CTX_free(context);
    buffer_printf(&request->hash, "x-amz-content-sha256: ");
    text_append_hex(&request->hash, (struct bytes){hash, sizeof hash});
}

static size_t on_read(char *room, size_t size, size_t count, void *data)
{
    struct request *request = data;
    const struct bytes piece = next_piece(request, size * count);
    if (piece.size > 0)
        memcpy(room, piece.data, piece.size);
    return request->unread.code == ERROR_NONE ? piece.size : CURL_READFUNC_ABORT;
}

static size_t on_write(char *bytes, size_t size, size_t count, void *data)
{
    struct request *request = data;
    buffer_append(&request->received, (struct bytes){(const uint8_t *)bytes, size * count});
    return request->received.size <= MAX(request->size, MAX_XML_BYTES) ? size * count : 0;
}

static void set_target(const struct s3 *s3, CURL *curl, const struct request *request)
{
    struct buffer text = {0};
    buffer_append(&text, buffer_bytes(&s3->base));
    buffer_append_byte(&text, '/');
    if (request->verb == S3_LIST) {
        buffer_printf(&text, "?%s", request->query);
    } else {
        buffer_append(&text, buffer_bytes(&s3->prefix));
        buffer_append(&text, bytes_of(request->key));
    }
    curl_easy_setopt(curl, CURLOPT_URL, buffer_string(&text));
    if (request->verb == S3_GET) {
        text.size = 0;
        buffer_printf(&text, "%" PRIu64 "-%" PRIu64, request->offset,
                      request->offset + request->size - 1);
        curl_easy_setopt(curl, CURLOPT_RANGE, buffer_string(&text));
    } else if (request->verb == S3_DELETE) {
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "DELETE");
    } else if (request->verb == S3_PUT) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body->bytes.size);
    }
    buffer_free(&text);
}

static CURLcode perform(const struct s3 *s3, CURL *curl, struct request *request,
                        struct s3_keys *keys)
{
    struct buffer token = {0};
    buffer_printf(&token, "x-amz-security-token: %s", buffer_string(&keys->token));
    struct curl_slist *headers =
        memory_require(curl_slist_append(NULL, buffer_string(&request->hash)));
    if (keys->token.size > 0)
        headers = memory_require(curl_slist_append(headers, buffer_string(&token)));
    curl_easy_reset(curl);
    set_target(s3, curl, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, (const char *)s3->signing.data);
    curl_easy_setopt(curl, CURLOPT_USERNAME, buffer_string(&keys->key_id));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, buffer_string(&keys->secret));
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(curl, CURLOPT_READDATA, request);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_write);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
    request->sent = request->received.size = 0;
    const CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    buffer_free(&token);
    return result;
}

/* A status of 200 proves nothing: S3 may have sent it before it met an error. */
static enum verdict judge(const struct s3 *s3, struct request *request, long status,
                          struct error *error)
{
    const bool is_range = status == 206 || (status == 200 && request->offset == 0);
    if (request->verb == S3_GET && is_range && request->received.size == request->size)
        return VERDICT_DONE;
    struct s3_reply *reply = &request->reply;
    s3_reply_free(reply);
    *reply = s3_reply_parse(buffer_bytes(&request->received), s3->prefix.size);
    const bool is_success = status >= 200 && status < 300;
    if (is_success && (request->verb == S3_LIST ? reply->is_listing
                                                : request->verb != S3_GET && !reply->is_error))
        return VERDICT_DONE;
    const char *code = buffer_string(&reply->code);
    error_set(error, strcmp(code, "NoSuchKey") == 0 ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE,
              "status %ld, %.60s: %.160s", status, reply->is_error ? code : "not S3's reply",
              buffer_string(&reply->message));
    const bool may_pass =
        is_success || status >= 500 || status == 429 || strcmp(code, "RequestTimeout") == 0;
    return may_pass ? VERDICT_RETRY : VERDICT_FAILED;
}

static CURL *take_handle(struct s3 *s3)
{
    pthread_mutex_lock(&s3->lock);
    CURL *curl = s3->idle.count > 0 ? s3->idle.items[--s3->idle.count] : NULL;
    pthread_mutex_unlock(&s3->lock);
    return curl ? curl : memory_require(curl_easy_init());
}

/* A store that is silent or absent is not asked again, since its caller has waited enough. */
static enum verdict try_once(struct s3 *s3, struct request *request, struct s3_keys *keys,
                             struct error *error)
{
    CURL *curl = take_handle(s3);
    long status = 0;
    const CURLcode result = perform(s3, curl, request, keys);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    enum verdict verdict = result == CURLE_OPERATION_TIMEDOUT || result == CURLE_COULDNT_CONNECT
                               ? VERDICT_FAILED
                               : VERDICT_RETRY;
    if (result == CURLE_OK)
        verdict = judge(s3, request, status, error);
    else
        error_set(error, ERROR_UNAVAILABLE, "%s", curl_easy_strerror(result));
    pthread_mutex_lock(&s3->lock);
    ARRAY_PUSH(s3->idle, curl);
    s3->totals.requests[request->verb]++;
    s3->totals.failures += verdict != VERDICT_DONE;
    s3->totals.sent_bytes += request->sent;
    s3->totals.fetched_bytes += request->verb == S3_GET ? request->received.size : 0;
    pthread_mutex_unlock(&s3->lock);
    return verdict;
}

/* Jitter keeps nodes that were throttled together from coming back together. */
static void back_off(unsigned failures)
{
    unsigned jitter = 0;
    if (getentropy(&jitter, sizeof jitter) != 0)
        abort();
    const unsigned half = (FIRST_BACKOFF_US << failures) / 4;
    usleep(half + jitter % half);
}

/* The credentials are read each time, so that their file can be replaced. */
static bool send_request(struct s3 *s3, struct request *request, struct error *error)
{
    static const char *const verbs[S3_VERB_COUNT] = {"write", "read", "list", "remove"};
    struct s3_keys keys = {0};
    enum verdict verdict = VERDICT_RETRY;
    hash_body(request);
    if (!s3_keys_read(s3->credentials_path, &keys, error)) {
        error->code = ERROR_UNAVAILABLE;
        verdict = VERDICT_FAILED;
    }
    for (unsigned tries = 0;
         verdict == VERDICT_RETRY && tries < TRIES && request->unread.code == ERROR_NONE; tries++) {
        if (tries > 0)
            back_off(tries);
        verdict = try_once(s3, request, &keys, error);
    }
    s3_keys_free(&keys);
    if (request->unread.code != ERROR_NONE)
        error_set(error, ERROR_UNAVAILABLE, "%s", request->unread.message);
    return verdict == VERDICT_DONE ||
           FAIL_WITHIN(error, "cannot %s %.80s/%s", verbs[request->verb], s3->url, request->key);
}

static void request_free(struct request *request)
{
    buffer_free(&request->hash);
    buffer_free(&request->piece);
    buffer_free(&request->received);
    s3_reply_free(&request->reply);
}

bool s3_put(struct s3 *s3, const char *key, const struct s3_body *body, struct error *error)
{
    struct request request = {.verb = S3_PUT, .key = key, .body = body};
    const bool ok = send_request(s3, &request, error);
    request_free(&request);
    return ok;
}

bool s3_get(struct s3 *s3, const char *key, uint64_t offset, size_t size, struct buffer *out,
            struct error *error)
{
    struct request request = {.verb = S3_GET, .key = key, .offset = offset, .size = size};
    const bool ok = size == 0 || send_request(s3, &request, error);
    if (ok)
        buffer_append(out, buffer_bytes(&request.received));
    request_free(&request);
    return ok;
}

bool s3_delete(struct s3 *s3, const char *key, struct error *error)
{
    struct request request = {.verb = S3_DELETE, .key = key};
    const bool ok = send_request(s3, &request, error) || error->code == ERROR_NOT_FOUND;
    request_free(&request);
    return ok;
}

static void append_escaped(struct buffer *query, struct bytes text)
{
    if (text.size == 0)
        return;
    char *escaped = memory_require(curl_easy_escape(NULL, (const char *)text.data, (int)text.size));
    buffer_append(query, bytes_of(escaped));
    curl_free(escaped);
}

static void write_query(const struct s3 *s3, const char *folder, const char *after,
                        struct bytes token, struct buffer *query)
{
    query->size = 0;
    if (token.size > 0) {
        buffer_append(query, BYTES("continuation-token="));
        append_escaped(query, token);
        buffer_append_byte(query, '&');
    }
    buffer_append(query, BYTES("delimiter=%2F&list-type=2&prefix="));
    append_escaped(query, buffer_bytes(&s3->prefix));
    append_escaped(query, bytes_of(folder));
    buffer_append(query, BYTES("%2F"));
    if (after[0] != 0) {
        buffer_append(query, BYTES("&start-after="));
        append_escaped(query, buffer_bytes(&s3->prefix));
        append_escaped(query, bytes_of(after));
    }
}

/* Only the token tells the last page: any page may be short, or empty. */
bool s3_list(struct s3 *s3, const char *folder, const char *after, struct disk_listing *listing,
             struct error *error)
{
    struct buffer token = {0};
    struct buffer query = {0};
    bool ok = true;
    do {
        write_query(s3, folder, after, buffer_bytes(&token), &query);
        struct request request = {.verb = S3_LIST, .key = folder, .query = buffer_string(&query)};
        ok = send_request(s3, &request, error);
        ARRAY_EACH (entry, request.reply.page.entries)
            ARRAY_PUSH(listing->entries, *entry);
        buffer_swap(&token, &request.reply.next_token);
        request_free(&request);
    } while (ok && token.size > 0);
    buffer_free(&token);
    buffer_free(&query);
    return ok;
}
