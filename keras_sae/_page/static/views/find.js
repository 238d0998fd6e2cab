// Hunting one class, and counting what is left of it.

import { button, counted, element, field, fill, form, hint } from "../dom.js";
import { Labeler } from "../labeler.js";
import { outbox } from "../outbox.js";
import { folded, project } from "../project.js";
import { ask, awaited } from "../server.js";

/** @import { Remaining, Screen } from "../types.js" */

const AUDIT_ROWS = 100;
const OTHER = "other";

/** @param {Screen} screen */
export function showFind({ root, argument, signal }) {
  root.classList.add("narrow");
  if (!project.hasClasses) {
    const why = "Finding takes one column of classes or tags.";
    fill(root, element("h2", {}, "Find"), element("p", { class: "empty" }, why));
  } else if (argument) {
    showHunt(argument, root, signal);
  } else {
    showChoice(root, signal);
  }
}

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
function showChoice(root, signal) {
  const names = element(
    "datalist",
    { id: "names" },
    ...project.classes.map((value) => element("option", { value })),
  );
  const name = element("input", {
    type: "text",
    required: true,
    list: names.id,
    maxlength: 200,
    autocomplete: "off",
  });
  const description = element("input", { type: "text", maxlength: 2000 });
  const errors = element("div");

  async function start() {
    const typed = name.value.trim();
    const known = project.classes.find((own) => folded(own) === folded(typed));
    const fields = {
      name: project.classes.includes(typed) ? typed : (known ?? typed),
      description: description.value.trim(),
    };
    const isNamed =
      fields.description || (project.overview.isClosed && !project.classes.includes(fields.name));
    if (!isNamed || (await awaited("add_class", fields, errors, signal))) {
      await project.refresh();
      location.hash = `#find/${encodeURIComponent(fields.name)}`;
    }
  }
  const words =
    project.overview.takesWords &&
    field("What its rows are like, if the name does not tell", description);
  fill(
    root,
    element("h2", {}, "Find"),
    hint(
      "Hunt for one class, however rare. You get its likeliest rows first, and each answer sharpens the search.",
    ),
    form(
      start,
      { class: "stack" },
      field("Class", name),
      names,
      words,
      element("button", { class: "primary" }, "Start"),
    ),
    errors,
  );
  name.focus();
}

/**
 * @param {string} name
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
function showHunt(name, root, signal) {
  const others = project.classes.filter((own) => own !== name);
  const needsOther =
    project.task === "classification" && (!project.overview.isClosed || !others.length);
  const offersOther =
    needsOther && (others.length === 0 || others.includes(OTHER)) && name !== OTHER;
  const labeler = new Labeler({
    mode: "find",
    find: name,
    pinned: offersOther ? [name, OTHER] : [name],
    signal,
    whenDone: () => element("p", { class: "empty" }, "No row is left to suggest."),
  });
  const left = element("p", { class: "grow" });
  const errors = element("div");

  async function count() {
    await outbox.emptied();
    if (await awaited("audit", { count: AUDIT_ROWS, find: name }, errors, signal)) {
      await project.refresh();
      location.hash = "#audit";
    }
  }
  async function update() {
    fill(left, remainingText(await ask("remaining", { name }).catch(() => null)));
  }
  project.addEventListener("change", update, { signal });
  update();
  const counting = button("Count what is left", count, {
    title: `By an audit of ${AUDIT_ROWS} rows`,
  });
  const another = element("a", { href: "#find" }, "Another class");
  const head = element("div", { class: "line spread" }, element("h2", {}, `Find ${name}`), another);
  fill(root, head, element("div", { class: "line spread" }, left, counting), errors, labeler.root);
}

/** @param {Remaining | null} left */
export function remainingText(left) {
  const found = `${counted(left?.found ?? 0, "row")} found.`;
  if (!left || left.count === null) {
    return `${found} How many remain is not known until an audit counts them.`;
  }
  const [count, low, high] = [left.count, left.low, left.high].map((own) =>
    own.toLocaleString("en"),
  );
  return `${found} About ${count} remain: between ${low} and ${high}, with 90% confidence.`;
}
