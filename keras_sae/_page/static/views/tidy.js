// Renaming, merging and describing classes, and a second look at labels that seem wrong.

import { announce, button, counted, element, field, fill, form, hint } from "../dom.js";
import { Labeler } from "../labeler.js";
import { outbox } from "../outbox.js";
import { project } from "../project.js";
import { awaited } from "../server.js";

/** @import { Class, Screen } from "../types.js" */

/** @typedef {(name: string, fields: object, what: string) => Promise<boolean>} Change */

/** @param {Screen} screen */
export function showTidy(screen) {
  const isReview = screen.argument === "review" || !project.hasClasses;
  const tabs = element(
    "div",
    { class: "tabs" },
    element("a", { href: "#tidy", "aria-current": !isReview && "true" }, "Classes"),
    element("a", { href: "#tidy/review", "aria-current": isReview && "true" }, "Doubtful labels"),
  );
  const body = element("div");
  screen.root.classList.add("narrow");
  fill(
    screen.root,
    element("div", { class: "line spread" }, element("h2", {}, "Tidy"), project.hasClasses && tabs),
    body,
  );
  (isReview ? showReview : showClasses)(body, screen.signal);
}

/**
 * @param {HTMLElement} body
 * @param {AbortSignal} signal
 */
async function showReview(body, signal) {
  await outbox.emptied();
  if (await awaited("fit", {}, body, signal)) {
    const whenDone = () => element("p", { class: "empty" }, "No other label looks wrong.");
    const why = hint(
      "The other labels disagree with these. Give each its label again, or a better one.",
    );
    fill(body, why, new Labeler({ mode: "doubts", signal, whenDone }).root);
  }
}

/**
 * @param {HTMLElement} body
 * @param {AbortSignal} signal
 */
async function showClasses(body, signal) {
  const done = element("div", { tabindex: -1 });
  const list = element("ul", { class: "classes" });

  /** @type {Change} */
  async function change(name, fields, what) {
    await outbox.emptied();
    const answer = await awaited(name, fields, done, signal);
    if (answer) {
      await project.refresh();
      const undo = () => change("undo", { step: answer.step }, "Undone.");
      fill(done, element("p", { class: "done" }, what, name !== "undo" && button("Undo", undo)));
      announce(what);
      draw();
    }
    done.focus();
    return Boolean(answer);
  }
  function draw() {
    const classes = project.overview.classes.toSorted((a, b) =>
      a.name.localeCompare(b.name, "en", { numeric: true }),
    );
    fill(list, ...classes.map((own) => entry(own, change)));
  }
  await outbox.emptied();
  await project.refresh();
  draw();
  const name = element("input", { type: "text", required: true, maxlength: 200 });
  const add = async () => {
    await change("add_class", { name: name.value }, `Added ${name.value}.`);
    name.value = "";
  };
  const why = hint(
    "To merge two classes, give one the other's name. Among texts and photos, a description teaches the model too.",
  );
  fill(
    body,
    why,
    done,
    list,
    form(add, { class: "line" }, field("New class", name), element("button", {}, "Add")),
  );
}

/**
 * @param {Class} own
 * @param {Change} change
 */
function entry(own, change) {
  const name = element("input", {
    type: "text",
    required: true,
    maxlength: 200,
    value: own.name,
    "aria-label": `Name of ${own.name}`,
  });
  const description = element("input", {
    type: "text",
    maxlength: 2000,
    value: own.description,
    placeholder: "Description",
    required: own.description !== "",
    "aria-label": `Description of ${own.name}`,
  });
  const save = element("button", { disabled: true }, "Save");
  const isMerge = () =>
    project.classes.some(
      (other) => other !== own.name && other.toLowerCase() === name.value.trim().toLowerCase(),
    );

  async function submit() {
    const newName = name.value.trim();
    const text = description.value.trim();
    if (text && text !== own.description) {
      await change("add_class", { name: own.name, description: text }, `Described ${own.name}.`);
    }
    if (newName !== own.name) {
      const what = isMerge()
        ? `Merged ${own.name} into ${newName}.`
        : `Renamed ${own.name} to ${newName}.`;
      await change("rename_class", { old: own.name, new: newName }, what);
    }
  }
  const line = form(
    submit,
    {},
    name,
    description,
    element("span", { class: "quiet" }, counted(own.count, "label")),
    save,
  );
  line.addEventListener("input", () => {
    save.disabled = name.value === own.name && description.value === own.description;
    save.textContent = isMerge() ? "Merge" : "Save";
  });
  return element("li", {}, line);
}
