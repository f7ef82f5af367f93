"""No committed transaction is lost in a power cut, which keeps only some unflushed writes."""

import os
import random
import re

import pytest

from abel import qemu
from abel.apps.catalog import APPLICATIONS
from abel.crash import write_log
from abel.guest.disks import Disk

pytestmark = [pytest.mark.abel, pytest.mark.exhaustive]

CUTS = 50
COUNT = "select 'found ' || count(*) || ' ' || coalesce(max(n), 0) from numbers;"
ADD = """insert into numbers select coalesce(max(n), 0) + 1, '$(seq 300)' from numbers;
  select 'committed ' || max(n) from numbers;"""
TABLE = "create table if not exists numbers (n integer primary key, filler text);"

# Each defines sql(), which runs its standard input. Without "extra", SQLite does not sync the
# removal of its rollback journal, and so does not promise the last transaction.
DATABASES = {
    "sqlite": """sql() { sqlite3 -bail -cmd 'pragma synchronous = extra' /mnt/data; }
      test "$(echo 'pragma integrity_check;' | sql)" = ok
      echo "pragma journal_mode = $MODE;" | sql""",
    "postgres": """PATH=$PATH:$(echo /usr/lib/postgresql/*/bin); chown user /mnt; cd /mnt
      as_user() { su user -c "PATH=$PATH; $*"; }
      test -d data || as_user initdb --no-locale --data-checksums data
      rm -f data/postmaster.pid
      as_user pg_ctl -w -D data -o --unix_socket_directories=/tmp -l /tmp/log start
      sql() { psql -qAt -v ON_ERROR_STOP=1 -h /tmp -U user postgres; }""",
}


class PowerCut(Exception):
    pass


def run_until(commits, database, mode, image, log):
    """Returns what the guest printed, and cuts the log at the moment of its last line."""
    script = f"""MODE={mode}; {DATABASES[database]}
      echo "{TABLE} {COUNT}" | sql; yes "{ADD}" | sql"""
    output = bytearray()

    def listen(data):
        output.extend(data)
        if len(re.findall(rb"committed \d+\n", output)) >= commits:
            raise PowerCut(log.stat().st_size)

    log.write_bytes(b"")
    machine = qemu.Machine(
        cpus=2, timeout=600, disks=[Disk(image, filters=[write_log.recorder(log)])]
    )
    with pytest.raises(PowerCut) as cut:
        qemu.run(machine, ["sh", "-ec", script], APPLICATIONS[database].files(1), listen).check()
    os.truncate(log, cut.value.args[0] // write_log.SECTOR * write_log.SECTOR)
    return output.decode()


@pytest.mark.parametrize("database", DATABASES)
def test_power_cuts_lose_no_transaction(database, make_image, tmp_path):
    image, log = make_image(200, "-b", 4096), tmp_path / "log"
    durable, committed = bytearray(image.read_bytes()), 0
    dice = random.Random(1)
    for _ in range(CUTS + 1):
        output = run_until(
            dice.randint(1, 60), database, dice.choice(["wal", "delete"]), image, log
        )
        count, highest = map(int, re.search(r"found (\d+) (\d+)", output).groups())
        assert count == highest >= committed
        committed = int(re.findall(r"committed (\d+)\n", output)[-1])

        *flushed, last = write_log.epochs(log, "nvme")
        kept = [write for write in write_log.in_blocks(last.at_risk, 4096) if dice.random() < 0.5]
        for write in [*(write for epoch in flushed for write in epoch.secured), *kept]:
            durable[write.offset : write.offset + len(write.data)] = write.data
        image.write_bytes(durable)
