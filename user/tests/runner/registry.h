/* Declaring tests. The linker gathers them, so there is no list to keep. */
#ifndef USER_TESTS_RUNNER_REGISTRY_H
#define USER_TESTS_RUNNER_REGISTRY_H

struct test {
  const char* file;
  int line;
  const char* name;
  void (*run)(void);
};

struct program {
  const char* name;
  void (*run)(char** arguments);
};

#define REGISTER(type, name, ...)                                                             \
  __attribute__((used, section(#type "s"))) static const struct type* name = &(struct type) { \
    __VA_ARGS__                                                                               \
  }

/* TEST(append) in data.c declares the test data.append. */
#define TEST(name)                                                                \
  static void test_##name(void);                                                  \
  REGISTER(test, test_entry_##name, __FILE_NAME__, __LINE__, #name, test_##name); \
  static void test_##name(void)

/* Code for a test to execute as a new program. `arguments` ends with a null pointer. */
#define PROGRAM(name)                                             \
  static void program_##name(char** arguments);                   \
  REGISTER(program, program_entry_##name, #name, program_##name); \
  static void program_##name(__attribute__((unused)) char** arguments)

/* The argv that runs a PROGRAM, given its name and arguments as strings. */
#define PROGRAM_OPTION "--program"
#define COMMAND(...) ((char*[]){own_program, PROGRAM_OPTION, __VA_ARGS__, NULL})
extern char own_program[];

/* For rand_r. A thread adds its index. */
extern unsigned test_seed;

#endif
