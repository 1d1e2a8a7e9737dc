// The sinks, with their status and lag.
import { post } from "./api.js";
import { decisionForm } from "./decision.js";
import { element } from "./dom.js";
import { pagedTable } from "./loading.js";
import { badge, code, counted, link, remark, subjectLink, time } from "./widgets.js";

/** @typedef {import("./types.js").Sink} Sink */

/**
 * Only a replicated sink has a lag in time. Every sink can be some versions behind.
 * @param {Sink} sink
 */
function lagOf({ lag, applied_at: appliedAt, version, source_version: latest, subscription }) {
  return [
    subscription && element("p", {}, "Rows: ", lag ? lag.replace(/(\.\d)\d+$/, "$1") : "not known"),
    element("p", {}, "Schema: ", latest > version ? `${counted(latest - version, "version")} behind` : `at version ${version}`),
    appliedAt && remark("Last applied ", time(appliedAt))];
}

/**
 * @param {Sink} sink
 * @param {import("./types.js").Session} session
 */
function detailsOf({ sink, status, reason, proposal, shadow, subscription, rows_copied: copied, rows_expected: expected }, session) {
  return [
    reason && element("p", {}, reason),
    copied !== null && element("p", {}, `Copied ${counted(copied, "row")}`, expected !== null && ` of about ${expected}`),
    status === "paused" && proposal !== null && link("Decide in the inbox", "inbox", { show: "sinks" }),
    shadow && !subscription && [
      remark("When the job has filled ", code(shadow), ", swap it in."),
      decisionForm(session, [], [["Swap", async () => `The sink is ${(await post("sink_swap", { sink })).status}.`]])]];
}

/** @type {import("./app.js").Screen} */
export async function sinksScreen(_values, session) {
  /** @type {Record<string, (row: Sink) => import("./dom.js").Content>} */
  const columns = {
    Sink: (row) => code(row.sink),
    Follows: (row) => subjectLink(row.subject),
    Status: (row) => badge(row.status),
    Lag: lagOf,
    Details: (row) => detailsOf(row, session),
  };

  return [element("h1", {}, "Sinks"),
    element("section", {}, pagedTable("sinks", {}, columns, "There is no sink that your role may read."))];
}
