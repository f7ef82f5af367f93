#include "fs/symbolic_link.hh"

#include "kernel/lib/string.hh"

Result<Ref<Inode>> SymbolicLink::create(const Birth& birth, std::string_view target) {
  if (target.empty()) return Error(ENOENT);
  auto text = TRY(HeapArray<char>::create(target.size()));
  copy_bytes(text.data(), target.data(), target.size());
  return or_no_memory(Ref<Inode>::adopt(new SymbolicLink(birth, std::move(text))));
}
