// The rows that the API gives, as far as the app reads them. Only the type checker loads this file.

/**
 * @typedef {string | null | undefined} Text
 * @typedef {{role: string, database: string, masked: boolean, standby: boolean}} Session
 * @typedef {{item: string, ok: boolean, detail: string}} StatusItem
 * @typedef {{code: string, evidence: string, id: ?number, subject: Text, version: ?number, detail: Text}} Problem
 * @typedef {{subject: string, subject_kind: string, version: number, present: boolean, state: string,
 *   contract_status: Text, gate_open: boolean, observed_at: string, owner: Text}} Subject
 * @typedef {{subject: string, path: string, logical_type: string, nullable: ?boolean}} FieldRow
 * @typedef {{kind: string, impact: string, subject?: string, path?: Text, before?: Text, after?: Text,
 *   risks?: ?string[], note?: Text, remediation?: Text, version?: number, actor?: Text,
 *   observed_at?: string, state?: string}} Change
 * @typedef {{state: string, actor: Text, reviewed_at: string, note: Text, link: Text}} Review
 * @typedef {{subject: string, reference: string, version: number, observed_at: string, actor: Text,
 *   application: Text, impact: Text, action: string, state: string, link: Text, rule: Text,
 *   reason: Text, profile: Text, approved_by: Text, approval_note: Text, changes: Change[],
 *   reviews: Review[]}} Version
 * @typedef {{subject: string, reference: string, versions: number[], changes: Change[],
 *   consumers: string[], subject_count: number}} Drift
 * @typedef {{request: string, status: string, origin: string, requested_by: Text, requested_at: string,
 *   changes: ?Change[], consumers: string[]}} Request
 * @typedef {{request: string, subject: string, refused_at: string, actor: Text, rule: Text,
 *   profile: string, action: string, changes: Change[]}} Refusal
 * @typedef {{id: number, status: string, actor: Text, expires_at: string, note: Text}} Approval
 * @typedef {{id: number, subject: string, kind: string, proposal: unknown, actor: Text,
 *   proposed_at: string}} Proposal
 * @typedef {{id: number, subject: string, sink: string, status: string, ddl: Text, old_schema: ?Schema,
 *   new_schema: ?Schema, changes: ?Change[], from_version: number, to_version: number,
 *   needs_resync: boolean, reason: Text, error: Text, proposed_at: string}} SinkProposal
 * @typedef {{sink: string, subject: string, status: string, version: number, source_version: number,
 *   reason: Text, proposal: ?number, shadow: Text, subscription: Text, lag: Text, applied_at: Text,
 *   rows_copied: ?number, rows_expected: ?number}} Sink
 * @typedef {{consumer: string, consumer_kind: string, owner: Text, depth: number, via: ?string[],
 *   verdict: string, severity: string, reason: Text}} Impact
 * @typedef {{sql: string, destroys_data: boolean, transactional: boolean}} Step
 * @typedef {{origin: string, imported_at: Text, rows: number, waiting: number, problem: Text}} Origin
 * @typedef {{origin: string, subject: string, difference: string}} Difference
 * @typedef {{text?: string, fields?: string[]}} Expression
 * @typedef {{name?: string, type: string, physical_type?: string, nullable?: boolean, history_id?: number,
 *   expression?: Expression, generation?: string, comment?: string, fields?: Field[]}} Field
 * @typedef {{kind: string, name?: string, expression?: Expression, attributes?: Record<string, string>}} Part
 * @typedef {{history_scope?: string, fields?: Field[], constraints?: Part[], properties?: Part[],
 *   query?: Expression, comment?: string}} Schema
 */

export {};
