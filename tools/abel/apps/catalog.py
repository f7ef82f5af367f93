"""The applications. Each has a script of the same name in user/apps."""

import random
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from abel.base import cpio
from abel.base.paths import ROOT
from abel.debian import apt, packages
from abel.guest import job

# Packages that the applications depend on only for installing, or for features that stay off.
UNUSED_PACKAGES = ("*perl*", "dpkg", "tar", "locales", "libc-l10n", "libllvm*", "libz3*")

VOCABULARY_SIZE = 5000
DOCUMENT_WORDS = 100


def _corpus(documents: int) -> job.Files:
    """Words with Zipf's distribution, and the index that wordindex should make of them."""
    chance = random.Random(0)
    vocabulary = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10)))
        for _ in range(VOCABULARY_SIZE)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY_SIZE + 1)))
    corpus, index = [], defaultdict(list)
    for number in map(str, range(documents)):
        words = chance.choices(vocabulary, cum_weights=weights, k=DOCUMENT_WORDS)
        corpus.append([number, *words])
        for word in set(words):
            index[word].append(number)
    tables = {"corpus": corpus, "expected": [[word, *index[word]] for word in sorted(index)]}
    return {
        name: cpio.file("".join(" ".join(row) + "\n" for row in rows).encode())
        for name, rows in tables.items()
    }


@dataclass(frozen=True)
class Application:
    name: str
    unit: str
    units: int  # in a full run
    packages: Sequence[str] = ()
    inputs: Callable[[int], job.Files] = lambda _units: {}
    is_divided: bool = True  # each client does an equal share of the units

    def units_for(self, cpus: int, quick: bool) -> int:
        units = max(self.units // 8, 2) if quick else self.units
        return units + -units % cpus * self.is_divided

    def command(self, units: int) -> list[str]:
        return ["sh", "apps/run.sh", self.name, str(units)]

    def files(self, units: int) -> job.Files:
        software = packages.files_for(self.packages, without=UNUSED_PACKAGES)
        return {**software, "apps": ROOT / "user/apps", **self.inputs(units)}


APPLICATIONS = {
    application.name: application
    for application in (
        Application("exim", "message", 64, ["exim4-daemon-light"]),
        Application("memcached", "fetch", 8000, ["memcached", "libmemcached-tools"]),
        Application("redis", "increment", 8000, ["redis-server"]),
        Application("nginx", "request", 2000, ["nginx", "apache2-utils"]),
        Application("postgres", "transaction", 400, ["postgresql"]),
        Application("sqlite", "transaction", 2000, ["sqlite3"]),
        Application(
            "build",
            "source file",
            24,
            ["gcc", "libc6-dev", "make"],
            lambda _units: {"lwip": apt.source_tree("lwip") / "src"},
            is_divided=False,
        ),
        Application("index", "document", 1600, inputs=_corpus),
        Application("mapreduce", "document", 1600, inputs=_corpus),
    )
}
