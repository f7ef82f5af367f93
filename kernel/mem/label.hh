// Tells mtrace what a page holds, so that it can name the field in which two cores meet.
#pragma once

// The page now holds objects of type T, packed from its start. T is void for no type. mtrace
// finds each instance of this function in the debugging information, and watches its one load.
template <class T>
[[gnu::noipa, gnu::no_sanitize_address]] void label_page(void* page) {
  static_cast<void>(*static_cast<volatile char*>(page));
}
