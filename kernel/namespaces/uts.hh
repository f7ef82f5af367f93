// A UTS namespace: a host's name and a domain's.
#pragma once

#include <linux/utsname.h>

#include "fs/vfs/inode.hh"

// A reader takes no lock. At worst it sees part of each of two names, and always a terminator.
struct SystemNames {
  new_utsname text;
  alignas(kCacheLine) SpinLock writers;
};

class UtsNamespace final : public Namespace, public SlabAllocated<UtsNamespace> {
 public:
  explicit UtsNamespace(const new_utsname& text)
      : Namespace(allocate_inode_number()), names_{text} {}

  static SystemNames& names_for(const Credentials& who) {
    Namespace* own = who.namespaces[kUts].get();
    return own ? static_cast<UtsNamespace*>(own)->names_ : first_names_;
  }

 private:
  // Programs test the system's name and compare its version, so both are those of the ABI.
  static constinit inline SystemNames first_names_ = {
      {"Linux", "abel", "6.12.0-abel", "#1 SMP", "x86_64", "(none)"}};
  SystemNames names_;
};
