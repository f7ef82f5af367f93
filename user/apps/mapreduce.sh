# wordindex, from one mapped file and in memory.

prepare() {
  :
}

work() {
  wordindex "$HOME/corpus" index
}

check() {
  sort index/* | cmp - "$HOME/expected"
}
