// /proc/sys. A file either sets what it shows, or reports a constant and refuses any other value.
#include <linux/limits.h>

#include "fs/inotify/limits.hh"
#include "fs/leases/leases.hh"
#include "fs/procfs/core_settings.hh"
#include "fs/procfs/files.hh"
#include "kernel/ipc/mqueue/queue.hh"
#include "kernel/ipc/pipe/pipe.hh"
#include "kernel/ipc/sysv/listing.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/mem/pool.hh"
#include "kernel/net/address/abi.hh"
#include "kernel/process/limits.hh"
#include "kernel/random/random.hh"
#include "kernel/sched/real_time.hh"
#include "kernel/system/system_name.hh"
#include "kernel/tty/pseudo_terminal.hh"
#include "vm/calls/limits.hh"
#include "vm/space/aslr.hh"

namespace proc {
namespace {

constexpr std::string_view kBlanks = " \t\n";

std::string_view after_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

template <SystemNameField kField>
void print_system_name(TextSink& text) {
  text.print("%s\n", system_name().*kField);
}

template <SystemNameField kField>
constexpr Entry changeable_name(std::string_view name) {
  return file<print_system_name<kField>>(name, [](std::string_view text, const Subject&) {
    return set_system_name(kField,
                           text.substr(0, std::min<size_t>(text.find('\n'), __NEW_UTS_LEN)));
  });
}

// Of version 4, the random kind.
void print_uuid(TextSink& text, u64 high, u64 low) {
  text.print("%08lx-%04lx-4%03lx-%04lx-%012lx\n", high >> 32, high >> 16 & 0xffff, high & 0xfff,
             0x8000 | low >> 50, low & 0xffff'ffff'ffff);
}

void print_new_uuid(TextSink& text) { print_uuid(text, random_word(), random_word()); }

void print_boot_id(TextSink& text) {
  static constinit std::array<std::atomic<u64>, 2> id{};
  for (std::atomic<u64>& word : id) {
    if (u64 unset = word.load(); unset == 0) word.compare_exchange_strong(unset, random_word());
  }
  print_uuid(text, id[0], id[1]);
}

Result<> drop_caches(std::string_view text, const Subject&) {
  if (i64 level = TRY(parse_setting(text)); level < 1 || level > 4) return Error(EINVAL);
  reclaim_memory();
  return {};
}

void print_randomization(TextSink& text) {
  text.print("%d\n", std::to_underlying(randomization.load()));
}

Result<> store_randomization(std::string_view text, const Subject&) {
  text = line_of(text);
  if (text.size() != 1 || text[0] < '0' || text[0] > '2') return Error(EINVAL);
  randomization = Randomization(text[0] - '0');
  return {};
}

void print_overcommit(TextSink& text) { text.print("%d\n", always_overcommit.load()); }

Result<> store_overcommit(std::string_view text, const Subject&) {
  text = line_of(text);
  if (text == "2") return UNIMPLEMENTED(EINVAL, "write", "overcommit_memory 2");
  if (text != "0" && text != "1") return Error(EINVAL);
  always_overcommit = text == "1";
  return {};
}

constexpr std::array kSemaphoreLimits = {&largest_semaphore_set, &semaphore_limits.total_size,
                                         &most_semaphore_operations, &semaphore_limits.objects};

void print_semaphore_limits(TextSink& text) {
  for (Setting* limit : kSemaphoreLimits)
    text.print("%ld%s", limit->get(), limit == kSemaphoreLimits.back() ? "\n" : "\t");
}

// It sets as many as there are numbers, or none if one is bad.
Result<> store_semaphore_limits(std::string_view text, const Subject&) {
  std::array<i64, kSemaphoreLimits.size()> values;
  size_t count = 0;
  do {
    values[count] = TRY(parse_setting(text));
    if (!kSemaphoreLimits[count]->admits(values[count])) return Error(EINVAL);
    text = after_blanks(text);
    text = after_blanks(text.substr(std::min(text.find_first_of(kBlanks), text.size())));
  } while (++count < values.size() && !text.empty());
  for (size_t i = 0; i < count; i++) TRY(kSemaphoreLimits[i]->set(values[i]));
  return {};
}

Result<> store_pipe_capacity(std::string_view text, const Subject&) {
  i64 bytes = TRY(parse_setting(text));
  if (bytes < 0) return Error(EINVAL);
  return most_pipe_capacity.set(static_cast<i64>(std::bit_ceil(std::max<u64>(bytes, kPageSize))));
}

// Abel has no modules and survives no fault of its own, so only root sets these bits. None clears.
constinit std::atomic<u32> taints;

void print_taints(TextSink& text) { text.print("%u\n", taints.load()); }

Result<> add_taints(std::string_view text, const Subject&) {
  constexpr u32 kKnownTaints = (1 << 19) - 1;
  i64 added = TRY(parse_setting(text));
  if (added < 0) return Error(EINVAL);
  taints |= added & kKnownTaints;
  return {};
}

constexpr std::array kRandom = {
    file<print_new_uuid>("uuid"),
    file<print_boot_id>("boot_id"),
    number<kEntropyBits>("entropy_avail"),
    number<kEntropyBits>("poolsize"),
};

constexpr u32 kNobody = 65534;

void print_terminal_count(TextSink& text) { text.print("%u\n", count_pseudo_terminals()); }

constexpr std::array kTerminals = {constant<kMaxPseudoTerminals>("max"),
                                   file<print_terminal_count>("nr")};

constexpr std::array kKernel = {
    file<print_system_name<&new_utsname::sysname>>("ostype"),
    file<print_system_name<&new_utsname::release>>("osrelease"),
    file<print_system_name<&new_utsname::version>>("version"),
    changeable_name<&new_utsname::nodename>("hostname"),
    changeable_name<&new_utsname::domainname>("domainname"),
    file<print_system_name<&new_utsname::machine>>("arch"),
    constant<kPidLimit>("pid_max"),
    constant<kPidLimit>("threads-max"),
    constant<kNobody>("overflowuid"),
    constant<kNobody>("overflowgid"),
    file<print_taints>("tainted", add_taints),
    constant<1>("dmesg_restrict"),
    number<NGROUPS_MAX>("ngroups_max"),
    number<CAP_LAST_CAP>("cap_last_cap"),
    file<print_randomization>("randomize_va_space", store_randomization),
    adjustable<largest_message>("msgmax"),
    adjustable<usual_queue_bytes>("msgmnb"),
    adjustable<message_queue_limits.objects>("msgmni"),
    file<print_semaphore_limits>("sem", store_semaphore_limits),
    adjustable<segment_limits.total_size>("shmall"),
    adjustable<largest_segment>("shmmax"),
    adjustable<segment_limits.objects>("shmmni"),
    file<print_core_pattern>("core_pattern", store_core_pattern),
    file<print_core_uses_pid>("core_uses_pid", store_core_uses_pid),
    file<print_throttle_period>("sched_rt_period_us", store_throttle_period),
    file<print_throttle_runtime>("sched_rt_runtime_us", store_throttle_runtime),
    constant<kRoundRobinSlice / kMillisecond>("sched_rr_timeslice_ms"),
    constant<0>("numa_balancing"),
    directory("pty", kTerminals),
    directory("random", kRandom),
};

i64 reserved_kibibytes() { return pool::reserve_against(Use::kProgram) * kPageSize / 1024; }
void print_reserve(TextSink& text) { text.print("%ld\n", reserved_kibibytes()); }

constexpr std::array kMemory = {
    trigger("drop_caches", drop_caches),
    file<print_overcommit>("overcommit_memory", store_overcommit),
    constant<kUserPages.first * kPageSize>("mmap_min_addr"),
    constant<INT32_MAX>("max_map_count"),
    file<print_reserve>("min_free_kbytes",
                        [](std::string_view text, const Subject&) {
                          return store_constant(text, reserved_kibibytes());
                        }),
    constant<0>("nr_hugepages"),
    constant<0>("panic_on_oom"),
    constant<0>("unprivileged_userfaultfd"),
};

constexpr std::array kQueues = {
    adjustable<usual_queue_length>("msg_default"),
    adjustable<longest_queue>("msg_max"),
    adjustable<usual_queued_message>("msgsize_default"),
    adjustable<largest_queued_message>("msgsize_max"),
    adjustable<most_queues>("queues_max"),
};

constexpr std::array kWatches = {
    adjustable<most_queued_events>("max_queued_events"),
    adjustable<most_inotify_instances>("max_user_instances"),
    adjustable<most_watches>("max_user_watches"),
};

constexpr std::array kFiles = {
    directory("inotify", kWatches),
    adjustable<leases_are_enabled>("leases-enable"),
    adjustable<lease_break_seconds>("lease-break-time"),
    directory("mqueue", kQueues),
    file<print_setting<most_pipe_capacity>>("pipe-max-size", store_pipe_capacity),
    constant<0>("pipe-user-pages-hard"),
    constant<0>("pipe-user-pages-soft"),
    adjustable<most_descriptors>("nr_open"),
    constant<INT64_MAX>("file-max"),
    constant<0>("protected_fifos"),
    constant<0>("protected_hardlinks"),
    constant<0>("protected_regular"),
    constant<0>("protected_symlinks"),
    constant<0>("suid_dumpable"),
};
constexpr std::array kSockets = {constant<SOMAXCONN>("somaxconn")};
constexpr std::array kNetwork = {directory("core", kSockets)};

}  // namespace

Result<i64> parse_setting(std::string_view text) {
  text = after_blanks(text);
  bool negative = text.starts_with('-');
  text.remove_prefix(negative);
  std::optional<u64> number = take_decimal(text);
  if (!number || *number > INT64_MAX ||
      (!text.empty() && !kBlanks.contains(text[0]) && text[0] != '\0'))
    return Error(EINVAL);
  return negative ? -static_cast<i64>(*number) : static_cast<i64>(*number);
}

Result<> store_constant(std::string_view text, i64 value) {
  if (TRY(parse_setting(text)) == value) return {};
  return UNIMPLEMENTED(EINVAL, "write", "changing the settings of /proc/sys that are constants");
}

constinit const std::array<Entry, 4> kSettings = {
    directory("kernel", kKernel),
    directory("vm", kMemory),
    directory("fs", kFiles),
    directory("net", kNetwork),
};

}  // namespace proc
