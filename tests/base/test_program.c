#include <signal.h>
#include <sys/stat.h>

#include "base/program.h"
#include "support/suite.h"

static const char megabyte[1 << 20];

TEST(a_program_reads_all_that_it_is_given_and_no_shell_sees_its_arguments)
{
    LoomError error;
    const char *path = scratch_path("a b;$HOME");
    const char *arguments[] = {"sh", "-c", "cat > \"$0\"", path, NULL};
    Program *program = program_start(arguments, &error);
    MUST(program && program_write(program, megabyte, sizeof megabyte, &error));
    MUST(program_finish(program, &error));
    program_close(program);
    struct stat status;
    CU_ASSERT(stat(path, &status) == 0 && status.st_size == sizeof megabyte);
}

static void expect_failure(const char *script, const char *words)
{
    LoomError error;
    Program *program = program_start((const char *[]){"sh", "-c", script, NULL}, &error);
    MUST(program);
    MUST_FAIL(program_write(program, megabyte, sizeof megabyte, &error), words);
    program_close(program);
}

TEST(a_program_that_fails_is_explained)
{
    LoomError error;
    MUST_FAIL(program_start((const char *[]){"no-such-program", NULL}, &error), "not installed");
    expect_failure("echo no >&2; echo codec >&2; exit 3", "sh failed with status 3: no codec");
    expect_failure("kill -9 $$", "signal 9");
    expect_failure("exit 0", "before it had read everything");
}

TEST(closing_does_not_wait_for_a_program)
{
    LoomError error;
    Program *program = program_start((const char *[]){"sleep", "1000", NULL}, &error);
    MUST(program);
    program_close(program);
}

TEST(no_program_is_started_whose_failure_would_go_unnoticed)
{
    LoomError error;
    signal(SIGCHLD, SIG_IGN);
    MUST_FAIL(program_start((const char *[]){"false", NULL}, &error), "ignores SIGCHLD");
    signal(SIGCHLD, SIG_DFL);
}
