/* The hello that the command line asks for. */
#pragma once

#include "client/command/command.h"
#include "client/upload/key.h"

/* `path` is that of the file, for {stem} and {dir}, or NULL. Free the result with MESSAGE_FREE. */
UploadHello *hello_new(const struct arguments *arguments, const char *path);
/* Gives it the key of some content, as sent with this hello's source, labels and token. */
void hello_set_key(UploadHello *hello, struct key content);
