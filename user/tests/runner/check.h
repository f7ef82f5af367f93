/* Expectations. The first that fails prints its place and both values, and ends the test, from
 * whichever of its threads or processes. */
#ifndef USER_TESTS_RUNNER_CHECK_H
#define USER_TESTS_RUNNER_CHECK_H

#include <stdbool.h>
#include <sys/types.h>

struct place {
  const char* file;
  int line;
  const char* code;
};
#define PLACE(code) ((struct place){__FILE__, __LINE__, code})

/* The process in which the current test began. */
extern pid_t test_process;

__attribute__((format(printf, 2, 3))) _Noreturn void fail_at(struct place place, const char* format,
                                                             ...);
_Noreturn void fail_comparison(struct place place, long actual, const char* relation,
                               long expected);
long check_success(struct place place, long result);
void check_failure(struct place place, long result, int error);
void check_error_number(struct place place, int actual, int expected);
void check_text(struct place place, const char* actual, const char* expected);
void check_bytes(struct place place, const void* memory, size_t size, char expected);

#define FAIL(...) fail_at(PLACE("failure"), __VA_ARGS__)

#define EXPECT(condition) \
  ((condition) ? (void)0 : fail_at(PLACE(#condition), "expected true, got false"))

#define COMPARE(code, actual, relation, words, expected)                 \
  ({                                                                     \
    const long actual_value = (long)(actual);                            \
    const long expected_value = (long)(expected);                        \
    if (!(actual_value relation expected_value))                         \
      fail_comparison(PLACE(code), actual_value, words, expected_value); \
  })
#define EXPECT_EQ(actual, expected) COMPARE(#actual, actual, ==, "", expected)
#define EXPECT_NE(actual, expected) COMPARE(#actual, actual, !=, "anything but ", expected)
#define EXPECT_LT(actual, expected) COMPARE(#actual, actual, <, "less than ", expected)
#define EXPECT_LE(actual, expected) COMPARE(#actual, actual, <=, "at most ", expected)
#define EXPECT_GT(actual, expected) COMPARE(#actual, actual, >, "more than ", expected)
#define EXPECT_GE(actual, expected) COMPARE(#actual, actual, >=, "at least ", expected)

#define EXPECT_TEXT(actual, expected) check_text(PLACE(#actual), actual, expected)
#define EXPECT_FILLED(memory, size, byte) check_bytes(PLACE(#memory), memory, size, byte)

/* For calls that return -1 and set errno. OK gives the call's result. */
#define OK(call)                                  \
  ({                                              \
    __auto_type ok_result = (call);               \
    check_success(PLACE(#call), (long)ok_result); \
    ok_result;                                    \
  })
#define FAILS(call, error) check_failure(PLACE(#call), (long)(call), error)

/* For a call in a race, which may lose with one of the errors listed. Says whether it succeeded. */
#define MAY_FAIL(call, ...) check_race(PLACE(#call), (long)(call), (const int[]){__VA_ARGS__, 0})
bool check_race(struct place place, long result, const int allowed[]);

/* For calls that return an error number or zero. */
#define RETURNS(call, error) check_error_number(PLACE(#call), call, error)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#endif
