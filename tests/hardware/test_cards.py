"""Network cards on machines that make them hard to reach. tests/network has the rest."""

import re

import pytest

from abel import qemu
from abel.guest import network
from abel.release import image

pytestmark = pytest.mark.abel

SCRIPT = b"""
until ifconfig eth0 | grep 'inet addr'; do usleep 10000; done
awk 'NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i }
     $1 == "all" { print $column["devices"], "interrupts" }' /proc/abel/counters
"""


@pytest.fixture(scope="module")
def iso(tmp_path_factory):
    path = tmp_path_factory.mktemp("cards") / "abel.iso"
    image.write_iso(image.Contents(script=SCRIPT, options=["ip=dhcp"]), path)
    return path


@pytest.mark.exhaustive
@pytest.mark.parametrize("card", ["virtio-net", "e1000e"])
@pytest.mark.parametrize("kind", ["uefi", "remapped"])
def test_card_interrupts(iso, card, kind, request):
    """UEFI puts virtio's registers above 4 GiB."""
    options = ["-bios", "OVMF.fd"] if kind == "uefi" else request.getfixturevalue("remapping_unit")
    machine = qemu.Machine(
        cpus=2, medium=["-cdrom", str(iso), *options], network=network.Network(card)
    )
    with qemu.boot(machine) as guest:
        guest.expect("inet addr:10.0.2.15 ")
        assert int(guest.expect(r"(\d+) interrupts")[1]) > 0
    assert ("x2APIC, remapped" in guest.console) == (kind == "remapped")


def test_express_card_stops_its_transfers_before_a_reset(tmp_path):
    control, stop_mastering, reset, receive_control, phy_owner = 0, 1 << 2, 1 << 26, 0x100, 0xF00
    trace = ["-trace", f"e1000e_core_write,file={tmp_path}/trace"]
    machine = qemu.Machine(network=network.Network("e1000e"), qemu_options=trace)
    assert b"inet addr:10.0.2.15 " in qemu.run(machine, ["ifconfig", "eth0"]).stdout
    found = re.findall(r"register (0x\w+),.* value: (0x\w+)", (tmp_path / "trace").read_text())
    writes = [(int(register, 16), int(value, 16)) for register, value in found]
    end = next(n for n, (register, value) in enumerate(writes) if not register and value & reset)
    assert writes[0][0] == control and writes[0][1] & stop_mastering
    assert (receive_control, 0) in writes[:end]
    assert writes[end - 1][0] == phy_owner
