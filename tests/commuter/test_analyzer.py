"""The analyzer finds the conditions of the paper, and of small models whose answers are known."""

from itertools import combinations

import pytest

from abel.commuter import wording
from abel.commuter.conditions import conditions
from abel.commuter.model import Error, Map, Model, Opaque, assume, call, choose, negation
from abel.commuter.models.rename import Name, Rename
from abel.commuter.symbolic import solver
from abel.commuter.symbolic.solver import Solver
from abel.commuter.symbolic.terms import all_of, any_of, variable


def commute(model, *names):
    return conditions(model, names).formula()


def implies(premise, conclusion):
    return not Solver().allows(premise, negation(conclusion))


def same(one, other):
    return implies(one, other) and implies(other, one)


A, B, C, D = (variable(name, (), Name) for name in ("src1", "dst1", "src2", "dst2"))


def exists(name):
    return variable("{0} in names", (name,), bool)


def inode(name):
    return variable("names[{0}]", (name,), int)


# Section 5.1, for rename(A, B) and rename(C, D).
PAPER = {
    "all names differ": all_of(
        [exists(A), exists(C), *(x != y for x, y in combinations([A, B, C, D], 2))]
    ),
    "one source is missing": (exists(A) & negation(exists(C)) & (B != C))
    | (exists(C) & negation(exists(A)) & (D != A)),
    "neither source exists": negation(exists(A)) & negation(exists(C)),
    "two self-renames": (A == B) & (C == D),
    "one self-rename": ((exists(A) & (A == B)) | (exists(C) & (C == D))) & (A != C),
    # The paper leaves it unsaid that the name is new to both links.
    "two links to one name": all_of(
        [exists(A), exists(C), inode(A) == inode(C), A != C, B == D, B != A, B != C]
    ),
}


def test_renames_commute_exactly_when_the_paper_says():
    assert same(commute(Rename, "rename", "rename"), any_of(PAPER.values()))


@pytest.mark.parametrize("left_out", PAPER)
def test_each_of_the_papers_conditions_is_needed(left_out):
    others = any_of(condition for name, condition in PAPER.items() if name != left_out)
    assert not implies(commute(Rename, "rename", "rename"), others)


def test_conditions_are_few_and_readable():
    names = ["rename", "rename"]
    lines = wording.describe(Rename, names, conditions(Rename, names)).splitlines()
    assert lines[0] == "rename(src1, dst1) and rename(src2, dst2) commute if any of these holds:"
    assert "  - src1 not in names and src2 not in names" in lines
    assert "  - dst1 == src1 and dst2 == src2" in lines
    assert len(lines) <= 10  # the paper's six conditions, two of which have two halves


class Register(Model):
    value: int

    @call
    def set(self, to: int) -> None:
        self.value = to

    @call
    def get(self) -> int:
        return self.value

    @call
    def increment(self) -> None:
        self.value += 1


def number(name):
    return variable(name, (), int)


def test_results_and_final_states_both_count():
    assert same(commute(Register, "set", "get"), number("value") == number("to1"))
    assert same(commute(Register, "set", "set"), number("to1") == number("to2"))
    assert commute(Register, "increment", "increment") is True
    assert commute(Register, "increment", "get") is False


class Latch(Model):
    value: int
    closed: bool

    @call
    def set(self, to: int) -> None:
        if not self.closed:
            self.value = to

    @call
    def close(self) -> None:
        self.value, self.closed = 0, True


def test_larger_sets_must_commute_in_every_subset():
    # All six orders of these end in one state, but the two sets alone do not.
    expected = variable("closed", (), bool) | (number("to1") == number("to2"))
    assert same(commute(Latch, "set", "set", "close"), expected)


class Item(Opaque): ...


class Slots(Model):
    slots: Map[int, Item]

    @call
    def put_anywhere(self, item: Item) -> int:
        slot = choose(int, "slot")
        assume(negation(self.slots.has(slot)))
        self.slots[slot] = item
        return slot

    @call
    def put_first(self, item: Item) -> int:
        for slot in range(2):
            if slot not in self.slots:
                self.slots[slot] = item
                return slot
        raise Error("ENOSPC")


def test_freedom_of_choice_makes_calls_commute():
    names = ["put_anywhere", "put_anywhere"]
    text = wording.describe(Slots, names, conditions(Slots, names))
    assert "always\n      choosing ?slot1, ?slot2 alike in each order" in text
    full = all_of(variable("{0} in slots", (slot,), bool) for slot in range(2))
    assert same(commute(Slots, "put_first", "put_first"), full)


class Pair(Model):
    left: int
    right: int

    @call
    def add(self, item: int) -> None:
        self.left, self.right = item, self.left


class UnorderedPair(Pair):
    def equivalent(self, other):
        swapped = (self.left == other.right) & (self.right == other.left)
        return super().equivalent(other) | swapped


def test_a_model_can_say_which_states_are_equivalent():
    assert same(commute(Pair, "add", "add"), number("item1") == number("item2"))
    assert commute(UnorderedPair, "add", "add") is True


class Cubes(Model):
    x: int
    y: int
    z: int

    @call
    def test(self) -> int:
        x, y, z = self.x, self.y, self.z
        return 1 if x * x * x + y * y * y + z * z * z == 33 else 0


def test_a_path_that_the_solver_cannot_finish_is_counted_and_shown(monkeypatch):
    monkeypatch.setattr(solver, "EFFORT", 20_000)
    found = conditions(Cubes, ["test", "test"])
    text = wording.describe(Cubes, ["test", "test"], found)
    assert len(found.undecided) == 1
    assert "Undecided: 1." in text
    assert "the solver gave up on" in text
    assert "never" not in text
