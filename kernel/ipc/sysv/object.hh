// What System V's semaphore sets, shared memory segments and message queues have in common: a key,
// an identifier and permissions. Checking those writes nothing.
#pragma once

#include <linux/ipc.h>

#include "kernel/ipc/sysv/listing.hh"
#include "kernel/sync/seqlock.hh"
#include "kernel/task/pid_namespace.hh"
#include "vm/calls/user_memory.hh"

class IpcObject {
 public:
  static constexpr u32 kRead = 4, kWrite = 2, kExecute = 1;

  int id() const { return id_; }
  bool removed() const { return removed_.load(); }
  bool is_gone() const { return removed(); }
  Result<> check_access(const Credentials& caller, u32 access) const;
  Result<> check_owner(const Credentials& caller) const;
  // IPC_SET.
  Result<> change_owner(const Credentials& caller, const ipc64_perm& wanted);

  // The columns that all the files of /proc/sysvipc have.
  void print_name(TextSink& text, const ipc64_perm& shown) const;
  void print_owners(TextSink& text) const;

 protected:
  static long seconds_now() { return coarse_now() / kSecond; }

  // Unless that has been done.
  void free_identifier();

  // As IPC_STAT reports them.
  ipc64_perm permissions() const;
  long change_time() const { return change_time_.load(relaxed); }
  void note_change() {
    if (long now = seconds_now(); now != change_time()) change_time_.store(now, relaxed);
  }

 private:
  friend class IpcDirectory;
  static constexpr u32 kPermissionBits = 0777;
  struct Owners {
    bool include(u32 someone) const { return someone == user || someone == creator; }
    u32 user, group, creator, creators_group, mode;
  };
  Owners owners() const {
    return owners_.read([](const Owners& owners) { return owners; });
  }

  // Those who look for another key read this line too.
  alignas(kCacheLine) int id_ = -1;
  int key_ = IPC_PRIVATE;
  std::atomic<IpcObject*> next_with_key_ = nullptr;
  std::atomic<bool> removed_ = false;
  class IpcDirectory* table_ = nullptr;
  Ref<Refcounted> table_holder_;  // since a segment can outlive its namespace

  mutable SeqGuarded<Owners> owners_;
  std::atomic<long> change_time_ = seconds_now();
};
