// The rows that the model is surest of, a class at a time.

import { element, field, fill, hint } from "../dom.js";
import { Grid, undoLine } from "../grid.js";
import { outbox } from "../outbox.js";
import { project } from "../project.js";
import { awaited } from "../server.js";

/** @import { Card, Screen } from "../types.js" */

/** @type {Map<string, number[]>} For each class, the rows that were struck from its grids. */
const struckRows = new Map();

/** @param {Screen} screen */
export function showBulk({ root, argument, signal }) {
  const heading = element("h2", {}, "Label in bulk");
  const explore = element("a", { href: "#explore" }, "a group or a search");
  if (project.task === "regression" || !project.classes.length) {
    const why = project.task === "regression" ? "Numbers have no classes" : "There is no class yet";
    fill(
      root,
      heading,
      element("p", { class: "empty" }, `${why}, but you can label `, explore, " in bulk."),
    );
    return;
  }
  const options = project.classes.map((name) =>
    element("option", { value: name, selected: name === argument }, name),
  );
  const select = element("select", {}, ...options);
  const done = element("div");
  const body = element("div");
  let loading = new AbortController();

  async function load(takesFocus = true) {
    loading.abort();
    loading = new AbortController();
    const name = select.value;
    const passed = [...(struckRows.get(name) ?? []), ...outbox.rows];
    const answer = await awaited(
      "surest",
      { name, passed },
      body,
      AbortSignal.any([signal, loading.signal]),
    );
    if (!answer?.cards.length) {
      const advice = `The model gives ${name} to no unlabeled row.`;
      body.append(answer ? element("p", { class: "empty" }, advice) : "");
      return;
    }
    const grid = new Grid(answer.cards, { name, whenAccepted });
    fill(body, grid.root);
    if (takesFocus) {
      grid.focus();
    }
  }

  /**
   * @param {Card[]} struck
   * @param {string | null} receipt
   */
  function whenAccepted(struck, receipt) {
    const earlier = struckRows.get(select.value) ?? [];
    struckRows.set(select.value, [...earlier, ...struck.map((card) => card.row)]);
    fill(done, undoLine(receipt, load));
    fill(body);
    scrollTo(0, 0);
    load();
  }

  select.addEventListener("change", () => {
    history.replaceState(null, "", `#bulk/${encodeURIComponent(select.value)}`);
    load(false);
  });
  project.addEventListener("change", () => body.querySelector(".empty") && load(false), { signal });
  const why = hint(
    "These are the rows that the model is surest of. Labels in bulk lean towards it, so no score counts them.",
  );
  fill(
    root,
    element("div", { class: "line spread" }, heading, field("Class", select)),
    why,
    done,
    body,
  );
  load();
}
