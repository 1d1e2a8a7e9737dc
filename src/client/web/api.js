// Calls to the server, and the token that they carry.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Arguments */

const TOKEN_KEY = "etlantic.token";
const MAX_PAGE_ROWS = 1000;

/** What the server refused, or status 0 if it could not be reached. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{message: string, sqlstate?: string, detail?: string, hint?: string}} error
   */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.sqlstate = error.sqlstate;
    this.detail = error.detail;
    this.hint = error.hint;
  }
}

/** @param {unknown} error */
export function lacksRight(error) {
  return error instanceof ApiError && error.sqlstate === "42501";
}

/**
 * Tells the window "sessionended" when the token no longer counts.
 * @param {string} path
 * @param {Arguments} [body]
 */
async function send(path, body) {
  const token = localStorage.getItem(TOKEN_KEY);
  // Without this header the server would make the browser ask for a password.
  const headers = { Authorization: `Bearer ${token || "none"}`, "Content-Type": "application/json" };
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { headers, ...options }).catch(() => {
    throw new ApiError(0, { message: "The server cannot be reached." });
  });
  const answer = await response.json().catch(() => null);

  if (response.ok && answer !== null) return answer;
  if (response.status === 401 && path !== "login" && token === localStorage.getItem(TOKEN_KEY)) {
    localStorage.removeItem(TOKEN_KEY);
    dispatchEvent(new Event("sessionended"));
  }
  throw new ApiError(response.status, (answer && answer.error) ||
    { message: `The server gave no usable answer (status ${response.status}).` });
}

/**
 * Gives a URL's query, without the values that are missing.
 * @param {Arguments} values
 */
export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value !== null && value !== undefined && value !== "");
  const query = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&");

  return query && `?${query}`;
}

/**
 * @param {string} operation
 * @param {Arguments} [values]
 */
export function get(operation, values = {}) {
  return send(`api/v1/${operation}${queryOf(values)}`);
}

/**
 * Gives the rows of every page.
 * @param {string} operation
 * @param {Arguments} [values]
 */
export async function getAll(operation, values = {}) {
  const rows = [];

  for (;;) {
    /** @type {any[]} */
    const page = await get(operation, { ...values, limit: MAX_PAGE_ROWS, offset: rows.length });

    rows.push(...page);
    if (page.length < MAX_PAGE_ROWS) return rows;
  }
}

/**
 * @param {string} operation
 * @param {Arguments} values
 */
export function post(operation, values) {
  return send(`api/v1/${operation}`, values);
}

export function hasToken() {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

/** Keeps the token of the URL that "etlantic serve" printed, and says whether there was one. */
export function takeTokenFromUrl() {
  const match = /^#token=(\w+)$/.exec(location.hash);

  if (match) {
    localStorage.setItem(TOKEN_KEY, match[1]);
    history.replaceState(null, "", location.pathname);
  }
  return match !== null;
}

/**
 * @param {string} role
 * @param {string} password
 */
export async function logIn(role, password) {
  localStorage.setItem(TOKEN_KEY, (await send("login", { role, password })).token);
}

/** Forgets the token even if the server cannot be told. */
export async function logOut() {
  await send("logout", {}).catch(() => null);
  localStorage.removeItem(TOKEN_KEY);
}
