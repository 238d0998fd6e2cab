// Starts the page, and shows the screen that its address names.

import { element, fill, part, setAttributes } from "./dom.js";
import { showFrame } from "./frame.js";
import { project } from "./project.js";
import { hindrance } from "./server.js";
import { showAudit } from "./views/audit.js";
import { showBulk } from "./views/bulk.js";
import { showExplore } from "./views/explore.js";
import { showFind } from "./views/find.js";
import { showLabel } from "./views/label.js";
import { showStatus } from "./views/status.js";
import { showTidy } from "./views/tidy.js";

const SCREENS = new Map([
  ["label", showLabel],
  ["bulk", showBulk],
  ["explore", showExplore],
  ["find", showFind],
  ["tidy", showTidy],
  ["audit", showAudit],
  ["status", showStatus],
]);

let leaving = new AbortController();

function showScreen() {
  leaving.abort();
  leaving = new AbortController();
  const [asked, argument = ""] = location.hash.slice(1).split("/");
  const name = SCREENS.has(asked) ? asked : "label";
  for (const link of part("nav").querySelectorAll("a")) {
    setAttributes(link, { "aria-current": link.hash === `#${name}` && "page" });
  }
  const root = element("section", { class: "screen" });
  fill(part("main"), root);
  part("main").focus({ preventScroll: true });
  scrollTo(0, 0);
  SCREENS.get(name)?.({ root, argument: decodeURIComponent(argument), signal: leaving.signal });
}

try {
  await project.start();
  showFrame();
  addEventListener("hashchange", showScreen);
  showScreen();
} catch (error) {
  fill(part("main"), hindrance(error));
}
