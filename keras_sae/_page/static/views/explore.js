// What is in the pile: its groups, a map, and search. Each leads to a grid of rows.

import { button, counted, element, fill, form, hint } from "../dom.js";
import { Grid, undoLine } from "../grid.js";
import { RowMap } from "../map.js";
import { outbox } from "../outbox.js";
import { project } from "../project.js";
import { rowContent } from "../rows.js";
import { awaited } from "../server.js";

/** @import { Card, Group, Screen } from "../types.js" */

const GRID_ROWS = 24;

/** @param {Screen} screen Its argument is "", "map", "text:WORDS" or "like:ROW". */
export function showExplore({ root, argument, signal }) {
  const [, kind = "", value = ""] = argument.match(/^(\w+):?(.*)$/s) ?? [];
  const body = element("div");
  const text = element("input", {
    type: "search",
    required: true,
    placeholder: "Search by meaning",
    "aria-label": "Search by meaning",
    value: kind === "text" && value,
  });
  const search = () => {
    location.hash = `#explore/${encodeURIComponent(`text:${text.value}`)}`;
  };
  const tabs = element(
    "div",
    { class: "tabs" },
    element("a", { href: "#explore", "aria-current": kind === "" && "true" }, "Groups"),
    element("a", { href: "#explore/map", "aria-current": kind === "map" && "true" }, "Map"),
  );
  const searching = form(
    search,
    { class: "line", role: "search" },
    text,
    element("button", {}, "Search"),
  );
  const canSearch = project.overview.takesWords;
  fill(
    root,
    element(
      "div",
      { class: "line spread" },
      element("h2", {}, "Explore"),
      tabs,
      canSearch && searching,
    ),
    body,
  );

  if (kind === "text" || kind === "like") {
    showSearch(kind === "text" ? { text: value } : { like: [Number(value)] }, body, signal);
  } else {
    (kind === "map" ? showMap : showGroups)(body, signal);
  }
}

/**
 * @param {HTMLElement} body
 * @param {AbortSignal} signal
 */
async function showGroups(body, signal) {
  await outbox.emptied();
  /** @type {{groups: Group[]} | null} */
  const answer = await awaited("groups", {}, body, signal);
  const entries = (answer?.groups ?? []).map((group, place) => {
    const title = (!group.typical[0].pixels && group.telling) || `Group ${place + 1}`;
    const open = () => showRows(title, group.rows, body, signal, () => showGroups(body, signal));
    return element(
      "li",
      {},
      element("h3", {}, button(title, open, { class: "plain" })),
      hint(`${counted(group.size, "row")}, ${group.unlabeled.toLocaleString("en")} unlabeled`),
      element(
        "div",
        { class: "typical" },
        ...group.typical.map((card) => rowContent(card, "small")),
      ),
    );
  });
  body.append(element("ul", { class: "groups" }, ...entries));
}

/**
 * @param {HTMLElement} body
 * @param {AbortSignal} signal
 */
async function showMap(body, signal) {
  await outbox.emptied();
  const answer = await awaited("map", {}, body, signal);
  if (answer) {
    /** @param {number[]} rows */
    const select = (rows) =>
      showRows("From the map", rows, body, signal, () => showMap(body, signal));
    const note = hint(
      `${counted(answer.points.length, "row")}. Like rows lie together, but far distances mean little.`,
    );
    fill(body, note, new RowMap(answer.points, select).root);
  }
}

/**
 * @param {object} fields
 * @param {HTMLElement} body
 * @param {AbortSignal} signal
 */
async function showSearch(fields, body, signal) {
  /** @type {{cards: Card[]} | null} */
  const answer = await awaited("search", fields, body, signal);
  if (answer) {
    showRows(
      "The most like it",
      answer.cards.map((card) => card.row),
      body,
      signal,
      null,
    );
  }
}

/**
 * A grid at a time.
 * @param {string} title
 * @param {number[]} rows
 * @param {HTMLElement} body
 * @param {AbortSignal} signal
 * @param {(() => void) | null} back
 */
function showRows(title, rows, body, signal, back) {
  const heading = element("h3");
  const done = element("div");
  const place = element("div");
  fill(
    body,
    element("div", { class: "line" }, back && button("← Back", back), heading),
    done,
    place,
  );

  /** @param {number} start */
  async function showFrom(start) {
    const stop = Math.min(rows.length, start + GRID_ROWS);
    scrollTo(0, 0);
    if (start >= rows.length) {
      heading.textContent = title;
      fill(place, element("p", { class: "empty" }, "No more rows here."));
      body.querySelector("button")?.focus();
      return;
    }
    heading.textContent = `${title}: ${start + 1} to ${stop} of ${rows.length.toLocaleString("en")}`;
    fill(place);
    const answer = await awaited("cards", { rows: rows.slice(start, stop) }, place, signal);
    if (answer) {
      const grid = new Grid(answer.cards, {
        whenAccepted(_struck, receipt) {
          fill(
            done,
            undoLine(receipt, () => showFrom(start)),
          );
          showFrom(stop);
        },
      });
      fill(place, grid.root);
      grid.focus();
    }
  }
  showFrom(0);
}
