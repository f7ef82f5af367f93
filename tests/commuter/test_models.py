"""Someone brings a model of their own: the documented one works, and mistakes name their line."""

import re
import textwrap

import pytest

from abel import cli
from abel.base.paths import ROOT

HEADER = """\
from abel.commuter.model import *

class Key(Opaque): ...

class Store(Model):
    count: int
    items: Map[Key, int]
"""

# The line at fault is marked, and the message must hold the given words.
MISTAKES = {
    "SyntaxError": """
        @call
        def get(self) -> int  # here
            return self.count""",
    "name 'cuont' is not defined": """
        @call
        def get(self) -> int:
            return cuont  # here""",
    "has no field 'cuont'": """
        @call
        def get(self) -> None:
            self.cuont = 1  # here""",
    "may not be in items": """
        @call
        def get(self, key: Key) -> int:
            return self.items[key]  # here""",
    "has type Key, not int": """
        @call
        def get(self, key: Key) -> None:
            self.helper(key)

        def helper(self, key):
            self.count += key  # here""",
    "key needs a type annotation": """
        @call
        def get(self, key) -> None:  # here
            pass""",
    "str cannot be symbolic": """
        title: str  # here

        @call
        def get(self) -> None:
            pass""",
    "nothing can loop over it": """
        @call
        def get(self) -> int:
            return sum(1 for key in self.items)  # here""",
    "use a Map": """
        @call
        def get(self, key: Key) -> object:
            return {key}  # here""",
    "does this loop end": """
        @call
        def get(self) -> None:
            while self.count != 0:  # here
                self.count -= 1""",
    "no state meets the assumptions": """
        @call
        def get(self) -> None:  # here
            assume((self.count < 0) & (self.count > 0))""",
}


def conditions(capsys, *words):
    status = cli.main(["commuter", "conditions", *map(str, words)])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_reported_at_its_line(message, tmp_path, capsys):
    source = HEADER + textwrap.indent(textwrap.dedent(MISTAKES[message]), "    ")
    (file := tmp_path / "store.py").write_text(source)
    number, line = next(each for each in enumerate(source.splitlines(), 1) if "# here" in each[1])
    status, _, errors = conditions(capsys, "--model", file, "get", "get")
    assert status == cli.FAILURE_STATUS
    assert errors.startswith(f"abel: {file}:{number}: ")
    assert message in errors
    assert errors.endswith(f"\n    {line.strip()}\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["open"], "two or more calls"),
        (["open", "fork"], "Posix has no call fork; it has open, link"),
        (["--model", "missing.py", "a", "b"], "cannot read missing.py: No such file"),
    ],
)
def test_a_bad_command_line_names_its_cause(words, message, capsys):
    status, _, errors = conditions(capsys, *words)
    assert status == cli.FAILURE_STATUS
    assert message in errors


def test_the_guides_example_prints_what_the_guide_says(tmp_path, monkeypatch, capsys):
    guide = (ROOT / "docs/commuter-models.md").read_text()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "store.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    sessions = re.findall(r"^\$ \./abel commuter conditions (.*)\n((?:[^$`].*\n)+)", guide, re.M)
    assert sessions
    for words, expected in sessions:
        assert conditions(capsys, *words.split()) == (0, expected, "")
