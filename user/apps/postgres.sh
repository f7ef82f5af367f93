# pgbench's TPC-B-like transactions, with a connection for each client.

PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
export PGHOST=127.0.0.1 PGUSER=user PGDATABASE=postgres

unprivileged() {
  su user -c "PATH=$PATH $*"
}

query() {
  psql --no-align --tuples-only --command "$1"
}

prepare() {
  unprivileged initdb --no-sync --no-locale --auth=trust data >/dev/null
  unprivileged postgres -D data -h 127.0.0.1 -k /tmp -c jit=off -c autovacuum=off \
    -c "max_connections=$((clients + 10))" &
  await query "select 1"
  pgbench --initialize --quiet --init-steps=dtGp
}

work() {
  pgbench --no-vacuum --client="$clients" --jobs="$clients" --transactions="$share" >report
}

check() {
  expect "the number of transactions" "$units" "$(query 'select count(*) from pgbench_history')"
  moved=$(query "select sum(delta) from pgbench_history")
  expect "the accounts' sum" "$moved" "$(query 'select sum(abalance) from pgbench_accounts')"
  expect "the tellers' sum" "$moved" "$(query 'select sum(tbalance) from pgbench_tellers')"
  expect "the branches' sum" "$moved" "$(query 'select sum(bbalance) from pgbench_branches')"
}
