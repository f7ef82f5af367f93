"""What all tests share: the choice of kernels.

A test that takes the `kernel` fixture runs on Abel and on Linux, which is the oracle. One marked
`abel` is about Abel alone. `--kernel NAME` keeps only the tests that boot no other kernel.
One marked `exhaustive` runs only with `--exhaustive`, and so does the Linux case of one marked
`slow_on_linux`.
"""

import subprocess

import pytest

from abel.qemu import KERNELS


def pytest_addoption(parser):
    parser.addoption("--kernel", choices=KERNELS, help="leave out tests that boot the other kernel")
    parser.addoption("--exhaustive", action="store_true", help="include the slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "exhaustive: too slow for every run")
    config.addinivalue_line("markers", "slow_on_linux: its Linux case is exhaustive")
    for name in KERNELS:
        config.addinivalue_line("markers", f"{name}: boots this kernel")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow_on_linux") and item.get_closest_marker("linux"):
            item.add_marker("exhaustive")
    chosen = config.getoption("--kernel")
    others = [name for name in KERNELS if chosen and name != chosen]
    if not config.getoption("--exhaustive"):
        others.append("exhaustive")
    unwanted = [item for item in items if any(map(item.get_closest_marker, others))]
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in KERNELS],
)
def kernel(request):
    return request.param


@pytest.fixture(scope="session")
def compile_for_guest(tmp_path_factory):
    def compile_source(source):
        program = tmp_path_factory.mktemp("guest") / source.stem
        subprocess.run(["musl-gcc", "-static", "-O2", source, "-o", program], check=True)
        return program

    return compile_source
