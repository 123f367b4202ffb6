// Asking for more runs, and the job that chooses them.

import { json, readJson, send, studyPath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { sleep } from "../common/loading.js";
import { formatMessage } from "../common/messages.js";
import { count } from "../common/numbers.js";
import { progressBar } from "../common/progress.js";
import { actionForm } from "../forms/action.js";
import { numberField } from "../forms/fields.js";
import { isAtWork } from "./summary.js";

const USUAL_RUNS = 8;
const MIN_LOCK_SECONDS = 1; // a small batch can be added between two impatient clicks
const CANCEL_QUESTION = "Cancel the choice of new runs, for everyone who is waiting for them?";

/** `showStudy(study)` takes a study that a response holds, and `reload()` fetches it. */
export function createNextPart({ id }, { showStudy, reload }) {
  const n = numberField("n", { label: "How many", whole: true });
  const [note, outcome] = [el("p.muted"), el("div.stack", { "aria-live": "polite" })];
  const progress = progressBar("Choosing runs");
  let totalBefore; // set while this page waits for runs that it asked for
  let total;
  n.value = USUAL_RUNS;
  n.control.required = true;

  const form = actionForm({
    verb: "Add runs",
    inline: true,
    content: n.element,
    request: () => ({ path: studyPath(id, "/next"), json: { n: n.value } }),
    async run(request) {
      const [totalAtSubmit, lockTimer] = [total, sleep(MIN_LOCK_SECONDS)];
      fill(outcome);
      const { status, body } = await send({ ...request, query: { wait: 0 }, needsIdempotencyKey: true });
      const response = await readJson(body);
      if (status === 202) {
        totalBefore = totalAtSubmit;
        showStudy(response);
      } else {
        fill(outcome, added(response.points.length));
        await reload();
      }
      await lockTimer;
    },
  });
  const cancel = actionForm({
    verb: "Cancel",
    kind: ".danger",
    request: () => ({ method: "POST", path: studyPath(id, "/cancel") }),
    async run(request) {
      if (!confirm(CANCEL_QUESTION)) return;
      totalBefore = undefined;
      showStudy(await json(request));
    },
  });
  const working = el("div.stack", progress, cancel);

  function update(study) {
    total = study.runs.total;
    working.hidden = !isAtWork(study);
    form.setLocked(isAtWork(study));
    cancel.hidden = !total;
    note.textContent = adviceFor(study);
    if (isAtWork(study)) return progress.show(study.job);
    if (study.job?.error) fill(outcome, el("p.problem", formatMessage(study.job.error)));
    else if (totalBefore !== undefined) fill(outcome, total > totalBefore && added(total - totalBefore));
    else if (!study.runs.pending) fill(outcome);
    totalBefore = undefined;
  }
  return { element: el("div.stack", note, form, working, outcome), update };
}

const added = (runs) => el("p.receipt", `Added ${count(runs, "run")}. Download the pending runs above.`);

function adviceFor({ goal, met, outputs }) {
  if (met) return "The goal is met, so you can stop. More runs would narrow the bounds further.";
  const hasUsableGoal = goal && (goal.output || outputs.length <= 1);
  return hasUsableGoal ? "They go where they help the goal most." : "They fill the gaps between the runs so far.";
}
