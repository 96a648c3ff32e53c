#include "client/command/push/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

/* Linux grants a read lease only on a file that nobody has open for writing. */
enum writers writers_of(int file)
{
    /* A writer that comes while we hold it causes a signal, so ask for one that is ignored. */
    fcntl(file, F_SETSIG, SIGURG);
    if (fcntl(file, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(file, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}
