#include "kernel/core_dump/notes.hh"

#include <linux/elf.h>

#include "fs/names/path_text.hh"
#include "fs/procfs/regions.hh"
#include "kernel/ptrace/registers.hh"
#include "kernel/ptrace/remote_memory.hh"

namespace {

// Linux does not export these two, its elf_prstatus and elf_prpsinfo.
struct Family {
  int id, parent, group, session;
};
struct ThreadStatus {
  int signal, code, error, current_signal;
  SignalSet pending, blocked;
  Family family;
  std::array<decltype(rusage::ru_utime), 4> times;  // user and system, and then the children's
  GeneralRegisters registers;
  u64 has_vectors;
};
struct ProcessSummary {
  char state, state_letter, is_zombie, nice;
  u32 unused;
  u64 flags;
  u32 user, group;
  Family family;
  std::array<char, 16> name;
  std::array<char, 80> arguments;
};
static_assert(sizeof(ThreadStatus) == 336 && sizeof(ProcessSummary) == 136);

Family family_of(const Process& process, int id) {
  Borrowed<ProcessGroup> group = process.group();
  return {id, process.parent_pid(), group->id(), group->session().id()};
}

class NoteWriter final : public Refcounted, public SlabAllocated<NoteWriter> {
 public:
  NoteWriter(CoreFile& file, u64 offset, const Victim& victim)
      : Refcounted(Mode::kEager), file_(file), offset_(offset), victim_(victim) {}

  // Debuggers take the first thread to be the one that got the signal.
  Result<u64> write_all() {
    for (Task* thread : victim_.threads) {
      TRY(describe_thread(*thread));
      if (thread == &task_) TRY(describe_process());
      TRY(note(NT_PRFPREG, registers_.vectors().first(kLegacyVectorBytes)));
      if (fpu::features()) TRY(note(NT_X86_XSTATE, registers_.vectors()));
      yield_point();
    }
    return offset_;
  }

 private:
  struct Heading {
    elf64_note sizes;
    std::array<char, 8> owner;
  };

  // For contents that have been written already, just after the heading's place.
  Result<> finish_note(u32 type, size_t size) {
    Heading heading = {{sizeof "CORE", static_cast<u32>(size), type}, {"CORE"}};
    if (type == NT_X86_XSTATE) heading.sizes.n_namesz = sizeof "LINUX", heading.owner = {"LINUX"};
    TRY(file_.write(offset_, bytes_of(heading)));
    offset_ += sizeof heading + round_up(size, sizeof(u32));
    return {};
  }

  Result<> note(u32 type, std::span<const u8> contents) {
    TRY(file_.write(offset_ + sizeof(Heading), contents));
    return finish_note(type, contents.size());
  }

  Result<> describe_thread(Task& thread) {
    bool is_own = &thread == &task_;
    is_own ? registers_.park(thread) : registers_.copy_from(thread.context);
    Process& process = thread.process();
    rusage own =
        (thread.tid == process.pid() ? process.own_usage() : thread.own_usage()).as_rusage();
    int signal = victim_.cause.si_signo;
    ThreadStatus status = {
        .signal = signal,
        .current_signal = signal,
        .pending = thread.signals.queue.pending(),
        .blocked = is_own ? victim_.mask : thread.signals.blocked.load(),
        .family = family_of(process, thread.local_tid),
        .times = {own.ru_utime, own.ru_stime, children_.ru_utime, children_.ru_stime},
        .registers = registers_.get_all(thread),
        .has_vectors = true};
    return note(NT_PRSTATUS, bytes_of(status));
  }

  // Returns what it could read of a range of bytes.
  std::span<u8> quote(Range bytes, std::span<u8> room) {
    room = room.first(std::min(room.size(), bytes.size()));
    return room.first(access_by_force(task_.space(), Access::kRead, bytes.first, room) ? room.size()
                                                                                       : 0);
  }

  [[gnu::noinline]] Result<> describe_process() {
    const AddressSpace::Image& image = task_.space().image;
    const Process& process = task_.process();
    ProcessSummary summary = {.state_letter = 'R',
                              .nice = static_cast<char>(task_.nice),
                              .user = task_.credentials().user.real,
                              .group = task_.credentials().group.real,
                              .family = family_of(process, process.local_pid),
                              .name = process.name};
    std::array<u8, 512> buffer;
    std::span arguments = quote({image.arguments, image.environment},
                                std::span(buffer).first(summary.arguments.size() - 1));
    std::ranges::replace_copy(arguments, summary.arguments.begin(), '\0', ' ');
    TRY(note(NT_PRPSINFO, bytes_of(summary)));
    TRY(note(NT_SIGINFO, bytes_of(victim_.cause)));
    TRY(note(NT_AUXV, quote(image.auxiliary, buffer)));
    return list_files();
  }

  // A count and the size of a page, then a range and an offset for each mapping, then their names.
  Result<> list_files() {
    using Place = std::array<u64, 3>;
    std::array<u64, 2> head = {0, kPageSize};
    proc::for_each_region(task_.space(),
                          [&](proc::Region& region) { head[0] += region.inode() != nullptr; });
    u64 start = offset_ + sizeof(Heading), places = start + sizeof head;
    u64 names = places + head[0] * sizeof(Place), places_end = names;
    TRY(file_.write(start, bytes_of(head)));
    for (u64 page = kUserPages.first; places < places_end; places += sizeof(Place)) {
      std::optional<proc::Region> region;
      while ((region = proc::next_region(task_.space(), page)) &&
             (page = region->range.end, !region->inode()))
        continue;
      if (!region) return Error(EAGAIN);  // another process shares the memory, and has changed it
      Place place = {region->range.first << kPageShift, page << kPageShift,
                     region->mapping.first_index};
      TRY(file_.write(places, bytes_of(place)));
      names += TRY(write_name(names, region->path.get()));
    }
    return finish_note(NT_FILE, names - start);
  }

  [[gnu::noinline]] Result<size_t> write_name(u64 offset, const Path& path) {
    FixedText<1024> name;
    static_cast<void>(print_path(name, path, task_.fs().root()));
    std::string_view text = name.view();
    TRY(file_.write(offset, {reinterpret_cast<const u8*>(text.data()), text.size()}));
    return text.size() + 1;  // the null is a hole
  }

  CoreFile& file_;
  u64 offset_;
  const Victim& victim_;
  Task& task_ = current_task();
  rusage children_ = task_.process().children_usage().as_rusage();
  ParkedRegisters registers_;  // too large for the stack
};

}  // namespace

Result<u64> write_notes(CoreFile& file, u64 offset, const Victim& victim) {
  Ref<NoteWriter> writer = TRY(make_ref<NoteWriter>(file, offset, victim));
  return writer->write_all();
}
