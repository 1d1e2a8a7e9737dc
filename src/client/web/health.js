// Whether capture is on and the history verifies. What was not checked never shows as healthy.
import { get, lacksRight } from "./api.js";
import { element, fill } from "./dom.js";
import { fillInSteps } from "./loading.js";
import { address, badge, code, counted, errorBox, remark, spelled, table, time } from "./widgets.js";

/**
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./types.js").StatusItem} StatusItem
 * @typedef {import("./types.js").Problem} Problem
 * @typedef {{tone: string, label: Content, warning?: Content}} Summary
 */

/**
 * The last answer to a question. It has neither rows nor an error before the first.
 * @template Row
 * @typedef {{rows?: Row[], error?: unknown, at?: string, running?: boolean}} Check
 */

const MAX_PROBLEMS = 1000;
const CAPTURE_INTERVAL_MS = 30000;
const IDLE_MS = 300000;

let lastInput = Date.now();

/** @type {Check<StatusItem>} */
const capture = {};
/** @type {Check<Problem>} */
const verification = {};

export const healthBar = element("div", { class: "health", role: "status" });
export const healthWarnings = element("div", { class: "warnings", role: "alert" });
const captureDetails = element("section");
const historyDetails = element("section");
const verifyButton = element("button", { type: "button", click: verifyHistory }, "Verify now");

function isIdle() {
  return Date.now() - lastInput > IDLE_MS;
}

/** @returns {Summary} */
function captureSummary() {
  const { rows, error, at = "" } = capture;

  if (!rows) return { tone: error ? "bad" : "plain", label: error ? "Capture is unknown" : "Checking capture…" };

  const state = (rows.find((row) => row.item === "capture") || { detail: "" }).detail;
  const failed = rows.filter((row) => !row.ok);

  if (failed.length === 0 && state !== "on") return { tone: "doubtful", label: "Capture is off" };
  if (failed.length === 0)
    return isIdle() ? { tone: "plain", label: ["Capture was on ", time(at)] } : { tone: "good", label: "Capture is on" };
  return {
    tone: "bad", label: state.startsWith("on") ? "Capture needs attention" : "Capture is off",
    warning: `Changes may be missing from every page. ${failed.map((row) => `${row.item}: ${row.detail}.`).join(" ")}`,
  };
}

/** @returns {Summary} */
function verificationSummary() {
  const { rows, error, at = "", running } = verification;

  if (rows && rows.length > 0) {
    return {
      tone: "bad", label: "History does not verify",
      warning: `Verification found ${rows.length === MAX_PROBLEMS ? "at least " : ""}${counted(rows.length, "problem")}. ` +
        "What these pages show may be forged or incomplete.",
    };
  }
  if (running || !at) return { tone: "plain", label: "Verifying the history…" };
  if (rows) return { tone: "good", label: ["History verified ", time(at)] };
  return lacksRight(error) ? { tone: "doubtful", label: "History not verified: needs the right “read” on *" }
    : { tone: "bad", label: "History could not be verified" };
}

/** @param {StatusItem[]} items */
function captureTable(items) {
  const { whole, body, row } = table(["Item", "State", "Detail"]);

  fill(body, items.map(({ item, ok, detail }) => row([item, ok ? badge("holds", "ok") : badge("violated", "not ok"), detail])));
  return whole;
}

/** @param {Problem[]} problems */
function problemTable(problems) {
  const { whole, body, row } = table(["Problem", "Row", "Subject", "Detail"]);

  return problems.length === 0 ? element("p", {}, "Every row is signed and in its chain.") : [whole,
    fillInSteps(body, problems, (problem) => row([
      badge("violated", spelled(problem.code)), code(`${problem.evidence} ${problem.id || ""}`),
      problem.subject && code(`${problem.subject}${problem.version ? `@${problem.version}` : ""}`), problem.detail]), 50)];
}

/**
 * Leaves a part alone unless its text changes, so that it keeps the focus and is not announced again.
 * @param {Element} part
 * @param {Content[]} content
 */
function update(part, ...content) {
  const next = element("div", {}, ...content);

  if (next.textContent !== part.textContent) part.replaceChildren(...next.childNodes);
}

function drawSummaries() {
  const summaries = [captureSummary(), verificationSummary()];
  const readsAll = !capture.rows || capture.rows.some((row) => row.item === "subjects");

  update(healthBar, summaries.map(({ tone, label }) => element("a", { class: `badge ${tone}`, href: address("health") }, label)),
    !readsAll && element("span", { class: "soft" }, "Your role sees only what it owns or was granted."));
  update(healthWarnings, summaries.map(({ warning }) => warning && element("p", { class: "notice bad" }, warning)));
}

function drawCapture() {
  drawSummaries();
  update(captureDetails, element("h2", {}, "Capture"),
    capture.rows ? captureTable(capture.rows) : Boolean(capture.error) && errorBox(capture.error));
}

function drawVerification() {
  const { rows, error, at, running } = verification;

  drawSummaries();
  update(historyDetails, element("h2", {}, "History"),
    running ? remark("Verifying…") : at && remark("This page last asked ", time(at), "."),
    rows ? problemTable(rows) : Boolean(error) && errorBox(error));
}

/**
 * @template Row
 * @param {Check<Row>} check
 * @param {() => Promise<Row[]>} ask
 * @param {() => void} draw
 */
async function run(check, ask, draw) {
  if (check.running) return;
  check.running = true;
  draw();
  Object.assign(check, await ask().then((rows) => ({ rows, error: undefined }), (error) => ({ rows: undefined, error })),
    { running: false, at: new Date().toISOString() });
  draw();
}

export function checkCapture() {
  return run(capture, () => get("status"), drawCapture);
}

/** Asks again and again, but only while someone uses the page, so that an idle session can expire. */
export function watchCapture() {
  const noteInput = () => {
    const wasIdle = isIdle();

    lastInput = Date.now();
    if (wasIdle) checkCapture();
  };

  for (const event of ["pointermove", "pointerdown", "keydown", "scroll", "focus"]) addEventListener(event, noteInput);
  setInterval(() => isIdle() ? drawSummaries() : checkCapture(), CAPTURE_INTERVAL_MS);
}

export function verifyHistory() {
  return run(verification, () => get("verify", { limit: MAX_PROBLEMS }), drawVerification);
}

/** @type {import("./app.js").Screen} */
export async function healthScreen() {
  return [element("h1", {}, "Health"), element("p", {}, verifyButton), historyDetails, captureDetails];
}
