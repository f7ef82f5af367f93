#include "kernel/exec/arguments.hh"

#include "kernel/lib/string.hh"
#include "kernel/sched/pacer.hh"

// How many bytes are copied between safe points, at least.
constexpr size_t kBytesInOneStep = paced(64 << 10);

Result<> Arguments::check_total() const {
  return size_ + count_ * sizeof(u64) <= largest_total_ ? Result<>() : Error(E2BIG);
}

Result<> Arguments::make_room(size_t bytes) {
  if (size_ + bytes <= buffer_.size()) return {};
  auto larger = TRY(HeapArray<char>::create(std::max(std::bit_ceil(size_ + bytes), kPageSize)));
  for (size_t done = 0; done < size_; done += kBytesInOneStep) {
    if (done > 0) yield_point();
    copy_bytes(&larger[done], &buffer_[done], std::min(size_ - done, kBytesInOneStep));
  }
  buffer_ = std::move(larger);
  return {};
}

Result<> Arguments::insert(size_t offset, std::string_view text) {
  TRY(make_room(text.size() + 1));
  char* place = buffer_.data() + offset;
  move_bytes(place + text.size() + 1, place, size_ - offset);
  place[text.copy(place, text.size())] = '\0';
  size_ += text.size() + 1;
  count_++;
  return {};
}

Result<> Arguments::add_variable(std::string_view text) { return insert(size_, text); }

Result<> Arguments::add_name(std::string_view text) {
  TRY(insert(size_, text));
  count_--;
  return check_total();
}

Result<> Arguments::add_argument(std::string_view text) {
  TRY(insert(size_, text));
  argument_bytes_ = size_;
  argument_count_ = count_;
  return {};
}

Result<> Arguments::prepend_argument(std::string_view text) {
  TRY(insert(0, text));
  argument_bytes_ += text.size() + 1;
  argument_count_++;
  return {};
}

void Arguments::drop_first_argument() {
  size_t bytes = text().find('\0') + 1;
  size_ -= bytes;
  move_bytes(buffer_.data(), buffer_.data() + bytes, size_);
  argument_bytes_ -= bytes;
  argument_count_--;
  count_--;
}

Result<> Arguments::read_string(UserString string) {
  for (TRY(make_room(1));; TRY(make_room(buffer_.size() - size_ + 1))) {
    size_t room = std::min(buffer_.size() - size_, kLongestString);
    Result<std::string_view> text = string.read_string({buffer_.data() + size_, room});
    if (text.error() == ENAMETOOLONG && room < kLongestString) continue;
    if (!text) return Error(text.error() == ENAMETOOLONG ? E2BIG : text.error());
    size_ += text->size() + 1;
    count_++;
    return check_total();
  }
}

Result<> Arguments::read_vector(UserIn<u64> vector) {
  Pacer strings(1024);
  for (size_t paused_at = size_; vector; vector = vector + 1) {
    if (strings.is_due() || size_ - paused_at >= kBytesInOneStep) paused_at = size_, yield_point();
    UserString string(TRY(vector.load()));
    if (!string) break;
    TRY(read_string(string));
  }
  return {};
}

Result<> Arguments::read(UserIn<u64> arguments, UserIn<u64> environment) {
  TRY(read_vector(arguments));
  argument_bytes_ = size_;
  argument_count_ = count_;
  if (count_ == 0) TRY(add_argument(""));  // programs count on having a name
  return read_vector(environment);
}
