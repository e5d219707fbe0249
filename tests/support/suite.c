/* Runs the CUnit suites. Each test holds a core of a budget of two, as a node would. */
#include "support/suite.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/memory.h"

typedef struct {
    const char *file, *name;
    void (*test)(void);
} Entry;

static Entry entries[1024];
static size_t entry_count;
static Arena scratch_names;
static char *scratch_folder;

void suite_register(const char *file, const char *name, void (*test)(void))
{
    if (entry_count == sizeof entries / sizeof *entries)
        abort();
    entries[entry_count++] = (Entry){file, name, test};
}

void suite_abandon(const char *file, int line, const char *what, const char *cause)
{
    char text[2048];
    snprintf(text, sizeof text, "%s: %s", what, cause);
    CU_assertImplementation(CU_FALSE, (unsigned)line, text, file, "", CU_TRUE);
    abort();
}

void suite_expect_failure(const char *file, int line, const char *cause, const char *words)
{
    char text[2048];
    snprintf(text, sizeof text, "expected \"%s\" in: %s", words, cause ? cause : "(it succeeded)");
    CU_assertImplementation(cause && strstr(cause, words), (unsigned)line, text, file, "",
                            CU_FALSE);
}

const char *scratch_path(const char *name)
{
    LoomError error;
    if (!scratch_folder) {
        MUST(scratch_folder = arena_printf(&scratch_names, &error, P_tmpdir "/evloom-test-XXXXXX"));
        REQUIRE(mkdtemp(scratch_folder));
    }
    char *path = arena_printf(&scratch_names, &error, "%s/%s", scratch_folder, name);
    MUST(path);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    if (scratch_folder)
        nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    scratch_folder = NULL;
    arena_free(&scratch_names);
}

static bool is_chosen(const Entry *entry, int count, char **texts)
{
    for (int i = 0; i < count; i++)
        if (strstr(entry->file, texts[i]) || strstr(entry->name, texts[i]))
            return true;
    return count == 0;
}

int main(int argc, char **argv)
{
    LoomError error;
    Cores *cores = cores_new(2, &error);
    if (!cores || CU_initialize_registry() != CUE_SUCCESS)
        return 1;
    for (const Entry *entry = entries; entry < entries + entry_count; entry++) {
        if (!is_chosen(entry, argc - 1, argv + 1))
            continue;
        CU_pSuite suite = CU_get_suite(entry->file);
        if (!suite)
            suite =
                CU_add_suite_with_setup_and_teardown(entry->file, NULL, NULL, NULL, remove_scratch);
        CU_add_test(suite, entry->name, entry->test);
    }
    cores_take(cores);
    CU_basic_run_tests();
    cores_give(cores);
    bool passed = CU_get_number_of_failures() == 0 && CU_get_number_of_tests_run() > 0;
    CU_cleanup_registry();
    cores_free(cores);
    return passed ? 0 : 1;
}
