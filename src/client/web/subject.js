// One subject: what waits for it, its timeline and its schema.
import { get, getAll } from "./api.js";
import { driftCard, requestCard } from "./cards.js";
import { changeList } from "./changes.js";
import { element } from "./dom.js";
import { recordedImpact } from "./graph.js";
import { disclosure, fillInPages, later } from "./loading.js";
import { schemaTable } from "./side_by_side.js";
import { badge, code, link, remark, spelled, stateBadge, subjectLink, time, toneOf } from "./widgets.js";

/**
 * @typedef {import("./types.js").Subject} Subject
 * @typedef {import("./types.js").Version} Version
 */

/** @param {Subject} subject */
export function subjectBadges({ state, contract_status: contract, gate_open: isGateOpen, present }) {
  return element("span", { class: "names" }, stateBadge(state), badge(contract, `contract ${contract}`),
    !isGateOpen && badge("gate_closed"), !present && badge("removed"));
}

/**
 * @param {string} event
 * @param {import("./dom.js").Content[]} content
 */
function decisionLine(event, ...content) {
  return element("p", {}, element("strong", {}, event), ...content);
}

/** @param {Version} entry */
function timelineEntry(entry) {
  const { subject, version } = entry;

  return element("li", { class: toneOf(entry.impact) },
    element("h3", {}, `Version ${version} `, stateBadge(entry.state)),
    remark(time(entry.observed_at), entry.actor ? ` by ${entry.actor}` : ", found by the monitor",
      entry.application && ` in ${entry.application}`, entry.link && [". Other name: ", subjectLink(entry.link)]),
    changeList(entry.changes),
    entry.action !== "record" && decisionLine(`Policy ${entry.profile}`, `: ${spelled(entry.action)}`,
      entry.rule && [", by the rule ", code(entry.rule)], ". ", entry.reason),
    entry.approved_by && decisionLine("Approved", ` by ${entry.approved_by}. `, entry.approval_note),
    entry.reviews.map((review) => decisionLine(`Marked as ${review.state}`, ` by ${review.actor}, `, time(review.reviewed_at), ". ",
      [review.note, review.link].filter(Boolean).join(" "))),
    version > 1 && disclosure(`Impact of version ${version}`, () => recordedImpact(subject, [version])),
    version > 1 && element("p", {}, link(`Compare with version ${version - 1}`, "compare", { subject, from: version - 1, to: version })));
}

/** @param {import("./types.js").Refusal} refusal */
function refusalEntry(refusal) {
  return element("li", { class: "bad" }, element("h3", {}, time(refusal.refused_at), ` by ${refusal.actor}`),
    remark("Policy ", code(refusal.profile), refusal.rule && [", rule ", code(refusal.rule)], ". Request ", code(refusal.request)),
    changeList(refusal.changes));
}

/**
 * @template Row
 * @param {string} operation
 * @param {string} subject
 * @param {(row: Row) => Element} draw
 */
async function entries(operation, subject, draw) {
  const list = element("ol", { class: "timeline" });
  const footer = await fillInPages(list, operation, { subject }, draw);

  return list.childElementCount > 0 ? [list, footer] : remark("There are none.");
}

/**
 * All that is open comes before the timeline, however many versions came after it.
 * @param {Version} latest
 * @param {import("./types.js").Session} session
 */
async function openCards({ subject, reference }, session) {
  /** @type {[import("./types.js").Request[], import("./types.js").Change[]]} */
  const [requests, changes] = await Promise.all([getAll("requests"), getAll("drift", { subject })]);
  const versions = [...new Set(changes.map((change) => Number(change.version)))].sort((a, b) => a - b);

  return [
    requests.filter((request) => request.status !== "blocked" && (request.changes || []).some((change) => change.subject === subject))
      .map((request) => requestCard(request, session)),
    changes.length > 0 && driftCard({ subject, reference, versions, changes, consumers: [] }, session)];
}

/** @type {import("./app.js").Screen} */
export async function subjectScreen({ subject = "" }, session) {
  /** @type {[Subject[], Version[]]} */
  const [[found], [latest]] = await Promise.all([get("subjects", { subject, limit: 1 }), get("timeline", { subject, limit: 1 })]);
  const heading = element("h1", {}, code(subject));

  if (!found || !latest) return [heading, remark("This subject has no history, or your role lacks the right to read it.")];
  return [
    heading,
    remark(`${spelled(found.subject_kind)}, version ${found.version}`, found.owner && `, owned by ${found.owner}`, " ",
      subjectBadges(found), " ", link("Compare versions or times", "compare", { subject })),
    later(openCards(latest, session)),
    element("div", { class: "columns" },
      element("section", {}, element("h2", {}, "Timeline"), later(entries("timeline", subject, timelineEntry))),
      element("div", {},
        found.present && element("section", {}, element("h2", {}, "Schema"),
          later(get("inspect", { reference: `${latest.reference}@${latest.version}` }).then(schemaTable))),
        element("section", {}, element("h2", {}, "Refusals"), later(entries("refusals", subject, refusalEntry))))),
  ];
}
