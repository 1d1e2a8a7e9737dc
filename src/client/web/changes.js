// A list of changes, and how dangerous it is.
import { element } from "./dom.js";
import { lineDiff } from "./line_diff.js";
import { fillInSteps } from "./loading.js";
import { badge, code, remark, spelled } from "./widgets.js";

/** @typedef {import("./types.js").Change} Change */

const IMPACTS = ["informational", "compatible", "conditionally_compatible", "unknown", "breaking"];
const GRAVE_RISKS = ["data_destructive", "access_widened"];

/**
 * Impact counts first, and then a grave risk. A hazard breaks nothing, but it can stop a database.
 * @param {Change} change
 */
function dangerOf(change) {
  const rank = IMPACTS.indexOf(change.kind === "hazard" ? "unknown" : change.impact);

  return 2 * rank + Number((change.risks || []).some((risk) => GRAVE_RISKS.includes(risk)));
}

/** @param {Change[]} changes */
export function greatestDanger(changes) {
  return changes.reduce((most, change) => Math.max(most, dangerOf(change)), 0);
}

/** @param {Change[]} changes */
export function worstFirst(changes) {
  return [...changes].sort((a, b) => dangerOf(b) - dangerOf(a));
}

/** @param {Change} change */
export function impactWord(change) {
  return change.kind === "hazard" ? "hazard" : change.impact;
}

/**
 * A side that is missing is named, so that a dropped default cannot be read as a new one.
 * @param {Change} change
 */
function sides({ kind, before, after }) {
  const side = (/** @type {import("./types.js").Text} */ text) => text ? code(text) : element("em", {}, "none");

  if (kind === "hazard" || (!before && !after)) return null;
  if (`${before}${after}`.includes("\n")) return lineDiff(before || "", after || "");
  if (!before && kind.endsWith("_added")) return element("span", {}, code(after));
  if (!after && kind.endsWith("_removed")) return element("span", {}, "was ", code(before));
  return element("span", {}, "from ", side(before), " to ", side(after));
}

/**
 * @param {Change} change
 * @param {import("./dom.js").Content} [place] Where or when it happened, if the list has several.
 */
export function changeDescription(change, place) {
  const risks = (change.risks || []).filter((risk) => risk !== "compatibility_breaking");
  const advice = [change.note, change.remediation].filter(Boolean).join(" ");

  return element("div", { class: "change" },
    element("strong", {}, spelled(change.kind === "hazard" ? change.after || change.kind : change.kind)),
    change.path !== change.before && change.path && code(change.path), sides(change),
    risks.map((risk) => badge(risk)), place && element("span", { class: "soft" }, place), advice && remark(advice));
}

/**
 * @param {Change[]} changes
 * @param {(change: Change) => import("./dom.js").Content} [placeOf]
 */
export function changeList(changes, placeOf) {
  const list = element("ul", { class: "changes" });
  const more = fillInSteps(list, worstFirst(changes), (change) => element("li", {},
    element("div", {}, badge(impactWord(change), change.impact === "conditionally_compatible" ? "conditional" : "")),
    changeDescription(change, placeOf && placeOf(change))), 10);

  return element("div", {}, list, more);
}
