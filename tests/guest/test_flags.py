"""Every flag in Linux's headers is obeyed or refused by name, and the page says which."""

import errno

import pytest

import compatibility
import flags
from flags import Answer, Verdict


@pytest.fixture(scope="module")
def findings():
    if f"\n{compatibility.headers()}." not in compatibility.PATH.read_text():
        pytest.skip("this host's headers have other names than the page's")
    return flags.survey()


@pytest.mark.abel
@pytest.mark.linux
class TestSurvey:
    def test_nothing_is_silently_ignored_or_refused(self, findings):
        assert [str(each) for each in findings if each.verdict in flags.FAULTS] == []

    def test_each_excuse_is_still_needed(self, findings):
        verdicts = {(each.family.id, each.name): each.verdict for each in findings}
        assert flags.excuses().items() - verdicts.items() == set()

    def test_page_is_current(self, findings):
        assert compatibility.page(findings) == compatibility.PATH.read_text(), "make compatibility"


def test_accepting_a_name_is_not_acting_on_it():
    source = """
        constexpr int DEFINED = 4;
        constexpr int kKnown = KNOWN | TESTED, kOther = 0;
        if (flags & ~kKnown) return Error(EINVAL);
        if (size < 0 || flags & ~(LISTED | KEPT)) return Error(EINVAL);
        if (flags & TESTED) mode = flags & KEPT;
        switch (request) {
          case IDLE:
          case ALSO_IDLE: return 0;
          case BUSY: return work("QUOTED");
        }
    """
    assert flags.names_acted_on(source) == {"TESTED", "KEPT", "BUSY", "EINVAL"}


@pytest.mark.parametrize(
    ("abel", "linux", "is_acted_on", "verdict"),
    [
        (Answer(0), 0, True, Verdict.OBEYED),
        (Answer(0), 0, False, Verdict.UNHANDLED),
        (Answer(0), errno.EINVAL, True, Verdict.LAX),
        (Answer(errno.EINVAL), 0, True, Verdict.UNNAMED),
        (Answer(errno.EINVAL), errno.EFAULT, False, Verdict.UNNAMED),
        (Answer(errno.EINVAL, is_named=True), 0, False, Verdict.UNIMPLEMENTED),
    ],
)
def test_verdicts(abel, linux, is_acted_on, verdict):
    assert flags.judge(abel, Answer(linux), is_acted_on, None) == verdict
