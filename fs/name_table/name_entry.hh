// One name in a directory, and what it stands for.
#pragma once

#include "fs/name_table/name.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/epoch.hh"

// The name follows it in memory.
template <class Target>
struct NameEntry final : Retirable {
  static Result<NameEntry*> create(const Name& name, Target& target) {
    void* memory =
        TRY(or_no_memory(allocate_bytes(sizeof(NameEntry) + name.stored_words() * sizeof(u64))));
    return ::new (memory) NameEntry(name, target);
  }
  NameEntry(const Name& name, Target& target)
      : hash(name.hash()), target(&target), length(name.text().size()) {
    name.store(words());
  }
  ~NameEntry() override = default;
  static void operator delete(void* memory) { free_object(memory); }

  u64* words() { return reinterpret_cast<u64*>(this + 1); }
  std::string_view name() { return {reinterpret_cast<char*>(words()), length}; }
  bool is(const Name& name) {
    return hash == name.hash() && length == name.text().size() && name.is_stored_in(words());
  }
  void retarget(Target* other) {
    target.store(other, release);
    retargets.store(retargets.load(relaxed) + 1, release);
  }

  std::atomic<NameEntry*> next = nullptr;
  const u64 hash;
  std::atomic<Target*> target;
  std::atomic<u32> retargets = 0;
  std::atomic<bool> unsettled = false;  // readers wait, because it may yet go
  const u8 length;
};
