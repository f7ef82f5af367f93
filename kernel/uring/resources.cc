#include "kernel/uring/resources.hh"

#include "kernel/syscall/retry.hh"
#include "kernel/uring/ring.hh"

namespace uring {

Result<Ref<Resource>> Resource::of_file(Ref<File> file) {
  if (file->as<RingFile>()) return Error(EBADF);
  Ref<Resource> resource = TRY(make_ref<Resource>());
  resource->file = file.leak();
  return resource;
}

Result<Ref<Resource>> Resource::of_buffer(AddressSpace& space, const iovec& bytes) {
  constexpr size_t kLargest = 1 << 30;  // as on Linux
  u64 start = reinterpret_cast<u64>(bytes.iov_base), end = start + bytes.iov_len;
  if (!start || bytes.iov_len == 0 || bytes.iov_len > kLargest) return Error(EFAULT);
  if (end < start) return Error(EOVERFLOW);
  if (end > USER_LIMIT) return Error(EFAULT);
  Range pages = {start >> kPageShift, pages_for(end)};
  int error = with_retry([&] { return space.populate(pages, Access::kWrite); }).error();
  if (error) return Error(error == ENOMEM || error == EINTR ? error : EFAULT);
  Ref<Resource> resource = TRY(make_ref<Resource>());
  resource->space_ = &space, resource->start_ = start, resource->end_ = end;
  return resource;
}

void Resource::set_tag(Ring& ring, u64 tag) {
  if (!tag_ != !tag) tag ? ring.ref() : ring.unref();
  ring_ = &ring, tag_ = tag;
}

void Resource::expire() {
  if (file) file->unref();
  if (!tag_) return;
  const Outcome released = {tag_, 0, 0};
  ring_->completions.post({&released, 1});
  ring_->unref();
}

Result<> ResourceTable::Editor::create(u32 size) {
  auto all = TRY(HeapArray<Resource*>::create(size));
  zero_bytes(all.data(), size * sizeof(void*));
  Slots* made = TRY(or_no_memory(new Slots));
  made->all = std::move(all), made->end = size;
  table_.slots_.store(made, release);
  return {};
}

Result<> ResourceTable::Editor::destroy() {
  if (!exists()) return Error(ENXIO);
  Pacer pacer(128);
  for (u32 index = 0; index < size(); index++, pacer.step()) replace(index, nullptr);
  table_.slots_.exchange(nullptr)->retire();
  return {};
}

Ref<Resource> ResourceTable::Editor::replace(u32 index, Ref<Resource> resource) {
  Slots& table = *slots();
  if (index >= table.first && index < table.end) table.next = index + (resource ? 1 : 0);
  return Ref<Resource>::adopt(table.at(index).exchange(resource.leak()));
}

Result<long> ResourceTable::Editor::add(Ref<Resource> resource) {
  if (!exists()) return Error(ENXIO);
  const Slots& table = *slots();
  Pacer pacer(4096);
  for (u32 left = table.end - table.first, index = table.next; left > 0; left--, index++) {
    if (index == table.end) index = table.first;
    if (!table.all[index]) return replace(index, std::move(resource)), index;
    pacer.step();
  }
  return Error(ENFILE);
}

Result<long> ResourceTable::Editor::install(u32 file_index, Ref<Resource> resource) {
  if (file_index == IORING_FILE_INDEX_ALLOC) return add(std::move(resource));
  if (!exists()) return Error(ENXIO);
  if (file_index - 1 >= size()) return Error(EINVAL);
  replace(file_index - 1, std::move(resource));
  return 0;
}

Result<> ResourceTable::Editor::set_range(u32 first, u32 count) {
  if (first + count < first) return Error(EOVERFLOW);
  if (first + count > size()) return Error(EINVAL);
  if (Slots* table = slots()) table->first = table->next = first, table->end = first + count;
  return {};
}

}  // namespace uring
