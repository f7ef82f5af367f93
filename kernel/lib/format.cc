#include "kernel/lib/format.hh"

namespace {

// One conversion, such as %-8.3s.
struct Conversion {
  bool left_aligned = false, zero_padded = false, is_long = false;
  size_t width = 0, precision = SIZE_MAX;
  char kind = 0;
};

size_t parse_number(const char*& format, va_list arguments) {
  if (*format == '*') {
    format++;
    return va_arg(arguments, int);
  }
  size_t number = 0;
  while (*format >= '0' && *format <= '9') number = number * 10 + (*format++ - '0');
  return number;
}

Conversion parse_conversion(const char*& format, va_list arguments) {
  Conversion conversion;
  for (; *format == '-' || *format == '0'; format++) {
    (*format == '-' ? conversion.left_aligned : conversion.zero_padded) = true;
  }
  conversion.width = parse_number(format, arguments);
  if (*format == '.') conversion.precision = parse_number(++format, arguments);
  for (; *format == 'l' || *format == 'z'; format++) conversion.is_long = true;
  conversion.kind = *format++;
  return conversion;
}

void append_field(TextSink& sink, const Conversion& conversion, std::string_view prefix,
                  std::string_view text) {
  auto pad = [&](std::string_view with) {
    for (size_t size = prefix.size() + text.size(); size < conversion.width; size++) {
      sink.append(with);
    }
  };
  if (!conversion.left_aligned && !conversion.zero_padded) pad(" ");
  if (!prefix.empty()) sink.append(prefix);
  if (!conversion.left_aligned && conversion.zero_padded) pad("0");
  sink.append(text);
  if (conversion.left_aligned) pad(" ");
}

void append_number(TextSink& sink, const Conversion& conversion, std::string_view prefix,
                   u64 number, unsigned base) {
  std::array<char, 22> digits;
  char* first = digits.end();
  const char* alphabet = conversion.kind == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
  do {
    *--first = alphabet[number % base];
  } while (number /= base);
  append_field(sink, conversion, prefix, {first, digits.end()});
}

void append_argument(TextSink& sink, const Conversion& conversion, va_list arguments) {
  auto next_unsigned = [&] {
    return conversion.is_long ? va_arg(arguments, u64) : va_arg(arguments, u32);
  };
  switch (conversion.kind) {
    case 'd':
    case 'i': {
      i64 number = conversion.is_long ? va_arg(arguments, i64) : va_arg(arguments, i32);
      u64 magnitude = number < 0 ? -static_cast<u64>(number) : number;
      return append_number(sink, conversion, number < 0 ? "-" : "", magnitude, 10);
    }
    case 'u': return append_number(sink, conversion, "", next_unsigned(), 10);
    case 'o': return append_number(sink, conversion, "", next_unsigned(), 8);
    case 'x':
    case 'X': return append_number(sink, conversion, "", next_unsigned(), 16);
    case 'p': return append_number(sink, conversion, "0x", va_arg(arguments, u64), 16);
    case 'c': {
      char character = static_cast<char>(va_arg(arguments, int));
      return append_field(sink, conversion, "", {&character, 1});
    }
    case 's': {
      const char* text = va_arg(arguments, const char*);
      size_t length = 0;
      while (length < conversion.precision && text[length]) length++;
      return append_field(sink, conversion, "", {text, length});
    }
    default: return sink.append({&conversion.kind, 1});
  }
}

}  // namespace

void TextSink::print(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_list(format, arguments);
  va_end(arguments);
}

void TextSink::print_list(const char* format, va_list arguments) {
  while (*format) {
    const char* plain = format;
    while (*format && *format != '%') format++;
    if (format != plain) append({plain, format});
    if (*format) append_argument(*this, parse_conversion(++format, arguments), arguments);
  }
}
