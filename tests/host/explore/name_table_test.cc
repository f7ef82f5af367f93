// The directory hash table loses no name and doubles none, while it grows and while names move.
#include "fs/name_table/name_table.hh"

#include <set>
#include <string>

#include "tests/host/explore/explorer.hh"

ClockPage clock_page;

namespace {

struct File {
} file, other_file;
using Table = NameTable<File>;

// All of these fall in the first of four buckets, and the fifth to be inserted makes that grow.
constexpr size_t kFit = 4;
Name name(size_t number) {
  static const std::vector<std::string> texts = [] {
    std::vector<std::string> found;
    for (int tried = 0; found.size() < kFit + 2; tried++) {
      std::string text = std::to_string(tried);
      if (Name(text).hash() >> (Name::kHashBits - 2) == 0) found.push_back(text);
    }
    return found;
  }();
  return Name(texts.at(number));
}

// It grows in two steps, into buckets that have marks.
using SlowTable =
    NameTable<File, NameTableSizes{.segment_bits = 1, .step_bits = 1, .unmarked_bits = 2}>;

template <class Base>
struct Full : Base {
  using Base::insert, Base::bucket_count;
  Full() {
    for (size_t number = 0; number < kFit; number++) CHECK(insert(name(number), file));
    CHECK(bucket_count() == 4);
  }
  void make_grow() {
    CHECK(insert(name(kFit), file));
    for (int pass = 0; pass < 2; pass++) epoch::pass();
  }
};
using FullTable = Full<Table>;

}  // namespace

TEST(lookups_meet_growth) {
  explore([] {
    FullTable table;
    auto look = [&] {
      for (size_t number = 0; number < kFit; number++) CHECK(table.find(name(number)) == &file);
      epoch::pass();
    };
    race({[&] { table.make_grow(); }, look});
    CHECK(table.bucket_count() > 4);
  });
}

TEST(listing_meets_growth) {
  explore([] {
    FullTable table;
    std::set<std::string_view> seen;
    auto note = [&](u64, std::string_view text, File&) {
      CHECK(seen.insert(text).second);
      return true;
    };
    race({[&] { table.make_grow(); }, [&] { table.for_each(0, note); }});
    for (size_t number = 0; number < kFit; number++) CHECK(seen.contains(name(number).text()));
  });
}

TEST(changes_meet_growth) {
  explore([] {
    FullTable table;
    auto change = [&] { CHECK(table.insert(name(kFit + 1), file) && table.remove(name(0), file)); };
    race({[&] { table.make_grow(); }, change});
    for (size_t number = 0; number < kFit + 2; number++)
      CHECK(table.contains(name(number)) == (number > 0));
  });
}

TEST(readers_meet_steps_of_growth) {
  for (bool lists : {false, true}) {
    explore([lists] {
      Full<SlowTable> table;
      std::set<std::string_view> seen;
      auto grow = [&] {
        table.make_grow();
        CHECK(table.bucket_count() == 4 && table.remove(name(kFit), file));
      };
      auto look = [&] {
        CHECK(lists || (table.contains(name(0)) && table.contains(name(kFit - 1))));
        if (!lists) return;
        table.for_each(0, [&](u64, std::string_view text, File&) {
          CHECK(seen.insert(text).second);
          return true;
        });
        for (size_t number = 0; number < kFit; number++) CHECK(seen.contains(name(number).text()));
      };
      race({grow, look});
      CHECK(table.bucket_count() > 4);
    });
  }
}

TEST(changes_meet_steps_of_growth) {
  explore([] {
    Full<SlowTable> table;
    auto change = [&] { CHECK(table.insert(name(kFit + 1), file) && table.remove(name(0), file)); };
    race({[&] { CHECK(table.insert(name(kFit), file)); }, change});
    for (size_t number = 0; number < kFit + 2; number++)
      CHECK(table.contains(name(number)) == (number > 0));
  });
}

TEST(lookups_meet_a_move) {
  explore([] {
    FullTable to;
    Table from;
    Name moved = name(kFit);
    CHECK(from.insert(moved, other_file));
    auto move = [&] {
      CHECK(Table::move({from, moved, &other_file}, {to, moved, nullptr},
                        Table::Displaced::kDropped));
    };
    auto look = [&] {
      CHECK(from.find(moved) || to.find(moved));
      CHECK(!(to.find(moved) && from.find(moved)));
    };
    race({move, look});
  });
}

// As link does. Once the old name is seen gone and the new one absent, the new one cannot come.
TEST(conditional_insertion_meets_removal) {
  explore([] {
    Table from, to;
    CHECK(from.insert(name(0), file));
    bool linked = false, seen = false;
    auto link = [&] {
      linked = bool(to.insert_if(name(1), file, [&] {
        return from.surely_holds(name(0).hash(), file) ? Result<>() : Error(EAGAIN);
      }));
    };
    auto unlink = [&] {
      CHECK(from.remove(name(0), file));
      seen = to.contains(name(1));
    };
    race({link, unlink});
    CHECK(linked == seen && to.contains(name(1)) == linked);
  });
}

TEST(two_lookups_meet_a_move_there_and_back) {
  for (auto displaced : {Table::Displaced::kDropped, Table::Displaced::kExchanged}) {
    explore([displaced] {
      Table table;
      Name here = name(0), there = name(1);
      File* other = displaced == Table::Displaced::kExchanged ? &other_file : nullptr;
      CHECK(table.insert(here, file) && (!other || table.insert(there, *other)));
      auto move = [&] {
        CHECK(Table::move({table, here, &file}, {table, there, other}, displaced));
        CHECK(Table::move({table, there, &file}, {table, here, other}, displaced));
      };
      auto look = [&] {
        CHECK(!Table::held_together({table, here, &file}, {table, there, &file}));
      };
      race({move, look});
    });
  }
}

TEST(insertion_meets_closing) {
  explore([] {
    Table table;
    CHECK(table.insert(name(0), file) && table.remove(name(0), file));
    bool inserted = false, closed = false;
    race({[&] { inserted = bool(table.insert(name(1), file)); },
          [&] { closed = table.close_if_empty(); }});
    CHECK(inserted != closed && table.contains(name(1)) == inserted);
  });
}
