// Makes the page's elements. Text is only ever appended as text.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat(2).filter((child) => child !== false));
  return made;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const code = (...text) => element("code", {}, ...text);
const note = (...text) => element("p", { class: "note" }, ...text);
const problem = (text) => element("p", { class: "problem" }, text);
const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
const table = (kind, headings, rows) =>
  element("table", { class: `list ${kind}` }, row("th", headings), rows.map((r) => row("td", r)));

function link(view, change, text, attributes = {}) {
  return element("a", { href: address(view, change), ...attributes }, text);
}

// To the tests in which this kernel conflicts on a field: all of them, or those of one pair.
function fieldLink(view, kernel, field, text, pair = "") {
  return link(view, { ...NO_TESTS, kernel: kernels[kernel].name, field, pair }, text);
}

// A path may break after a slash, and nowhere else.
function sourceLine(source) {
  const parts = source.split(/(?<=\/)/).map((part) => element("span", {}, part));
  return element("div", { class: "source" }, parts.flatMap((part) => [part, element("wbr", {})]));
}
