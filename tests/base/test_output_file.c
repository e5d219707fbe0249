#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output_file.h"
#include "support/suite.h"

static void write_text(const char *path, const char *text, bool commit)
{
    LoomError error;
    OutputFile *file = output_file_open(path, &error);
    MUST(file);
    MUST(output_file_printf(file, &error, "%s", text));
    MUST(!commit || output_file_commit(file, &error));
    output_file_close(file);
}

static void expect_text(const char *path, const char *expected)
{
    char text[64] = "";
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    CU_ASSERT_PTR_NOT_NULL(fgets(text, sizeof text, file));
    fclose(file);
    CU_ASSERT_STRING_EQUAL(text, expected);
}

TEST(an_abandoned_output_leaves_the_old_file_and_nothing_else)
{
    write_text(scratch_path("out"), "old", true);
    write_text(scratch_path("out"), "new", false);
    expect_text(scratch_path("out"), "old");
    glob_t found;
    CU_ASSERT_EQUAL(glob(scratch_path(".*.part"), 0, NULL, &found), GLOB_NOMATCH);
    globfree(&found);
}

TEST(a_link_is_followed_and_a_private_file_stays_private)
{
    write_text(scratch_path("out"), "old", true);
    REQUIRE(chmod(scratch_path("out"), 0600) == 0);
    REQUIRE(symlink("out", scratch_path("link")) == 0);
    write_text(scratch_path("link"), "new", true);
    expect_text(scratch_path("out"), "new");
    struct stat status;
    REQUIRE(stat(scratch_path("out"), &status) == 0);
    CU_ASSERT_EQUAL(status.st_mode & 0777, 0600);
}

TEST(failures_name_their_cause)
{
    LoomError error;
    MUST_FAIL(output_file_open(scratch_path("absent/out"), &error), "No such file");
    OutputFile *file = output_file_open("/dev/full", &error);
    MUST(file && output_file_write(file, "x", 1, &error));
    MUST_FAIL(output_file_commit(file, &error), "No space left");
    output_file_close(file);
}
