// The address's fragment holds the whole view, so that any view can be linked to.
"use strict";

const { kernels, suites, strings } = JSON.parse(document.getElementById("data").textContent);
const RULES = {
  paper: ["The paper's rules", "Overlapping bytes of kernel data, inside system calls."],
  strict: ["Strict rules", "Whole cache lines, with file contents, page faults and shootdowns."],
};
const CLASSES_SHOWN = 12;
const PAIRS_SHOWN = 5;

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child !== false));
  return made;
}

const number = (count) => count.toLocaleString("en");
const note = (...text) => element("p", { class: "note" }, ...text);
const problem = (text) => element("p", { class: "problem" }, text);
const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
const table = (kind, headings, rows) =>
  element("table", { class: `list ${kind}` }, row("th", headings), rows.map((r) => row("td", r)));

function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const suite = suites.find((each) => each.name === given.get("suite")) ?? suites[0];
  const rules = Object.hasOwn(RULES, given.get("rules")) ? given.get("rules") : "paper";
  return { suite, rules, cell: suite.cells.find((each) => `${each.pair}` === given.get("pair")) };
}

function link(view, change, text, attributes = {}) {
  const now = { suite: view.suite.name, rules: view.rules, pair: `${view.cell?.pair ?? ""}` };
  const href = `#${new URLSearchParams({ ...now, ...change })}`;
  const isCurrent = Object.keys(change).every((key) => change[key] === now[key]);
  return element("a", { href, "aria-current": isCurrent, ...attributes }, text);
}

const isMissed = (verdict, rules) => Boolean(verdict.wrong || verdict.unfinished || verdict[rules]);
const verdictsOf = (cells, kernel) =>
  cells.flatMap((cell) => cell.tests.map((test) => test.verdicts[kernel]));
const countMissed = (verdicts, rules) => verdicts.filter((each) => isMissed(each, rules)).length;

function square(view, kernel, cell) {
  const missed = countMissed(verdictsOf([cell], kernel), view.rules);
  const label = `${cell.pair.join(" and ")}: ${missed} of ${cell.tests.length} tests conflict`;
  const shade = `color-mix(in srgb, #d55e00 ${(100 * missed) / cell.tests.length}%, #fdebd3)`;
  const attributes = { title: label, "aria-label": label };
  if (missed) attributes.style = `background: ${shade}`;
  const text = `${missed || ""}${cell.undecided.length ? "?" : ""}`;
  return link(view, { pair: `${cell.pair}` }, text, attributes);
}

function heatMap(view, kernel) {
  const { calls, cells } = view.suite;
  const [across, down] = [0, 1].map((side) =>
    calls.filter((call) => cells.some((cell) => cell.pair[side] === call)),
  );
  const at = (first, second) => {
    const cell = cells.find((each) => each.pair[0] === first && each.pair[1] === second);
    return element("td", {}, cell ? square(view, kernel, cell) : "");
  };
  const rows = down.map((second) =>
    element("tr", {}, element("th", {}, second), across.map((first) => at(first, second))),
  );
  const names = row("th", ["", ...across.map((call) => element("span", {}, call))]);
  const map = element("table", { class: "map" }, rows, element("tfoot", {}, names));
  return element("div", { class: "scrolls" }, map);
}

function scorePanel(view, kernel) {
  const verdicts = verdictsOf(view.suite.cells, kernel);
  const free = verdicts.length - countMissed(verdicts, view.rules);
  const percentage = (Math.floor((10000 * free) / verdicts.length) / 100).toFixed(2);
  const [wrong, unfinished] = ["wrong", "unfinished"].map(
    (kind) => verdicts.filter((verdict) => verdict[kind]).length,
  );
  const failures = `${number(wrong)} with a wrong result; ${number(unfinished)} unfinished.`;
  return element(
    "section",
    {},
    element("h2", {}, `${kernels[kernel].name}: ${percentage}% conflict-free`),
    note(`${number(free)} of ${number(verdicts.length)} tests. ${failures}`),
    kernels[kernel].crashes.map((crash) => problem(`Crashed: ${crash}`)),
    heatMap(view, kernel),
  );
}

function classesPanel(view, kernel) {
  const rows = view.suite.classes[kernel][view.rules].map(({ name, tests, pairs }) => {
    const links = pairs.slice(0, PAIRS_SHOWN).flatMap(([pair, count]) => [
      link(view, { pair }, pair),
      `\u00a0${number(count)}\u2002`,
    ]);
    const more = pairs.length > PAIRS_SHOWN && `and ${pairs.length - PAIRS_SHOWN} more`;
    return [number(tests), element("code", {}, name), [...links, more]];
  });
  const list = (part) => table("classes", ["Tests", "Data", "Pairs"], part);
  const rest = rows.slice(CLASSES_SHOWN);
  return element(
    "section",
    {},
    element("h2", {}, `What conflicts in ${kernels[kernel].name}`),
    rows.length ? list(rows.slice(0, CLASSES_SHOWN)) : note("Nothing."),
    rest.length > 0 &&
      element("details", {}, element("summary", {}, `${rest.length} smaller classes`), list(rest)),
  );
}

function badge(verdict, kernel, rules) {
  const failure = ["unfinished", "wrong"].find((kind) => verdict[kind]);
  const state = failure ?? (verdict[rules] ? "conflict" : "conflict-free");
  const kind = isMissed(verdict, rules) ? "badge missed" : "badge";
  return element("span", { class: kind }, `${kernels[kernel].name}: ${state}`);
}

function findings(verdict, kernel, rules) {
  if (!isMissed(verdict, rules)) return [];
  const conflicts = (verdict[rules] ?? []).map((index) => strings[index].split("\t"));
  return [
    element("h3", {}, kernels[kernel].name),
    ...[verdict.unfinished, verdict.wrong].filter(Boolean).map(problem),
    conflicts.length > 0 && table("conflicts", ["Data", "First", "Then"], conflicts),
  ];
}

function testEntry(view, test, isOpen) {
  const lines = test.lines.map((index) => strings[index]);
  const calls = lines.filter((line) => / call /.test(line)).map((line) => line.split(" -> ")[0]);
  const badges = test.verdicts.map((verdict, kernel) => badge(verdict, kernel, view.rules));
  const title = element("code", {}, calls.join("; ").replaceAll(" call ", " "));
  const objects = test.differentObjects ? " (different objects)" : "";
  const summary = element("summary", {}, badges, title, objects);
  const entry = element("details", { class: "test" }, summary);
  const fill = () =>
    entry.append(
      element(
        "div",
        {},
        element("pre", {}, lines.join("\n")),
        test.verdicts.flatMap((verdict, kernel) => findings(verdict, kernel, view.rules)),
        note("To run it again: ", element("code", {}, `./abel commuter run -v ${test.name}`)),
      ),
    );
  entry.addEventListener("toggle", fill, { once: true });
  entry.open = isOpen;
  return entry;
}

function testsPanel(view) {
  const { pair, tests, undecided } = view.cell;
  const rank = (test) => test.verdicts.map((each) => Number(!isMissed(each, view.rules))).join("");
  const sorted = [...tests].sort((one, other) => rank(one).localeCompare(rank(other)));
  return element(
    "section",
    { id: "tests" },
    element("h2", {}, `${pair.join(" and ")}: ${number(tests.length)} tests`),
    note("Those that conflict come first. ", link(view, { pair: "" }, "Back to all pairs")),
    undecided.map((reason) => problem(`Undecided: ${reason}`)),
    sorted.map((test, index) => testEntry(view, test, index === 0)),
  );
}

let shownCell;

function show() {
  const view = currentView();
  const forEachKernel = (panel) =>
    element("div", { class: "kernels" }, kernels.map((_, kernel) => panel(view, kernel)));
  const suiteLinks = suites.map(({ name, title }) => link(view, { suite: name }, title));
  const ruleLinks = Object.entries(RULES).map(([rules, [title]]) => link(view, { rules }, title));
  const undecided = view.suite.cells.flatMap((cell) => cell.undecided).length;
  const page = element(
    "main",
    {},
    element("nav", { "aria-label": "Suite" }, suiteLinks),
    element("nav", { "aria-label": "Rules" }, ruleLinks),
    note(RULES[view.rules][1], " A cell counts the tests that conflict, and leads to them."),
    undecided > 0 && problem(`The solver left ${undecided} paths undecided, in the cells marked ?`),
    forEachKernel(scorePanel),
    view.cell ? testsPanel(view) : forEachKernel(classesPanel),
  );
  document.querySelector("main").replaceWith(page);
  if (view.cell && view.cell !== shownCell) document.getElementById("tests").scrollIntoView();
  shownCell = view.cell;
}

addEventListener("hashchange", show);
show();
