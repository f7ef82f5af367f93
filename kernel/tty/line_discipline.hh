// What termios describes: line editing, echo, and the translation of input and output.
//
// This class neither locks nor sleeps, and knows nothing of processes. Terminal adds those.
#pragma once

#include <asm/termbits.h>

#include "kernel/lib/format.hh"
#include "kernel/lib/result.hh"
#include "kernel/lib/ring.hh"

class LineDiscipline {
 public:
  static constexpr size_t kInputCapacity = 4096;
  // The most bytes that one byte of output can become: a tab, as spaces.
  static constexpr size_t kMaxExpansion = 8;

  // Echo and output go to `screen`.
  LineDiscipline(TextSink& screen, tcflag_t control_modes, speed_t speed);

  const termios2& settings() const { return settings_; }
  void configure(const termios2& settings);
  // With EXTPROC the other side has done the editing.
  bool canonical() const { return local(ICANON) && !local(EXTPROC); }
  bool input(tcflag_t mode) const { return settings_.c_iflag & mode; }
  bool local(tcflag_t mode) const { return settings_.c_lflag & mode; }

  // False if the next byte has to wait until a program reads.
  bool can_receive() const;
  // The signal that the byte stands for, or zero.
  int signal_for(u8 byte) const;
  // `echo_room` bounds the work of a key that echoes the whole line.
  void receive(u8 byte, size_t echo_room);
  // A break, or a byte that arrived damaged.
  void receive_damaged(u8 byte, bool is_break);

  // Whether a read would find at least `minimum` bytes, or in canonical mode a line.
  bool readable(size_t minimum) const { return ready_ >= (canonical() ? 1 : minimum); }
  size_t readable_bytes() const;
  // Stops at the end of a line. Zero bytes from a readable discipline mean end of file.
  // Nothing is taken unless copy_out(bytes) succeeds.
  Result<> read(size_t most, auto copy_out) {
    char bytes[kInputCapacity];
    auto [count, places] = peek({bytes, std::min(most, sizeof bytes)});
    TRY(copy_out(std::string_view(bytes, count)));
    ready_ -= places;
    input_.drop_front(places);
    return {};
  }
  void discard_input();

  // Sends as much of the text as is sure to fit in `room` bytes, and returns how much that was.
  size_t write(std::string_view text, size_t room);
  bool stopped() const { return stopped_by_key_ || suspended_; }
  void suspend_output(bool suspended);

 private:
  enum class Role : u8 { kText, kEndOfLine, kEndOfFile };
  struct Input {
    u8 byte;
    Role role;
  };
  enum class Erase : u8 { kCharacter, kWord, kLine };

  bool output(tcflag_t mode) const { return settings_.c_oflag & mode; }
  // Whether the byte is the control character at this index. Zero disables one.
  bool is(u8 byte, int index) const { return byte && settings_.c_cc[index] == byte; }
  bool continues_character(u8 byte) const { return input(IUTF8) && (byte & 0xc0) == 0x80; }
  u8 normalized(u8 byte) const;

  bool control_flow(u8 byte);
  bool edit(u8 byte, size_t echo_room);
  void add_text(u8 byte);
  void store(u8 byte);
  void end_line(u8 byte, Role role);
  void erase(Erase extent, u8 key);
  void rub_out(size_t start);
  size_t last_character() const;
  unsigned column_before(size_t index) const;
  void reprint(size_t echo_room);
  // Returns how many bytes it copied, and how many places of the input they came from.
  std::pair<size_t, size_t> peek(std::span<char> to) const;

  void echo(u8 byte);
  void finish_printed_erasure();
  void put(u8 byte);
  void put(std::string_view text);

  TextSink& screen_;
  termios2 settings_;
  size_t ready_ = 0;  // how much of the input can be read; the rest is the line being edited
  unsigned column_ = 0, line_start_column_ = 0;
  bool next_is_literal_ = false, printing_erasure_ = false;
  bool stopped_by_key_ = false, suspended_ = false;
  Ring<Input, kInputCapacity> input_;
};
