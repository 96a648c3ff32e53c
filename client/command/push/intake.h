/* Decides, for each file of a watched folder, whether it has yet to be sent, and takes it into the
 * spool if so. A file is known by its content and its source. */
#pragma once

#include "client/command/push/sender.h"

struct intake;

/* Also queues what earlier runs left in the spool. It must outlive the sender's jobs. */
struct intake *intake_new(struct sender *sender);
void intake_free(struct intake *intake);

/* `was_closed` says that a writer has just closed the file, or moved it here. */
void intake_consider(struct intake *intake, const char *path, bool was_closed);
/* Forgets the files that were not considered since the last call. */
void intake_sweep(struct intake *intake);
/* Whether an upload has ended since then, such that another look at the files would do more. */
bool intake_wants_scan(const struct intake *intake);
