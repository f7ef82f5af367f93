#include "kernel/exec/loader.hh"

#include <asm/hwcap2.h>
#include <linux/auxvec.h>
#include <linux/binfmts.h>
#include <linux/limits.h>
#include <linux/personality.h>

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/features.hh"
#include "kernel/exec/elf.hh"
#include "kernel/lib/string.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/random/random.hh"
#include "kernel/signal/signal.hh"
#include "kernel/task/targets.hh"
#include "kernel/time/units.hh"
#include "kernel/vdso/vdso.hh"
#include "vm/calls/limits.hh"
#include "vm/space/aslr.hh"

namespace {

constexpr unsigned kMostScripts = 5;
constexpr std::string_view kBlanks = " \t";

const u32 basic_features = cpu::identify(1).edx;

struct ScriptLine {
  std::string_view interpreter, argument;
};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// `start` is the start of the file, after the "#!".
Result<ScriptLine> parse_script_line(std::string_view start, bool file_goes_on) {
  std::string_view line = start.substr(0, start.find_first_of({"\n\0", 2}));
  bool cut_short = file_goes_on && line.size() == start.size();
  line = trimmed(line);
  std::string_view interpreter = line.substr(0, line.find_first_of(kBlanks));
  if (interpreter.empty() || (cut_short && interpreter.end() == start.end())) return Error(ENOEXEC);
  return ScriptLine{interpreter, trimmed(line.substr(interpreter.size()))};
}

// Returns the file that is not a script, having put the scripts and their options in `arguments`.
Result<Executable> find_binary(const Task& task, Executable file, const ProgramPath& where,
                               Arguments& arguments) {
  for (unsigned depth = 0;; depth++) {
    std::array<char, BINPRM_BUF_SIZE> start;
    TRY(file.read(0, start.data(), 2));
    if (start[0] != '#' || start[1] != '!') return file;
    if (depth == kMostScripts) return Error(ELOOP);

    size_t size = std::min(file.size, start.size());
    TRY(file.read(0, start.data(), size));
    ScriptLine line = TRY(parse_script_line({&start[2], size - 2}, file.size > size));
    if (!where.is_reachable) return Error(ENOENT);
    if (depth == 0) {
      arguments.drop_first_argument();
      TRY(arguments.prepend_argument(where.public_name));
    }
    if (!line.argument.empty()) TRY(arguments.prepend_argument(line.argument));
    TRY(arguments.prepend_argument(line.interpreter));
    file = TRY(find_executable(task.fs(), task.credentials(), nullptr, line.interpreter, 0));
  }
}

[[gnu::noinline]] Result<Executable> find_interpreter(const Task& task, const Executable& file,
                                                      const ElfImage& image) {
  auto [offset, size] = *image.interpreter;
  std::array<char, PATH_MAX> path;
  if (size < 2 || size > path.size()) return Error(ENOEXEC);
  TRY(file.read(offset, path.data(), size));
  if (path[size - 1] != '\0') return Error(ENOEXEC);
  return find_executable(task.fs(), task.credentials(), nullptr, path.data(), 0);
}

// The limit of a set-ID program's stack is not its caller's to choose.
u64 stack_limit_for(const Process& process, const ProgramIdentity& identity) {
  u64 limit = process.limit(RLIMIT_STACK);
  return identity.is_secure ? std::min<u64>(limit, _STK_LIM) : limit;
}

[[gnu::cold]] Error refuse_program(const Executable& file, int error) {
  std::array<u8, EI_CLASS + 1> start;
  if (file.read(0, start.data(), start.size()) && start[EI_CLASS] == ELFCLASS32 &&
      __builtin_memcmp(start.data(), ELFMAG, SELFMAG) == 0) {
    return UNIMPLEMENTED(ENOEXEC, "execve execveat", "32-bit programs");
  }
  return Error(error);
}

// The stack and the vDSO end where a radix leaf does, and most stacks start where it starts. So
// they take one node, in which only the pages that are used have a slot written.
Result<> map_stack(AddressSpace& space, u64 bytes, u64 limit, bool executable) {
  constexpr u64 kLeaf = RadixArray<PageState>::kFanOut, kSpare = 32;
  u64 end = space.image.stack_end, needed = pages_for(bytes);
  u64 first =
      std::max(round_down(end - needed - kSpare, kLeaf), end - std::min(end, limit >> kPageShift));
  if (end - first < needed) return Error(E2BIG);
  u8 protection = PROT_READ | PROT_WRITE | (executable ? PROT_EXEC : 0);
  TRY(space.map_at({first, end + kVdsoPages}, {.protection = protection, .is_stack = true}));
  return map_vdso(space);
}

// Writes words upwards into another address space, many at a time.
class WordWriter {
 public:
  WordWriter(AddressSpace& space, u64 address) : space_(space), address_(address) {}

  Result<> put(u64 word) { return put_all(std::array{word}); }
  template <class Words>
  Result<> put_all(const Words& words) {
    static_assert(sizeof words <= sizeof words_);
    if (count_ + sizeof words / sizeof(u64) > words_.size()) TRY(flush());
    copy_bytes(&words_[count_], &words, sizeof words);
    count_ += sizeof words / sizeof(u64);
    return {};
  }
  Result<> flush() {
    pacer_.step();
    size_t size = std::exchange(count_, 0) * sizeof(u64);
    return space_.write(std::exchange(address_, address_ + size),
                        {reinterpret_cast<u8*>(words_.data()), size});
  }

 private:
  AddressSpace& space_;
  u64 address_;
  size_t count_ = 0;
  std::array<u64, 128> words_;
  Pacer pacer_{8};
};

// From the stack pointer up: the number of arguments, pointers to them and to the variables, the
// auxiliary vector, random bytes, the platform's name, the strings, and the program's own name.
// The vDSO comes last, where it needs no radix node or page table of its own.
Result<> build_stack(LoadedProgram& program, const Arguments& arguments, std::string_view name,
                     const ElfImage& image, u64 interpreter_base, u64 limit) {
  constexpr u64 kLeaf = RadixArray<PageState>::kFanOut, kLargestGap = kPageSize / 2;
  AddressSpace& space = *program.space;
  u64 noise = aslr_random(space.image.is_random);
  space.image.stack_end -= round_down(noise % (kStackPages.size() / 2), kLeaf) + kVdsoPages;

  const std::array<u64, 3> extras = {random_word(), random_word(), load_unaligned<u64>("x86_64\0")};
  constexpr size_t kAuxiliaryCount = 21;
  std::string_view text = arguments.text();
  size_t count = arguments.count(), name_offset = text.size() - name.size() - 1;
  size_t words = 1 + count + 2 + 2 * kAuxiliaryCount;
  u64 top = space.image.stack_end << kPageShift, strings = top - sizeof(u64) - text.size();
  program.stack_pointer =
      round_down(strings - (noise >> 32) % kLargestGap - words * sizeof(u64) - sizeof extras, 16);

  TRY(map_stack(space, top - program.stack_pointer, limit, image.executable_stack));
  TRY(space.write(strings, {reinterpret_cast<const u8*>(text.data()), text.size()}));
  space.image.arguments = strings;
  space.image.environment = strings + arguments.argument_bytes();
  space.image.environment_end = strings + name_offset;

  const Credentials& identity = *program.identity.credentials;
  u64 extras_address = program.stack_pointer + words * sizeof(u64);
  const std::array<std::pair<u64, u64>, kAuxiliaryCount> auxiliary = {{
      {AT_SYSINFO_EHDR, (space.image.stack_end + kVdsoPages - 1) << kPageShift},
      {AT_MINSIGSTKSZ, fpu::size() + 1024},
      {AT_HWCAP, basic_features},
      {AT_HWCAP2, cpu::in_use.fsgsbase ? u64{HWCAP2_FSGSBASE} : 0},
      {AT_PAGESZ, kPageSize},
      {AT_CLKTCK, kSecond / kUserTick},
      {AT_PHDR, image.headers},
      {AT_PHENT, sizeof(elf64_phdr)},
      {AT_PHNUM, image.header_count},
      {AT_BASE, interpreter_base},
      {AT_FLAGS, 0},
      {AT_ENTRY, image.entry},
      {AT_UID, identity.user.real},
      {AT_EUID, identity.user.effective},
      {AT_GID, identity.group.real},
      {AT_EGID, identity.group.effective},
      {AT_SECURE, program.identity.is_secure},
      {AT_RANDOM, extras_address},
      {AT_PLATFORM, extras_address + 2 * sizeof(u64)},
      {AT_EXECFN, strings + name_offset},
      {AT_NULL, 0},
  }};

  space.image.stack_pointer = program.stack_pointer;
  space.image.auxiliary = {extras_address - sizeof auxiliary, extras_address};

  WordWriter stack(space, program.stack_pointer);
  TRY(stack.put(arguments.argument_count()));
  for (size_t index = 0, offset = 0; index < count; index++, offset = text.find('\0', offset) + 1) {
    TRY(stack.put(strings + offset));
    if (index + 1 == arguments.argument_count()) TRY(stack.put(0));
  }
  TRY(stack.put(0));
  TRY(stack.put_all(auxiliary));
  TRY(stack.put_all(extras));
  return stack.flush();
}

}  // namespace

Result<Executable> find_program(const Task& task, const ProgramPath& where) {
  return find_executable(task.fs(), task.credentials(), where.directory, where.path, where.flags);
}

Result<LoadedProgram> load_program(const Task& task, Executable found, const ProgramPath& where,
                                   Arguments& arguments) {
  TRY(arguments.add_name(where.public_name));
  Executable file = TRY(find_binary(task, std::move(found), where, arguments));
  // Not in one list: GCC does not destroy an aggregate's first members if TRY leaves it half made.
  LoadedProgram program = {TRY(make_ref<AddressSpace>())};
  program.identity = TRY(identity_for(task, file));
  u64 stack_limit = stack_limit_for(task.process(), program.identity);
  Randomization random = program.identity.credentials->personality & ADDR_NO_RANDOMIZE
                             ? Randomization::kNone
                             : randomization.load(relaxed);
  program.space->image.is_random = random != Randomization::kNone;
  program.space->leave_room_for_stack(stack_limit);

  Result<ElfImage> mapped = map_elf(*program.space, file, ElfRole::kProgram);
  if (!mapped) return refuse_program(file, mapped.error());
  const ElfImage& image = *mapped;
  program.entry = image.entry;
  if (!image.code.empty()) program.space->image.code = image.code;
  program.space->image.data = image.data;
  constexpr u64 kHeapPlaces = 256;
  u64 heap_gap = aslr_random(random == Randomization::kAll) % kHeapPlaces;
  program.space->start_heap(image.end + heap_gap * kPageSize);

  u64 interpreter_base = 0;
  if (image.interpreter) {
    Result<ElfImage> interpreter =
        map_elf(*program.space, TRY(find_interpreter(task, file, image)), ElfRole::kInterpreter);
    if (!interpreter) return Error(interpreter.error() == ENOEXEC ? ELIBBAD : interpreter.error());
    program.entry = interpreter->entry;
    interpreter_base = interpreter->bias;
  }
  TRY(build_stack(program, arguments, where.public_name, image, interpreter_base, stack_limit));
  // Linux finds this out when it can no longer return, and the program dies of SIGSEGV.
  if (!fits_limits(task.process(), *program.space)) program.entry = 0;
  program.space->image.dumpable = file.readable && !program.identity.is_private;
  program.space->image.executable = std::move(file.file);
  return program;
}

void install_program(Task& task, LoadedProgram program, std::string_view path) {
  Process& process = task.process();
  if (program.identity.is_secure) {
    task.signals.parent_death_signal.store(0, relaxed);
    process.limits[RLIMIT_STACK].rlim_cur = stack_limit_for(process, program.identity);
  }
  process.has_execed = true;
  if (process.exit_signal != SIGCHLD) process.exit_signal = SIGCHLD;  // its parent reads it
  task.address_space = nullptr;  // the order of these three matters to space_to_inspect()
  task.identity = std::move(program.identity.credentials);
  task.address_space = std::move(program.space);
  task.sequences = {};
  task.context.reset_user_frame(program.entry, program.stack_pointer);
  rename_task(task, path.substr(path.rfind('/') + 1));
  reset_signals_for_exec(task);
}
