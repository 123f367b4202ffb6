// The list of stored samples, each with its button to cancel or delete it.

import { badge, button, el, facts } from "../common/dom.js";
import { createNotice } from "../common/loading.js";
import { count, listed, short, when } from "../common/numbers.js";
import { namesOf } from "../forms/variables.js";
import { isActive, remove } from "../samples/removal.js";
import { listing } from "../common/listing.js";

export function samplesListing() {
  const notice = createNotice();

  async function removeAndReload(sample) {
    notice.hidden = true;
    try {
      await remove(sample);
    } catch (error) {
      notice.report(error);
      notice.scrollIntoView({ block: "nearest" });
    }
    await list.load().catch(() => {}); // the page polls the list, and reports its errors
  }

  function draw(sample) {
    const { id, recipe, status, quality, created_at } = sample;
    const { points, sobol } = quality?.integration_error ?? {};
    const subject = Array.isArray(recipe.variables)
      ? `of ${listed(namesOf(recipe))}`
      : `in ${count(recipe.d, "dimension")}`;
    const verb = isActive(sample) ? "Cancel" : "Delete";
    const remover = button(verb, () => removeAndReload(sample), ".danger.small");
    remover.ariaLabel = `${verb} ${id}`;
    return el(
      "li",
      el(
        "div",
        el("a", { href: `#/points/${id}` }, `${count(recipe.n, "point")} ${subject}`),
        facts(
          when(created_at),
          sample.rows ? "rows of a data set" : recipe.method ? recipe.potential : "imported",
          recipe.extend && "extension",
          recipe.constraints && count(recipe.constraints.length, "constraint"),
          points && sobol && `${short(sobol / points, 2)}× as accurate as Sobol’`,
          el("code", id),
        ),
      ),
      el("div.row", badge(status), remover),
    );
  }

  const list = listing("samples", {
    label: "Stored samples",
    empty: "No samples match.",
    draw,
    version: (each) => each.status,
  });
  list.element.prepend(notice);
  return list;
}
