// What is being looked at. The address's fragment holds all of it, so any view can be linked to.

const { kernels, suites, strings, conflicts, options } = JSON.parse(
  document.getElementById("data").textContent,
);
const RULES = {
  paper: ["The paper's rules", "Overlapping bytes of kernel data, inside system calls."],
  strict: ["Strict rules", "Whole cache lines, with file contents, page faults and shootdowns."],
};
// The parts of a view that pick tests, all cleared. `kernel` is the one whose `field` is meant.
const NO_TESTS = { pair: "", kernel: "", field: "", search: "", test: "" };

for (const suite of suites) {
  suite.tests = suite.cells.flatMap((cell) =>
    cell.tests.map((test) => Object.assign(test, { suite, cell })),
  );
}
const allTests = suites.flatMap((suite) => suite.tests);

const isMissed = (verdict, rules) => Boolean(verdict.wrong || verdict.unfinished || verdict[rules]);
const conflictsOf = (verdict, rules) => (verdict[rules] ?? []).map((index) => conflicts[index]);
const fieldsOf = (verdict, rules) => [...new Set(conflictsOf(verdict, rules).map((c) => c.field))];
const suiteOf = (view) => suites.find((suite) => suite.name === view.suite) ?? suites[0];

// A test's name is enough for a link: its suite and its pair follow from it.
function currentView() {
  const view = { ...NO_TESTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  view.rules = Object.hasOwn(RULES, view.rules) ? view.rules : "paper";
  const named = allTests.filter((test) => test.name === view.test);
  const test = named.find((each) => each.suite.name === view.suite) ?? named[0];
  view.suite = (test?.suite ?? suiteOf(view)).name;
  if (test && !testsOf(view)?.includes(test)) {
    return { ...view, ...NO_TESTS, pair: `${test.cell.pair}`, test: test.name };
  }
  return view;
}

function address(view, change) {
  const changed = { suite: "", rules: "", ...view, ...change };
  return `#${new URLSearchParams(Object.entries(changed).filter(([, value]) => value))}`;
}

// Null if the view picks none.
function testsOf(view) {
  const { pair, kernel, field, rules } = view;
  if (view.search.trim()) return search(view.search, rules);
  if (!pair && !field) return null;
  const hasField = (verdict, index) =>
    (!kernel || kernels[index].name === kernel) && fieldsOf(verdict, rules).includes(field);
  return suiteOf(view).tests.filter(
    (test) => (!pair || `${test.cell.pair}` === pair) && (!field || test.verdicts.some(hasField)),
  );
}

// The tests of any suite that have every word. Tests share their lines, so each is searched once.
function search(text, rules) {
  const holds = (word) => {
    const isIn = (...texts) => texts.join(" ").toLowerCase().includes(word);
    const inLine = strings.map((line) => isIn(line));
    const inConflict = conflicts.map((each) => isIn(each.field, each.data, ...each.sides.flat()));
    const inVerdict = (verdict) =>
      verdict[rules]?.some((index) => inConflict[index]) ||
      ["wrong", "unfinished"].some((kind) => verdict[kind] && isIn(kind, verdict[kind]));
    return (test) =>
      isIn(test.name, test.cell.pair, test.differentObjects ? "different objects" : "") ||
      test.lines.some((index) => inLine[index]) ||
      test.verdicts.some(inVerdict);
  };
  const words = text.toLowerCase().match(/\S+/g);
  return words.reduce((tests, word) => tests.filter(holds(word)), allTests);
}
