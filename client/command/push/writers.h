/* Whether a file is still being written. */
#pragma once

enum writers {
    WRITERS_NONE,
    WRITERS_SOME,
    WRITERS_UNKNOWN, /* the file is another user's, or its file system cannot tell */
};

/* `file` must be open for reading only. */
enum writers writers_of(int file);
