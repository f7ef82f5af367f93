#!/bin/sh
# Logs in to Debian's sshd over the loopback interface, with throw-away keys.
set -e
echo 'sshd:x:100:65534::/run/sshd:/bin/false' >>/etc/passwd
mkdir -p /run/sshd /tmp/keys
cd /tmp/keys
for name in host user; do ssh-keygen -q -t ed25519 -N '' -f $name; done
/usr/sbin/sshd -f /dev/null -E /tmp/keys/log -h /tmp/keys/host -o ListenAddress=127.0.0.1 -o LogLevel=DEBUG3 \
  -o AuthorizedKeysFile=/tmp/keys/user.pub -o StrictModes=no -o PidFile=none
until grep -q 'Server listening' log; do sleep 0.1; done
echo "127.0.0.1 $(cat host.pub)" >known
ssh -i user -o UserKnownHostsFile=known -o KexAlgorithms=curve25519-sha256 root@127.0.0.1 echo logged in
grep -o 'attaching seccomp filter program\|prctl(PR_SET_.*' log
