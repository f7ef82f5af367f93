"""Keeps Linux's outcomes from one run to the next, so that Abel can be run alone beside them."""

import json
from collections.abc import Mapping

from abel.base.paths import CACHE
from abel.suites.execute import Outcome

DIRECTORY = CACHE / "suites"


def load(title: str) -> dict[str, Outcome]:
    path = DIRECTORY / f"{title}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    return {name: Outcome(*outcome) for name, outcome in stored.items()}


def update(title: str, outcomes: Mapping[str, Outcome]) -> None:
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    (DIRECTORY / f"{title}.json").write_text(json.dumps({**load(title), **outcomes}))
