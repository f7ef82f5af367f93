"""Access control lists on ext4, through Debian's setfacl and getfacl."""

import pytest

from abel.debian import packages

from .disk_tools import REMOUNT

SCRIPT = f"""
may() {{ su -s /bin/sh $1 -c "$2" >/dev/null 2>&1 && echo "$1 may $2" || echo "$1 may not $2"; }}
show() {{ echo $1 $(stat -c %a $1) $(getfacl -cEn $1); }}
echo text >public; chmod 644 public; setfacl -m u:user:- public
echo text >secret; chmod 600 secret; chgrp 65534 secret; setfacl -m u:user:rw secret
mkdir team; setfacl -dm u:user:rwx,o::- team
(umask 077; touch team/file; mkdir team/folder)
{REMOUNT}
may user 'cat public'; may nobody 'cat public'; may user ': >secret'; may nobody 'cat secret'
may user 'setfacl -b secret'; may user ': >team/file'
chmod g=r secret
{REMOUNT}
may user 'cat secret'; may user ': >secret'
setfacl -b public; may user 'cat public'
for name in public secret team/file team/folder; do show $name; done
"""
INHERITED = "user::rwx user:1000:rwx group::r-x mask::rwx other::---"


@pytest.mark.slow_on_linux
def test_lists_are_enforced_inherited_and_stored(kernel, make_image, on_disk):
    output = on_disk(make_image(4), SCRIPT, packages.files_for(["acl"]), kernel=kernel)
    assert output.splitlines() == [
        "user may not cat public",
        "nobody may cat public",
        "user may : >secret",
        "nobody may not cat secret",
        "user may not setfacl -b secret",
        "user may : >team/file",
        "user may cat secret",
        "user may not : >secret",
        "user may cat public",
        "public 644 user::rw- group::r-- other::r--",
        "secret 640 user::rw- user:1000:rw- group::--- mask::r-- other::---",
        "team/file 660 user::rw- user:1000:rwx group::r-x mask::rw- other::---",
        f"team/folder 770 {INHERITED} {' '.join(f'default:{each}' for each in INHERITED.split())}",
    ]
