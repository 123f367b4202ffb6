// The service's plots of a finished sample.

import { samplePath } from "../common/api.js";
import { createPlotView } from "../common/pictures.js";
import { forms } from "../common/schemas.js";
import { actionForm } from "../forms/action.js";
import { choiceField } from "../forms/fields.js";

export function plotForm(id) {
  const kind = choiceField("kind", forms.plots, { label: "Plot" });
  const plot = createPlotView();
  const form = actionForm({
    verb: "Draw",
    inline: true,
    replaces: true,
    kind: "",
    content: kind.element,
    request: () => ({ path: samplePath(id, `/plots/${kind.value}`), saveAs: `${kind.value}.png` }),
    run: (request) => plot.draw(request, `Plot: ${kind.value}`),
  });
  return [form, plot];
}
