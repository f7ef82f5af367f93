// Core dumps. The thread that takes the fatal signal has the others pause, writes an ELF file of
// their registers and their memory, and then ends them.
#include "kernel/core_dump/notes.hh"
#include "kernel/core_dump/segments.hh"
#include "kernel/process/exit.hh"
#include "kernel/signal/signal.hh"
#include "kernel/task/hooks.hh"

namespace {

// A thread that was already leaving by itself is left out. Returns how many are in `threads`.
Result<size_t> pause_others(Task& task, std::span<Task*> threads) {
  Process& process = task.process();
  process.threads.for_each_slowly([](Task& thread) {
    if (&thread == &current_task()) return;
    thread.signals.demand(Demand::kPause);
    alert(thread);
  });
  for (; !task.is_killed(); sleep_until(monotonic_now() + kMillisecond)) {
    size_t count = 0;
    bool are_still = true;
    threads[count++] = &task;
    process.for_each_thread([&](Task& thread) {
      if (thread.is_paused.load(acquire)) {  // pairs with pause_until_exit()
        threads[count++] = &thread;
      } else if (&thread != &task && !thread.exiting.load()) {
        are_still = false;
      }
    });
    if (are_still) return count;
  }
  return Error(EINTR);
}

// A count of segments that is too large for the header goes in a section's header, which follows.
struct Headers {
  elf64_hdr file;
  elf64_shdr section;
};

Headers headers_for(size_t segments) {
  Headers headers = {
      .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_CORE,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_phoff = sizeof(Headers),
               .e_ehsize = sizeof(elf64_hdr),
               .e_phentsize = sizeof(elf64_phdr),
               .e_phnum = static_cast<u16>(std::min<size_t>(segments, PN_XNUM))}};
  if (segments < PN_XNUM) return headers;
  headers.file.e_shoff = offsetof(Headers, section);
  headers.file.e_shentsize = sizeof headers.section;
  headers.file.e_shnum = headers.section.sh_size = 1;
  headers.section.sh_info = segments;
  return headers;
}

Result<> write_dump(CoreFile& file, AddressSpace& space, const Victim& victim) {
  Vector<elf64_phdr> segments;
  TRY(segments.push_back({.p_type = PT_NOTE, .p_align = sizeof(u32)}));
  TRY(list_segments(space, segments));
  TRY(file.write(0, bytes_of(headers_for(segments.size()))));

  elf64_phdr& notes = segments[0];
  notes.p_offset = sizeof(Headers) + segments.size() * sizeof(elf64_phdr);
  u64 end = TRY(write_notes(file, notes.p_offset, victim));
  notes.p_filesz = end - notes.p_offset;

  std::span memory(segments.begin() + 1, segments.end());
  end = round_up(end, kPageSize);
  for (elf64_phdr& segment : memory) segment.p_offset = std::exchange(end, end + segment.p_filesz);
  TRY(file.write(sizeof(Headers),
                 {reinterpret_cast<u8*>(segments.begin()), segments.size() * sizeof(elf64_phdr)}));
  for (const elf64_phdr& segment : memory) TRY(write_segment(file, space, segment));
  return file.set_size(end);
}

// As on Linux, a dump that a limit cuts short still counts.
Result<> dump(Task& task, const siginfo_t& cause, unsigned thread_count) {
  SignalSet mask = task.signals.blocked.load(relaxed);
  set_signal_mask(task, kAllSignals);  // so that only SIGKILL interrupts
  auto threads = TRY(HeapArray<Task*>::create(thread_count));
  std::span paused(threads.data(), TRY(pause_others(task, {threads.data(), threads.size()})));
  CoreFile file = TRY(CoreFile::create(task, cause.si_signo));
  static_cast<void>(write_dump(file, task.space(), {cause, mask, paused}));
  return task.is_killed() ? Error(EINTR) : Result<>();
}

const Hook on_fatal_signal(core_dump_hooks, [](Task& task, const siginfo_t& cause) {
  if (task.limit(RLIMIT_CORE) < kPageSize || !task.space().image.dumpable) return;
  std::optional<unsigned> threads = claim_exit(task, cause.si_signo);
  if (!threads) return;
  bool is_dumped = static_cast<bool>(dump(task, cause, *threads));
  finish_claimed_exit(task, cause.si_signo | (is_dumped ? kDumpedStatus : 0));
});

}  // namespace
