// Random rows, labeled with no prediction in sight.

import { element, field, fill, form, hint } from "../dom.js";
import { Labeler } from "../labeler.js";
import { outbox } from "../outbox.js";
import { project } from "../project.js";
import { awaited } from "../server.js";

/** @import { Screen } from "../types.js" */

/** @param {Screen} screen */
export function showAudit(screen) {
  screen.root.classList.add("narrow");
  (project.overview.auditOpen ? showRows : showStart)(screen);
}

/** @param {Screen} screen */
function showStart(screen) {
  const count = element("input", {
    type: "number",
    min: 10,
    max: 5000,
    value: 100,
    required: true,
  });
  const errors = element("div");

  async function draw() {
    start.disabled = true;
    await outbox.emptied();
    if (await awaited("audit", { count: count.valueAsNumber }, errors, screen.signal)) {
      await project.refresh();
      showRows(screen);
    }
    start.disabled = false;
  }
  const start = element("button", { class: "primary" }, "Draw the rows");
  const earlier = element("a", { href: "#status" }, "the score so far");
  fill(
    screen.root,
    element("h2", {}, "Audit"),
    element(
      "p",
      {},
      "Only random rows tell how good the model is. You label them without seeing its guesses, and it does not learn from them.",
    ),
    hint(
      "From 100 rows, an accuracy near 85% is known to about 7 points either way; from 400, to about 4.",
    ),
    project.overview.scoreDone > 0 && hint("A further audit narrows ", earlier, "."),
    form(draw, { class: "line" }, field("Rows", count), start),
    errors,
  );
}

/** @param {Screen} screen */
function showRows({ root, signal }) {
  const sought = project.overview.scoreOpen ? null : project.overview.counted;
  const labeler = new Labeler({ mode: "audit", signal, whenDone: () => whenDone(sought) });
  const total = project.overview.auditOpen;
  const bar = element("progress", { max: total });
  const count = element("span");

  function update() {
    bar.value = total - project.overview.auditOpen;
    count.textContent = `${project.overview.auditOpen.toLocaleString("en")} to go`;
  }
  project.addEventListener("change", update, { signal });
  update();
  fill(
    root,
    element(
      "div",
      { class: "line spread" },
      element("h2", {}, "Audit"),
      element("label", { class: "progress" }, count, bar),
    ),
    hint(
      `Predictions are hidden. Label the hard rows too, or the ${sought ? `count of ${sought}` : "score"} will be off.`,
    ),
    labeler.root,
  );
}

/** @param {string | null} sought The class that the audit counts, if it is no score's. */
function whenDone(sought) {
  const href = sought ? `#find/${encodeURIComponent(sought)}` : "#status";
  const result = element("a", { href }, sought ? "See how many remain" : "See the score");
  return element("p", { class: "empty" }, "That was the last row. ", result);
}
