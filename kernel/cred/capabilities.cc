#include "kernel/cred/capabilities.hh"

#include "kernel/lib/string.hh"

Result<FileCapabilities> FileCapabilities::parse(std::span<const u8> attribute) {
  vfs_ns_cap_data data{};
  if (attribute.size() > sizeof data) return Error(EINVAL);
  copy_bytes(&data, attribute.data(), attribute.size());
  u32 revision = data.magic_etc & ~VFS_CAP_FLAGS_EFFECTIVE;
  if (!(revision == VFS_CAP_REVISION_2 && attribute.size() == XATTR_CAPS_SZ_2) &&
      !(revision == VFS_CAP_REVISION_3 && attribute.size() == XATTR_CAPS_SZ_3)) {
    return Error(EINVAL);
  }
  auto [low, high] = data.data;
  return FileCapabilities{(low.permitted | u64{high.permitted} << 32) & kAllCapabilities,
                          (low.inheritable | u64{high.inheritable} << 32) & kAllCapabilities,
                          revision != data.magic_etc, data.rootid};
}
