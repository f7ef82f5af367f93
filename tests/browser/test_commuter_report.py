"""COMMUTER's report.html in a real browser, for made-up verdicts."""

import pytest

from abel.commuter.guest import Setting, Verdict
from abel.commuter.report.page import as_html
from abel.commuter.results import KernelResults, Results, Row
from abel.commuter.suites import POSIX, SUITES, Cell
from abel.commuter.testgen import generator
from abel.mtrace.conflicts import Conflict
from abel.mtrace.naming import Access
from abel.mtrace.program import Frame

pytestmark = pytest.mark.exhaustive

# WebDriver's codes.
LEFT, UP, RIGHT, DOWN, ENTER, ESCAPE = "\ue012\ue013\ue014\ue015\ue007\ue00c"

SOURCE = "fs/memfs/a/rather/long/path/file_pages.cc:12345"
MARKUP = "Slot<b>&#</script>::word"


def conflict(data):
    sides = (Access(n, n == 0, "syscall", data, (Frame("grow", SOURCE),)) for n in (0, 1))
    return Conflict(*sides, false_sharing=False)


def cell_of(suite, pair, count):
    scripts = (f"occupy {n}\np0 call {pair[0]} {n}\np1 call {pair[1]} 3" for n in range(count))
    return Cell(suite, pair, [generator.Test(pair, s, ("0", "EBADF")) for s in scripts], [])


CELLS = [
    cell_of(POSIX, ("open", "open"), 3),
    cell_of(POSIX, ("open", "link"), 700),
    cell_of(POSIX, ("link", "link"), 4),
    cell_of(SUITES["directories"], ("mkdir", "rmdir"), 2),
]
OPENS, MANY, LINKS, OTHER_SUITE = ([test.name for test in cell.tests] for cell in CELLS)
FIELDS = {
    "abel": {OPENS[1]: ["File::size"], LINKS[0]: [MARKUP], LINKS[2]: [MARKUP, "File::size"]},
    "linux": {OPENS[2]: ["File::size"], OTHER_SUITE[1]: ["rename_lock"]},
}


def results_on(kernel):
    def verdict(test):
        found = tuple(map(conflict, FIELDS[kernel].get(test.name, ())))
        strict = (conflict("Page::count"),) * (test.name == MANY[5])
        return Verdict(test, conflicts={"paper": found, "strict": found + strict})

    rows = [Row(cell, [*map(verdict, cell.tests)]) for cell in CELLS]
    return KernelResults(rows, build=f"{kernel} <build>")


class Page:
    def __init__(self, browser, path):
        self.browser, self._address = browser, path.as_uri()

    def go(self, fragment=""):
        self.browser.get("about:blank")
        self.browser.get(f"{self._address}#{fragment}")

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.browser.execute_script(script, selector)

    def _settle(self):
        """The page draws itself on events that come after the click or the key."""
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def click(self, selector, text=None):
        self.all(selector)[0 if text is None else self.texts(selector).index(text)].click()
        self._settle()

    def press(self, keys):
        for key in keys:
            self.focused.send_keys(key)
            self._settle()

    @property
    def focused(self):
        return self.browser.switch_to.active_element

    @property
    def listed(self):
        return self.texts(".test .name")

    @property
    def opened(self):
        return self.texts(".test[open] .name")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    kernels = {kernel: results_on(kernel) for kernel in FIELDS}
    path = tmp_path_factory.mktemp("commuter") / "report.html"
    path.write_text(as_html(Results(CELLS, kernels, Setting(3, cold=True), "QEMU 7")), "utf-8")
    return path


@pytest.fixture
def page(browser, report):
    page = Page(browser, report)
    page.go()
    yield page
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("name", [OPENS[2], MANY[-1], OTHER_SUITE[0]])
def test_link_opens_its_test_in_sight(page, name):
    page.go(f"test={name}")
    assert page.opened == [name]
    top = "return arguments[0].getBoundingClientRect().top / innerHeight"
    assert -0.01 <= page.browser.execute_script(top, page.focused) < 0.95
    assert name in page.focused.text


def test_address_follows_the_open_test(page):
    page.go("suite=posix&rules=paper&pair=link,link")
    page.all(".test .badge")[-1].click()
    page.click(".test[open] pre")
    page.browser.refresh()
    assert page.opened == [LINKS[3]]
    assert page.texts(".test[open] .note code") == [
        f"./abel commuter run -v --suite posix --cpus 3 --cold {LINKS[3]}"
    ]
    page.click(".name", LINKS[1])
    assert page.opened == [LINKS[1]]


def test_unknown_test_is_named(page):
    page.go("test=open-open-00000000")
    assert page.texts(".problem") == ["This report has no test called open-open-00000000."]


def test_field_leads_to_just_its_tests(page):
    page.click(".classes a", "File::size")
    assert page.listed == [OPENS[1], LINKS[2]]  # and not the one that has it on Linux
    assert page.texts(".fields") == ["Abel: File::size", f"Abel: File::size, {MARKUP}"]
    page.click(".fields a", MARKUP)
    assert page.listed == [LINKS[0], LINKS[2]]
    page.go()
    page.click(".classes a", "open,open")
    assert page.listed == [OPENS[1]]


def test_rules_change_the_verdicts(page):
    page.go("pair=open,link")
    assert page.listed[0] == MANY[0] and not page.all(".fields")
    page.click("nav a", "Strict rules")
    assert page.listed[0] == MANY[5] and page.texts(".fields a") == ["Page::count"] * 2


def test_long_list_comes_in_parts(page):
    page.go("pair=open,link")
    assert len(page.listed) < len(MANY)
    while page.all("#tests button"):
        page.click("#tests button")
    assert page.listed == MANY


@pytest.mark.parametrize(
    ("words", "found"),
    [
        (MANY[9][-8:], [MANY[9]]),
        ("file::SIZE link", [LINKS[2]]),
        ("grow rmdir ebadf", [OTHER_SUITE[1]]),
        ("<b>&#", [LINKS[0], LINKS[2]]),
        ("(absent", []),
    ],
)
def test_search(page, words, found):
    page.press("/")
    page.focused.send_keys(words)
    assert page.listed == found
    page.browser.refresh()
    assert page.listed == found and page.all("#search")[0].get_property("value") == words


def test_keys_go_from_the_map_to_a_test_and_back(page):
    def cell():
        return page.focused.get_attribute("title").partition(":")[0]

    page.press(RIGHT)
    assert cell() == "open and open"
    page.press(RIGHT + UP + LEFT)  # there are no cells that way
    assert cell() == "open and open"
    page.press(DOWN + RIGHT)
    assert cell() == "link and link"
    page.press(ENTER + DOWN + DOWN + UP + RIGHT)
    assert page.opened == [LINKS[2]]
    page.press(LEFT)
    assert page.listed and not page.opened
    page.press(ESCAPE)
    assert cell() == "link and link" and not page.listed


def test_page_explains_itself(page):
    assert page.texts("#measured dd") == ["abel <build>", "linux <build>", "QEMU 7"]
    assert "no test conflicts" in page.all("#legend")[0].text
    colour = "background-color"
    clean, swatch = page.all(".map a[title*=': 0 of']")[0], page.all(".swatch.clean")[0]
    missed = page.all(".map a[title*=': 2 of']")[0]
    assert swatch.value_of_css_property(colour) == clean.value_of_css_property(colour)
    assert missed.value_of_css_property(colour) != clean.value_of_css_property(colour)
    page.click("#key summary")
    assert "Descriptor 3 is file 0" in page.all("#key")[0].text


def test_path_breaks_only_after_a_slash(page):
    page.go(f"test={OPENS[1]}")
    # For each width, the characters that start a line.
    starts = page.browser.execute_script(
        """
        const source = document.querySelector(".source"), starts = new Set();
        for (let width = 40; width < 400; width += 7) {
          source.style.width = `${width}px`;
          const walk = document.createTreeWalker(source, NodeFilter.SHOW_TEXT), range = new Range();
          for (let node, top, index = 0; (node = walk.nextNode()); ) {
            for (let at = 0; at < node.length; at++, index++) {
              range.setStart(node, at), range.setEnd(node, at + 1);
              if (top < (top = range.getBoundingClientRect().top)) starts.add(index);
            }
          }
        }
        return [...starts];
        """
    )
    assert page.texts(".source")[0] == SOURCE
    assert {SOURCE[index - 1] for index in starts} == {"/"}
