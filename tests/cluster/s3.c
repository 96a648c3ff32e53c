/* The S3 client against a stand-in on loopback that gives the replies which a real store seldom
 * does. Signatures are checked by the tests that use a real one. */
#include "storage/bucket/s3.h"

#include "tests/support/process.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_REPLIES 8
#define ERROR_XML(code)                                                                            \
    "<?xml version=\"1.0\"?><Error><Code>" code "</Code><Message>why</Message></Error>"
#define PAGE(contents) "200 <ListBucketResult>" contents "</ListBucketResult>"

/* It answers one request on each connection, with the next reply: a status, a space and a body. */
struct stand_in {
    const char *const *replies;
    int listener;
    pthread_t thread;
    char requests[MAX_REPLIES][2048];
    _Atomic size_t count;
    struct s3 *s3;
};

static void read_request(int stream, char *request, size_t room)
{
    size_t size = 0;
    while (size + 1 < room && !strstr(request, "\r\n\r\n") && read(stream, request + size, 1) == 1)
        size++;
    const char *length = strstr(request, "Content-Length: ");
    if (strstr(request, "Expect: 100-continue"))
        dprintf(stream, "HTTP/1.1 100 Continue\r\n\r\n");
    if (length)
        recv(stream, request + size, MIN(strtoul(strchr(length, ' '), NULL, 10), room - size - 1),
             MSG_WAITALL);
}

static void *serve(void *argument)
{
    struct stand_in *store = argument;
    for (int stream;
         store->replies[store->count] && (stream = accept(store->listener, NULL, NULL)) >= 0;) {
        const char *reply = store->replies[store->count];
        read_request(stream, store->requests[store->count], sizeof store->requests[0]);
        store->count++;
        if (reply[0] != 0)
            dprintf(stream, "HTTP/1.1 %.3s X\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
                    reply, strlen(reply + 4), reply + 4);
        close(stream);
    }
    shutdown(store->listener, SHUT_RDWR);
    return NULL;
}

static void stop(void *object)
{
    struct stand_in *store = object;
    shutdown(store->listener, SHUT_RDWR);
    pthread_join(store->thread, NULL);
    close(store->listener);
    s3_close(store->s3);
    free(store);
}

static struct stand_in *start(const char *credentials_path, const char *const *replies)
{
    struct stand_in *store = NEW(struct stand_in);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    store->replies = replies;
    store->listener = socket(AF_INET, SOCK_STREAM, 0);
    if (store->listener < 0 || bind(store->listener, (struct sockaddr *)&address, size) != 0 ||
        listen(store->listener, 1) != 0 ||
        getsockname(store->listener, (struct sockaddr *)&address, &size) != 0 ||
        pthread_create(&store->thread, NULL, serve, store) != 0)
        abort();
    scope_keep(store, stop);
    setenv("no_proxy", "*", true);
    setenv("AWS_ENDPOINT_URL", format("http://127.0.0.1:%d/", ntohs(address.sin_port)), true);
    setenv("AWS_REGION", "eu-test-1", true);
    setenv("AWS_ACCESS_KEY_ID", "from-variable", true);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", true);
    setenv("AWS_SESSION_TOKEN", "session", true);
    const struct s3_options options = {.url = "s3://traces/a/b/",
                                       .credentials_path = credentials_path};
    struct error error;
    store->s3 = memory_require(s3_open(&options, &error));
    return store;
}

static bool put(const struct stand_in *store, struct error *error)
{
    const struct s3_body body = {.bytes = BYTES("abc")};
    return s3_put(store->s3, "x/y", &body, error);
}

DEFINE_TEST(throttling_a_lost_connection_and_an_error_in_a_200_are_tried_again)
{
    const char *const *replies =
        LIST(("503 " ERROR_XML("SlowDown")), "", ("200 \n  " ERROR_XML("InternalError")), "200 ");
    const struct stand_in *store = start(NULL, replies);
    struct error error;
    assert_true(put(store, &error));
    assert_int_equal(store->count, 4);
    const char *request = store->requests[3];
    assert_contains(request, "PUT /traces/a/b/x/y HTTP/1.1\r\n");
    assert_contains(request, "Credential=from-variable/");
    assert_contains(request, "/eu-test-1/s3/aws4_request");
    assert_contains(request, "x-amz-content-sha256;x-amz-date;x-amz-security-token");
    assert_contains(request, "x-amz-security-token: session\r\n");
    assert_contains(request, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_contains(request, "\r\n\r\nabc");
    assert_int_equal(s3_totals(store->s3).failures, 3);
}

DEFINE_TEST(tries_are_bounded_and_a_refusal_is_final)
{
    const char *const *replies = LIST(
        "500 ", "429 ", ("400 " ERROR_XML("RequestTimeout")), ("200 " ERROR_XML("InternalError")),
        ("403 " ERROR_XML("AccessDenied")), ("404 " ERROR_XML("NoSuchBucket")), "204 ");
    const struct stand_in *store = start(NULL, replies);
    struct error error;
    assert_false(put(store, &error));
    assert_string_equal(error.message,
                        "cannot write s3://traces/a/b/x/y: status 200, InternalError: why");
    assert_false(put(store, &error));
    assert_contains(error.message, "AccessDenied");
    assert_false(s3_delete(store->s3, "x/y", &error));
    assert_int_equal(error.code, ERROR_UNAVAILABLE);
    assert_true(s3_delete(store->s3, "x/y", &error));
}

DEFINE_TEST(a_listing_follows_its_tokens_and_must_be_whole)
{
    const char *const *replies = LIST(
        (PAGE("<Prefix>a/b/x/</Prefix><IsTruncated>true</IsTruncated>"
              "<NextContinuationToken>1/+&amp;=</NextContinuationToken>"
              "<Contents><Key>a/b/x/2</Key><Size>20</Size></Contents>")),
        (PAGE("<IsTruncated>true</IsTruncated><NextContinuationToken>2</NextContinuationToken>")),
        "200 <ListBucketResult><Contents><Key>a/b/x/3</Key><Size>30</Size></Contents>",
        (PAGE("<IsTruncated>true</IsTruncated>")),
        (PAGE(
            "<IsTruncated>false</IsTruncated><Contents><Size>30</Size><Key>a/b/x/3</Key></Contents>"
            "<CommonPrefixes><Prefix>a/b/x/4/</Prefix></CommonPrefixes>")));
    const struct stand_in *store = start(NULL, replies);
    struct disk_listing listing = {0};
    struct buffer *found = scope_buffer();
    struct error error;
    assert_true(s3_list(store->s3, "x", "x/1", &listing, &error));
    ARRAY_EACH (entry, listing.entries)
        buffer_printf(found, "%s=%d ", entry->name, (int)entry->size);
    ARRAY_FREE(listing.entries);
    assert_string_equal(buffer_string(found), "x/2=20 x/3=30 x/4/=0 ");
    assert_contains(store->requests[1],
                    "GET /traces/?continuation-token=1%2F%2B%26%3D&delimiter=%2F"
                    "&list-type=2&prefix=a%2Fb%2Fx%2F&start-after=a%2Fb%2Fx%2F1 ");
}

DEFINE_TEST(a_read_takes_only_the_range_that_it_asked_for)
{
    const char *const *replies =
        LIST("206 ab", "200 xyz", "206 abc", ("404 " ERROR_XML("NoSuchKey")));
    const struct stand_in *store = start(NULL, replies);
    struct buffer *out = scope_buffer();
    struct error error;
    assert_true(s3_get(store->s3, "x/y", 10, 3, out, &error));
    assert_contains(store->requests[2], "Range: bytes=10-12\r\n");
    assert_false(s3_get(store->s3, "x/y", 10, 3, out, &error));
    assert_int_equal(error.code, ERROR_NOT_FOUND);
    assert_string_equal(buffer_string(out), "abc");
}

DEFINE_TEST(a_file_of_keys_can_be_replaced)
{
    const char *path = scratch_file("keys", BYTES("[default]\r\naws_access_key_id = first\r\n"
                                                  "aws_secret_access_key=a=\r\n"
                                                  "[other]\naws_access_key_id = other\n"));
    const char *const *replies = LIST("200 ", "200 ");
    const struct stand_in *store = start(path, replies);
    struct error error;
    assert_true(put(store, &error));
    assert_contains(store->requests[0], "Credential=first/");
    assert_null(strstr(store->requests[0], "security-token"));
    scratch_file("keys", BYTES("AWS_ACCESS_KEY_ID=second\n"));
    assert_false(put(store, &error));
    assert_contains(error.message, "has no AWS_SECRET_ACCESS_KEY");
    scratch_file("keys",
                 BYTES("AWS_ACCESS_KEY_ID=second\nAWS_SECRET_ACCESS_KEY=b\nAWS_SESSION_TOKEN=t="));
    assert_true(put(store, &error));
    assert_contains(store->requests[1], "Credential=second/");
    assert_contains(store->requests[1], "x-amz-security-token: t=\r\n");
}

DEFINE_TEST(a_bad_address_is_refused)
{
    static const char *const urls[] = {"traces",      "s3://",     "s3:///x",   "s3://a b",
                                       "s3://a/../b", "s3://a//b", "s3://a/b?c"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        const struct s3_options options = {.url = urls[i], .endpoint = "http://127.0.0.1:1"};
        struct error error;
        assert_null(s3_open(&options, &error));
        assert_contains(error.message, "a store is s3://BUCKET/PREFIX");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(throttling_a_lost_connection_and_an_error_in_a_200_are_tried_again),
        TEST(tries_are_bounded_and_a_refusal_is_final),
        TEST(a_listing_follows_its_tokens_and_must_be_whole),
        TEST(a_read_takes_only_the_range_that_it_asked_for),
        TEST(a_file_of_keys_can_be_replaced),
        TEST(a_bad_address_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
