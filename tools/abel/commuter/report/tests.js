// A list of tests: those of a pair, of a field or of a search.

const TESTS_AT_A_TIME = 300;
const FIELDS_SHOWN = 3;

function badge(verdict, kernel, rules) {
  const failure = ["unfinished", "wrong"].find((kind) => verdict[kind]);
  const state = failure ?? (verdict[rules] ? "conflict" : "conflict-free");
  const kind = isMissed(verdict, rules) ? "badge missed" : "badge";
  return element("span", { class: kind }, `${kernels[kernel].name}: ${state}`);
}

// The field that led here comes first.
function fieldsLine(view, verdict, kernel) {
  const fields = fieldsOf(verdict, view.rules);
  fields.sort((one, other) => (other === view.field) - (one === view.field));
  const links = fields.slice(0, FIELDS_SHOWN).map((name) => fieldLink(view, kernel, name, name));
  const more = fields.length > FIELDS_SHOWN && ` and ${fields.length - FIELDS_SHOWN} more`;
  const list = links.flatMap((each, index) => [index ? ", " : `${kernels[kernel].name}: `, each]);
  return fields.length > 0 && element("span", { class: "fields" }, list, more);
}

function findings(view, verdict, kernel) {
  if (!isMissed(verdict, view.rules)) return [];
  const rows = conflictsOf(verdict, view.rules).map(({ field, data, sides }) => [
    fieldLink(view, kernel, field, field === view.field ? element("mark", {}, data) : data),
    ...sides.map(([access, source]) => [access, source !== "" && sourceLine(source)]),
  ]);
  return [
    element("h3", {}, kernels[kernel].name),
    ...[verdict.unfinished, verdict.wrong].filter(Boolean).map(problem),
    rows.length > 0 && table("conflicts", ["Data", "First", "Then"], rows),
  ];
}

function testEntry(listView, test) {
  const view = { ...listView, suite: test.suite.name };
  const lines = test.lines.map((index) => strings[index]);
  const calls = lines.filter((line) => / call /.test(line)).map((line) => line.split(" -> ")[0]);
  const remarks = [
    view.search && suites.length > 1 && `in ${test.suite.name}`,
    test.differentObjects && "different objects",
  ];
  const summary = element(
    "summary",
    {},
    test.verdicts.map((verdict, kernel) => badge(verdict, kernel, view.rules)),
    link(view, { test: test.name }, test.name, { class: "name" }),
    code(calls.join("; ").replaceAll(" call ", " ")),
    remarks.filter(Boolean).map((remark) => element("i", {}, ` (${remark})`)),
    test.verdicts.map((verdict, kernel) => fieldsLine(view, verdict, kernel)),
  );
  const command = ["./abel commuter run -v --suite", view.suite, ...options, test.name].join(" ");
  const body = () =>
    element(
      "div",
      {},
      element("pre", {}, lines.join("\n")),
      test.verdicts.map((verdict, kernel) => findings(view, verdict, kernel)),
      note("To run it again: ", code(command)),
    );
  const entry = element("details", { class: "test" }, summary);
  entry.open = test.name === view.test && test.suite.name === listView.suite;
  if (entry.open) entry.append(body());
  // The address follows the test that was opened last, so that it can be copied at any time.
  entry.addEventListener("toggle", () => {
    if (!entry.isConnected) return;
    if (entry.childElementCount === 1) entry.append(body());
    if (entry.open || currentView().test === test.name) {
      history.replaceState(null, "", address(view, { test: entry.open ? test.name : "" }));
    }
  });
  return entry;
}

// The first tests, as far as the one that is linked to, and a button for more.
function entries(view, tests) {
  const end = Math.max(TESTS_AT_A_TIME, tests.findLastIndex((test) => test.name === view.test) + 1);
  const shown = tests.slice(0, end).map((test) => testEntry(view, test));
  if (tests.length <= end) return shown;
  const button = element("button", {}, `Show more of the other ${number(tests.length - end)}`);
  button.addEventListener("click", () => {
    const more = entries(view, tests.slice(end));
    button.replaceWith(...more);
    more[0].firstChild.focus();
  });
  return [...shown, button];
}

function testsTitle({ search, pair, kernel, field }) {
  if (search.trim()) return [`Search for “${search.trim()}”`];
  const calls = pair.replace(",", " and ");
  return field ? [code(field), kernel && ` in ${kernel}`, calls && `, for ${calls}`] : [calls];
}

function testsPanel(view, tests) {
  const ranks = Map.groupBy(tests, (test) =>
    test.verdicts.map((verdict) => Number(!isMissed(verdict, view.rules))).join(""),
  );
  const sorted = [...ranks.keys()].sort().flatMap((rank) => ranks.get(rank));
  const cell = suiteOf(view).cells.find((each) => `${each.pair}` === view.pair);
  const back = link(view, NO_TESTS, "Back to all pairs");
  return element(
    "section",
    { id: "tests" },
    element("h2", {}, testsTitle(view), `: ${counted(tests.length, "test")}`),
    note(ranks.size > 1 && "Those that conflict come first. ", back),
    (cell?.undecided ?? []).map((reason) => problem(`Undecided: ${reason}`)),
    entries(view, sorted),
  );
}
