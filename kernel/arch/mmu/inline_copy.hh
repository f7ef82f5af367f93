// Copies of one object to or from a program's memory, in a few instructions and with no call.
//
// They handle only the common case. After a bad address, or a fault that cannot be resolved at
// once, they return false, and the caller tries the routines of copy.S, which know what to do then.
#pragma once

#include <type_traits>

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/check.hh"
#include "kernel/lib/string.hh"

// The instructions of one such copy. A fault handler makes it fail by going on at `end`, with the
// flags saying "above".
struct InlineCopy {
  u64 start, end;
};

// The sanitized kernel watches the routines instead.
template <class T>
concept CopiedInline = !kSanitized && (sizeof(T) == 4 || sizeof(T) % 8 == 0);

// The question marks let the linker drop these records with a duplicate of their function.
// clang-format off
#define INLINE_COPY(moves)                     \
  "   cmp %[limit], %[user]\n"                 \
  "   ja 3f\n"                                 \
  "1: stac\n"                                  \
      moves "\n"                               \
  "2: clac\n"                                  \
  "3: .pushsection .smap_sites, \"a?\"\n"      \
  "   .quad 1b, 2b\n"                          \
  "   .popsection\n"                           \
  "   .pushsection .inline_copies, \"a?\"\n"   \
  "   .quad 1b, 2b\n"                          \
  "   .popsection"
// clang-format on
#define USER_RANGE(address, size) [user] "r"(address), [limit] "r"(USER_LIMIT - (size))

// Up to four words go through registers, where the compiler can then leave them.
template <class T>
struct InRegisters {
  using Word = std::conditional_t<sizeof(T) == 4, u32, u64>;
  static constexpr size_t kWordSize = sizeof(Word), kCount = sizeof(T) / kWordSize;
  static constexpr bool kFits = kCount <= 4;
};

// `address` is whichever of the two is the program's.
[[gnu::always_inline]] inline bool move_words_inline(u64 to, u64 from, u64 address, size_t size) {
  bool failed;
  size_t count = size / 8;
  asm volatile(INLINE_COPY("rep movsq")
               : "=@cca"(failed), "+D"(to), "+S"(from), "+c"(count)
               : USER_RANGE(address, size)
               : "memory");
  return !failed;
}

template <CopiedInline T>
[[gnu::always_inline]] inline bool load_inline(T& value, u64 address) {
  using Layout = InRegisters<T>;
  if constexpr (Layout::kFits) {
    bool failed;
    std::array<typename Layout::Word, Layout::kCount> words;
#define LOAD(moves, ...)                        \
  asm volatile(INLINE_COPY(moves)               \
               : "=@cca"(failed), __VA_ARGS__   \
               : USER_RANGE(address, sizeof(T)) \
               : "memory")
    if constexpr (Layout::kCount == 1) {
      LOAD("mov (%[user]), %1", "=r"(words[0]));
    } else if constexpr (Layout::kCount == 2) {
      LOAD("mov (%[user]), %1; mov 8(%[user]), %2", "=&r"(words[0]), "=&r"(words[1]));
    } else if constexpr (Layout::kCount == 3) {
      LOAD("mov (%[user]), %1; mov 8(%[user]), %2; mov 16(%[user]), %3", "=&r"(words[0]),
           "=&r"(words[1]), "=&r"(words[2]));
    } else {
      LOAD("mov (%[user]), %1; mov 8(%[user]), %2; mov 16(%[user]), %3; mov 24(%[user]), %4",
           "=&r"(words[0]), "=&r"(words[1]), "=&r"(words[2]), "=&r"(words[3]));
    }
#undef LOAD
    copy_bytes(&value, &words, sizeof value);
    return !failed;
  } else {
    return move_words_inline(reinterpret_cast<u64>(&value), address, address, sizeof(T));
  }
}

template <CopiedInline T>
[[gnu::always_inline]] inline bool store_inline(u64 address, const T& value) {
  using Layout = InRegisters<T>;
  if constexpr (Layout::kFits) {
    bool failed;
    auto words = load_unaligned<std::array<typename Layout::Word, Layout::kCount>>(&value);
#define STORE(moves, ...)                                    \
  asm volatile(INLINE_COPY(moves)                            \
               : "=@cca"(failed)                             \
               : __VA_ARGS__, USER_RANGE(address, sizeof(T)) \
               : "memory")
    if constexpr (Layout::kCount == 1) {
      STORE("mov %1, (%[user])", "r"(words[0]));
    } else if constexpr (Layout::kCount == 2) {
      STORE("mov %1, (%[user]); mov %2, 8(%[user])", "r"(words[0]), "r"(words[1]));
    } else if constexpr (Layout::kCount == 3) {
      STORE("mov %1, (%[user]); mov %2, 8(%[user]); mov %3, 16(%[user])", "r"(words[0]),
            "r"(words[1]), "r"(words[2]));
    } else {
      STORE("mov %1, (%[user]); mov %2, 8(%[user]); mov %3, 16(%[user]); mov %4, 24(%[user])",
            "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
    }
#undef STORE
    return !failed;
  } else {
    return move_words_inline(address, reinterpret_cast<u64>(&value), address, sizeof(T));
  }
}

#undef USER_RANGE
#undef INLINE_COPY
