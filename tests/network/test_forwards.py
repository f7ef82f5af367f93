"""Programs on the host use servers in the guest, through QEMU's user network."""

import hashlib
import random
import re
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from abel import qemu
from abel.guest import network
from abel.guest.network import HOST, Network
from abel.release import menu

pytestmark = pytest.mark.abel
each_card = pytest.mark.parametrize("card", network.DEVICES)


def small_and_exhaustive(name, small, large):
    return pytest.mark.parametrize(name, [small, pytest.param(large, marks=pytest.mark.exhaustive)])


def connect(forward):
    return socket.create_connection((HOST, forward.host_port), timeout=120)


def fetch(forward, path):
    with connect(forward) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return connection.makefile("rb").read().partition(b"\r\n\r\n")[2]


@each_card
@small_and_exhaustive("megabytes", 4, 100)
def test_curl_fetches_a_large_file(boot, forward, card, megabytes):
    web = forward(80)
    shell = boot(cpus=2, network=Network(card, [web]))
    shell.run(f"dd if=/dev/urandom of=file bs=1000000 count={megabytes} && httpd")
    url = f"http://{HOST}:{web.host_port}/file"
    curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--max-time", "300", url]
    body = subprocess.run(curl, capture_output=True, check=True).stdout
    assert len(body) == megabytes * 10**6
    assert shell.run("md5sum <file") == f"{hashlib.md5(body).hexdigest()}  -"


@each_card
def test_streams_in_both_directions_at_once(boot, forward, card):
    echo = forward(7)
    shell = boot(cpus=2, network=Network(card, [echo]))
    shell.run("nc -ll -p 7 -e cat &")
    shell.await_port(7)

    def is_echoed(seed):
        data = random.Random(seed).randbytes(1 << 20)
        with connect(echo) as connection, ThreadPoolExecutor() as pool:
            received = pool.submit(connection.makefile("rb").read)
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            return received.result() == data

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(is_echoed, range(3)))


@pytest.mark.parametrize(
    ("card", "count"),
    [
        ("virtio-net", 1000),
        pytest.param("virtio-net", 100_000, marks=pytest.mark.exhaustive),
        *(pytest.param(card, 20_000, marks=pytest.mark.exhaustive) for card in ("e1000", "e1000e")),
    ],
)
def test_short_connections_neither_slow_down_nor_leak(boot, forward, card, count):
    web = forward(80)
    # While the guest is busy, its clock counts instructions.
    counting = {"parallel": False, "qemu_options": ["-icount", "shift=3"]}
    shell = boot(network=Network(card, [web]), **counting)
    shell.run("echo hello >page && httpd")

    def busy_seconds():
        uptime, idle = map(float, shell.run("cat /proc/uptime").split())
        return uptime - idle

    def cost_of(requests):
        before = busy_seconds()
        for _ in range(requests):
            assert fetch(web, "/page") == b"hello\n"
        return busy_seconds() - before

    cost_of(100)
    free_before = shell.free_kib()
    costs = [cost_of(count // 4) for _ in range(4)]
    lost = free_before - shell.free_kib()
    print(f"busy seconds for each quarter: {[round(cost, 2) for cost in costs]}; lost {lost} KiB")
    assert costs[-1] < costs[0] * 1.25
    assert lost < 64 + count // 100  # a page that holds one live object stays


def test_resets_leave_nothing_behind(boot, forward):
    web = forward(80)
    shell = boot(cpus=2, network=Network(forwards=[web]))
    shell.run("dd if=/dev/zero of=file bs=1M count=4 && echo hello >page && httpd")
    free_before = shell.free_kib()
    chance = random.Random(1)
    for _ in range(20):
        with connect(web) as connection:
            connection.sendall(b"GET /file HTTP/1.0\r\n\r\n"[: chance.choice([0, 5, 99, 99])])
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            assert fetch(web, "/page") == b"hello\n"
    shell.run('until [ "$(pidof httpd | wc -w)" = 1 ]; do usleep 10000; done')
    assert free_before - shell.free_kib() < 256


def test_nothing_listens_unasked(boot, forward):
    web, private = forward(80), forward(81)
    shell = boot(network=Network(forwards=[web, private]))
    assert shell.run("cat /proc/net/tcp* /proc/net/udp* | grep -c -v local_address", 1) == "0"
    shell.run("echo hello >page && httpd -p 127.0.0.1:81")
    assert shell.run("wget -q -O - http://127.0.0.1:81/page") == "hello"
    for closed in web, private:
        with connect(closed) as connection:
            assert connection.recv(1) == b""


@pytest.mark.parametrize("card", ["virtio-net", "e1000e"])
def test_card_behind_a_bridge(boot, card):
    shell = boot(
        kernel_options=["ip=:::::eth1:dhcp"],
        qemu_options=[
            *("-netdev", "user,id=first,restrict=on", "-device", "e1000,netdev=first,romfile="),
            *("-netdev", "user,id=second,restrict=on,net=10.0.7.0/24"),
            *("-device", "pcie-root-port,id=bridge,chassis=1"),
            *("-device", f"{network.DEVICES[card]},netdev=second,bus=bridge,romfile="),
        ],
    )
    assert "inet addr:10.0.7.15 " in shell.run("ifconfig eth0")
    assert "with interrupts" in shell.run("dmesg | grep eth0")


def test_address_by_hand(boot, forward):
    web = forward(80)
    shell = boot(network=Network(forwards=[web], boot_option="ip=::::::off"))
    assert "inet" not in shell.run("ifconfig eth0")
    shell.run("ifconfig eth0 10.0.2.15 netmask 255.255.255.0 up && route add default gw 10.0.2.2")
    assert shell.run("ip route").split() == (
        ["default", "via", "10.0.2.2", "dev", "eth0", "10.0.2.0/24", "dev", "eth0", "scope", "link"]
    )
    assert "inet 10.0.2.15/24 brd 10.0.2.255" in shell.run("ip address")
    shell.run("echo hello >page && httpd")
    assert fetch(web, "/page") == b"hello\n"
    assert shell.run("wget -q -O - http://10.0.2.15/page") == "hello"


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (
            "ip=10.0.2.99::10.0.2.2:255.255.0.0:::off:10.0.2.3",
            "10.0.2.99/16 .*via 10.0.2.2.*10.0.2.3",
        ),
        ("ip=10.0.2.300", "ip=10.0.2.300 is not dhcp, off or"),
        ("ip=off", r"\A(?!.*eth0)"),
        ("", r"\A(?!.*eth0)"),
    ],
)
def test_boot_option(option, expected):
    machine = qemu.Machine(network=Network(boot_option=option))
    result = qemu.run(machine, ["sh", "-c", "ip address; ip route; cat /etc/resolv.conf; dmesg"])
    assert re.search(expected, result.check().stdout.decode(), re.DOTALL)


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("virtio-net-pci,disable-modern=on", "it has only the legacy interface"),
        ("rtl8139", "network card 10ec:8139 at 00:01.0 has no driver"),
        pytest.param("e1000e", "no answer from a DHCP server", marks=pytest.mark.exhaustive),
    ],
)
def test_card_that_is_of_no_use(device, message):
    """No cable is plugged into it."""
    machine = qemu.Machine(
        kernel_options=["ip=dhcp"], qemu_options=["-device", f"{device},romfile="]
    )
    assert message in qemu.run(machine, ["dmesg"]).check().stdout.decode()


def test_command_line(forward):
    web = forward(80)
    option = f"--forward={web.host_port}:80"
    server = "echo hello >page && httpd && echo ready && sleep 300"
    command = [sys.executable, "-m", "abel", "run", option, "--", "sh", "-c", server]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline() == b"ready\n"
            assert fetch(web, "/page") == b"hello\n"
            second = subprocess.run(command, capture_output=True, text=True)
            assert f"cannot forward from {HOST}:{web.host_port}: Address already" in second.stderr
        finally:
            first.terminate()


@pytest.mark.linux
@pytest.mark.parametrize(
    "card",
    ["virtio-net", *(pytest.param(c, marks=pytest.mark.exhaustive) for c in ("e1000", "e1000e"))],
)
def test_linux_has_the_same_cards(boot, forward, card):
    web = forward(80)
    shell = boot(kernel="linux", memory_mib=512, network=Network(card, [web]))
    shell.run("echo hello >page && httpd")
    assert fetch(web, "/page") == b"hello\n"


def test_benchmark_results_are_served(forward):
    web = forward(80)
    machine = qemu.Machine(network=Network(forwards=[web]), kernel_options=["abel.run=/root/short"])
    short = b"#!/bin/sh\nBENCHMARKS=openbench CORES=1 exec /root/serve\n"
    files = {"short": short, "serve": menu.ENTRIES["http"].program}
    with qemu.boot(machine, qemu.initramfs_for(machine, [], files)) as guest:
        printed = guest.expect(r"(?s)(# kernel.*)The results are at http://10.0.2.15/results.csv")[
            1
        ]
        assert "\nopenbench," in printed
        assert fetch(web, "/results.csv").decode() == printed
