// The directory hash table against a model, and under readers while it grows and names move.
#include "fs/name_table/name_table.hh"

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/host/harness.hh"

// Time stands still, so that cores which meet in a bucket always do so in quick succession.
ClockPage clock_page;

namespace {

struct File {};
using Table = NameTable<File>;
// It changes size eight buckets at a time, and so is usually in the middle of that.
using SlowTable =
    NameTable<File, NameTableSizes{.segment_bits = 1, .step_bits = 3, .unmarked_bits = 4}>;
using enum Table::Displaced;

std::array<File, 64> files;

// Distinct for each number, and of every length that the hash treats differently.
Name name(u64 number) {
  static const std::vector<std::string> texts = [] {
    std::vector<std::string> all;
    for (size_t i = 0; i < 8000; i++) {
      all.push_back(std::string(i % 97 == 96 ? 250 : i % 19, 'x') + std::to_string(i));
    }
    return all;
  }();
  return Name(texts.at(number));
}

// Reads a few entries at a time, as getdents does.
std::map<std::string, File*> list(const auto& table) {
  std::map<std::string, File*> seen;
  for (u64 cursor = 0, before = 1; cursor != before; epoch::pass()) {
    before = cursor;
    table.for_each(cursor, [&](u64 hash, std::string_view text, File& file) {
      CHECK(hash >= cursor && seen.emplace(text, &file).second);
      cursor = hash + 1;
      dawdle();
      return !one_in(20);
    });
  }
  return seen;
}

// One core's random changes to names of its own, in tables that other cores may share.
template <class Table>
void churn(std::array<Table, 2>& tables, u64 first_name, u64 name_count) {
  constexpr auto kExchanged = Table::Displaced::kExchanged, kDropped = Table::Displaced::kDropped;
  std::map<std::pair<u64, u64>, File*> model;
  auto pick = [&] { return std::pair(random_below(2), first_name + random_below(name_count)); };
  for (int step = 0; step < 10000; step++) {
    auto here = pick(), there = pick();
    Table& table = tables[here.first];
    Name its_name = name(here.second), other_name = name(there.second);
    File*& file = model[here];
    File*& other = model[there];
    CHECK(table.find(its_name) == file);

    if (File* fresh = &files[random_below(files.size())]; !file || one_in(4)) {
      int error = table.insert(its_name, *fresh).error();
      CHECK(error == ENOMEM || error == (file ? EEXIST : 0));
      if (!error) file = fresh;
    } else if (one_in(3) || here == there) {
      if (fresh != file) CHECK(table.remove(its_name, *fresh).error() == EAGAIN);
      CHECK(table.remove(its_name, *std::exchange(file, nullptr)));
    } else {
      auto displaced = other && one_in(2) ? kExchanged : kDropped;
      int error =
          Table::move({table, its_name, file}, {tables[there.first], other_name, other}, displaced)
              .error();
      CHECK(error == 0 || error == ENOMEM);
      if (!error) other = std::exchange(file, displaced == kExchanged ? other : nullptr);
    }
    if (one_in(8)) epoch::pass();
    if (one_in(2000)) Table::shrink_all();
  }
  std::array listed = {list(tables[0]), list(tables[1])};
  for (auto [place, file] : model) {
    CHECK(listed[place.first][std::string(name(place.second).text())] == file);
  }
}

}  // namespace

TEST(name_table_matches_its_model_on_many_cores) {
  for (u64 names_each : {3, 1000}) {
    std::array<Table, 2> tables;
    on_every_core([&] { churn(tables, this_core() * names_each, names_each); });
  }
}

TEST(name_table_survives_failed_allocations) {
  fail_allocations(4);
  std::array<Table, 2> tables;
  on_every_core([&] { churn(tables, this_core() * 500, 500); });
}

TEST(name_table_matches_its_model_while_changing_size_in_steps) {
  for (unsigned odds : {0, 4}) {
    fail_allocations(odds);
    std::array<SlowTable, 2> tables;
    on_every_core([&] { churn(tables, this_core() * 500, 500); });
  }
  on_every_core(settle);
}

TEST(name_table_empties_and_fills_in_steps_under_readers) {
  constexpr u64 kLasting = 10, kEach = 400;
  SlowTable table;
  for (u64 i = 0; i < kLasting; i++) CHECK(table.insert(name(i), files[i]));
  auto check_lasting = [&] {
    auto listed = list(table);
    for (u64 i = 0; i < kLasting; i++)
      CHECK(table.find(name(i)) == &files[i] && listed.contains(std::string(name(i).text())));
    CHECK(!table.close_if_empty());
  };
  on_every_core([&] {
    u64 first = kLasting + this_core() * kEach;
    for (int round = 0; round < 4; round++, SlowTable::shrink_all()) {
      for (u64 i = 0; i < 2 * kEach; i++, epoch::pass()) {
        Name own = name(first + i % kEach);
        CHECK(i < kEach ? table.insert(own, files[0]) : table.remove(own, files[0]));
        if (one_in(100)) check_lasting();
      }
    }
  });
  SlowTable::shrink_all();
  CHECK(list(table).size() == kLasting && table.bucket_count() <= 64);
  for (u64 i = 0; i < kLasting; i++) CHECK(table.remove(name(i), files[i]));
  CHECK(table.close_if_empty());
  on_every_core(settle);
}

TEST(name_table_grows_under_readers) {
  constexpr u64 kLasting = 40, kAdded = 1500;
  for (int trial = 0; trial < 8; trial++) {
    Table table;
    for (u64 i = 0; i < kLasting; i++) CHECK(table.insert(name(i), files[i]));
    std::atomic<u64> next = kLasting;
    on_every_core([&] {
      for (u64 added; (added = next.fetch_add(1, relaxed)) < kAdded; epoch::pass()) {
        CHECK(table.insert(name(added), files[0]));
        for (u64 i = 0; i < kLasting; i++) CHECK(table.find(name(i)) == &files[i]);
        if (!one_in(100)) continue;
        auto listed = list(table);
        for (u64 i = 0; i < kLasting; i++) CHECK(listed.contains(std::string(name(i).text())));
      }
    });
    CHECK(list(table).size() == kAdded && table.bucket_count() >= kAdded / 8);
  }
}

TEST(name_table_shrinks_under_readers_and_writers) {
  constexpr u64 kLasting = 10, kEach = 400;
  Table table;
  for (u64 i = 0; i < kLasting; i++) CHECK(table.insert(name(i), files[i]));
  on_every_core([&] {
    u64 first = kLasting + this_core() * kEach;
    for (int round = 0; round < 8; round++, epoch::pass()) {
      for (u64 i = first; i < first + kEach; i++) CHECK(table.insert(name(i), files[0]));
      for (u64 i = first; i < first + kEach; i++) {
        CHECK(table.remove(name(i), files[0]));
        CHECK(table.find(name(i % kLasting)) == &files[i % kLasting]);
        if (one_in(50)) Table::shrink_all();
      }
      auto listed = list(table);
      for (u64 i = 0; i < kLasting; i++) CHECK(listed.contains(std::string(name(i).text())));
    }
  });
  Table::shrink_all();
  CHECK(list(table).size() == kLasting && table.bucket_count() <= 64);
  on_every_core(settle);
}

TEST(name_table_grows_where_cores_meet) {
  auto size_after_turns = [](u64 names) {
    Table table;
    for (u64 turn = 0; turn < 400; turn++) {
      const Name& own = name(turn % names);
      as_core(turn % 2, [&] { CHECK(table.insert(own, files[0]) && table.remove(own, files[0])); });
    }
    return table.bucket_count();
  };
  CHECK(size_after_turns(1) == 4);
  CHECK(size_after_turns(19) >= 16);
  on_every_core(settle);
}

TEST(name_table_grows_until_a_busy_name_is_alone) {
  Table table;
  for (u64 i = 1; i < 40; i++) CHECK(table.insert(name(i), files[i]));
  auto has_neighbour = [&](u64 number) {
    unsigned shift = Name::kHashBits - std::countr_zero(table.bucket_count());
    auto bucket_of = [&](u64 i) { return name(i).hash() >> shift; };
    for (u64 i = 1; i < 40; i++) {
      if (bucket_of(i) == bucket_of(number)) return true;
    }
    return false;
  };
  u64 busy = 40;
  while (!has_neighbour(busy)) busy++;
  size_t before = table.bucket_count();
  for (unsigned turn = 0; turn < 100; turn++) {
    CHECK(table.insert(name(busy), files[0]) && table.remove(name(busy), files[0]));
  }
  CHECK(table.bucket_count() > before);
  CHECK(!has_neighbour(busy) || table.bucket_count() >= size_t{1024} * core_count());
  on_every_core(settle);
}

// One file moves along a row of names. It is never under two at once, and never under none.
TEST(name_table_moves_a_name_in_one_step) {
  constexpr u64 kLast = 7999;
  std::array<Table, 2> tables;
  auto table_of = [&](u64 place) -> Table& { return tables[place / 2 % 2]; };
  CHECK(table_of(0).insert(name(0), files[0]));
  on_every_core([&] {
    for (u64 at = 0; at < kLast; epoch::pass(), dawdle()) {
      if (this_core() == 0) {
        CHECK(Table::move({table_of(at), name(at), &files[0]},
                          {table_of(at + 1), name(at + 1), nullptr}, kDropped));
      }
      for (; !table_of(at).find(name(at)); at++) CHECK(at < kLast);
      if (at > 0) CHECK(!table_of(at - 1).find(name(at - 1)));
    }
  });
}

TEST(name_table_keeps_exchanged_names_in_sight) {
  constexpr u64 kNames = 6;
  Table table;
  for (u64 i = 0; i < kNames; i++) CHECK(table.insert(name(i), files[i]));
  on_every_core([&] {
    for (int step = 0; step < 10000; step++) {
      u64 number = random_below(kNames);
      Name a = name(number), b = name((number + 1 + random_below(kNames - 1)) % kNames);
      File *first = table.find(a), *second = table.find(b);
      CHECK(first && second);
      int error = Table::move({table, a, first}, {table, b, second}, kExchanged).error();
      CHECK(error == 0 || error == EAGAIN);
      CHECK(list(table).size() == kNames);
    }
  });
  std::set<File*> distinct;
  for (const auto& [text, file] : list(table)) distinct.insert(file);
  CHECK(distinct.size() == kNames);
}

TEST(name_table_closes_only_when_empty) {
  std::vector<Table> tables(3000);
  on_every_core([&] {
    for (Table& table : tables) {
      Name own = name(this_core());
      if (int error = table.insert(own, files[0]).error()) {
        CHECK(error == ENOENT);
        continue;
      }
      dawdle();
      CHECK(!table.close_if_empty() && table.remove(own, files[0]));
      if (table.close_if_empty()) CHECK(table.insert(own, files[0]).error() == ENOENT);
      epoch::pass();
    }
  });
  for (Table& table : tables) CHECK(table.close_if_empty());
}
