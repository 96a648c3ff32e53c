/* libuv closes descriptors with a raw system call. ThreadSanitizer misses that, and takes the next
 * file with the same number for the socket. Linked into a program, this lets it see those closes.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_ARGUMENTS 6

static long (*real_syscall)(long number, ...);

__attribute__((constructor)) static void find_real_syscall(void)
{
    *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
}

long syscall(long sysno, ...)
{
    long arguments[MAX_ARGUMENTS];
    va_list list;
    va_start(list, sysno);
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (sysno == SYS_close)
        return close((int)arguments[0]);
    return real_syscall(sysno, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                        arguments[5]);
}
