"""Each module has the measurements of one subject, and the tables that show them."""

from abel.figures.parts import (  # noqa: F401
    applications,
    benchmarks,
    commuter,
    disks,
    headline,
    host_and_guest,
    operations,
    scaling,
    suites,
)
