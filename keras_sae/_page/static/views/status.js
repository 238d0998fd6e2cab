// Where things stand, and the files to take away.

import { button, className, counted, element, fill, hint, percent } from "../dom.js";
import { outbox } from "../outbox.js";
import { project } from "../project.js";
import { address, awaited } from "../server.js";
import { remainingText } from "./find.js";

/** @import { Child } from "../dom.js" */
/** @import { Screen, Status } from "../types.js" */

const MOST_ROUNDS = 6;
const MOST_CLASSES = 12;
const ORIGINS = {
  suggested: "suggested",
  given: "given",
  audited: "audited",
  bulk: "in bulk",
};
const DOWNLOADS = {
  labels: "Labels",
  predictions: "Predictions",
  report: "Report",
  model: "Model",
};

/** @param {Screen} screen */
export async function showStatus({ root, signal }) {
  const training = element("div");
  const figures = element("div", { class: "panels" });
  const records = element("div", { class: "panels" });
  const errors = element("div");
  fill(
    root,
    element("h2", { class: "unseen" }, "Status"),
    errors,
    figures,
    downloads(signal),
    records,
  );

  /** @param {number} step */
  const undo = (step) => awaited("undo", { step }, training, signal);

  async function update() {
    /** @type {Status | null} */
    const status = await awaited("status", {}, errors, signal);
    if (status) {
      fill(figures, score(status, training), outlook(status));
      fill(
        records,
        labels(status),
        element("div", { class: "stack" }, steps(status, undo), notes(status)),
      );
    }
    return status;
  }
  await outbox.emptied();
  const status = await update();
  project.addEventListener("change", update, { signal });
  if (status && !status.isModelCurrent && status.byOrigin.audited) {
    await awaited("fit", {}, training, signal);
  }
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function panel(title, ...children) {
  return element("section", { class: "panel" }, element("h3", {}, title), ...children);
}

/**
 * @param {Status} status
 * @param {HTMLElement} training
 */
function score({ audit, isModelCurrent, byOrigin }, training) {
  const title = "How good is the model?";
  const open = project.overview.scoreOpen;
  const link = element(
    "a",
    { href: "#audit" },
    open ? `Label the audit's ${counted(open, "open row")}` : "Start an audit",
  );
  if (!audit) {
    const { labels, rows } = project.overview;
    let why = "Suggested rows are the hard ones, so only random rows can tell. ";
    if (byOrigin.audited && !isModelCurrent) {
      why = "The model has yet to learn the latest labels. ";
    } else if (byOrigin.audited) {
      why = "A score takes 10 audited labels, and as many others. ";
    } else if (labels === rows) {
      why = "Every row has a label, so none is left to audit. The report has a cross-validation. ";
    }
    return panel(
      title,
      element("p", { class: "figure" }, "Not known yet"),
      element("p", {}, why, labels < rows && link),
      training,
    );
  }
  /** @param {number} value */
  const shown = (value) => (audit.measure === "R²" ? value.toFixed(3) : percent(value));
  const isKnown = audit.low !== null && audit.high !== null && !audit.uncovered_rows;
  const interval = ` ${audit.measure}, ${shown(audit.low ?? 0)} to ${shown(audit.high ?? 0)}`;
  return panel(
    title,
    isKnown &&
      element("p", { class: "figure" }, shown(audit.score), element("small", {}, interval)),
    ...audit.summary.split("\n").map((line) => element("p", {}, line)),
    !isModelCurrent && hint("That was before the latest labels."),
    open > 0 && element("p", {}, "If the open rows are the hard ones, this is too high. ", link),
    training,
  );
}

/** @param {Status} status */
function outlook({ change, isSettled, rounds }) {
  const title = "Will more labels help?";
  if (change === null) {
    const why =
      "The model trains by itself after 20 labels, and again as they grow. Two rounds show the trend.";
    return panel(
      title,
      element("p", { class: "figure" }, "Too early to say"),
      element("p", {}, why),
    );
  }
  const compared = rounds.filter((round) => round.compared).slice(-MOST_ROUNDS);
  const lines = compared.map(({ labels, changed, compared }) =>
    bar(`At ${counted(labels, "label")}`, changed / compared, percent(changed / compared)),
  );
  return panel(
    title,
    element("p", { class: "figure" }, isSettled ? "Hardly" : "Probably"),
    element(
      "p",
      {},
      `The latest labels changed ${percent(change)} of the predictions. As a rule of thumb, stop at 3%.`,
    ),
    element("ul", { class: "bars" }, ...lines),
  );
}

/**
 * @param {string} name
 * @param {number} share
 * @param {string} text
 */
function bar(name, share, text) {
  const meter = element("progress", { value: share, max: 1, "aria-hidden": "true" });
  return element("li", {}, className(name), meter, element("span", {}, text));
}

/** @param {Status} status */
function labels({ byOrigin, remaining }) {
  const origins = Object.entries(ORIGINS)
    .filter(([origin]) => byOrigin[origin])
    .map(([origin, words]) => `${byOrigin[origin].toLocaleString("en")} ${words}`);
  const classes = project.overview.classes.toSorted((a, b) => b.count - a.count);
  const lines = classes.map(({ name, count }) =>
    bar(name, count / (classes[0].count || 1), count.toLocaleString("en")),
  );
  const all = element("a", { href: "#tidy" }, `All ${classes.length} classes`);
  return panel(
    counted(project.overview.labels, "label"),
    origins.length > 0 && element("p", {}, `${origins.join(", ")}.`),
    element("ul", { class: "bars" }, ...lines.slice(0, MOST_CLASSES)),
    classes.length > MOST_CLASSES && hint(all),
    ...remaining.map(([name, left]) =>
      element("p", {}, element("strong", {}, `${name}: `), remainingText(left)),
    ),
  );
}

/**
 * @param {Status} status
 * @param {(step: number) => void} undo
 */
function steps({ history }, undo) {
  const lines = history.map(({ step, what, undone, canUndo }) =>
    element(
      "li",
      {},
      element(undone ? "del" : "span", {}, what),
      canUndo &&
        button("Undo", () => undo(step), { class: "plain", "aria-label": `Undo: ${what}` }),
    ),
  );
  return panel(
    "Latest steps",
    lines.length ? element("ul", { class: "steps" }, ...lines) : hint("None yet."),
  );
}

/** @param {Status} status */
function notes({ notes }) {
  return notes.length > 0 && panel("Notes on the data", ...notes.map((note) => hint(note)));
}

/** @param {AbortSignal} signal */
function downloads(signal) {
  const waiting = element("div");

  /** @param {string} kind */
  async function download(kind) {
    await outbox.emptied();
    const answer = await awaited("prepare", { kind }, waiting, signal);
    if (answer) {
      element("a", { href: address(`/download/${kind}`), download: answer.name }).click();
    }
  }
  const buttons = Object.entries(DOWNLOADS).map(([kind, title]) =>
    button(title, () => download(kind)),
  );
  const why = hint("For all but the labels, the model first learns the latest ones.");
  return panel("Download", element("div", { class: "line" }, ...buttons, why), waiting);
}
