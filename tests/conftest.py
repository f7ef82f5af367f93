"""What all tests share: the choice of kernels.

A test that takes the `kernel` fixture runs on Abel and on Linux, which is the oracle. One marked
`abel` is about Abel alone. `--kernel NAME` keeps only the tests that boot no other kernel.
"""

import pytest

from abel.qemu import KERNELS


def pytest_addoption(parser):
    parser.addoption("--kernel", choices=KERNELS, help="leave out tests that boot the other kernel")


def pytest_configure(config):
    for name in KERNELS:
        config.addinivalue_line("markers", f"{name}: boots this kernel")


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("--kernel")
    others = [name for name in KERNELS if chosen and name != chosen]
    unwanted = [item for item in items if any(map(item.get_closest_marker, others))]
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in KERNELS],
)
def kernel(request):
    return request.param
