// Booting: from the first C++ to /init.
#include "fs/9p/channel.hh"
#include "fs/initramfs/root.hh"
#include "fs/inotify/limits.hh"
#include "fs/names/open.hh"
#include "kernel/arch/cpu/gdt.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/arch/firmware/fixed_hardware.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/io_apic.hh"
#include "kernel/boot/features.hh"
#include "kernel/boot/smp.hh"
#include "kernel/boot/summary.hh"
#include "kernel/check/checkers.hh"
#include "kernel/debug/call_trace.hh"
#include "kernel/debug/nmi_timer.hh"
#include "kernel/dev/block/device.hh"
#include "kernel/dev/console/console.hh"
#include "kernel/entry/entry.hh"
#include "kernel/exec/loader.hh"
#include "kernel/fork/task_builder.hh"
#include "kernel/lib/string.hh"
#include "kernel/log/log.hh"
#include "kernel/mem/boot_memory.hh"
#include "kernel/net/lwip/start.hh"
#include "kernel/sched/tick.hh"
#include "kernel/sched/work.hh"
#include "kernel/system/load.hh"
#include "kernel/time/calibration.hh"
#include "kernel/tty/port_files.hh"
#include "kernel/tty/terminal.hh"
#include "vm/space/aslr.hh"

extern "C" void (*const constructors_start[])(), (*const constructors_end[])();

namespace {

void greet() {
  std::string_view options = boot_info().command_line;
  log_info("Abel is starting, with the options: %.*s", static_cast<int>(options.size()),
           options.data());
}

// The last such line tells where a machine has stopped.
void announce(const char* stage) { log_info("boot: %s", stage); }

void start_machine() {
  announce("mapping memory");
  map_memory();
  if (console::start()) greet();
  announce("reading the firmware's tables");
  read_topology(apic::boot_core_id());
  read_fixed_hardware();
  announce("starting the allocators");
  start_allocators();
  announce("setting up the processor and its interrupts");
  cpu::work_around_errata();
  choose_processor_features();
  enable_processor_features(processor_of(0));
  fpu::enable_on_this_core();
  io_apic::silence();
  apic::choose_mode();
  apic::enable_on_this_core();
  announce("calibrating the clock");
  calibrate_clocks();
  announce("starting the other CPUs");
  start_other_cores();
  log_machine_summary();
}

// As on Linux, init's arguments are the words after "--" on the command line.
Result<> add_init_arguments(Arguments& arguments, std::string_view path) {
  TRY(arguments.add_argument(path));
  std::string_view line = boot_info().command_line;
  line.remove_prefix(std::min(line.find(" -- "), line.size()));
  for (line.remove_prefix(std::min<size_t>(line.size(), 4)); !line.empty();) {
    std::string_view word = take_word(line);
    if (!word.empty()) TRY(arguments.add_argument(word));
  }
  TRY(arguments.add_variable("HOME=/"));
  return arguments.add_variable("TERM=linux");
}

Result<> start_init(std::string_view path) {
  if (boot_info().option("norandmaps")) randomization = Randomization::kNone;
  TaskBuilder init;
  TRY(init.create_init());
  running_thread.set(&init.task());  // what follows is done in its name

  PhysicalRange archive = boot_info().initramfs;
  init->fs_context = TRY(
      mount_root({at_physical<u8>(archive.start), archive.end - archive.start}, release_initramfs));
  release_initramfs(archive.end - archive.start);
  size_watch_limit();
  start_terminals();
  add_virtio_ports();
  add_trace_device();

  init->fd_table = TRY(FdTable::create());
  Ref<File> console =
      TRY(open_file({init->fs(), init->credentials()}, "/dev/console", O_RDWR | O_NOCTTY, 0));
  for (int fd : {0, 1, 2}) TRY(init->fds().install_at(fd, console, false, 3));

  Arguments arguments(init->process().limit(RLIMIT_STACK));
  TRY(add_init_arguments(arguments, path));
  Executable file = TRY(find_program(init.task(), {path}));
  install_program(init.task(), TRY(load_program(init.task(), std::move(file), {path}, arguments)),
                  path);
  init->context.vectors_are_initial = true;
  init.publish_process(nullptr);
  start_thread(init.task(), Placement::kBehindCaller);
  return {};
}

const char* explain(int error) {
  switch (error) {
    case ENOENT: return "it, or its interpreter, is not in the initramfs";
    case EACCES: return "it is not an executable file";
    case ENOEXEC: return "it is neither an x86-64 ELF program nor a #! script";
    case ENOMEM: return "there is too little memory";
    default: return "it could not be loaded";
  }
}

}  // namespace

extern "C" [[gnu::used, noreturn]] void start_kernel(u32 magic, u32 loader_information) {
  if constexpr (kSanitized) checker::start();
  // Static initialisers run before anything works, so they only fill in tables.
  for (auto construct : std::span(constructors_start, constructors_end)) construct();
  prepare_entries();
  enable_traps_on_this_core(0);
  read_boot_info(magic, loader_information);
  console::start();
  greet();
  start_machine();
  announce("starting devices");
  create_workers();
  resume_ticking();
  start_load_average();
  if (!boot_info().option("nodisks")) block::find_disks();
  if (start_ethernet) start_ethernet();
  p9::Channel::start_all();

  announce("unpacking the initramfs, and starting init");
  std::string_view path = boot_info().option("rdinit").value_or("/init");
  if (Result<> started = start_init(path); !started) {
    panic("cannot run %.*s: %s (error %d)", static_cast<int>(path.size()), path.data(),
          explain(started.error()), started.error());
  }
  nmi_timer::start();
  release_other_cores(run_scheduler);
  run_scheduler();
}
