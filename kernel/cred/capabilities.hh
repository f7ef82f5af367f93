// Capabilities: root's powers, one bit for each. docs/confining.md gives the rules.
#pragma once

#include <linux/capability.h>

#include "kernel/lib/result.hh"

using CapabilitySet = u64;
constexpr CapabilitySet capability_set(auto... each) { return (... | (u64{1} << each)); }
inline constexpr CapabilitySet kAllCapabilities = (u64{2} << CAP_LAST_CAP) - 1;

// A task's. Init starts with these.
struct Capabilities {
  bool operator==(const Capabilities&) const = default;

  CapabilitySet effective = kAllCapabilities;  // what it may do now
  CapabilitySet permitted = kAllCapabilities;  // what it may make effective
  CapabilitySet inheritable = 0;               // what it keeps in a program that asks for them
  CapabilitySet ambient = 0;                   // what it keeps in an ordinary program
  CapabilitySet bounding = kAllCapabilities;   // what a program may add
};

// A program's, which its attribute security.capability holds.
struct FileCapabilities {
  // EINVAL if that is not such an attribute.
  static Result<FileCapabilities> parse(std::span<const u8> attribute);

  CapabilitySet permitted = 0, inheritable = 0;
  bool are_effective = false;
  u32 root_user = 0;  // they are for the user namespace whose root this is, and ours is zero
};
