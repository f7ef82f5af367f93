#include "fs/vfs/symbolic_link.hh"

#include "kernel/lib/string.hh"

Result<Ref<Inode>> SymbolicLink::create(const InodeAttributes& attributes,
                                        std::string_view target) {
  if (target.empty()) return Error(ENOENT);
  auto text = TRY(HeapArray<char>::create(target.size()));
  copy_bytes(text.data(), target.data(), target.size());
  return or_no_memory(Ref<Inode>::adopt(new SymbolicLink(attributes, std::move(text))));
}
