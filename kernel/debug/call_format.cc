#include "kernel/debug/call_format.hh"

#include "kernel/syscall/syscall.hh"

namespace {

struct Parameter {
  std::string_view type, name;  // the name may be empty
};

// Removes the first declaration from a list of them.
Parameter take_parameter(std::string_view& list) {
  size_t end = 0, space = list.npos;
  for (int depth = 0; end < list.size() && (list[end] != ',' || depth > 0); end++) {
    depth += (list[end] == '<') - (list[end] == '>');
    if (list[end] == ' ' && depth == 0) space = end;
  }
  Parameter parameter = {list.substr(0, std::min(space, end))};
  if (space < end) parameter.name = list.substr(space + 1, end - space - 1);
  list.remove_prefix(std::min(end + 2, list.size()));
  return parameter;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// False if it cannot be read.
bool print_string(TextSink& text, UserString address) {
  std::array<char, 128> buffer;
  Result<std::string_view> whole = address.read_string(buffer);
  if (!whole && whole.error() != ENAMETOOLONG) return false;
  text.append("\"");
  for (u8 byte : whole ? *whole : std::string_view(buffer.data(), buffer.size())) {
    bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    is_plain ? text.print("%c", byte) : text.print("\\%03o", byte);
  }
  text.append(whole ? "\"" : "\"...");
  return true;
}

void print_value(TextSink& text, Parameter parameter, u64 value) {
  auto [type, name] = parameter;
  if (type == "int") value = static_cast<i32>(value);
  if (is_one_of(type, {"u32", "unsigned"})) value = static_cast<u32>(value);
  if (type == "u16") value = static_cast<u16>(value);

  if (type == "UserString" && print_string(text, UserString(value))) return;
  if (value == 0) return text.append("0");
  if (name == "mode") return text.print("0%lo", value);
  if (is_one_of(name, {"flags", "options", "protection", "mask", "request", "fields"}))
    return text.print("0x%lx", type == "int" ? static_cast<u32>(value) : value);
  bool is_address = type.starts_with("User") || (type == "u64" && value > 0xffff &&
                                                 !is_one_of(name, {"length", "size", "offset"}));
  is_address ? text.print("0x%lx", value) : text.print("%ld", value);
}

}  // namespace

void print_call(TextSink& text, const TrapFrame& frame) {
  auto [name, declared, repeatable] = describe_syscall(frame.code);
  std::string_view parameters = declared;
  name ? text.print("%s(", name) : text.print("syscall_%lu(", frame.code);
  const char* separator = "";
  for (u64 TrapFrame::* argument : kSyscallRegisters) {
    if (parameters.empty()) break;
    Parameter parameter = take_parameter(parameters);
    text.append(std::exchange(separator, ", "));
    text.append(parameter.name);
    if (!parameter.name.empty()) text.append("=");
    print_value(text, parameter, frame.*argument);
  }
  text.append(")");
}
