// /proc/sys. Most of its files report a constant of the kernel, and cannot be written.
#include <linux/limits.h>

#include "fs/proc/files.hh"
#include "kernel/ipc/socket/abi.hh"
#include "kernel/lib/random.hh"
#include "kernel/proc/system_name.hh"
#include "vm/layout_dice.hh"

namespace proc {
namespace {

template <SystemNameField kField>
void print_system_name(TextSink& text) {
  text.print("%s\n", system_name().*kField);
}

template <SystemNameField kField>
constexpr Entry changeable_name(std::string_view name) {
  return file<print_system_name<kField>>(name, [](std::string_view text, const Subject&) {
    return set_system_name(kField, line_of(text));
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
  text = line_of(text);
  if (text.size() != 1 || text[0] < '1' || text[0] > '4') return Error(EINVAL);
  reclaim_memory();
  return {};
}

// Linux's level 1 spares the heap. Here it means the same as 2.
void print_randomization(TextSink& text) { text.print("%d\n", layouts_are_random ? 2 : 0); }

Result<> store_randomization(std::string_view text, const Subject&) {
  text = line_of(text);
  if (text.size() != 1 || text[0] < '0' || text[0] > '2') return Error(EINVAL);
  layouts_are_random = text[0] != '0';
  return {};
}

constexpr std::array kRandom = {file<print_new_uuid>("uuid"), file<print_boot_id>("boot_id")};

constexpr std::array kKernel = {
    file<print_system_name<&new_utsname::sysname>>("ostype"),
    file<print_system_name<&new_utsname::release>>("osrelease"),
    file<print_system_name<&new_utsname::version>>("version"),
    changeable_name<&new_utsname::nodename>("hostname"),
    changeable_name<&new_utsname::domainname>("domainname"),
    number<kPidLimit>("pid_max"),
    number<NGROUPS_MAX>("ngroups_max"),
    number<CAP_LAST_CAP>("cap_last_cap"),
    file<print_randomization>("randomize_va_space", store_randomization),
    directory("random", kRandom),
};

constexpr std::array kMemory = {
    trigger("drop_caches", drop_caches),
    number<1>("overcommit_memory"),  // always
    number<kUserPages.first * kPageSize>("mmap_min_addr"),
};

constexpr std::array kFiles = {number<FdTable::kMaxDescriptors>("nr_open")};
constexpr std::array kSockets = {number<SOMAXCONN>("somaxconn")};
constexpr std::array kNetwork = {directory("core", kSockets)};

}  // namespace

constinit const std::array<Entry, 4> kSettings = {
    directory("kernel", kKernel),
    directory("vm", kMemory),
    directory("fs", kFiles),
    directory("net", kNetwork),
};

}  // namespace proc
