/* Serves the web page: index.html at /, and every file at /web/NAME. */
#include "server/api/call.h"
#include "server/web/files.h"

/* Trusted types, with no policy to make one, leave a script no way to turn text into markup. */
#define CONTENT_SECURITY_POLICY                                                                    \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

void handle_page(struct call *call)
{
    static const struct error missing = {ERROR_NOT_FOUND, "the web page has no such file"};
    struct bytes target = buffer_bytes(&call->request->target);
    struct bytes name = bytes_split(&target, '?');
    bytes_take(&name, strlen("/web/"));
    const struct web_file *file = web_files;
    while (file->name &&
           !bytes_equal(bytes_of(file->name), name.size > 0 ? name : BYTES("index.html")))
        file++;
    if (!file->name) {
        call_fail(call, &missing);
        return;
    }
    response_header(call->request, "Content-Security-Policy: " CONTENT_SECURITY_POLICY);
    response_header(call->request, "Referrer-Policy: same-origin");
    response_send(call->request, HTTP_STATUS_OK, file->type, file->content);
    call_free(call);
}
