#include "fs/vfs/xattrs.hh"

#include <linux/xattr.h>

#include "fs/vfs/inode.hh"
#include "kernel/mem/page.hh"

Xattrs::~Xattrs() {
  auto all = all_.lock();
  while (Attribute* attribute = all->pop_front()) delete attribute;
}

Xattrs::Attribute* Xattrs::find(All& all, std::string_view name) {
  for (Attribute& attribute : all) {
    if (name == attribute.name.data()) return &attribute;
  }
  return nullptr;
}

Result<Xattrs::Attribute*> Xattrs::create(std::string_view name, HeapArray<u8> value) {
  auto text = TRY(HeapArray<char>::create(name.size() + 1));
  text[name.copy(text.data(), name.size())] = 0;
  return or_no_memory(new Attribute{{}, std::move(text), std::move(value)});
}

Result<> Xattrs::change(All& all, Attribute* old, Attribute* fresh) {
  TRY(inode_.superblock().admit_xattr_change(inode_, {all, old, fresh}));
  if (old) all.remove(old);
  if (fresh) all.push_back(fresh);
  if ((fresh ?: old)->name.data() == std::string_view(XATTR_NAME_CAPS))
    has_capabilities_.store(fresh, relaxed);
  delete old;
  return {};
}

Result<> Xattrs::set(std::string_view name, HeapArray<u8> value, int flags) {
  if (!may_allocate(Use::kFile)) return Error(ENOSPC);
  Attribute* fresh = TRY(create(name, std::move(value)));
  AtExit discard([fresh] { delete fresh; });

  auto all = all_.lock();
  Attribute* old = find(*all, name);
  if (old && flags & XATTR_CREATE) return Error(EEXIST);
  if (!old && flags & XATTR_REPLACE) return Error(ENODATA);
  TRY(change(*all, old, fresh));
  discard.dismiss();
  return {};
}

Result<> Xattrs::remove(std::string_view name) {
  auto all = all_.lock();
  Attribute* old = find(*all, name);
  return old ? change(*all, old, nullptr) : Error(ENODATA);
}

Result<> Xattrs::add_stored(std::string_view name, std::span<const u8> value, u8 place) {
  auto copy = value.empty() ? HeapArray<u8>() : TRY(HeapArray<u8>::create(value.size()));
  std::ranges::copy(value, copy.begin());
  Attribute* attribute = TRY(create(name, std::move(copy)));
  attribute->place = place;
  all_.lock()->push_back(attribute);
  if (name == XATTR_NAME_CAPS) has_capabilities_.store(true, relaxed);
  return {};
}

[[gnu::noinline]] std::optional<FileCapabilities> Xattrs::capabilities() {
  if (!has_capabilities_.load(relaxed)) return std::nullopt;
  auto all = all_.lock();
  Attribute* attribute = find(*all, XATTR_NAME_CAPS);
  if (!attribute) return std::nullopt;
  auto parsed = FileCapabilities::parse({attribute->value.data(), attribute->value.size()});
  return parsed && parsed->root_user == 0 ? std::optional(*parsed) : std::nullopt;
}

[[gnu::noinline]] void Xattrs::drop_capabilities() {
  if (has_capabilities_.load(relaxed)) static_cast<void>(remove(XATTR_NAME_CAPS));
}

Result<size_t> Xattrs::get(std::string_view name, IoBuffer& to) {
  auto all = all_.lock();
  Attribute* attribute = find(*all, name);
  if (!attribute) return Error(ENODATA);
  size_t size = attribute->value.size();
  if (to.remaining() == 0) return size;
  if (size > to.remaining()) return Error(ERANGE);
  TRY(to.put(attribute->value.data(), size));
  return size;
}

Result<size_t> Xattrs::list(IoBuffer& to, bool with_trusted) {
  bool wants_names = to.remaining() > 0;
  size_t total = 0;
  auto all = all_.lock();
  for (Attribute& attribute : *all) {
    const auto& name = attribute.name;
    auto is_in = [&](const char* space) {
      return std::string_view(name.data()).starts_with(space);
    };
    if (is_in(XATTR_SYSTEM_PREFIX) || (!with_trusted && is_in(XATTR_TRUSTED_PREFIX))) continue;
    total += name.size();
    if (!wants_names) continue;
    if (name.size() > to.remaining()) return Error(ERANGE);
    TRY(to.put(name.data(), name.size()));
  }
  return total;
}
