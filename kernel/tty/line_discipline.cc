#include "kernel/tty/line_discipline.hh"

#include <linux/signal.h>

#include "kernel/tty/speeds.hh"

namespace {

constexpr u8 kDelete = 0x7f, kErrorMark = 0xff;
constexpr unsigned kTabWidth = 8;

constexpr u8 control(char letter) { return letter ^ 0x40; }
constexpr bool is_control(u8 byte) { return byte < ' ' || byte == kDelete; }
constexpr bool is_upper(u8 byte) { return byte >= 'A' && byte <= 'Z'; }
constexpr bool is_lower(u8 byte) { return byte >= 'a' && byte <= 'z'; }
constexpr bool is_word(u8 byte) {
  return is_upper(byte) || is_lower(byte) || (byte >= '0' && byte <= '9') || byte == '_' ||
         byte >= 0xc0;
}
constexpr unsigned next_tab_stop(unsigned column) { return round_up(column + 1, kTabWidth); }

termios2 default_settings(tcflag_t control_modes, speed_t speed) {
  termios2 settings = {
      .c_iflag = ICRNL | IXON,
      .c_oflag = OPOST | ONLCR,
      .c_cflag = control_modes | code_of_speed(speed),
      .c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
      .c_ospeed = speed,
  };
  static constexpr std::pair<int, char> kKeys[] = {
      {VINTR, 'C'}, {VQUIT, '\\'}, {VERASE, '?'},   {VKILL, 'U'},    {VEOF, 'D'},    {VSTART, 'Q'},
      {VSTOP, 'S'}, {VSUSP, 'Z'},  {VREPRINT, 'R'}, {VDISCARD, 'O'}, {VWERASE, 'W'}, {VLNEXT, 'V'},
  };
  for (auto [index, letter] : kKeys) settings.c_cc[index] = control(letter);
  settings.c_cc[VMIN] = 1;
  return settings;
}

}  // namespace

LineDiscipline::LineDiscipline(TextSink& screen, tcflag_t control_modes, speed_t speed)
    : screen_(screen), settings_(default_settings(control_modes, speed)) {}

void LineDiscipline::configure(const termios2& settings) {
  bool was_canonical = canonical();
  settings_ = settings;
  if (!input(IXON)) stopped_by_key_ = false;
  if (canonical() == was_canonical) return;

  // Whatever was typed ahead can be read at once, as a single line.
  for (size_t i = 0; i < input_.size(); i++) input_[i].role = Role::kText;
  ready_ = input_.size();
  if (canonical() && ready_) input_.back().role = Role::kEndOfLine;
  next_is_literal_ = printing_erasure_ = false;
}

// Input.

bool LineDiscipline::can_receive() const {
  // A line that fills the buffer by itself can still be edited and ended.
  return input_.room() > (input(PARMRK) ? 3 : 1) || (canonical() && ready_ == 0);
}

u8 LineDiscipline::normalized(u8 byte) const {
  if (input(ISTRIP)) byte &= 0x7f;
  return input(IUCLC) && local(IEXTEN) && is_upper(byte) ? byte - 'A' + 'a' : byte;
}

int LineDiscipline::signal_for(u8 byte) const {
  if (!local(ISIG) || local(EXTPROC) || next_is_literal_) return 0;
  byte = normalized(byte);
  return is(byte, VINTR) ? SIGINT : is(byte, VQUIT) ? SIGQUIT : is(byte, VSUSP) ? SIGTSTP : 0;
}

void LineDiscipline::receive(u8 byte, size_t echo_room) {
  byte = normalized(byte);
  if (std::exchange(next_is_literal_, false)) return add_text(byte);
  if (local(EXTPROC)) return store(byte);
  if (control_flow(byte)) return;
  if (signal_for(byte)) {
    if (!local(NOFLSH)) discard_input();
    stopped_by_key_ = false;
    return echo(byte);
  }

  bool was_return = byte == '\r';
  if (was_return && input(IGNCR)) return;
  if (was_return && input(ICRNL)) {
    byte = '\n';
  } else if (byte == '\n' && input(INLCR)) {
    byte = '\r';
  }

  if (canonical() && edit(byte, echo_room)) return;
  if (was_return && byte == '\n') {
    if (local(ECHO)) put('\n');
    return end_line(byte, Role::kText);
  }
  add_text(byte);
}

void LineDiscipline::receive_damaged(u8 byte, bool is_break) {
  if (input(is_break ? IGNBRK : IGNPAR)) return;
  if (input(PARMRK)) store(kErrorMark), store(0);
  store(input(PARMRK) ? byte : 0);
}

// Returns true if the byte is used up.
bool LineDiscipline::control_flow(u8 byte) {
  if (!input(IXON)) return false;
  bool starts = is(byte, VSTART), stops = !starts && is(byte, VSTOP);
  if (starts || stops || input(IXANY)) stopped_by_key_ = stops;
  return starts || stops;
}

// Returns false for a byte with no special meaning in canonical mode.
bool LineDiscipline::edit(u8 byte, size_t echo_room) {
  bool extended = local(IEXTEN);
  if (is(byte, VERASE)) {
    erase(Erase::kCharacter, byte);
  } else if (extended && is(byte, VWERASE)) {
    erase(Erase::kWord, byte);
  } else if (is(byte, VKILL)) {
    erase(Erase::kLine, byte);
  } else if (extended && is(byte, VLNEXT)) {
    next_is_literal_ = true;
    finish_printed_erasure();
    if (local(ECHO) && local(ECHOCTL)) put("^\b");
  } else if (extended && local(ECHO) && is(byte, VREPRINT)) {
    finish_printed_erasure();
    echo(byte);
    reprint(echo_room);
  } else if (byte == '\n') {
    if (local(ECHO | ECHONL)) put('\n');
    end_line(byte, Role::kEndOfLine);
  } else if (is(byte, VEOF)) {
    end_line(0, Role::kEndOfFile);
  } else if (is(byte, VEOL) || (extended && is(byte, VEOL2))) {
    echo(byte);
    end_line(byte, Role::kEndOfLine);
  } else {
    return false;
  }
  return true;
}

void LineDiscipline::add_text(u8 byte) {
  finish_printed_erasure();
  if (input_.size() == ready_) line_start_column_ = column_;
  echo(byte);
  if (byte == kErrorMark && input(PARMRK)) store(byte);
  store(byte);
}

void LineDiscipline::store(u8 byte) {
  if (input_.room() > 1) input_.push({byte, Role::kText});  // the last place is for the line's end
  if (!canonical()) ready_ = input_.size();
}

void LineDiscipline::end_line(u8 byte, Role role) {
  input_.push({byte, role});
  ready_ = input_.size();
}

void LineDiscipline::erase(Erase extent, u8 key) {
  if (input_.size() == ready_) return;
  if (extent == Erase::kLine && !(local(ECHOK) && local(ECHOKE) && local(ECHOE))) {
    input_.drop_back(input_.size() - ready_);
    finish_printed_erasure();
    echo(key);
    if (local(ECHO) && local(ECHOK)) put('\n');
    return;
  }

  for (bool in_word = false; input_.size() > ready_;) {
    size_t start = last_character();
    bool was_in_word = std::exchange(in_word, is_word(input_[start].byte));
    if (extent == Erase::kWord && was_in_word && !in_word) break;
    if (extent == Erase::kCharacter && !local(ECHOE | ECHOPRT)) {
      echo(key);
    } else if (local(ECHO)) {
      rub_out(start);
    }
    input_.drop_back(input_.size() - start);
    if (extent == Erase::kCharacter) break;
  }
  if (input_.size() == ready_) finish_printed_erasure();
}

// Shows that the last character, which begins at `start`, is going.
void LineDiscipline::rub_out(size_t start) {
  if (local(ECHOPRT)) {
    if (!std::exchange(printing_erasure_, true)) put('\\');
    for (size_t i = start; i < input_.size(); i++) echo(input_[i].byte);
    return;
  }
  u8 byte = input_[start].byte;
  if (byte == '\t') {
    unsigned from = column_before(start);
    for (unsigned column = next_tab_stop(from); column > from; column--) put('\b');
  } else if (!is_control(byte)) {
    put("\b \b");
  } else if (local(ECHOCTL)) {
    put("\b \b\b \b");
  }
}

size_t LineDiscipline::last_character() const {
  size_t start = input_.size() - 1;
  while (start > ready_ && continues_character(input_[start].byte)) start--;
  return start;
}

// Where the echo of this byte began, give or take whole tab stops.
unsigned LineDiscipline::column_before(size_t index) const {
  unsigned width = 0;
  while (index-- > ready_) {
    u8 byte = input_[index].byte;
    if (byte == '\t') return width;
    width += is_control(byte) ? 2 * local(ECHOCTL) : !continues_character(byte);
  }
  return line_start_column_ + width;
}

void LineDiscipline::reprint(size_t echo_room) {
  put('\n');
  for (size_t i = ready_; i < std::min(input_.size(), ready_ + echo_room); i++)
    echo(input_[i].byte);
}

size_t LineDiscipline::readable_bytes() const {
  size_t count = 0;
  for (size_t i = 0; i < ready_; i++) count += input_[i].role != Role::kEndOfFile;
  return count;
}

std::pair<size_t, size_t> LineDiscipline::peek(std::span<char> to) const {
  if (local(EXTPROC) && local(ICANON) && ready_ == 1 && input_[0].byte == settings_.c_cc[VEOF])
    return {0, 1};
  size_t count = 0, places = 0;
  for (Role role = Role::kText; places < ready_ && role == Role::kText; places++) {
    role = input_[places].role;
    if (role == Role::kEndOfFile) continue;
    if (count == to.size()) break;
    to[count++] = input_[places].byte;
  }
  return {count, places};
}

void LineDiscipline::discard_input() {
  input_.clear();
  ready_ = 0;
  next_is_literal_ = printing_erasure_ = false;
}

// Output.

void LineDiscipline::suspend_output(bool suspended) {
  if (suspended_ && !suspended) stopped_by_key_ = false;
  suspended_ = suspended;
}

size_t LineDiscipline::write(std::string_view text, size_t room) {
  if (!output(OPOST)) {
    screen_.append(text.substr(0, room));
    return std::min(text.size(), room);
  }
  auto is_plain = [&](u8 byte) { return byte >= ' ' && byte < kDelete && !output(OLCUC); };
  size_t done = 0;
  while (done < text.size() && room >= kMaxExpansion) {
    std::string_view rest = text.substr(done, room);
    size_t plain = std::ranges::find_if_not(rest, is_plain) - rest.begin();
    if (plain) {
      screen_.append(rest.substr(0, plain));
      column_ += plain, done += plain, room -= plain;
    } else {
      put(rest[0]);
      done++, room -= kMaxExpansion;
    }
  }
  return done;
}

void LineDiscipline::echo(u8 byte) {
  if (!local(ECHO)) return;
  if (local(ECHOCTL) && is_control(byte) && byte != '\t') {
    put('^');
    byte = control(byte);
  }
  put(byte);
}

void LineDiscipline::finish_printed_erasure() {
  if (std::exchange(printing_erasure_, false)) put('/');
}

void LineDiscipline::put(std::string_view text) {
  for (char byte : text) put(byte);
}

void LineDiscipline::put(u8 byte) {
  auto send = [&](char sent) { screen_.append({&sent, 1}); };
  if (!output(OPOST)) return send(byte);

  if (byte == '\n') {
    if (output(ONLCR)) send('\r');
    if (output(ONLCR | ONLRET)) column_ = 0;
    line_start_column_ = column_;
  } else if (byte == '\r') {
    if (output(ONOCR) && column_ == 0) return;
    if (output(OCRNL)) byte = '\n';
    if (byte == '\r' || output(ONLRET)) line_start_column_ = column_ = 0;
  } else if (byte == '\t') {
    unsigned from = std::exchange(column_, next_tab_stop(column_));
    if ((settings_.c_oflag & TABDLY) == XTABS) return screen_.append({"        ", column_ - from});
  } else if (byte == '\b') {
    column_ -= column_ > 0;
  } else if (!is_control(byte)) {
    if (output(OLCUC) && is_lower(byte)) byte += 'A' - 'a';
    column_ += !continues_character(byte);
  }
  send(byte);
}
