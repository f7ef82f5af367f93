#include "kernel/dev/console/screen.hh"

#include "kernel/dev/console/display.hh"

namespace screen {
namespace {

using display::Cell;
using Row = std::array<Cell, display::kMaxColumns>;

class Terminal {
 public:
  void start(display::Size size) {
    size_ = size;
    stale_rows_ = ~u64{0};
  }
  bool present() const { return size_.columns > 0 && size_.rows > 0; }

  void write(std::string_view bytes) {
    touch_row();
    for (char byte : bytes) take(byte);
    touch_row();
  }

  bool draw_stale_row() {
    unsigned row = std::countr_zero(stale_rows_);
    if (row >= size_.rows) return false;
    stale_rows_ &= stale_rows_ - 1;
    draw(row);
    return true;
  }

 private:
  enum class State : u8 { kText, kEscape, kSequence };

  void take(char byte) {
    switch (std::exchange(state_, State::kText)) {
      case State::kText: return take_text(byte);
      case State::kSequence: return take_sequence(byte);
      case State::kEscape:
        if (byte == '[') state_ = State::kSequence;
        arguments_ = {};
        last_argument_ = 0;
    }
  }

  void take_text(char byte) {
    constexpr u8 kLeadingByte = 0xc0;  // of a UTF-8 character
    if (byte == '\033') state_ = State::kEscape;
    if (byte == '\r') column_ = 0;
    if (byte == '\n') line_feed();
    if (byte == '\b') move_to(static_cast<int>(column_) - 1, static_cast<int>(row_));
    if (byte == '\t') column_ = std::min<unsigned>(round_up(column_ + 1, 8), size_.columns - 1);
    if (byte >= ' ' && byte <= '~') put(byte);
    if (static_cast<u8>(byte) >= kLeadingByte) put('?');
  }

  void take_sequence(char byte) {
    if (byte >= '@') return obey(byte);
    state_ = State::kSequence;
    if (byte == ';' && last_argument_ + 1 < arguments_.size()) last_argument_++;
    int& argument = arguments_[last_argument_];
    if (byte >= '0' && byte <= '9') argument = std::min(argument * 10 + (byte - '0'), 9999);
  }

  void obey(char command) {
    int column = static_cast<int>(column_), row = static_cast<int>(row_);
    int count = std::max(arguments_[0], 1);
    switch (command) {
      case 'A': return move_to(column, row - count);
      case 'B': return move_to(column, row + count);
      case 'C': return move_to(column + count, row);
      case 'D': return move_to(column - count, row);
      case 'H': return move_to(arguments_[1] - 1, count - 1);
      case 'J':
        if (arguments_[0] != 0) clear_rows(0, row_);
        if (arguments_[0] != 1) clear_rows(row_ + 1, size_.rows);
        [[fallthrough]];
      case 'K':
        for (unsigned at = 0; at < size_.columns; at++) {
          if (at == column_ || arguments_[0] != (at < column_ ? 0 : 1)) rows_[row_][at] = {};
        }
        return touch_row();
      case 'm':
        for (int style : std::span(arguments_.data(), last_argument_ + 1)) {
          if (style == 0 || style == 7 || style == 27) inverse_ = style == 7;
        }
        return;
      default: return;
    }
  }

  void move_to(int column, int row) {
    column_ = std::clamp(column, 0, static_cast<int>(size_.columns) - 1);
    row_ = std::clamp(row, 0, static_cast<int>(size_.rows) - 1);
  }

  void put(char character) {
    if (column_ == size_.columns) {
      column_ = 0;
      line_feed();
    }
    rows_[row_][column_++] = {character == ' ' ? '\0' : character, inverse_};
    touch_row();
  }

  // Scrolling redraws the whole screen, so it goes several rows at a time.
  void line_feed() {
    if (++row_ < size_.rows) return;
    unsigned jump = 1 + size_.rows / 8;
    row_ = size_.rows - jump;
    for (unsigned row = 0; row < row_; row++) rows_[row] = rows_[row + jump];
    clear_rows(row_, size_.rows);
  }

  void clear_rows(unsigned first, unsigned end) {
    for (unsigned row = first; row < end; row++) rows_[row] = {};
    stale_rows_ = ~u64{0};
  }

  void touch_row() { stale_rows_ |= u64{1} << row_; }

  void draw(unsigned row) const {
    for (unsigned column = 0; column < size_.columns; column++) {
      Cell cell = rows_[row][column];
      cell.inverse ^= row == row_ && column == column_;  // the cursor
      display::show(column, row, cell);
    }
  }

  display::Size size_{};
  std::array<Row, display::kMaxRows> rows_{};
  u64 stale_rows_ = 0;
  unsigned column_ = 0, row_ = 0;  // a full row leaves the column one past the end
  bool inverse_ = false;

  State state_ = State::kText;
  std::array<int, 4> arguments_{};
  unsigned last_argument_ = 0;
};

constinit Terminal terminal;

}  // namespace

void start() {
  if (!present() && display::start()) terminal.start(display::size());
}
bool present() { return terminal.present(); }

void write(std::string_view bytes) {
  if (present()) terminal.write(bytes);
}

bool draw_some() { return terminal.draw_stale_row(); }

}  // namespace screen
