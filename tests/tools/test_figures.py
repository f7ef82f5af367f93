"""The manual's tables are what the stored measurements give, and those are of one kernel."""

import pytest

from abel.base.errors import AbelError
from abel.base.paths import ROOT
from abel.figures import pages, schedule
from abel.figures.catalog import BLOCKS, MEASUREMENTS, Measurement
from abel.figures.store import Store

PUBLISHED = Store(ROOT / "docs/figures")
CONDITIONS = {"commit": "a" * 40, "trees": {"vm": "1"}, "host": "x", "qemu": "7", "linux": "6"}
KINDS = {
    "counts-abel": Measurement(dict, is_timed=False),
    "counts-linux": Measurement(dict, is_timed=False, boots_abel=False),
    "times": Measurement(dict, is_timed=True),
}


def texts():
    return {page: page.read_text() for page in pages.pages_of(ROOT)}


@pytest.fixture
def store(tmp_path):
    filled = Store(tmp_path)
    filled.begin(CONDITIONS, afresh=False)
    for name, kind in KINDS.items():
        filled.add(name, kind, {"figure": 1}, CONDITIONS["commit"], 1)
    return filled


def test_no_table_is_edited_by_hand():
    for page, text in texts().items():
        assert pages.rewritten(text, PUBLISHED.data) == text, page


def test_each_table_stands_once():
    shown = [name for text in texts().values() for name in pages.MARKED.findall(text)]
    assert sorted(shown) == sorted(BLOCKS)


def test_each_result_has_its_provenance():
    stored = {path.stem for path in PUBLISHED.data.glob("*.json")}
    assert stored == set(PUBLISHED.provenance()["measurements"]) <= set(MEASUREMENTS)


def test_a_table_without_data_says_what_to_run(tmp_path):
    for name in BLOCKS:
        text = pages.rewritten(f"<!-- figures: {name} -->\n12345\n<!-- end -->", tmp_path)
        assert "12345" not in text
        assert "nan" not in text.split()
        assert "./abel figures" in text, name


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"trees": {"vm": "2"}}, {"counts-linux"}),
        ({"host": "y"}, {"counts-abel", "counts-linux"}),
        ({"linux": "7"}, set()),
    ],
)
def test_results_of_other_conditions_are_not_mixed(store, change, kept):
    with pytest.raises(AbelError, match="--afresh"):
        store.begin(CONDITIONS | change, afresh=False)
    assert set(store.provenance()["measurements"]) == set(KINDS)
    store.begin(CONDITIONS | change, afresh=True)
    assert set(store.provenance()["measurements"]) == kept
    assert {path.stem for path in store.data.iterdir()} == kept


def test_a_run_resumes_after_a_commit_that_leaves_the_kernel_alone(store):
    store.begin(CONDITIONS | {"commit": "b" * 40}, afresh=False)
    assert store.provenance()["commit"] == CONDITIONS["commit"]
    assert set(store.provenance()["measurements"]) == set(KINDS)


def test_parts_are_chosen_by_their_first_words():
    chosen = schedule.select(["commuter-posix", "calibration", "commuter-posix-abel"])
    assert chosen == ["commuter-posix-abel", "commuter-posix-linux", "calibration"]
    with pytest.raises(AbelError, match="no part called commute:"):
        schedule.select(["commute"])
