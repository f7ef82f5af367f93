#include "vm/page_table/page_table.hh"

#include "kernel/arch/cpu/image.hh"
#include "kernel/lib/string.hh"

using namespace paging;
using Entry = PageTable::Entry;

// One page of entries. Level 0 holds those for pages.
class Table {
 public:
  static constexpr unsigned kRootLevel = kLevels - 1;
  static constexpr u64 kWriteRights = kWritable | Entry::kSuspended;

  static Result<Table*> allocate(unsigned level, Use use) {
    Page* page = TRY(or_no_memory(allocate_zeroed_page(use)));
    page->used_lines = 0;
    page->table_level = level;
    page->has_shared_writes = false;
    return page->data<Table>();
  }

  u64& used_lines() const { return Page::containing(this)->used_lines; }

  // From a root: the bits of the entry that points to the leaf table for `page`, or zero.
  // Acquire: pairs with prepare(), so that a table is seen zeroed.
  u64 find_leaf(u64 page) {
    u64 bits = at(page, kRootLevel).load(acquire);
    if (bits) bits = below(bits)->at(page, 2).load(acquire);
    return bits ? below(bits)->at(page, 1).load(acquire) : 0;
  }

  Result<Table*> leaf_for(u64 page, bool to_write, Use use, i64& tables) {
    u64 bits = find_leaf(page);
    u64 needed = to_write ? kWritable : kPresent;
    if ((bits & (needed | Entry::kWhole)) == needed) [[likely]]
      return below(bits);
    return prepare(page, 0, use, tables);
  }

  Result<Entry*> entry_for_block(u64 page, Use use, i64& tables) {
    Table* table = TRY(prepare(page, 1, use, tables));
    table->mark_used(index_of(page, 1), index_of(page, 1));
    return &table->entries_[index_of(page, 1)];
  }

  Entry* use_entries(Range range) {
    mark_used(index_of(range.first, 0), index_of(range.end - 1, 0));
    return &entries_[index_of(range.first, 0)];
  }

  // Replaces the bits of each page's entry with how(bits), which leaves zero as it is. Returns
  // the pages that lost any. If `unlinked` is given, tables that the range covers go on it, and
  // how() is only shown their counted entries.
  tlb::Pages change_from_root(Range range, auto how, PageList* unlinked) {
    if (range.size() == 1) {
      u64 leaf = find_leaf(range.first);
      if (!(leaf & Entry::kWhole)) {
        bool has_lost = leaf && change_entry(below(leaf)->at(range.first, 0), how);
        return has_lost ? tlb::Pages::between(range.first, range.end) : tlb::Pages();
      }
    }
    tlb::Pages taken;
    descend_and_change<kRootLevel>(range, how, unlinked, taken);
    return taken;
  }

  // From a root, for a range within one leaf table that has no entries. A large page there has
  // been disabled, and the coming flush takes all of it out of the TLB.
  void forget(Range range) {
    range = {round_up(range.first, kPerLine), round_down(range.end, kPerLine)};
    u64 leaf = range.empty() ? 0 : find_leaf(range.first);
    if (leaf & kLarge) {
      Table* upper = below(at(range.first, kRootLevel).load(relaxed));
      below(upper->at(range.first, 2).load(relaxed))->at(range.first, 1).store(0, relaxed);
    } else if (leaf && !(leaf & Entry::kWhole)) {
      below(leaf)->used_lines() &= ~lines_of(index_of(range.first, 0), index_of(range.end - 1, 0));
    }
  }

  // Returns whether the table has anything left within the range.
  template <unsigned kLevel>
  bool prune(Range range, PageList& unlinked) {
    bool in_use = false;
    for_each_present<kLevel>(range, [&](std::atomic<u64>& entry, u64 bits, Range pages) {
      if constexpr (kLevel > 0) {
        if (!(bits & Entry::kWhole) && !below(bits)->prune<kLevel - 1>(range & pages, unlinked) &&
            range.covers(pages)) {
          unlink(entry, unlinked);
          return;
        }
      }
      in_use = true;
    });
    return in_use;
  }

  // Calls visit(bits) for each counted entry.
  template <unsigned kLevel>
  void for_each_file_page(Range range, auto visit) {
    for_each_present<kLevel>(range, [&](std::atomic<u64>&, u64 bits, Range pages) {
      if constexpr (kLevel == 0) {
        if (bits & Entry::kCounted) visit(bits);
      } else if (!(bits & Entry::kWhole)) {
        below(bits)->for_each_file_page<kLevel - 1>(range & pages, visit);
      }
    });
  }

  // Above level 0.
  Result<> fork_into(Table& copy, unsigned level, Range range, i64& tables) {
    Result<> outcome;
    u64 lines =
        used_lines() & lines_of(index_of(range.first, level), index_of(range.end - 1, level));
    copy.used_lines() |= lines;
    for_each_table(lines, [&](std::atomic<u64>& entry) {
      if (outcome) outcome = fork_child(entry, copy, level, range, tables);
    });
    return outcome;
  }

  struct Step {
    u64 end;
    i64 tables;
  };
  // Counts down the tables that lie wholly within the range, and ends the step with the last.
  template <unsigned kLevel>
  void measure(Range range, Step& step) {
    for_each_present<kLevel>(range, [&](std::atomic<u64>&, u64 bits, Range pages) {
      if (step.tables <= 0 || bits & Entry::kWhole) return;
      if constexpr (kLevel > 1) below(bits)->measure<kLevel - 1>(range & pages, step);
      if (step.tables <= 0 || !range.covers(pages)) return;
      if (--step.tables == 0) step.end = pages.end;
    });
  }

  // Frees the table and those beneath it, and returns their number.
  size_t free(PageTable::Pause pause = nullptr) {
    Page* page = Page::containing(this);
    size_t freed = 1;
    if (page->table_level > 0) {
      u64 lines = used_lines() & (page->table_level == kRootLevel ? kUserLines : ~u64{0});
      for_each_table(lines, [&](std::atomic<u64>& entry) {
        u64 bits = entry.load(relaxed);
        if (!(bits & Entry::kWhole)) freed += below(bits)->free(pause);
        if (pause) pause();
      });
    }
    auto [offset, size] = used_bytes();
    zero_bytes(page->data() + offset, size);
    free_zeroed_page(page);
    return freed;
  }

 private:
  static constexpr unsigned kPerLine = kCacheLine / sizeof(Entry);
  static constexpr u64 kUserLines = 0xffff'ffff;  // of a root

  static unsigned index_of(u64 page, unsigned level) {
    return (page >> (level * kIndexBits)) % kEntries;
  }
  static u64 lines_of(unsigned first, unsigned last) {
    return (u64{2} << last / kPerLine) - (u64{1} << first / kPerLine);
  }
  static Table* below(u64 bits) { return at_physical<Table>(bits & kAddressMask); }

  // Returns the bits that it took away.
  static u64 change_entry(std::atomic<u64>& entry, auto how) {
    u64 bits = entry.load(relaxed), changed = how(bits);
    if (changed != bits) entry.store(changed, relaxed);
    return bits & ~changed;
  }
  static void unlink(std::atomic<u64>& entry, PageList& unlinked) {
    unlinked.push_front(Page::containing(below(entry.load(relaxed))));
    entry.store(0, relaxed);
  }

  std::atomic<u64>& at(u64 page, unsigned level) { return entries_[index_of(page, level)].bits_; }
  u64 as_entry() const { return physical_address(this) | kPresent | kWritable | kUser | kAccessed; }
  void mark_used(unsigned first, unsigned last) {
    if (u64 lines = lines_of(first, last); lines & ~used_lines()) used_lines() |= lines;
  }

  // The offset and size of a span that holds all the used lines.
  std::pair<size_t, size_t> used_bytes() const {
    if (!used_lines()) return {};
    size_t first = std::countr_zero(used_lines()), end = std::bit_width(used_lines());
    return {first * kCacheLine, (end - first) * kCacheLine};
  }

  // Goes straight through the levels at which the range is only part of one entry.
  template <unsigned kLevel>
  void descend_and_change(Range range, auto how, PageList* unlinked, tlb::Pages& taken) {
    if constexpr (kLevel > 0) {
      constexpr u64 kSpan = u64{1} << kLevel * kIndexBits;
      if ((range.first ^ (range.end - 1)) < kSpan && range.size() < kSpan) {
        u64 bits = at(range.first, kLevel).load(acquire);  // pairs with prepare()
        if (!bits) return;
        if (kLevel > 1 || !(bits & Entry::kWhole))
          return below(bits)->descend_and_change<kLevel - 1>(range, how, unlinked, taken);
      }
    }
    change<kLevel>(range, how, unlinked, taken);
  }

  template <unsigned kLevel>
  [[gnu::noinline, gnu::flatten]] void change(Range range, auto how, PageList* unlinked,
                                              tlb::Pages& taken) {
    if constexpr (kLevel == 0) {
      size_t first = index_of(range.first, 0), end = index_of(range.end - 1, 0) + 1;
      for (u64 lines = used_lines() & lines_of(first, end - 1); lines;) {
        size_t line = std::countr_zero(lines), after = line + std::countr_one(lines >> line);
        lines &= ~lines_of(0, after * kPerLine - 1);
        Range run = Range{first, end} & Range{line * kPerLine, after * kPerLine};
        change_run(run, range.first - first, how, taken);
      }
    } else {
      for_each_present<kLevel>(range, [&](std::atomic<u64>& entry, u64 bits, Range pages) {
        Range part = range & pages;
        if (kLevel == 1 && bits & Entry::kWhole) {
          if (range.covers(pages) ? change_entry(entry, how) : disable(entry, bits))
            taken.add({part.first, part.end, bits & kLarge ? tlb::Pages::kLarge : 1});
        } else if (unlinked && range.covers(pages)) {
          below(bits)->for_each_counted(how);
          unlink(entry, *unlinked);
          taken.add(tlb::Pages::between(pages.first, pages.end));
        } else {
          below(bits)->change<kLevel - 1>(part, how, unlinked, taken);
        }
      });
    }
  }

  // For some indices of a leaf table, which begins at the page `base`.
  void change_run(Range run, u64 base, auto how, tlb::Pages& taken) {
    while (!run.empty() && !entries_[run.first].present()) run.first++;
    if (run.empty()) return;
    while (!entries_[run.end - 1].present()) run.end--;
    u64 lost = 0;
    for (u64 i = run.first; i < run.end; i++) lost |= change_entry(entries_[i].bits_, how);
    if (lost) taken.add(tlb::Pages::between(base + run.first, base + run.end));
  }

  [[gnu::noinline]] void for_each_counted(const auto& visit) {
    bool is_leaf = Page::containing(this)->table_level == 0;
    u64 wanted = is_leaf ? Entry::kCounted : kPresent;
    for_each_in(used_lines(), [&](std::atomic<u64>& entry) {
      u64 bits = entry.load(relaxed);
      if (!(bits & wanted) || bits & Entry::kWhole) [[likely]]
        return;
      is_leaf ? void(visit(bits)) : below(bits)->for_each_counted(visit);
    });
  }

  // If it has changed meanwhile, it is already disabled or is a table with nothing in the range.
  static bool disable(std::atomic<u64>& entry, u64 bits) {
    entry.compare_exchange_strong(bits, bits & ~kPresent);
    return true;
  }

  // From a root: the table at `wanted`, made if need be, and with the right to write.
  [[gnu::noinline]] Result<Table*> prepare(u64 page, unsigned wanted, Use use, i64& tables) {
    Table* table = this;
    for (unsigned level = kRootLevel; level > wanted; level--) {
      std::atomic<u64>& entry = table->at(page, level);
      if (u64 bits = entry.load(relaxed); !bits || bits & Entry::kWhole) {
        entry.store(TRY(allocate(level - 1, use))->as_entry(), release);
        table->mark_used(index_of(page, level), index_of(page, level));
        tables++;
        if (bits) tlb::flush_space();
      } else if (!(bits & kWritable)) {
        below(bits)->protect_private_pages();
        entry.store(bits | kWritable, release);
      }
      table = below(entry.load(relaxed));
    }
    return table;
  }

  // Only a space without threads has such tables, and whoever holds any of it holds all.
  void protect_private_pages() {
    for_each_in(used_lines(), [](std::atomic<u64>& entry) {
      u64 bits = entry.load(relaxed);
      if (bits & Entry::kPrivate && bits & kWriteRights) entry.store(bits & ~kWriteRights, relaxed);
    });
  }

  [[gnu::noinline]] Result<> fork_child(std::atomic<u64>& entry, Table& copy, unsigned level,
                                        Range range, i64& tables) {
    u64 index = reinterpret_cast<Entry*>(&entry) - entries_.data();
    u64 span = u64{1} << level * kIndexBits;
    u64 first = round_down(range.first, span * kEntries) + index * span;
    range = range & Range{first, first + span};
    if (range.empty()) return {};

    std::atomic<u64>& copied_entry = copy.entries_[index].bits_;
    u64 bits = entry.load(relaxed);
    if (bits & Entry::kWhole) {
      entry.store(bits & ~kWriteRights, relaxed);
      copied_entry.store(bits & ~kWriteRights, relaxed);
      return {};
    }
    u64 copied_bits = copied_entry.load(relaxed);
    if (!copied_bits) {
      copied_bits = TRY(allocate(level - 1, Use::kProgram))->as_entry();
      copied_entry.store(copied_bits, relaxed);
      tables++;
    }
    Table *from = below(bits), *to = below(copied_bits);
    if (level > 1) return from->fork_into(*to, level - 1, range, tables);
    if (Page::containing(from)->has_shared_writes) {
      from->protect_private_pages();
      Page::containing(to)->has_shared_writes = true;
    } else {
      entry.store(bits & ~kWriteRights, relaxed);
      copied_entry.store(copied_bits & ~kWritable, relaxed);
    }
    auto [offset, size] = from->used_bytes();
    copy_bytes(reinterpret_cast<u8*>(to) + offset, reinterpret_cast<u8*>(from) + offset, size);
    to->used_lines() = from->used_lines();
    return {};
  }

  void for_each_in(u64 lines, auto visit) {
    for (unsigned line : SetBits(lines)) {
      Entry* entries = &entries_[line * kPerLine];
#pragma GCC unroll 8
      for (unsigned i = 0; i < kPerLine; i++) visit(entries[i].bits_);
    }
  }

  void for_each_table(u64 lines, auto visit) {
    for_each_in(lines, [&](std::atomic<u64>& entry) {
      if (entry.load(relaxed)) [[unlikely]]
        visit(entry);
    });
  }

  // Calls visit(entry, its bits, the pages that it spans). The range lies within this table.
  template <unsigned kLevel>
  void for_each_present(Range range, auto visit) {
    constexpr u64 kSpan = u64{1} << (kLevel * kIndexBits);
    u64 base = round_down(range.first, kSpan * kEntries);
    unsigned first = index_of(range.first, kLevel), last = index_of(range.end - 1, kLevel);
    for (unsigned line : SetBits(used_lines() & lines_of(first, last))) {
      unsigned end = std::min(last + 1, (line + 1) * kPerLine);
      for (unsigned i = std::max(first, line * kPerLine); i < end; i++) {
        u64 bits = entries_[i].bits_.load(acquire);  // pairs with prepare()
        if (bits) visit(entries_[i].bits_, bits, Range{base + i * kSpan, base + (i + 1) * kSpan});
      }
    }
  }

  std::array<Entry, kEntries> entries_;
};

namespace {

PER_CORE PerCore<PageTable*> loaded_table;

alignas(kPageSize) u8 zeros[kPageSize];

// A leaf table of them, which any address space may borrow.
const struct alignas(kPageSize) ZeroTable {
  ZeroTable() { entries.fill(image_physical(zeros) | kPresent | kUser | kAccessed); }
  std::array<u64, kEntries> entries;
} zero_table;

}  // namespace

Page* const zero_page = Page::at_frame(image_physical(zeros) >> kPageShift);

void Entry::grant_zeros(Rights rights) {
  const Page& table = *Page::at_frame(image_physical(&zero_table) >> kPageShift);
  bits_.store(bits_for(table, rights) | kWhole, release);
}

size_t PageTable::destroy(Pause pause) {
  if (loaded_table.get() == this) load_none();
  Table* root = root_.load(relaxed);
  root_.store(nullptr, relaxed);
  presence_.reset();
  return root ? root->free(pause) : 0;
}

void PageTable::load(tlb::Space space) {
  if (loaded_here()) return;
  PageTable* previous = loaded_table.get();
  Table* root = current_root();
  root ? presence_.enter(physical_address(root), space)
       : presence_.enter_empty(kernel_root(), space);
  loaded_table.set(this);
  if (previous && previous != this) previous->presence_.leave();
}

void PageTable::load_none() {
  PageTable* previous = loaded_table.get();
  if (!previous) return;
  tlb::enter_kernel(kernel_root());
  loaded_table.set(nullptr);
  previous->presence_.leave();
}

[[gnu::noinline]] Result<Table*> PageTable::make_root(Use use) {
  Table* root = TRY(Table::allocate(Table::kRootLevel, use));
  root->used_lines() = add_kernel_half(root);
  root_.store(root, release);
  if (loaded_here()) tlb::replace_empty_root(physical_address(root));
  return root;
}

Result<Table*> PageTable::root_table(Use use, i64& tables) {
  Table* root = root_.load(relaxed);
  if (!root) [[unlikely]] {
    root = TRY(make_root(use));
    tables++;
  }
  return root;
}

Result<> PageTable::add_root(i64& tables) {
  TRY(root_table(Use::kProgram, tables));
  return {};
}

Result<Entry*> PageTable::entries_for(Range range, bool to_write, Use use, i64& tables) {
  Table* root = TRY(root_table(use, tables));
  return TRY(root->leaf_for(range.first, to_write, use, tables))->use_entries(range);
}

Result<Entry*> PageTable::entry_for_block(u64 page, Use use, i64& tables) {
  return TRY(root_table(use, tables))->entry_for_block(page, use, tables);
}

Result<> PageTable::fork_from(PageTable& parent, Range range, i64& tables) {
  Table* original = parent.root_.load(relaxed);
  if (!original) return {};
  Table* root = TRY(root_table(Use::kProgram, tables));
  return original->fork_into(*root, Table::kRootLevel, range, tables);
}

u64 PageTable::end_of_step(Range range, i64 tables) {
  Table::Step step = {range.end, tables};
  if (Table* root = current_root()) root->measure<Table::kRootLevel>(range, step);
  return step.end;
}

tlb::Pages PageTable::change(Range range, auto how, PageList* unlinked) {
  Table* root = current_root();
  return root ? root->change_from_root(range, how, unlinked) : tlb::Pages();
}

tlb::Pages PageTable::write_protect(Range range) {
  return change(range, [](u64 bits) { return bits & ~Table::kWriteRights; });
}

tlb::Pages PageTable::suspend_writing(Range range) {
  return change(range, [](u64 bits) {
    return bits & kWritable ? (bits & ~kWritable) | Entry::kSuspended : bits;
  });
}

void PageTable::resume_writing(Range range) {
  change(range, [](u64 bits) {
    return bits & Entry::kSuspended ? (bits & ~Entry::kSuspended) | kWritable : bits;
  });
}

tlb::Pages PageTable::clear(Range range, PageList& unlinked, i64& file_pages) {
  auto remove = [&file_pages](u64 bits) {
    if (bits & Entry::kCounted) [[unlikely]]
      file_pages--;
    return u64{0};
  };
  return change(range, remove, &unlinked);
}

// The leaf tables between its ends have been unlinked.
void PageTable::note_cleared(Range range) {
  Table* root = current_root();
  if (!root) return;
  root->forget(range & aligned_around(range.first, kEntries));
  root->forget(range & aligned_around(range.end - 1, kEntries));
}

u64 PageTable::count_file_pages(Range range) {
  u64 count = 0;
  if (Table* root = current_root())
    root->for_each_file_page<Table::kRootLevel>(range, [&count](u64) { count++; });
  return count;
}

void PageTable::count_file_pages(Range range, std::span<u64> by_node) {
  auto count = [by_node](u64 bits) {
    by_node[Page::at_frame((bits & kAddressMask) >> kPageShift)->node]++;
  };
  if (Table* root = current_root()) root->for_each_file_page<Table::kRootLevel>(range, count);
}

// Only the ways to empty tables can be cached, and flushing any one page drops all such ways.
tlb::Pages PageTable::prune(Range range, PageList& unlinked) {
  Page* before = unlinked.front();
  if (Table* root = current_root()) root->prune<Table::kRootLevel>(range, unlinked);
  return unlinked.front() != before ? tlb::Pages::between(0, 1) : tlb::Pages();
}

size_t PageTable::free_tables(PageList& unlinked) {
  size_t freed = 0;
  while (Page* page = unlinked.pop_front()) freed += page->data<Table>()->free();
  return freed;
}
