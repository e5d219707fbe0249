/*
 * Declaring CUnit tests. Each file is a suite named after its path, and each TEST(name) { ... } in
 * it registers itself. `build/tests [TEXT...]` runs those whose suite or name holds one of the
 * texts.
 */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include <CUnit/CUnit.h>
#include <evloom/node.h>

void suite_register(const char *file, const char *name, void (*test)(void));

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        suite_register(__FILE__, #name, name);                                                     \
    }                                                                                              \
    static void name(void)

/* Records a failure and leaves the test. */
_Noreturn void suite_abandon(const char *file, int line, const char *what, const char *cause);

/* Leaves the test unless the condition holds. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)CU_assertImplementation(CU_TRUE, __LINE__, "", __FILE__, "", CU_FALSE)    \
                 : suite_abandon(__FILE__, __LINE__, #condition, "is false"))

/* Leaves the test, showing the LoomError named `error`, unless the call succeeds. */
#define MUST(call) ((call) ? (void)0 : suite_abandon(__FILE__, __LINE__, #call, error.text))

/* The call must fail with `words` in the LoomError named `error`. */
#define MUST_FAIL(call, words)                                                                     \
    suite_expect_failure(__FILE__, __LINE__, (call) ? NULL : error.text, words)

void suite_expect_failure(const char *file, int line, const char *cause, const char *words);

/* A path in a folder that is emptied after each test. It lasts until then. */
const char *scratch_path(const char *name);

#endif
