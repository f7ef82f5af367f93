// Shows the current view, and answers the search box and the keyboard.

const searchBox = document.getElementById("search");
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function choices(view, label, part, titles, cleared = {}) {
  const links = titles.map(([value, title]) =>
    link(view, { ...cleared, [part]: value }, title, { "aria-current": view[part] === value }),
  );
  return element("nav", { "aria-label": label }, links);
}

function draw(view) {
  const tests = testsOf(view);
  const forEachKernel = (panel) =>
    element("div", { class: "columns" }, kernels.map((_, kernel) => panel(view, kernel)));
  const undecided = suiteOf(view).cells.flatMap((cell) => cell.undecided).length;
  const doubt = `The solver left ${counted(undecided, "path")} undecided, in the cells marked ?`;
  const overview = () => [legend(), undecided > 0 && problem(doubt), forEachKernel(scorePanel)];
  const isSearch = view.search.trim() !== "";
  const isUnknown = view.test !== "" && !allTests.some((test) => test.name === view.test);
  const page = element(
    "main",
    {},
    !isSearch && choices(view, "Suite", "suite", suites.map((s) => [s.name, s.title]), NO_TESTS),
    choices(view, "Rules", "rules", Object.entries(RULES).map(([name, [title]]) => [name, title])),
    note(RULES[view.rules][1]),
    isUnknown && problem(`This report has no test called ${view.test}.`),
    !isSearch && overview(),
    tests ? testsPanel(view, tests) : forEachKernel(classesPanel),
  );
  document.querySelector("main").replaceWith(page);
  return !isUnknown;
}

let shownView = NO_TESTS;

// Goes to what the address has newly picked, or back to the cell that it has left.
function show() {
  const view = currentView();
  const isNew = Object.keys(NO_TESTS).some((part) => view[part] !== shownView[part]);
  const left = address(view, { pair: shownView.pair });
  shownView = view;
  searchBox.value = view.search;
  if (!draw(view)) return scrollTo(0, 0);
  const list = document.getElementById("tests");
  if (!list) return [...document.querySelectorAll(".map a")].find((a) => a.hash === left)?.focus();
  const linked = list.querySelector(".test[open]");
  if (!isNew && !linked) return;
  (linked ?? list).querySelector("summary")?.focus({ preventScroll: true });
  if (linked || !view.search) (linked ?? list).scrollIntoView();
}

// The nearest cell that way, across the map's gaps.
function moveInMap(from, [down, across]) {
  const rows = from.closest("table").querySelectorAll(":scope > tr");
  let y = [...rows].indexOf(from.closest("tr"));
  let x = from.closest("td").cellIndex;
  for (let cell; (cell = rows[(y += down)]?.cells[(x += across)]); ) {
    const to = cell.querySelector("a");
    if (!to) continue;
    [from.tabIndex, to.tabIndex] = [-1, 0];
    return to.focus();
  }
}

function moveInList(entry, [down, across]) {
  if (across) entry.open = across > 0;
  const to = down > 0 ? entry.nextElementSibling : down < 0 ? entry.previousElementSibling : null;
  if (to?.matches(".test, button")) (to.querySelector("summary") ?? to).focus();
}

// What a key does, if anything, with the focus at `target`.
function actionOf(key, target) {
  const focus = (selector) => () => document.querySelector(selector)?.focus();
  if (key === "Escape") return () => (location.hash = address(currentView(), NO_TESTS));
  if (target === searchBox) return ["ArrowDown", "Enter"].includes(key) && focus(".test summary");
  if (key === "/") return focus("#search");
  if (!Object.hasOwn(ARROWS, key)) return null;
  if (target.matches(".map a")) return () => moveInMap(target, ARROWS[key]);
  const summary = target.closest(".test summary");
  if (summary) return () => moveInList(summary.parentElement, ARROWS[key]);
  return key === "ArrowRight" && target === document.body && focus(".map a[tabindex='0']");
}

addEventListener("keydown", (event) => {
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
  const action = !isShortcut && actionOf(event.key, event.target);
  if (!action) return;
  event.preventDefault();
  action();
});

// A search is one step of the history, however many letters it takes.
searchBox.addEventListener("input", () => {
  const step = shownView.search ? "replaceState" : "pushState";
  shownView = { ...currentView(), ...NO_TESTS, search: searchBox.value };
  history[step](null, "", address(shownView, {}));
  draw(shownView);
});

addEventListener("hashchange", show);
show();
