/* Core files: when they are written, what they are called, and what they hold. */
#include <sys/prctl.h>
#include <sys/procfs.h>
#include <sys/reg.h>

#include <elf.h>

#include "tests/test.h"

#define PATTERN "/proc/sys/kernel/core_pattern"

static void allow_dumps(void) { set_limit(RLIMIT_CORE, RLIM_INFINITY); }

static bool dumps(pid_t child, int signal) {
  int status;
  OK(waitpid(child, &status, 0));
  EXPECT_EQ(WTERMSIG(status), signal);
  return WCOREDUMP(status);
}

static bool dumps_at(int signal) {
  CHILD(child) { OK(raise(signal)); }
  return dumps(child, signal);
}

static const Elf64_Ehdr* map_core(void) {
  const Elf64_Ehdr* core =
      OK(mmap(NULL, STAT("core").st_size, PROT_READ, MAP_PRIVATE, OK(open("core", O_RDONLY)), 0));
  EXPECT_EQ(core->e_type, ET_CORE);
  return core;
}

static const Elf64_Phdr* segments_of(const Elf64_Ehdr* core) {
  return (const void*)((const char*)core + core->e_phoff);
}

/* Null if the address was mapped but left out. */
static const char* dumped(const Elf64_Ehdr* core, const void* address) {
  for (const Elf64_Phdr* part = segments_of(core); part < segments_of(core) + core->e_phnum;
       part++) {
    size_t offset = (size_t)address - part->p_vaddr;
    if (part->p_type == PT_LOAD && offset < part->p_memsz)
      return offset < part->p_filesz ? (const char*)core + part->p_offset + offset : NULL;
  }
  FAIL("no segment has %p", address);
}

/* The contents of a note, after `skip` others of its type. Null if there is none. */
static const void* note_in(const Elf64_Ehdr* core, unsigned type, int skip) {
  const char* next = (const char*)core + segments_of(core)->p_offset;
  for (const char* end = next + segments_of(core)->p_filesz; next < end;) {
    const Elf64_Nhdr* note = (const void*)next;
    const char* contents = next + sizeof *note + roundup(note->n_namesz, 4);
    if (note->n_type == type && skip-- == 0) return contents;
    next = contents + roundup(note->n_descsz, 4);
  }
  return NULL;
}

TEST(when) {
  EXPECT(!dumps_at(SIGABRT));
  allow_dumps();
  EXPECT(!dumps_at(SIGTERM));
  EXPECT_TEXT(listing("."), "");
  CHILD(child) { OK(raise(SIGQUIT)); }
  siginfo_t info;
  OK(waitid(P_PID, child, &info, WEXITED));
  EXPECT_EQ(info.si_code, CLD_DUMPED);
  EXPECT_EQ(info.si_status, SIGQUIT);
  EXPECT_EQ(STAT("core").st_mode, S_IFREG | 0600);

  set_limit(RLIMIT_CORE, 2 * PAGE);
  EXPECT(dumps_at(SIGABRT));
  EXPECT_LE(STAT("core").st_blocks * 512, 3 * PAGE);
}

TEST(rights) {
  allow_dumps();
  make_file("precious", "kept");
  OK(symlink("precious", "core"));
  EXPECT(dumps_at(SIGABRT));
  EXPECT_TEXT(contents("precious"), "kept");
  OK(unlink("core"));

  OK(mkdir("closed", 0755));
  become(USER);
  EXPECT(!dumps_at(SIGABRT));
  OK(prctl(PR_SET_DUMPABLE, 1));
  EXPECT(dumps_at(SIGABRT));
  EXPECT_EQ(STAT("core").st_uid, USER);
  OK(chdir("closed"));
  EXPECT(!dumps_at(SIGABRT));
}

TEST(pattern) {
  allow_dumps();
  EXPECT_TEXT(contents(PATTERN), "core\n");
  OK(mkdir("cores", 0700));
  make_file(PATTERN, "cores/%e-%p-%s-%u%%%z\n");
  CHILD(child) {
    OK(prctl(PR_SET_NAME, "../up"));
    abort();
  }
  bool has_dumped = dumps(child, SIGABRT);
  make_file(PATTERN, "core");
  EXPECT(has_dumped);
  EXPECT_TEXT(listing("cores"), FORMAT("..!up-%d-6-0%%", child));
}

TEST(memory) {
  allow_dumps();
  char* vast = OK(mmap(NULL, GIB / 4, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1, 0));
  char *shared = map_shared(PAGE), *secret = map_private(PAGE);
  char* clean = map_file(open_with("clean", "text"), PAGE, MAP_PRIVATE);
  char* changed = map_file(open_with("changed", "text"), PAGE, MAP_PRIVATE);
  OK(madvise(secret, PAGE, MADV_DONTDUMP));
  CHILD(child) {
    vast[GIB / 8] = 'v', *shared = 's', *secret = 'x', *changed = 'n';
    poke(free_range(PAGE), 0);
  }
  EXPECT(dumps(child, SIGSEGV));
  const Elf64_Ehdr* core = map_core();
  EXPECT_TEXT(dumped(core, vast + GIB / 8), "v");
  EXPECT_LT(STAT("core").st_blocks * 512, 16 * MIB);
  EXPECT_TEXT(dumped(core, shared), "s");
  EXPECT_TEXT(dumped(core, changed), "next");
  EXPECT(!dumped(core, secret) && !dumped(core, clean));
  EXPECT(memmem(note_in(core, NT_FILE, 0), PAGE, "/clean", sizeof "/clean"));
  EXPECT_EQ(((const siginfo_t*)note_in(core, NT_SIGINFO, 0))->si_code, SEGV_MAPERR);
  EXPECT_EQ(*(const long*)note_in(core, NT_AUXV, 0), AT_SYSINFO_EHDR);
}

static atomic_int started;

static void* spin_with_mark(void* mark) {
  __asm__ volatile("mov %1, %%r15; lock incl %0; 1: jmp 1b" : "+m"(started) : "r"(mark) : "r15");
  return NULL;
}

static void* sleep_once_started(__attribute__((unused)) void* argument) {
  started++;
  sleep_for_ever();
}

TEST(threads) {
  enum { MARK = 0x12345 };
  allow_dumps();
  CHILD(child) {
    start_thread(spin_with_mark, (void*)MARK);
    start_thread(sleep_once_started, NULL);
    await_count(&started, 2);
    abort();
  }
  EXPECT(dumps(child, SIGABRT));
  const Elf64_Ehdr* core = map_core();
  int threads = 0, marked = 0;
  for (const void* note; (note = note_in(core, NT_PRSTATUS, threads)); threads++) {
    struct elf_prstatus status;
    memcpy(&status, note, sizeof status);
    EXPECT_EQ(status.pr_pid == child, threads == 0);
    EXPECT_EQ(status.pr_cursig, SIGABRT);
    EXPECT(dumped(core, (void*)status.pr_reg[RSP]) && note_in(core, NT_FPREGSET, threads));
    marked += status.pr_reg[R15] == MARK;
  }
  EXPECT_EQ(threads, 3);
  EXPECT_EQ(marked, 1);
}
