// A list that the user adds rows to and removes them from.

import { button, el, fill } from "../common/dom.js";
import { announceChange, elementsOf, group } from "./fields.js";

/** `makeRow()` gives a field. The list's value is those of its rows that are not empty. */
export function rowsField(name, { noun, makeRow, beside, ...looks }) {
  const list = el("div.stack.rows");
  const adder = button(
    `Add a ${noun}`,
    () => {
      add().element.querySelector("input, select").focus();
      announceChange(list);
    },
    ".repeatable",
  );
  let rows = [];

  function add(value) {
    const row = makeRow();
    row.value = value;
    const remove = () => {
      rows = rows.filter((other) => other !== row);
      row.element.remove();
      adder.focus();
      announceChange(list);
    };
    row.remover = row.element.appendChild(button("×", remove, ".remove"));
    rows.push(row);
    list.append(row.element);
    return row;
  }

  function renumber() {
    let sent = 0;
    rows.forEach((row, i) => {
      row.element.dataset.name = row.value === undefined ? "empty" : sent++;
      row.element.ariaLabel = `${noun} ${i + 1}`;
      row.remover.ariaLabel = row.remover.title = `Remove ${noun} ${i + 1}`;
      row.numbered?.(i + 1);
    });
  }

  list.addEventListener("input", renumber);
  return {
    element: group(name, looks, list, el("div.row.apart", adder, beside)),
    get value() {
      const values = rows.map((row) => row.value).filter((value) => value !== undefined);
      return values.length ? values : undefined;
    },
    set value(values) {
      rows = [];
      fill(list);
      values?.forEach((value) => add(value));
      renumber();
    },
  };
}

/** Fields side by side, whose values make a list. Once one is filled, all must be. */
export function tupleField(cells, { required = false } = {}) {
  return {
    element: group("", {}, el("div.cells", elementsOf(cells))),
    get value() {
      const values = cells.map((cell) => cell.value);
      const isBegun = values.some((value) => value !== undefined);
      for (const cell of cells) cell.control.required = required || isBegun;
      return isBegun ? values : undefined;
    },
    set value(values) {
      cells.forEach((cell, i) => (cell.value = values?.[i]));
    },
  };
}

/** The same field, with its value in another shape. Neither function is called for an empty one. */
export const reshaped = (field, toValue, fromValue) => ({
  element: field.element,
  get value() {
    const { value } = field;
    return value && toValue(value);
  },
  set value(value) {
    field.value = value && fromValue(value);
  },
});
