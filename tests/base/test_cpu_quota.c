#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cpu_quota.h"
#include "support/suite.h"

static void put(const char *name, const char *text)
{
    FILE *file = fopen(scratch_path(name), "w");
    REQUIRE(file);
    fputs(text, file);
    fclose(file);
}

static double quota_in(const char *groups)
{
    put("groups", groups);
    return cpu_quota(scratch_path("groups"), scratch_path("."));
}

TEST(the_least_quota_of_a_group_and_those_above_it_counts)
{
    REQUIRE(mkdir(scratch_path("pod"), 0700) == 0 && mkdir(scratch_path("pod/job"), 0700) == 0);
    put("pod/job/cpu.max", "max 100000\n");
    CU_ASSERT(isinf(quota_in("0::/pod/job\n")));
    put("pod/cpu.max", "250000 100000\n");
    CU_ASSERT_EQUAL(quota_in("0::/pod/job\n"), 2.5);
    put("pod/job/cpu.max", "25000 50000\n");
    CU_ASSERT_EQUAL(quota_in("0::/pod/job\n"), 0.5);
    CU_ASSERT(isinf(quota_in("0::/\n")) && isinf(quota_in("nonsense")));
}

TEST(a_container_of_version_1_has_its_quota_at_the_root)
{
    const char *groups = "3:cpuset:/docker/a\n2:cpu,cpuacct:/docker/a\n";
    REQUIRE(mkdir(scratch_path("cpu"), 0700) == 0);
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    CU_ASSERT(isinf(quota_in(groups)));
    put("cpu/cpu.cfs_quota_us", "300000\n");
    CU_ASSERT_EQUAL(quota_in(groups), 3);
    CU_ASSERT(isinf(quota_in("3:cpuset:/docker/a\n")));
}
