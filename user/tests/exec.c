#include <elf.h>
#include <sys/auxv.h>

#include "tests/test.h"

PROGRAM(exit) { _exit((int)strtol(arguments[0], NULL, 10)); }

/* Writes its arguments and its environment to the file "echo", each followed by a bar. */
PROGRAM(echo) {
  int fd = open_with("echo", "");
  for (char** word = arguments; *word; word++) dprintf(fd, "%s|", *word);
  for (char** word = environ; *word; word++) dprintf(fd, "%s|", *word);
}

static void make_program(const char* path, const void* bytes, size_t size) {
  int fd = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755));
  EXPECT_EQ(write(fd, bytes, size), size);
  OK(close(fd));
}

static void make_script(const char* path, const char* text) {
  make_program(path, text, strlen(text));
}

static int try_to_execute(const char* path) { return execv(path, COMMAND("exit", "1")); }

TEST(arguments_and_environment) {
  IN_CHILD { OK(execve(own_program, COMMAND("echo", "a b", ""), (char*[]){"X=1", "odd", NULL})); }
  EXPECT_TEXT(contents("echo"), "a b||X=1|odd|");
}

PROGRAM(count_long_arguments) {
  int count = 0;
  for (; arguments[count]; count++) EXPECT_EQ(strlen(arguments[count]), 100000);
  _exit(count);
}

TEST(long_arguments) {
  enum { TOO_MANY = 100 };
  char* word = memset(map_private(MIB), 'x', 100000);
  CHILD(child) { execute(COMMAND("count_long_arguments", word, word, word)); }
  EXPECT_EXIT(child, 3);
  char* many[TOO_MANY + 1] = {0};
  for (int index = 0; index < TOO_MANY; index++) many[index] = word;
  FAILS(execv(own_program, many), E2BIG);
  FAILS(execv(own_program, COMMAND("exit", memset(word, '1', 200000))), E2BIG);
}

PROGRAM(check_inheritance) {
  struct sigaction action;
  stack_t stack;
  EXPECT_EQ(getpid(), strtol(arguments[0], NULL, 10));
  EXPECT_TEXT(take(3, 10), "cd");
  FAILS(fcntl(4, F_GETFD), EBADF);
  EXPECT_EQ(umask(0), 077);
  OK(sigaction(SIGUSR1, NULL, &action));
  EXPECT(action.sa_handler == SIG_DFL);
  OK(sigaction(SIGUSR2, NULL, &action));
  EXPECT(action.sa_handler == SIG_IGN);
  EXPECT(is_blocked(SIGTERM) && is_pending(SIGTERM));
  OK(sigaltstack(NULL, &stack));
  EXPECT_EQ(stack.ss_flags, SS_DISABLE);
  EXPECT_GT(alarm(0), 0);
  EXPECT_EQ(__builtin_ia32_stmxcsr() & ROUND_TO_ZERO, 0);
}

TEST(what_is_inherited) {
  take(open_with("file", "abcd"), 2);
  OK(open("file", O_RDONLY | O_CLOEXEC));
  umask(077);
  count_signal(SIGUSR1, 0);
  set_handler(SIGUSR2, SIG_IGN, 0);
  block(SIGTERM);
  raise(SIGTERM);
  OK(sigaltstack(&(stack_t){.ss_sp = map_private(MIB), .ss_size = MIB}, NULL));
  alarm(1000);
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | ROUND_TO_ZERO);
  execute(COMMAND("check_inheritance", FORMAT("%d", getpid())));
}

TEST(auxiliary_vector) {
  extern const Elf64_Ehdr __ehdr_start;
  EXPECT_EQ(getauxval(AT_PAGESZ), PAGE);
  EXPECT_EQ(getauxval(AT_ENTRY), __ehdr_start.e_entry);
  EXPECT_EQ(getauxval(AT_PHDR), (long)&__ehdr_start + __ehdr_start.e_phoff);
  EXPECT_EQ(getauxval(AT_PHNUM), __ehdr_start.e_phnum);
  EXPECT_EQ(getauxval(AT_CLKTCK), 100);
  EXPECT_NE(*(const long*)getauxval(AT_RANDOM), 0);
  EXPECT(strstr((const char*)getauxval(AT_EXECFN), "guesttest"));
}

TEST(scripts) {
  make_script("inner", FORMAT("#! %s  %s \n", own_program, PROGRAM_OPTION));
  OK(symlink("inner", "exit"));
  CHILD(child) { OK(execv("exit", (char*[]){"ignored", "5", NULL})); }
  EXPECT_EXIT(child, 5);

  make_script("echo", FORMAT("#!%s %s", own_program, PROGRAM_OPTION));
  make_script("outer", "#!echo one argument\n");
  IN_CHILD { OK(execve("outer", (char*[]){"ignored", "last", NULL}, (char*[]){NULL})); }
  EXPECT_TEXT(contents("echo"), "one argument|outer|last|");
}

TEST(errors) {
  make_file("plain", "#!/bin/sh\n");
  make_script("lost", "#!/missing\n");
  make_script("blank", "#!\n");
  make_script("loop", "#!loop\n");
  make_script("text", "no interpreter\n");
  make_script("empty", "");
  int kept = OK(open("plain", O_RDONLY | O_CLOEXEC));
  FAILS(try_to_execute("missing"), ENOENT);
  FAILS(try_to_execute("."), EACCES);
  FAILS(try_to_execute("plain"), EACCES);
  FAILS(try_to_execute("lost"), ENOENT);
  FAILS(try_to_execute("blank"), ENOEXEC);
  FAILS(try_to_execute("loop"), ELOOP);
  FAILS(try_to_execute("text"), ENOEXEC);
  FAILS(try_to_execute("empty"), ENOEXEC);
  OK(close(kept));
}

/* The smallest program: it exits with status 42. */
struct tiny_program {
  Elf64_Ehdr header;
  Elf64_Phdr segment;
  unsigned char code[12];
};

static struct tiny_program tiny_program(Elf64_Half type, Elf64_Addr base) {
  return (struct tiny_program){
      {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
       .e_type = type,
       .e_machine = EM_X86_64,
       .e_version = EV_CURRENT,
       .e_entry = base + offsetof(struct tiny_program, code),
       .e_phoff = offsetof(struct tiny_program, segment),
       .e_ehsize = sizeof(Elf64_Ehdr),
       .e_phentsize = sizeof(Elf64_Phdr),
       .e_phnum = 1},
      {.p_type = PT_LOAD,
       .p_flags = PF_R | PF_X,
       .p_vaddr = base,
       .p_filesz = sizeof(struct tiny_program),
       .p_memsz = sizeof(struct tiny_program),
       .p_align = PAGE},
      {0xbf, 42, 0, 0, 0, 0xb8, SYS_exit, 0, 0, 0, 0x0f, 0x05},
  };
}

TEST(fixed_and_position_independent) {
  const struct tiny_program programs[] = {tiny_program(ET_EXEC, 4 * MIB), tiny_program(ET_DYN, 0)};
  for (int index = 0; index < COUNT_OF(programs); index++) {
    make_program("tiny", &programs[index], sizeof *programs);
    CHILD(child) { OK(try_to_execute("tiny")); }
    EXPECT_EXIT(child, 42);
  }
}

TEST(damaged_header) {
  struct tiny_program programs[5];
  for (int index = 0; index < COUNT_OF(programs); index++)
    programs[index] = tiny_program(ET_DYN, 0);
  programs[0].header.e_ident[EI_MAG1] = 'X';
  programs[1].header.e_type = ET_REL;
  programs[2].header.e_machine = EM_AARCH64;
  programs[3].header.e_phentsize = 1;
  programs[4].header.e_phnum = 0;
  for (int index = 0; index < COUNT_OF(programs); index++) {
    make_program("tiny", &programs[index], sizeof *programs);
    FAILS(try_to_execute("tiny"), ENOEXEC);
  }
}

TEST(from_a_descriptor) {
  CHILD(child) { OK(fexecve(OK(open(own_program, O_RDONLY)), COMMAND("exit", "6"), environ)); }
  EXPECT_EXIT(child, 6);
}

PROGRAM(check_alone) {
  EXPECT_EQ(gettid(), getpid());
  EXPECT_TEXT(listing("/proc/self/task"), FORMAT("%d", getpid()));
  _exit(9);
}

static void execute_in_thread_one(int index) {
  if (index == 1) execute(COMMAND("check_alone"));
  if (index == 2) sleep_for_ever();
  for (;;) continue;
}

TEST(ends_other_threads) {
  CHILD(child) { run_threads(3, execute_in_thread_one); }
  EXPECT_EXIT(child, 9);
}
