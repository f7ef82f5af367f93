"""What servers cost over virtio-net on each kernel. The client is this process, across a tap.

`abel figures network` publishes the figures that these tests record.
"""

import resource
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import pytest

from abel import qemu
from abel.apps.catalog import UNUSED_PACKAGES
from abel.debian import packages
from abel.mtrace import count

from . import tap

pytestmark = [pytest.mark.exhaustive, pytest.mark.abel, pytest.mark.linux]

REQUESTS, WARM_UP = 1000, 200
BUSY, IDLE = 16, 10_000  # connections
DESCRIPTORS = 12_000
CONTROL, NGINX, MEMCACHED = 9, 80, 11211
PATIENCE = 600

CONTENT = b"0123456789" * 30
NGINX_SETTINGS = f"""
user root;
worker_processes 1;
pid /root/nginx.pid;
events {{ worker_connections {DESCRIPTORS}; }}
http {{
  access_log off;
  sendfile on;
  client_header_timeout 1h;
  keepalive_timeout 1h;
  server {{ listen {NGINX}; root /root; }}
}}
"""
SCRIPT = f"""
ulimit -n {DESCRIPTORS}
mkdir -p /var/lib/nginx
nginx -e stderr -c /root/nginx.conf
memcached --user root --threads 1 --conn-limit {DESCRIPTORS - 100} &
sleep 10  # Linux has work left over from booting
until netstat -lnt | grep -q :{MEMCACHED}; do sleep 1; done
exec mtrace-run nc -l -p {CONTROL} -e ./windows
"""


def connect(port):
    return socket.create_connection((tap.GUEST, port), PATIENCE)


def connect_once_booted(port, run):
    """Each try is short, since the host's pauses between SYNs would grow."""
    while True:
        try:
            connection = socket.create_connection((tap.GUEST, port), 5)
        except OSError:
            assert not run.done(), run.result()
            time.sleep(0.5)
        else:
            connection.settimeout(PATIENCE)
            return connection


def exchange(connection, request, ending):
    connection.sendall(request)
    reply = b""
    while not reply.endswith(ending):
        piece = connection.recv(4096)
        assert piece, reply
        reply += piece


def get_page(connection):
    exchange(connection, b"GET /page HTTP/1.1\r\nHost: guest\r\n\r\n", CONTENT)


def get_page_and_close():
    with connect(NGINX) as connection:
        exchange(connection, b"GET /page HTTP/1.0\r\n\r\n", CONTENT)
        assert connection.recv(1) == b""


def get_value(connection):
    exchange(connection, b"get key\r\n", CONTENT + b"\r\nEND\r\n")


def drive(control):
    """Makes one request at a time. Returns the name of each window."""
    names = []

    def measure(name, idle, request):
        for _ in range(WARM_UP):
            request()
        exchange(control, b"(", b"(")
        for _ in range(REQUESTS):
            request()
        exchange(control, b")", b")")
        names.append((name, idle))

    with connect(MEMCACHED) as connection:
        exchange(connection, b"set key 0 0 %d\r\n%b\r\n" % (len(CONTENT), CONTENT), b"STORED\r\n")

    # Nothing is closed before the end, or a window would count the freeing of the last one's.
    with ExitStack() as connections, ThreadPoolExecutor(64) as pool:

        def open_used(port, ask, number):
            def open_one(_):
                connection = connections.enter_context(connect(port))
                ask(connection)
                return connection

            return list(pool.map(open_one, range(number)))

        pages, values = (
            cycle(open_used(NGINX, get_page, BUSY)),
            cycle(open_used(MEMCACHED, get_value, BUSY)),
        )
        for idle in 0, IDLE:
            open_used(NGINX, get_page, idle // 2)
            open_used(MEMCACHED, get_value, idle // 2)
            measure("nginx, long connections", idle, lambda: get_page(next(pages)))
            measure("memcached, long connections", idle, lambda: get_value(next(values)))
            measure("nginx, a connection each", idle, get_page_and_close)
    return names


def count_requests(kernel, windows_program, **options):
    """A window for each kind of request and number of idle connections."""
    files = {
        **packages.files_for(["nginx", "memcached"], without=UNUSED_PACKAGES),
        "nginx.conf": NGINX_SETTINGS.encode(),
        "page": CONTENT,
        "windows": windows_program,
    }
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < DESCRIPTORS:
        pytest.skip(f"this process may open only {most} files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tap.private_network(), ThreadPoolExecutor(1) as pool:
        machine = qemu.Machine(kernel, 1, 2048, 2 * PATIENCE, **tap.plug("virtio-net"))
        command = ["sh", "-ec", SCRIPT]
        run = pool.submit(count.run, machine, command, files, late_start=True, **options)
        with connect_once_booted(CONTROL, run) as control:
            names = drive(control)
        result, windows = run.result()
    result.check()
    return dict(zip(names, windows, strict=True))


@pytest.fixture(scope="module")
def costs(compile_for_guest, record_testsuite_property):
    """Kernel instructions for a request, by kernel, kind and number of idle connections."""
    program = compile_for_guest(Path(__file__).with_name("windows.c"))
    costs = {
        (kernel, *name): window.kernel / REQUESTS
        for kernel in qemu.KERNELS
        for name, window in count_requests(kernel, program).items()
    }
    for (kernel, kind, idle), cost in costs.items():
        record_testsuite_property(f"{kernel}: {kind}, {idle} idle", cost)
    return costs


each_kind = pytest.mark.parametrize(
    "kind", ["nginx, long connections", "nginx, a connection each", "memcached, long connections"]
)


@each_kind
def test_request_costs_half_of_what_it_does_on_linux(costs, kind):
    assert costs["abel", kind, 0] <= costs["linux", kind, 0] / 2


@each_kind
def test_idle_connections_cost_a_request_little(costs, kind):
    assert costs["abel", kind, IDLE] <= 1.2 * costs["abel", kind, 0]


TRANSFER, ROUNDS = 100 * 10**6, 3


def download():
    with connect(80) as connection:
        connection.sendall(b"GET /file HTTP/1.0\r\n\r\n")
        buffer, size = bytearray(1 << 20), 0
        while received := connection.recv_into(buffer):
            size += received
    assert TRANSFER < size < TRANSFER + 1000


def upload():
    with connect(81) as connection:
        connection.sendall(bytes(TRANSFER))
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""


def seconds_for(transfer):
    start = time.monotonic()
    transfer()
    return time.monotonic() - start


@pytest.mark.alone
def test_time_of_large_transfers(boot, record_testsuite_property):
    """BusyBox's httpd sends a file with sendfile, and its dd reads and discards."""
    for kernel in qemu.KERNELS:
        with tap.private_network():
            shell = boot(kernel=kernel, memory_mib=512, **tap.plug("virtio-net"))
            shell.run(f"dd if=/dev/zero of=file bs={TRANSFER // 100} count=100 && httpd")
            shell.run("nc -ll -p 81 -e dd of=/dev/null bs=128K 2>/dev/null &")
            shell.await_port(81)
            for transfer in download, upload:
                seconds = statistics.median(seconds_for(transfer) for _ in range(ROUNDS))
                record_testsuite_property(f"{kernel}: {transfer.__name__}", seconds)
