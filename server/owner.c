#include "server/owner.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_empty(const char *directory)
{
    struct dirent **entries = NULL;
    const int count = scandirat(AT_FDCWD, directory, &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count == 2; /* itself and its parent */
}

static bool become_user(uid_t user, gid_t group)
{
    struct passwd fields, *account = NULL;
    char strings[4096];
    if (getpwuid_r(user, &fields, strings, sizeof strings, &account) != 0)
        account = NULL;
    group = account ? account->pw_gid : group;
    return (account ? initgroups(account->pw_name, group) : setgroups(0, NULL)) == 0 &&
           setgid(group) == 0 && setuid(user) == 0;
}

bool become_owner(const char *directory, struct error *error)
{
    umask(S_IRWXG | S_IRWXO);
    struct stat status;
    if (stat(directory, &status) != 0)
        return true; /* opening it makes it, or says why not */
    if (geteuid() == 0 && status.st_uid != 0 && !become_user(status.st_uid, status.st_gid))
        return FAIL(error, ERROR_FORBIDDEN, "cannot become the owner of %.200s: %s", directory,
                    strerror(errno));
    /* One with other files in it may be shared, so only what we put there is private. */
    return status.st_uid != geteuid() || !is_empty(directory) || chmod(directory, S_IRWXU) == 0 ||
           FAIL(error, ERROR_DISK, "cannot make %.200s private: %s", directory, strerror(errno));
}
