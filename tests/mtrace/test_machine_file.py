import json
import re

import pytest

from abel.base.errors import AbelError
from abel.base.paths import ROOT
from abel.scale import machines
from abel.scale.machines import MODELS, XEON


@pytest.fixture
def path(tmp_path):
    machines.save(XEON, tmp_path / "machine.json")
    return tmp_path / "machine.json"


@pytest.mark.parametrize("model", MODELS)
def test_saved_machine_loads_unchanged(path, model):
    machines.save(model, path)
    assert machines.load(str(path)) == model == machines.load(model.name.lower())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_from_a_windows_editor_loads(path, encoding):
    path.write_text(path.read_text() + "\n\n", encoding=encoding, newline="\r\n")
    assert machines.load(str(path)) == XEON


def test_documented_file_loads(path):
    path.write_text(re.search(r"```json(.*?)```", (ROOT / "docs/model.md").read_text(), re.S)[1])
    model = machines.load(str(path))
    assert (model.cores, model.costs.instruction, model.costs.atomic) == (32, 0.5, 20)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hertz": 0}, "hertz must be a positive number, not 0"),
        ({"hertz": "fast"}, 'hertz must be a positive number, not "fast"'),
        ({"hertz": float("nan")}, "hertz must be a positive number, not NaN"),
        ({"name": "../up"}, "name must be a line of text without a slash"),
        ({"herz": 1}, "unknown key 'herz'"),
        ({"cores_per_die": 1.5}, "cores_per_die must be a whole number"),
        ({"cores_per_die": True}, "cores_per_die must be a whole number"),
        ({"distances": [[0, 1]]}, "distances must be square"),
        ({"distances": [[0, 3], [1, 0]]}, "distances[0][1] must be a whole number from 0 to 2"),
        ({"latencies": {}}, "latencies lacks the key 'load_modified'"),
        ({"latencies": XEON.latencies._asdict() | {"load_shared": [1]}}, "differ in length"),
        ({"caches": []}, "caches must be a list that is not empty"),
        ({"caches": [{"size": 32, "latency": 1}]}, "caches[0].size must be a whole number"),
        ({"caches": [{"size": 4096, "latency": 1}]}, "caches must list 2 to 4 levels"),
        ({"costs": {"atomic": -1}}, "costs.atomic must be a positive number"),
    ],
)
def test_bad_value_is_named(path, change, message):
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(AbelError, match=f"{path.name}.*{re.escape(message)}"):
        machines.load(str(path))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is not JSON"),
        (b'{\n"name": }', "is not JSON.*line 2"),
        (b"\xff\xff\x80", "is not JSON"),
        (b"[]", "the top level must be an object"),
        (b'{"name": 1, "name": 2}', "'name' appears twice"),
    ],
)
def test_damaged_file_is_refused(path, contents, message):
    path.write_bytes(contents)
    with pytest.raises(AbelError, match=message):
        machines.load(str(path))


def test_missing_file_lists_the_built_in_machines(tmp_path):
    with pytest.raises(AbelError, match=r"No such file.*xeon, opteron"):
        machines.load(str(tmp_path / "absent"))
