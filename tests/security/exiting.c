/* A traced program that uses OpenSSL itself, and exits before the library has connected. */
#include <openssl/ssl.h>
#include <tracewell.h>

int main(void)
{
    if (!tracewell_start(NULL) || !OPENSSL_init_ssl(0, NULL))
        return 1;
    TRACEWELL_INSTANT("test", "last");
    return 0;
}
