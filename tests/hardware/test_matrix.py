"""The GRUB image on emulated servers. `make matrix` runs them all, and `make test` a few."""

import http.client
from dataclasses import dataclass, replace

import pytest

from abel import qemu
from abel.bench import logs
from abel.bench.plan import BENCHMARKS
from abel.guest import network
from abel.release import image

pytestmark = pytest.mark.abel


@dataclass(frozen=True)
class Server:
    machine: qemu.Machine
    firmware: str = "bios"
    medium: str = "cd"
    in_every_run: bool = False
    remaps: bool = False
    dirty: bool = False  # its memory starts full of rubbish


def machine(cpus=2, **settings):
    return qemu.Machine(cpus=cpus, timeout=120 + 2 * cpus, **settings)


SERVERS = {
    "bios-48-cores": Server(machine(48, sockets=8, memory_mib=4096), in_every_run=True),
    "bios-80-cores": Server(machine(80, sockets=8, memory_mib=4096)),
    "uefi-48-cores": Server(machine(48, sockets=8, memory_mib=4096), "uefi"),
    "uefi-80-cores": Server(machine(80, sockets=8, memory_mib=4096), "uefi"),
    **{f"{cpus}-cpus": Server(machine(cpus, memory_mib=4096)) for cpus in (64, 65, 255)},
    **{model: Server(machine(cpu_model=model)) for model in ("Westmere", "qemu64", "max")},
    "Opteron_G3": Server(
        machine(cpu_model="Opteron_G3", memory_mib=256), in_every_run=True, dirty=True
    ),
    "x2apic": Server(machine(48, sockets=8, memory_mib=4096), remaps=True),
    "i440fx": Server(machine(qemu_options=["-M", "pc"])),
    "second-serial-port": Server(machine(serial_port=1)),
    "bios-usb": Server(machine(), "bios", "usb"),
    "uefi-usb": Server(machine(), "uefi", "usb"),
    "bios-pxe": Server(machine(), "bios", "pxe"),
    "uefi-pxe": Server(machine(), "uefi", "pxe"),
    "bios-dirty": Server(machine(4, sockets=2, memory_mib=512), dirty=True),
    "uefi-dirty": Server(machine(4, sockets=2, memory_mib=512), "uefi", dirty=True),
    "128-MiB": Server(machine(1, memory_mib=128)),
    "256-GiB": Server(machine(8, sockets=8, memory_mib=256 << 10)),
}


def medium_options(server, path):
    if server.medium == "cd":
        return ["-cdrom", str(path)]
    if server.medium == "usb":
        drive = f"if=none,id=stick,format=raw,readonly=on,file={path}"
        return [
            "-drive",
            drive,
            "-device",
            "qemu-xhci",
            "-device",
            "usb-storage,drive=stick,bootindex=0",
        ]
    loader = image.PXE_LOADERS[server.firmware]
    network = f"user,id=lan,restrict=on,ipv6=off,tftp={path},bootfile={loader}"
    return ["-netdev", network, "-device", "virtio-net-pci,netdev=lan,bootindex=0"]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if server.in_every_run else pytest.mark.exhaustive)
        for name, server in SERVERS.items()
    ],
)
def test_image_boots_and_runs_the_benchmarks(name, survey_image, request):
    server = SERVERS[name]
    write = image.write_netboot if server.medium == "pxe" else image.write_iso
    medium = medium_options(server, survey_image(write, server.machine.serial_port))
    medium += ["-bios", "OVMF.fd"] * (server.firmware == "uefi")
    medium += request.getfixturevalue("remapping_unit") if server.remaps else []
    ram = request.getfixturevalue("rubbish") if server.dirty else None

    with qemu.boot(replace(server.machine, medium=medium, ram_image=ram)) as guest:
        cpus, memory_mib = map(int, guest.expect(r"sees (\d+) CPUs and (\d+) MiB").groups())
        assert guest.wait() == 0, guest.console
    assert ("x2APIC, remapped" in guest.console) == server.remaps
    assert cpus == server.machine.cpus
    assert 0.75 < memory_mib / server.machine.memory_mib <= 1
    log = logs.parse(guest.console.encode())
    assert not log.problems, guest.console
    assert {key[:3]: set(rates) for key, rates in log.rates.items()} == {
        ("abel", benchmark, mode): {1, cpus}
        for benchmark in ("statbench", "openbench", "mailbench")
        for mode in BENCHMARKS[benchmark]
    }


@pytest.mark.parametrize(
    ("keys", "cpus"),
    [("\r", 4), pytest.param("\x05\r", 1, marks=pytest.mark.exhaustive)],
    ids=["shell", "safe"],
)
def test_menu_leads_to_a_shell(keys, cpus, tmp_path):
    image.write_iso(image.Contents(), tmp_path / "abel.iso")
    with qemu.boot(machine(4, medium=["-cdrom", str(tmp_path / "abel.iso")])) as guest:
        guest.expect("Abel: safe mode")
        guest.send(keys)  # Ctrl-E goes to the last entry
        guest.expect("Abel:~# ")
        guest.send("echo sees $(nproc); exit\r")
        guest.expect(f"sees {cpus}\n")
        assert guest.wait() == 0


@pytest.mark.exhaustive
def test_menu_leads_to_results_by_http(tmp_path):
    short_sweep = {"sweep": b"#!/bin/sh\nBENCHMARKS=openbench exec /bin/sweep --operations 2\n"}
    image.write_iso(image.Contents(files=short_sweep), tmp_path / "abel.iso")
    port = network.free_port()
    card = network.Network("e1000e", [network.Forward(port, 80)])
    with qemu.boot(machine(medium=["-cdrom", str(tmp_path / "abel.iso")], network=card)) as guest:
        guest.expect("Abel: safe mode")
        guest.send("vvv\r")  # down, three times
        guest.expect(r"at http://10\.0\.2\.15/results\.csv")
        connection = http.client.HTTPConnection(network.HOST, port, timeout=30)
        connection.request("GET", "/results.csv")
        served = logs.parse(connection.getresponse().read())
    assert served.rates and served == logs.parse(guest.console.encode())
