// A suite as a whole: each kernel's score, its heat map, and the fields on which it conflicts.

const CLASSES_SHOWN = 12;
const PAIRS_SHOWN = 5;

const countMissed = (tests, kernel, rules) =>
  tests.filter((test) => isMissed(test.verdicts[kernel], rules)).length;

function legend() {
  const swatch = (kind, text = "") => element("span", { class: `swatch ${kind}` }, text);
  const entry = (...parts) => element("span", {}, parts);
  return element(
    "p",
    { id: "legend" },
    entry(swatch("clean"), "no test conflicts"),
    entry("few", swatch("shades"), "all of the pair's tests conflict"),
    entry(swatch("some", "7"), "how many do"),
  );
}

function square(view, kernel, cell) {
  const missed = countMissed(cell.tests, kernel, view.rules);
  const label = `${cell.pair.join(" and ")}: ${missed} of ${cell.tests.length} tests conflict`;
  const pair = `${cell.pair}`;
  const attributes = { title: label, "aria-label": label, "aria-current": pair === view.pair };
  const share = (100 * missed) / cell.tests.length;
  if (missed) attributes.style = `background: color-mix(in srgb, var(--all) ${share}%, var(--few))`;
  const text = `${missed || ""}${cell.undecided.length ? "?" : ""}`;
  return link(view, { ...NO_TESTS, pair }, text, { ...attributes, tabindex: -1 });
}

function heatMap(view, kernel) {
  const { calls, cells } = suiteOf(view);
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
  // Tab stops at one cell of a map, and the arrows reach the others.
  (map.querySelector("[aria-current]") ?? map.querySelector("a")).tabIndex = 0;
  return element("div", { class: "scrolls" }, map);
}

function scorePanel(view, kernel) {
  const { tests } = suiteOf(view);
  const free = tests.length - countMissed(tests, kernel, view.rules);
  const percentage = (Math.floor((10000 * free) / (tests.length || 1)) / 100).toFixed(2);
  const [wrong, unfinished] = ["wrong", "unfinished"].map(
    (kind) => tests.filter((test) => test.verdicts[kernel][kind]).length,
  );
  const failures = `${number(wrong)} with a wrong result; ${number(unfinished)} unfinished.`;
  return element(
    "section",
    {},
    element("h2", {}, `${kernels[kernel].name}: ${percentage}% conflict-free`),
    note(`${number(free)} of ${counted(tests.length, "test")}. ${failures}`),
    kernels[kernel].crashes.map((crash) => problem(`Crashed: ${crash}`)),
    heatMap(view, kernel),
  );
}

function classesPanel(view, kernel) {
  const rows = suiteOf(view).classes[kernel][view.rules].map(({ name, tests, pairs }) => {
    const links = pairs.slice(0, PAIRS_SHOWN).flatMap(([pair, count]) => [
      fieldLink(view, kernel, name, pair, pair),
      `\u00a0${number(count)}\u2002`,
    ]);
    const more = pairs.length > PAIRS_SHOWN && `and ${pairs.length - PAIRS_SHOWN} more`;
    return [number(tests), fieldLink(view, kernel, name, code(name)), [...links, more]];
  });
  const list = (part) => table("classes", ["Tests", "Data", "Pairs"], part);
  const rest = rows.slice(CLASSES_SHOWN);
  return element(
    "section",
    {},
    element("h2", {}, `What conflicts in ${kernels[kernel].name}`),
    rows.length ? list(rows.slice(0, CLASSES_SHOWN)) : note("Nothing."),
    rest.length > 0 &&
      element("details", {}, element("summary", {}, `${rest.length} more`), list(rest)),
  );
}
