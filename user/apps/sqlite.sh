# A process for each client commits small transactions to one database in WAL mode.

prepare() {
  sqlite3 database "pragma journal_mode = wal;
    create table events (client, number, payload, primary key (client, number));
    create table total (value);
    insert into total values (0);" >/dev/null
  in_parallel compose
}

compose() {
  for number in $(seq "$share"); do
    echo "begin immediate;
      insert into events values ($1, $number, zeroblob(200));
      update total set value = value + 1;
      commit;"
  done >"script$1"
}

commit() {
  sqlite3 -bail -cmd ".timeout 600000" database <"script$1"
}

work() {
  in_parallel commit
}

check() {
  expect "the journal mode" wal "$(sqlite3 database 'pragma journal_mode')"
  expect "the integrity check" ok "$(sqlite3 database 'pragma integrity_check')"
  expect "the number of rows" "$units" "$(sqlite3 database 'select count(*) from events')"
  expect "the total" "$units" "$(sqlite3 database 'select value from total')"
}
