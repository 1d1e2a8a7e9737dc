// The inbox: all that waits for a person, most dangerous first.
import { get, getAll } from "./api.js";
import { driftCard, proposalCard, requestCard, sinkCard } from "./cards.js";
import { greatestDanger } from "./changes.js";
import { element, fill } from "./dom.js";
import { fillInSteps } from "./loading.js";
import { address, counted, link, remark } from "./widgets.js";

/**
 * @typedef {import("./types.js").Session} Session
 * @typedef {{group: string, danger: number, reach: number, draw: () => HTMLElement}} Item
 */

const DRIFT_PAGE_ROWS = 500;
const WAITING = { requests: "Requests", drift: "Drift", sinks: "Sinks", proposals: "Proposals" };
const SETTLED = { approved: "Approved, not yet run", blocked: "Blocked" };

/**
 * @template {{changes?: ?import("./types.js").Change[], consumers?: string[], subject?: string}} Row
 * @param {Row[]} rows
 * @param {(row: Row, session: Session) => HTMLElement} card
 * @param {(row: Row) => string} groupOf
 * @param {Session} session
 * @returns {Item[]}
 */
function itemsOf(rows, card, groupOf, session) {
  return rows.map((row) => ({
    group: groupOf(row), danger: greatestDanger(row.changes || []), reach: (row.consumers || []).length,
    draw: () => card(row, session),
  }));
}

/**
 * @param {Record<string, number>} counts
 * @param {string} chosen
 */
function filters(counts, chosen) {
  return Object.entries({ "": "All waiting", ...WAITING, ...SETTLED }).map(([group, label]) =>
    element("a", { href: address("inbox", { show: group }), "aria-current": group === chosen && "true" },
      `${label} `, element("b", {}, counts[group].toLocaleString("en"))));
}

/** @type {import("./app.js").Screen} */
export async function inboxScreen({ show = "", offset = "0" }, session) {
  const skipped = Number(offset);
  const [requests, drift, sinks, proposals] = await Promise.all([
    getAll("requests"), get("drift_by_subject", { limit: DRIFT_PAGE_ROWS, offset }),
    getAll("sink_proposals"), getAll("proposals", { status: "pending" })]);
  const items = [
    ...itemsOf(requests, requestCard, ({ status }) => status in SETTLED ? status : "requests", session),
    ...itemsOf(drift, driftCard, () => "drift", session),
    ...itemsOf(sinks, sinkCard, () => "sinks", session),
    ...itemsOf(proposals, proposalCard, () => "proposals", session),
  ].sort((a, b) => b.danger - a.danger || b.reach - a.reach);
  const inGroup = (/** @type {string} */ group) => items.filter((item) => group ? item.group === group : item.group in WAITING);
  const unloaded = drift.length > 0 ? drift[0].subject_count - drift.length : 0;
  const counts = Object.fromEntries(["", ...Object.keys({ ...WAITING, ...SETTLED })]
    .map((group) => [group, inGroup(group).length + (group === "" || group === "drift" ? unloaded : 0)]));
  const tabs = element("nav", { class: "filters", "aria-label": "Kinds of items" }, filters(counts, show));
  const list = element("div");
  const more = fillInSteps(list, inGroup(show), (item) => item.draw(), 20);

  // A decided card stays in its place, so that no other moves under the pointer or loses its note.
  list.addEventListener("decided", () => fill(tabs, filters(counts, show),
    element("button", { type: "button", click: () => dispatchEvent(new Event("hashchange")) }, "Refresh")));
  return [
    element("h1", {}, "Inbox"), tabs, list, more,
    list.childElementCount === 0 && element("p", { class: "empty" }, "Nothing waits here, among the subjects that your role may read."),
    unloaded > skipped && (show === "" || show === "drift") && remark(
      link(`${counted(unloaded - skipped, "more subject")} with open drift`, "inbox", { show: "drift", offset: skipped + drift.length }),
      ", none of it worse than the drift above."),
  ];
}
