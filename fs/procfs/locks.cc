// /proc/locks, and the same lines in /proc/PID/fdinfo.
#include "fs/leases/leases.hh"
#include "fs/procfs/files.hh"
#include "fs/vfs/inode_extras.hh"

namespace proc {
namespace {

void print_lock(TextSink& text, u64 ordinal, const Inode& inode, const FileLock& lock) {
  constexpr std::array kKinds = {"POSIX", "OFDLCK", "FLOCK"};
  u32 device = inode.superblock().device();
  text.print("%lu: %-6s ADVISORY  %s %d %02x:%02x:%lu %lu ", ordinal,
             kKinds[std::to_underlying(lock.kind)], lock.type == F_WRLCK ? "WRITE" : "READ",
             lock.pid > 0 ? id_for_caller(lock.pid) : lock.pid, major_of(device), minor_of(device),
             inode.number(), lock.start);
  lock.end == FileLock::kEndOfFile ? text.append("EOF\n") : text.print("%lu\n", lock.end - 1);
}

// All the inode's leases, or only that of one open file.
void print_leases(TextSink& text, u64& count, const Inode& inode, const File* only = nullptr) {
  u32 device = inode.superblock().device();
  for (size_t seen = 0; auto lease = nth_lease(inode, seen); seen++, yield_point()) {
    if (only && lease->file != only) continue;
    const char* type = lease->type == F_WRLCK ? "WRITE" : lease->type == F_RDLCK ? "READ" : "UNLCK";
    text.print("%s%lu: LEASE  %-9s %s %d %02x:%02x:%lu 0 EOF\n", only ? "lock:\t" : "", ++count,
               lease->is_breaking ? "BREAKING" : "ACTIVE", type, lease->pid, major_of(device),
               minor_of(device), inode.number());
  }
}

}  // namespace

void print_locks(TextSink& text) {
  u64 count = 0;
  for (unsigned core = 0; core < core_count(); core++) {
    for (Ref<Inode> inode; (inode = InodeExtras::next_inode(core, inode.get())); yield_point()) {
      auto print = [&](const FileLock& lock) { print_lock(text, ++count, *inode, lock); };
      inode->extras()->locks.flocks.for_each(print);
      inode->extras()->locks.ranges.for_each(print);
      print_leases(text, count, *inode);
    }
  }
}

void print_locks_through(TextSink& text, File& file, u64 table_id) {
  Inode* inode = file.any_inode();
  if (!inode || !inode->extras()) return;
  u64 count = 0;
  auto print = [&](const FileLock& lock) {
    text.append("lock:\t");
    print_lock(text, ++count, *inode, lock);
  };
  LockTable& locks = inode->extras()->locks;
  FileLock::Owner own = FileLock::owner_for(file);
  locks.flocks.for_each(print, own, own);
  for (FileLock::Owner owner : {table_id, own}) locks.ranges.for_each(print, owner, owner);
  print_leases(text, count, *inode, &file);
}

}  // namespace proc
