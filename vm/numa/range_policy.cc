#include "vm/numa/range_policy.hh"

#include "vm/space/steps.hh"

namespace {

// A file's policy is part of its FileMapping, which never changes. So the pages get another.
class Rebinder : Pinned {
 public:
  Rebinder(AddressSpace& space, MemoryPolicy policy) : space_(space), policy_(policy) {}

  Result<> rebind(LockedRange& locked, Range range) {
    TRY(locked.cut(range));
    locked.update(range, [this](Range run, PageState state) {
      if (!state.mapped()) return state;
      if (!state.file) {
        state.file = {policy_, state.file.watcher()};
      } else if (state.file.policy() != policy_) {
        state.file = origin_for(run, *state.file);
      }
      has_shared |= state.shared();
      return state;
    });
    // A truncation that is under way may have passed the new mappings by.
    if (is_being_revoked_) locked.withdraw(range, locked.survey_cores(range));
    return outcome_;
  }

  bool has_shared = false;

 private:
  [[gnu::noinline]] PageOrigin origin_for(Range run, FileMapping& old) {
    if (&old != replaced_ && !replace(old)) return &old;
    replacement_->ref(run.size());
    if (space_.threaded() && !run.covers(old.pages)) old.make_scalable();
    old.unref(run.size());
    return replacement_.get();
  }

  bool replace(FileMapping& old) {
    FileMapping::Shape shape = old.shape;
    shape.policy = policy_;
    Result<Ref<FileMapping>> made = make_ref<FileMapping>(old.space, old.pages, shape);
    if (!made) return outcome_ = Error(ENOMEM), false;
    replaced_ = &old;
    replacement_ = made.take();
    replacement_->succeed(old);
    is_being_revoked_ |= old.is_being_revoked();
    return true;
  }

  AddressSpace& space_;
  const MemoryPolicy policy_;
  const FileMapping* replaced_ = nullptr;
  Ref<FileMapping> replacement_;
  bool is_being_revoked_ = false;
  Result<> outcome_;
};

[[gnu::noinline]] Result<> tell_shared_sources(AddressSpace& space, Range range,
                                               MemoryPolicy policy) {
  for (; std::optional<AddressSpace::Area> area = space.first_area(range); yield_point()) {
    range.first = area->range.end;
    u64 first = area->mapping.first_index;
    auto source = Ref<PageSource>::upgrade(area->mapping.shared ? area->mapping.source : nullptr);
    if (source) TRY(source->set_policy({first, first + area->range.size()}, policy));
  }
  return {};
}

}  // namespace

u64 count_mapped_pages(AddressSpace& space, Range range) {
  u64 mapped = 0;
  if ((range = range & kUserPages).empty()) return 0;
  space.visit_in_steps(range, [&](LockedRange& locked, Range part) {
    locked.for_each_series(part, [&](Range run, PageState state) {
      if (state.mapped()) mapped += run.size();
    });
  });
  return mapped;
}

[[gnu::flatten]] Result<> set_range_policy(AddressSpace& space, Range range, MemoryPolicy policy) {
  bool has_shared = false;
  TRY(space.change_in_steps(range, [&](LockedRange& locked, Range part) -> Result<> {
    Rebinder rebinder(space, policy);
    TRY(rebinder.rebind(locked, part));
    has_shared |= rebinder.has_shared;
    return {};
  }));
  return has_shared ? tell_shared_sources(space, range, policy) : Result<>();
}

MemoryPolicy policy_of(const Mapping& mapping) {
  MemoryPolicy of_file =
      mapping.shared ? mapping.source->policy_at(mapping.first_index) : MemoryPolicy();
  return of_file ? of_file : mapping.policy;
}
