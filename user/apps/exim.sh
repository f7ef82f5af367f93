# Each client sends its messages over SMTP to a mailbox of its own.
#
# A delivery waits for its mailbox in fcntl. By default Exim would sleep for three seconds whenever
# it found the mailbox locked, and chance would decide the time.

prepare() {
  echo "Debian-exim:x:100:100::/:/bin/false" >>/etc/passwd
  echo "Debian-exim:x:100:" >>/etc/group
  mkdir -m 777 spool mail
  mkdir -p /etc/exim4
  cat >/etc/exim4/exim4.conf <<'END'
primary_hostname = localhost
local_interfaces = 127.0.0.1
disable_ipv6
keep_environment =
tls_advertise_hosts =
spool_directory = /tmp/work/spool
log_file_path = /tmp/work/spool/%slog
split_spool_directory
check_spool_space = 0
check_log_space = 0
smtp_accept_max = 0
smtp_accept_max_per_connection = 0
smtp_accept_queue_per_connection = 0
smtp_enforce_sync = false
acl_smtp_rcpt = accept
begin routers
everyone:
  driver = accept
  address_data = ${lookup{$local_part}lsearch{/tmp/work/mailboxes}}
  transport = mailbox
begin transports
mailbox:
  driver = appendfile
  file = /tmp/work/mail/$address_data
  user = user
  use_lockfile = false
  lock_fcntl_timeout = 10m
END
  seq "$clients" | sed 's/.*/box&: box&/' >mailboxes
  in_parallel compose
  exim4 -bdf &
  await sh -c "echo QUIT | nc 127.0.0.1 25"
}

compose() {
  {
    echo "HELO localhost"
    for number in $(seq "$share"); do
      printf 'MAIL FROM:<root@localhost>\nRCPT TO:<box%s@localhost>\nDATA\n' "$1"
      printf 'Subject: %s\n\nbody %s\n.\n' "$number" "$number"
    done
    echo QUIT
  } | unix2dos >"session$1"
}

send() {
  nc 127.0.0.1 25 <"session$1" >"replies$1"
}

queue_is_empty() {
  [ -z "$(find spool/input -type f)" ]
}

work() {
  in_parallel send
  await queue_is_empty
}

check_mailbox() {
  expect "mailbox $1" "$(seq "$share")" "$(sed -n 's/^body //p' "mail/box$1" | sort -n)"
}

check() {
  [ ! -e spool/paniclog ] || fail "$(cat spool/paniclog)"
  in_parallel check_mailbox
}
