#!/bin/sh
# Debian's tools for capabilities and namespaces. Each line of output is a name and a result.
# shellcheck disable=SC2016 # the inner shells expand these
nobody() { /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups "$@"; }
field() { awk -v name="$1:" '$1 == name { print $2 }'; }
refused() { "$@" >/dev/null 2>&1 && echo allowed || echo refused; }

echo secret >/tmp/secret
chmod 600 /tmp/secret
echo "user $(refused nobody /bin/cat /tmp/secret)"
echo "ambient $(nobody --inh-caps +dac_override --ambient-caps +dac_override /bin/cat /tmp/secret)"
echo "bounding $(refused /sbin/capsh --drop=cap_chown --shell=/bin/sh -- -c '/bin/chown 1 /tmp/secret')"
echo "kept $(/sbin/capsh --keep=1 --uid=1000 --caps=cap_kill+ep --print | field Current)"

cp /usr/bin/rev /tmp/rev
/sbin/setcap cap_dac_read_search+ep /tmp/rev
echo "file $(nobody /tmp/rev /tmp/secret)"
echo "no_new_privs $(refused nobody --no-new-privs /usr/bin/setpriv /tmp/rev /tmp/secret)"

mkdir /tmp/new
mkfifo /tmp/ready
/usr/bin/unshare --uts --ipc --pid --fork --mount-proc sh -c '
  hostname box; mount -t tmpfs none /tmp/new; touch /tmp/new/inside; /usr/bin/ipcmk -Q >/dev/null
  echo "init $$"; echo >/tmp/ready; exec sleep 1000' &
read -r _ </tmp/ready
read -r init <"/proc/$!/task/$!/children"
inside="/usr/bin/nsenter --all --target $init"
echo "names $(hostname) $($inside hostname)"
echo "mounts [$(ls /tmp/new)] [$($inside ls /tmp/new)]"
echo "queues $(/usr/bin/ipcs -q | grep -c ^0x) $($inside /usr/bin/ipcs -q | grep -c ^0x)"
echo "processes $($inside sh -c 'set -- /proc/[0-9]*; echo $#')"
kill -KILL "$init"
wait

/usr/bin/unshare --mount sh -c '
  mount -t tmpfs none /tmp/new; cd /tmp/new; mkdir old; cp /bin/busybox .
  /sbin/pivot_root . old && /busybox umount -l /old; echo "pivoted $(/busybox ls /)"' | xargs
