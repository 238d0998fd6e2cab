// What stands around every screen: the counts, whether all is saved, alerts, and the server's work.

import { announce, button, counted, element, fill, part } from "./dom.js";
import { outbox, outcomeOf } from "./outbox.js";
import { project } from "./project.js";
import { ask, progressBar } from "./server.js";

/** @type {string[]} */
let refusals = [];
let shownAlerts = "";

export function showFrame() {
  document.title = `${project.overview.name} · keras-sae`;
  part("#project").textContent = project.overview.name;
  project.addEventListener("work", update);
  outbox.addEventListener("change", update);
  outbox.addEventListener("saved", (event) => announce(`${outcomeOf(event).message} is saved.`));
  outbox.addEventListener("refused", (event) => refusals.push(outcomeOf(event).message));
  addEventListener("beforeunload", (event) => {
    if (outbox.letters.length && (project.isGone || outbox.failure)) {
      event.preventDefault();
    }
  });
  update();
}

function update() {
  const { labels, rows } = project.overview;
  part("#count").textContent =
    `${labels.toLocaleString("en")} of ${rows.toLocaleString("en")} labeled`;
  part("main").inert = project.isGone;
  showSaved();
  showAlerts();
  showWork();
}

function showSaved() {
  const unsaved = outbox.letters.length;
  const saved = part("#saved");
  if (refusals.length || (unsaved && (project.isGone || outbox.failure))) {
    saved.className = "failed";
    saved.textContent = "Not saved";
  } else {
    saved.className = unsaved ? "saving" : "saved";
    saved.textContent = unsaved ? "Saving…" : "Saved";
  }
}

/** They are drawn only when they change, or a screen reader would say them again and again. */
function showAlerts() {
  const alerts = project.isGone ? [goneAlert()] : [...savingAlerts(), ...workAlerts()];
  const texts = alerts.map((alert) => alert.textContent).join("\n");
  if (texts !== shownAlerts) {
    shownAlerts = texts;
    fill(part("#alerts"), ...alerts);
  }
}

function goneAlert() {
  const unsaved = outbox.letters.length;
  const labels = unsaved
    ? `This browser keeps ${counted(unsaved, "unsaved change")}, for that page to save.`
    : "All your labels are saved.";
  const advice = "Run keras-sae label again, and open its new link.";
  return element("p", {}, element("strong", {}, "The server is gone."), ` ${advice} ${labels}`);
}

function savingAlerts() {
  const dismiss = () => {
    refusals = [];
    update();
  };
  const alerts = refusals.map((text) => element("p", {}, text, button("Dismiss", dismiss)));
  if (outbox.failure) {
    alerts.push(
      element("p", {}, `Labels cannot be saved, and wait in this browser. ${outbox.failure}`),
    );
  }
  return alerts;
}

function workAlerts() {
  const retry = () => ask("retry").catch(() => {});
  return (project.work?.failures ?? []).map((text) =>
    element("p", { class: "mild" }, `${text} No label is lost.`, button("Try again", retry)),
  );
}

function showWork() {
  const work = project.isGone ? null : project.work;
  if (work?.isReading) {
    const [done, all] = work.part;
    const title = `${work.progress?.title ?? "Reading"} the rows${all > 1 ? `, part ${done} of ${all}` : ""}`;
    fill(part("#work"), progressBar(title, work.progress));
  } else {
    part("#work").textContent = work?.isTraining ? "Training in the background…" : "";
  }
}
