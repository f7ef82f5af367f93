# wordindex, from a file for each document.

prepare() {
  mkdir documents
  awk '{ file = "documents/" $1; print >file; close(file) }' "$HOME/corpus"
}

work() {
  wordindex documents index
}

check() {
  sort index/* | cmp - "$HOME/expected"
}
