// A card for each thing that waits for a person: what it changes, whom it reaches, and its decisions.
import { getAll, post } from "./api.js";
import { changeList, impactWord, worstFirst } from "./changes.js";
import { decisionForm, noteField } from "./decision.js";
import { element } from "./dom.js";
import { recordedImpact } from "./graph.js";
import { disclosure, fillInSteps, later } from "./loading.js";
import { sideBySide } from "./side_by_side.js";
import { badge, code, counted, labelled, link, remark, select, spelled, subjectLink, time, toneOf } from "./widgets.js";

/**
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./types.js").Change} Change
 * @typedef {import("./types.js").Request} Request
 * @typedef {import("./types.js").Session} Session
 */

/**
 * @param {string} kind
 * @param {Content} title
 * @param {Change[]} changes
 * @param {Content[]} content
 */
function card(kind, title, changes, ...content) {
  const [worst] = worstFirst(changes);

  return element("article", { class: `card ${toneOf(worst && impactWord(worst))}` },
    element("h2", {}, element("span", { class: "kind" }, kind), " ", title), ...content);
}

/** @param {string[]} consumers */
function consumerList(consumers) {
  const list = element("span", { class: "names" });

  return consumers.length > 0 && element("p", {}, element("strong", {}, `Reaches ${counted(consumers.length, "consumer")}: `),
    list, fillInSteps(list, consumers, code, 12));
}

/** @param {string} request */
async function refusalReasons(request) {
  /** @type {import("./types.js").Refusal[]} */
  const refusals = await getAll("refusals", { request });

  return refusals.map((refusal) => element("p", {}, time(refusal.refused_at), ": for ", code(refusal.subject), ", the policy ",
    code(refusal.profile), refusal.rule && [", by its rule ", code(refusal.rule), ","], ` said ${spelled(refusal.action)}.`));
}

/**
 * @param {Request} request
 * @param {Session} session
 */
function approvalForm({ request }, session) {
  const note = noteField();
  const expires = select([["1 hour", "1 hour"], ["24 hours", "24 hours"], ["7 days", "7 days"]], "24 hours");

  return decisionForm(session, [note.label, labelled("Valid for", expires)], [["Approve", async () => {
    await post("approve", { request, note: note.text(), expires: expires.value });
    return `Approved. This change may commit once in the next ${expires.value}; its author must run it again.`;
  }]]);
}

/**
 * @param {Request} request
 * @param {Session} session
 */
async function revocationForm({ request }, session) {
  /** @type {import("./types.js").Approval[]} */
  const approvals = await getAll("approvals", { request });
  const unused = approvals.filter((approval) => approval.status === "unused");

  return [
    unused.map((approval) => element("p", {}, `Approved by ${approval.actor}, until `, time(approval.expires_at),
      approval.note ? `: ${approval.note}` : ".")),
    decisionForm(session, [], [["Revoke", async () => {
      for (const { id } of unused) {
        if (!(await post("revoke", { id })).revoked) throw new Error("The approval was already used or withdrawn.");
      }
      return "Revoked. The change waits again.";
    }]])];
}

/**
 * @param {Request} request
 * @param {Session} session
 */
export function requestCard(request, session) {
  const changes = request.changes || [];
  const subjects = [...new Set(worstFirst(changes).map((change) => change.subject || ""))];
  const isRelease = request.origin === "release";

  return card(isRelease ? "Release" : "Refused change",
    [subjects.length > 0 && subjectLink(subjects[0]), subjects.length > 1 && ` and ${subjects.length - 1} more`,
      " ", badge(request.status)],
    changes,
    remark(`By ${request.requested_by}, `, time(request.requested_at), ". Request ", code(request.request)),
    changeList(changes, (change) => subjects.length > 1 && ["in ", subjectLink(change.subject || "")]),
    consumerList(request.consumers),
    !isRelease && disclosure("Why it was refused", () => refusalReasons(request.request)),
    request.status === "waiting" && approvalForm(request, session),
    request.status === "approved" && later(revocationForm(request, session)),
    request.status === "blocked" && remark("No approval can let this pass. The change or the policy must be altered."));
}

/**
 * The decision names the last version that the card shows, so it never settles one that came later.
 * @param {Omit<import("./types.js").Drift, "subject_count">} drift
 * @param {Session} session
 */
export function driftCard({ subject, reference, versions, changes, consumers }, session) {
  const last = versions[versions.length - 1];
  const note = noteField();
  const state = select([
    ["acknowledged", "Acknowledged: pipelines may go on"], ["accepted", "Accepted: it is meant to be"],
    ["incorporated", "Incorporated: consumers allow for it"], ["resolved", "Resolved: the source was corrected"],
    ["reviewed", "Reviewed: it stays open"]]);

  return card("Open drift", subjectLink(subject), changes,
    changeList(changes, (change) => [`version ${change.version}`, change.actor && ` by ${change.actor}`,
      change.observed_at && [", ", time(change.observed_at)], change.state === "reviewed" && ", reviewed"]),
    consumerList(consumers),
    disclosure("Impact graph", () => recordedImpact(subject, versions)),
    versions[0] > 1 && element("p", {}, link("Side by side, with the SQL", "compare", { subject, from: versions[0] - 1, to: last })),
    decisionForm(session, [note.label, labelled("Mark as", state)], [["Save decision", async () => {
      const done = await post("acknowledge", { reference: `${reference}@${last}`, state: state.value, note: note.text() });

      return `Marked ${counted(done.versions, "version")} as ${state.value}.`;
    }]]));
}

/**
 * @param {import("./types.js").SinkProposal} proposal
 * @param {Session} session
 */
function sinkForm({ id, changes, needs_resync: needsResync }, session) {
  const drop = element("input", { type: "checkbox" });
  const losesColumns = (changes || []).some((change) => change.kind === "field_removed");
  /** @type {import("./decision.js").Choice[]} */
  const choices = [
    ["Apply", async () => `The proposal is ${(await post("sink_apply", { id, drop_columns: drop.checked })).status}.`],
    ["Rebuild", async () => `The rebuild has begun, in ${(await post("sink_resync", { id })).shadow}.`],
    ["Keep the old shape", async () => `The proposal is ${(await post("sink_reject", { id })).status}.`]];

  return decisionForm(session,
    losesColumns && !needsResync ? [element("label", { class: "check" }, drop, "Also drop the lost columns, with their data")] : [],
    choices.slice(needsResync ? 1 : 0));
}

/**
 * @param {import("./types.js").SinkProposal} proposal
 * @param {Session} session
 */
export function sinkCard(proposal, session) {
  const changes = proposal.changes || [];

  return card("Sink proposal", [code(proposal.sink), " ", badge(proposal.status)], changes,
    remark("Follows ", subjectLink(proposal.subject), ". Proposed ", time(proposal.proposed_at), "."),
    changes.length > 0 ? changeList(changes) : element("p", {}, proposal.reason),
    proposal.error && element("p", { class: "notice bad" }, `The last attempt failed: ${proposal.error}`),
    sideBySide(proposal.old_schema, proposal.new_schema,
      [`Old: version ${proposal.from_version}`, `New: version ${proposal.to_version}`]),
    proposal.ddl && element("pre", {}, proposal.ddl),
    proposal.needs_resync && remark(`The sink must be rebuilt: ${proposal.reason}`),
    proposal.status === "pending" ? sinkForm(proposal, session)
      : remark("This is decided. Its SQL runs at the next ", code("etlantic sink sync --exec COMMAND"), "."));
}

/**
 * @param {unknown} value
 * @returns {Content}
 */
function proposalText(value) {
  if (typeof value !== "object" || value === null || Array.isArray(value))
    return element("pre", {}, typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return element("dl", {}, Object.entries(value).filter(([, part]) => part !== null)
    .map(([name, part]) => [element("dt", {}, spelled(name)), element("dd", {}, proposalText(part))]));
}

/**
 * @param {import("./types.js").Proposal} proposal
 * @param {Session} session
 */
export function proposalCard({ id, subject, kind, proposal, actor, proposed_at: proposedAt }, session) {
  const note = noteField();
  const decide = (/** @type {boolean} */ accept) => async () =>
    `The proposal is ${(await post("proposal_decide", { id, accept, note: note.text() })).status}.`;

  return card(`Proposed ${kind}`, subjectLink(subject), [],
    remark(`By ${actor}, `, time(proposedAt), ". Accepting registers a contract, if there is one, and runs no SQL."),
    proposalText(proposal), decisionForm(session, [note.label], [["Accept", decide(true)], ["Reject", decide(false)]]));
}
