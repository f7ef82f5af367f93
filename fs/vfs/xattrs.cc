#include "fs/vfs/xattrs.hh"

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
  return or_no_memory(new Attribute(std::move(text), std::move(value)));
}

void Xattrs::note_presence(Attribute& attribute, bool is_present) {
  std::string_view name = attribute.name.data();
  if (name == XATTR_NAME_CAPS) has_capabilities_.store(is_present, relaxed);
  if (std::optional kind = Acl::kind_named(name)) {
    acls_[*kind].store(is_present ? &attribute.value : nullptr, release);
    inode_.add_marks(Inode::kHasAcl);
  }
}

Result<> Xattrs::change(All& all, Attribute* old, Attribute* fresh) {
  TRY(inode_.superblock().admit_xattr_change(inode_, {all, old, fresh}));
  if (old) all.remove(old);
  if (fresh) all.push_back(fresh);
  note_presence(*(fresh ?: old), fresh);
  if (old) Acl::kind_named(old->name.data()) ? old->retire() : delete old;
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

Result<> Xattrs::replace_acl(Acl::Kind kind, HeapArray<u8> list, const AttributeChange& along) {
  if (!list.empty() && !may_allocate(Use::kFile)) return Error(ENOSPC);
  Attribute* fresh = list.empty() ? nullptr : TRY(create(Acl::kNames[kind], std::move(list)));
  AtExit discard([fresh] { delete fresh; });

  auto all = all_.lock();
  if (Attribute* old = find(*all, Acl::kNames[kind]); old || fresh) TRY(change(*all, old, fresh));
  discard.dismiss();
  inode_.apply(along);
  return {};
}

Result<> Xattrs::change_mode(const AttributeChange& wanted) {
  auto all = all_.lock();
  if (Attribute* list = find(*all, Acl::kNames[Acl::kAccess])) {
    TRY(inode_.superblock().admit_xattr_change(inode_, {*all, list, list}));
    Acl(list->value).set_permissions(wanted.permissions);
  }
  inode_.apply(wanted);
  return {};
}

Result<> Xattrs::add_stored(std::string_view name, std::span<const u8> value, u8 place) {
  auto copy = value.empty() ? HeapArray<u8>() : TRY(HeapArray<u8>::create(value.size()));
  std::ranges::copy(value, copy.begin());
  if (Acl::kind_named(name) && !Acl(copy).is_valid()) return Error(EUCLEAN);
  Attribute* attribute = TRY(create(name, std::move(copy)));
  attribute->place = place;
  all_.lock()->push_back(attribute);
  note_presence(*attribute, true);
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
  const HeapArray<u8>& value = attribute->value;
  bool is_acl = Acl::kind_named(name).has_value();
  size_t size = is_acl ? Acl(value).unpacked_size() : value.size();
  if (to.remaining() == 0) return size;
  if (size > to.remaining()) return Error(ERANGE);
  TRY(is_acl ? Acl(value).unpack(to) : to.put(value.data(), size));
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
    if (is_in(XATTR_SYSTEM_PREFIX) && !Acl::kind_named(name.data())) continue;
    if (is_in(XATTR_TRUSTED_PREFIX) && !with_trusted) continue;
    total += name.size();
    if (!wants_names) continue;
    if (name.size() > to.remaining()) return Error(ERANGE);
    TRY(to.put(name.data(), name.size()));
  }
  return total;
}
