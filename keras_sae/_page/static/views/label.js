// The first screen: the rows that the model learns most from, one at a time.

import { counted, element, fill, hint } from "../dom.js";
import { Labeler } from "../labeler.js";
import { project } from "../project.js";

/** @import { Screen, Task } from "../types.js" */

/** @type {[Task, string][]} */
const TASKS = [
  ["classification", "one class"],
  ["multilabel", "several tags"],
  ["regression", "a number"],
];

/** @param {Screen} screen */
export function showLabel({ root, argument, signal }) {
  const mode = argument === "skipped" ? "skipped" : "label";
  const labeler = new Labeler({ mode, signal, whenDone: () => whenDone(mode) });
  const tasks = taskChoice(() => labeler.redraw());
  const foot = element("div");
  let skipped = -1;

  function update() {
    tasks.hidden = !project.overview.isTaskOpen;
    if (skipped !== project.overview.skipped) {
      skipped = project.overview.skipped;
      fill(foot, mode === "label" && skipped > 0 && hint(skippedLink()));
    }
  }
  project.addEventListener("change", update, { signal });
  update();
  const isSkipped = mode === "skipped";
  const heading = element(
    "h2",
    { class: isSkipped ? "" : "unseen" },
    isSkipped ? "Skipped rows" : "Label",
  );
  root.classList.add("narrow");
  fill(root, heading, tasks, labeler.root, foot);
}

/** @param {string} mode */
function whenDone(mode) {
  const status = element("a", { href: "#status" }, "See where things stand");
  const back = element("a", { href: "#label" }, "Go on labeling");
  const text = mode === "label" ? "No row is left to suggest. " : "No skipped row is left. ";
  return element("p", { class: "empty" }, text, mode === "label" ? status : back);
}

function skippedLink() {
  return element(
    "a",
    { href: "#label/skipped" },
    `Label the ${counted(project.overview.skipped, "skipped row")}`,
  );
}

/** @param {() => void} whenChosen */
function taskChoice(whenChosen) {
  const { targets, classes } = project.overview;
  const suitable = targets.length > 1 ? TASKS.slice(1) : TASKS.slice(0, classes.length ? 2 : 3);
  const options = suitable.map(([task, title]) => {
    const input = element("input", { type: "radio", name: "task", checked: task === project.task });
    input.addEventListener("change", () => {
      project.chosenTask = task;
      whenChosen();
    });
    return element("label", {}, input, ` ${title}`);
  });
  return element("fieldset", { class: "line" }, element("legend", {}, "Each row gets"), ...options);
}
