// Builds elements. Text only ever goes in as text nodes, so nothing a user wrote can become markup.

/** `el("p.muted", {title: "…"}, "text", child)`; the attributes may be left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces the children, leaving out null, undefined and false. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const byId = (id) => document.getElementById(id);

export const button = (text, onclick, kind = "") => el(`button${kind}`, { type: "button", onclick }, text);

export const options = (values) => values.map((value) => el("option", { value }, value));

export const card = (title, ...content) => el("section.card", el("h2", title), content);

export const badge = (text, tone = text) => el(`span.status.${tone}`, text);

/** Those of the items that are there, on one line with dots between. */
export const facts = (...items) =>
  el(
    "p.muted",
    items.filter(Boolean).map((item, i) => [i > 0 && " · ", item]),
  );

/** The API's messages mark names with backticks. */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

const cell = (content) => (content?.tagName === "TD" ? content : el("td", content));

const tableRow = ([name, ...cells]) => el("tr", el("th", { scope: "row" }, name), cells.map(cell));

export function table(label, header, rows, kind = "") {
  const head = el(
    "thead",
    el(
      "tr",
      header.map((text) => el("th", { scope: "col" }, text)),
    ),
  );
  return el("div.scroll", el(`table${kind}`, { "aria-label": label }, head, el("tbody", rows.map(tableRow))));
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
