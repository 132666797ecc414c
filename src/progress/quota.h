/* The processor time that cgroups allow this process. */
#ifndef TRYST_QUOTA_H
#define TRYST_QUOTA_H

#include "tryst/util.h"

/* Whether its group, or one above, gets less than this many cores. `membership` is
 * /proc/self/cgroup, and `root` is /sys/fs/cgroup. */
bool tryst_quota_is_below(unsigned cores, const char *membership, const char *root);

#endif
