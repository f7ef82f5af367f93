# wordindex, from a file for each document.

# Each thread keeps a file open for every other.
# shellcheck disable=SC3045 # BusyBox has it
ulimit -n $((1024 + 2 * clients * clients))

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
