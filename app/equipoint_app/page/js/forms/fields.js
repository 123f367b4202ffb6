// Labelled controls. A field is {element, value}, where `value` is as JSON has it, or undefined while it is empty.

import { el, options, prose } from "../common/dom.js";
import { readNumber, readNumbers, Unreadable, written } from "./typed.js";

let serial = 0;

const problemPlace = (id) => el("p.problem", { id, role: "alert", hidden: true });

/**
 * A control with its label, its hint and a place for its error. `name` is its part of a problem's path. The control
 * itself gets no name, since that would hide the form's own property of the same name.
 */
export function labelled(name, control, { label = name, hint = "", wide = false } = {}) {
  const id = (control.id = `field-${++serial}`);
  control.setAttribute("aria-describedby", `${id}-problem ${id}-hint`);
  return el(
    wide ? "div.field.wide" : "div.field",
    { "data-name": name },
    el("label", { for: id }, label),
    control,
    problemPlace(`${id}-problem`),
    el("p.hint", { id: `${id}-hint`, hidden: !hint }, prose(hint)),
  );
}

/** Fields that share a legend, a place for errors and the start of their paths. */
export function group(name, { label, hint }, ...content) {
  const [legend, note] = [label && el("legend", label), hint && el("p.hint", prose(hint))];
  return el("fieldset.field.wide", { "data-name": name }, legend, note, content, problemPlace());
}

/** `read` and `write` turn text into the value and back. `suggest()` gives words to offer. */
export function textField(name, { read = String, write = written, placeholder, rows, suggest, ...looks } = {}) {
  const typing = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const control = el(rows ? "textarea" : "input", { rows, placeholder, ...typing });
  const element = labelled(name, control, { wide: Boolean(rows), ...looks });
  if (suggest) {
    const words = element.appendChild(el("datalist", { id: `${control.id}-words` }));
    control.setAttribute("list", words.id);
    control.addEventListener("focus", () => words.replaceChildren(...options(suggest())));
  }
  let given = {}; // a value that was set is handed back as it came, unless its text is changed
  return {
    element,
    control,
    get value() {
      control.setCustomValidity("");
      const text = control.value.trim();
      if (control.value === given.text) return given.value;
      try {
        return text ? read(text) : undefined;
      } catch (error) {
        if (!(error instanceof Unreadable)) throw error;
        control.setCustomValidity(error.message);
        return text;
      }
    },
    set value(value) {
      control.value = value == null ? "" : write(value);
      given = { text: control.value, value: value ?? undefined };
    },
  };
}

export const numberField = (name, looks = {}) => textField(name, { read: (text) => readNumber(text, looks), ...looks });

export const numbersField = (name, looks = {}) =>
  textField(name, { read: (text) => readNumbers(text, looks), ...looks });

/** `choices` are [value, text] pairs, or words that are both. `setChoices` keeps the chosen value, if it is still there. */
export function choiceField(name, choices, looks) {
  const control = el("select");
  let pairs = [];
  const field = {
    element: labelled(name, control, looks),
    control,
    get value() {
      return pairs[control.selectedIndex]?.[0];
    },
    set value(value) {
      control.selectedIndex = Math.max(
        pairs.findIndex(([each]) => each === value),
        0,
      );
    },
    setChoices(newChoices) {
      const newPairs = newChoices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
      if (JSON.stringify(newPairs) === JSON.stringify(pairs)) return; // new options would close an open list
      const { value } = field;
      pairs = newPairs;
      control.replaceChildren(...options(pairs.map(([, text]) => text)));
      field.value = value;
    },
  };
  field.setChoices(choices);
  field.value = pairs[0]?.[0];
  return field;
}

export function switchField(name, looks) {
  const control = el("input", { type: "checkbox", role: "switch" });
  const element = labelled(name, control, { wide: true, ...looks });
  element.classList.add("switch");
  return {
    element,
    control,
    get value() {
      return control.checked || undefined;
    },
    set value(value) {
      control.checked = Boolean(value);
    },
  };
}

export const elementsOf = (fields) => Object.values(fields).map((field) => field.element);

/** The values by name. A field that is empty or hidden has none. */
export function valuesOf(fields) {
  const shown = Object.entries(fields).filter(([, field]) => !field.element.hidden);
  return Object.fromEntries(
    shown.map(([name, field]) => [name, field.value]).filter(([, value]) => value !== undefined),
  );
}

export function setValues(fields, values) {
  for (const [name, field] of Object.entries(fields)) field.value = values[name];
}

/**
 * Records which of `fields` the user edits, so that values which arrive later do not overwrite them. `names` is the set
 * of those, which the caller may clear. `setUnedited(values)` sets the others.
 */
export function trackEdits(fields) {
  const names = new Set();
  for (const [name, { element }] of Object.entries(fields)) element.addEventListener("input", () => names.add(name));
  const setUnedited = (values) =>
    setValues(Object.fromEntries(Object.entries(fields).filter(([name]) => !names.has(name))), values);
  return { names, setUnedited };
}

/** Tells the form of a change that no one typed. */
export const announceChange = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));
