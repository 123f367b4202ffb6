// A list that the service gives in pages, and that can be loaded again without losing its length or the focus.

import { json } from "./api.js";
import { button, el } from "./dom.js";
import { createNotice } from "./loading.js";

/** `name` is the list's key in the answer. An item is drawn again only when its `version(item)` changes. */
export function listing(name, { label, empty, draw, version }) {
  const list = el("ul.listing", { "aria-label": label });
  const nothing = el("p.muted", { hidden: true }, empty);
  const notice = createNotice();
  const more = button("Show more", () => showMore().catch(notice.report));
  more.hidden = true;
  let [request, pages, latest, drawn] = [undefined, 1, 0, new Map()];

  async function load(asked = request, signal) {
    if (JSON.stringify(asked) !== JSON.stringify(request)) pages = 1;
    request = asked;
    const turn = ++latest;
    const answers = [await json(request, signal)];
    while (answers.length < pages && answers.at(-1).next)
      answers.push(await json({ path: answers.at(-1).next }, signal));
    if (turn !== latest) return;
    show(answers.flatMap((answer) => answer[name]));
    more.hidden = !answers.at(-1).next;
    notice.clear();
  }

  function show(items) {
    const keyOf = (item) => `${item.id} ${version(item)}`;
    drawn = new Map(items.map((item) => [keyOf(item), drawn.get(keyOf(item)) ?? draw(item)]));
    const wanted = new Set(drawn.values());
    for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
    [...wanted].forEach((row, i) => list.children[i] === row || list.insertBefore(row, list.children[i] ?? null));
    nothing.hidden = items.length > 0;
  }

  async function showMore() {
    const before = list.children.length;
    pages += 1;
    await load();
    list.children[before]?.querySelector("a").focus();
  }

  return { element: el("div.stack", list, nothing, notice, el("div.row", more)), load };
}
