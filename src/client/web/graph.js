// The consumers that changes reach, as a tree of boxes. It is a nested list, so that no name is cut,
// a screen reader can follow it, and a phone can show it from top to bottom.
import { getAll } from "./api.js";
import { element } from "./dom.js";
import { disclosure, fillInSteps } from "./loading.js";
import { badge, code, counted, remark, spelled, toneOf } from "./widgets.js";

/**
 * @typedef {import("./types.js").Impact} Impact
 * @typedef {{worst: Impact, reasons: Set<string>, children: Box[], danger: number}} Box
 */

const SEVERITIES = ["none", "low", "medium", "high", "critical"];

/** @param {Impact} impact */
function dangerOf({ verdict, severity }) {
  return verdict === "unaffected" ? -1 : SEVERITIES.indexOf(severity);
}

/**
 * Gives a box for each consumer, by its name.
 * @param {Impact[]} impacts
 */
function boxesOf(impacts) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();

  for (const impact of [...impacts].sort((a, b) => dangerOf(b) - dangerOf(a) || a.depth - b.depth)) {
    const box = boxes.get(impact.consumer) || { worst: impact, reasons: new Set(), children: [], danger: dangerOf(impact) };

    if (impact.reason && impact.verdict === box.worst.verdict) box.reasons.add(impact.reason);
    boxes.set(impact.consumer, box);
  }
  return boxes;
}

/**
 * Hangs each box under the last one on its route, and gives those that hang under the subject. A
 * box takes the danger of the worst under it, so that the way to a critical consumer comes first.
 * @param {Map<string, Box>} boxes
 */
function connect(boxes) {
  const roots = [];

  for (const box of [...boxes.values()].sort((a, b) => b.worst.depth - a.worst.depth)) {
    const parent = (box.worst.via || []).map((name) => boxes.get(name)).reverse()
      .find((other) => other && other.worst.depth < box.worst.depth);

    if (parent) {
      parent.children.push(box);
      parent.danger = Math.max(parent.danger, box.danger);
    } else roots.push(box);
  }
  return roots;
}

/** @param {Box} box */
function drawBox({ worst, reasons }) {
  const word = worst.verdict === "affected" ? worst.severity : worst.verdict;

  return element("div", { class: `box ${toneOf(word)}` }, element("strong", {}, code(worst.consumer)), " ", badge(word),
    remark([spelled(worst.consumer_kind), worst.owner].filter(Boolean).join(", owned by ")),
    [...reasons].map((reason) => remark(reason)));
}

/**
 * @param {Box[]} boxes
 * @returns {HTMLElement | false}
 */
function drawBranches(boxes) {
  const list = element("ul");
  const sorted = [...boxes].sort((a, b) => b.danger - a.danger || a.worst.consumer.localeCompare(b.worst.consumer));
  const more = fillInSteps(list, sorted, (box) => element("li", {}, drawBox(box), drawBranches(box.children)), 50);

  return boxes.length > 0 && element("div", { class: "branches" }, list, more);
}

/**
 * @param {string} subject
 * @param {Impact[]} impacts
 */
export function impactGraph(subject, impacts) {
  const all = [...boxesOf(impacts.filter((impact) => impact.consumer !== subject))];
  const reached = new Map(all.filter(([, box]) => box.danger >= 0));
  const spared = all.map(([, box]) => box).filter((box) => box.danger < 0);
  const isShallow = [...reached.values()].every((box) => box.worst.depth <= 3);

  if (all.length === 0)
    return remark("No consumer is recorded for these changes. Readers that etlantic does not know of may still be affected.");
  return element("div", { class: "impact" },
    remark(reached.size > 0 ? `The changes reach ${counted(reached.size, "consumer")}.` : "The changes reach no known consumer."),
    reached.size > 0 && element("div",
      { class: isShallow ? "graph shallow" : "graph", role: "group", "aria-label": "Impact graph", tabindex: 0 },
      element("div", { class: "box root" }, element("strong", {}, code(subject))), drawBranches(connect(reached))),
    spared.length > 0 && disclosure(counted(spared.length, "unaffected consumer"), async () => {
      const list = element("div", { class: "boxes" });

      return [list, fillInSteps(list, spared, drawBox, 50)];
    }));
}

/**
 * The impact of some versions, as it was when they were decided.
 * @param {string} subject
 * @param {number[]} versions
 */
export async function recordedImpact(subject, versions) {
  /** @type {(Impact & {version: number})[]} */
  const impacts = await getAll("impacts", { subject, version: versions.length === 1 ? versions[0] : null });

  return impactGraph(subject, impacts.filter((impact) => versions.includes(impact.version)));
}
