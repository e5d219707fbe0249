/* The CPU time that a container or a service may use, as its control groups limit it. */
#ifndef BASE_CPU_QUOTA_H
#define BASE_CPU_QUOTA_H

/*
 * In cores, or INFINITY. `groups` is a file like /proc/self/cgroup, and `root` a folder like
 * /sys/fs/cgroup, of version 1 or 2.
 */
double cpu_quota(const char *groups, const char *root);

#endif
