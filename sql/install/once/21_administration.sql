-- Settings, policies, grants and the audit trail.  In each log the latest row counts.

CREATE TABLE etlantic.signing_keys (
    key_id     integer PRIMARY KEY,
    created_at timestamptz NOT NULL,
    secret     etlantic.secret NOT NULL
);
CALL etlantic.adopt_table('signing_keys', 'false');

CREATE TABLE etlantic.setting_log (
    LIKE etlantic.evidence,
    watching     boolean NOT NULL,
    include      text[] NOT NULL,
    exclude      text[] NOT NULL,
    profile      text NOT NULL,
    environment  text NOT NULL,
    triggers     bigint NOT NULL, -- which event triggers were made
    trigger_xmin bigint NOT NULL  -- changes when one of them is altered
);
CALL etlantic.adopt_table('setting_log', $$(SELECT etlantic.holds('read', '*'))$$);

CREATE TABLE etlantic.policy_log (
    LIKE etlantic.evidence,
    profile  text COLLATE "C" NOT NULL,
    revision integer NOT NULL,
    policy   jsonb NOT NULL
);
CREATE UNIQUE INDEX policy_log_revision ON etlantic.policy_log (profile, revision);
CALL etlantic.adopt_table('policy_log', $$(SELECT etlantic.holds('read', '*'))$$);

CREATE TABLE etlantic.grant_log (
    LIKE etlantic.evidence,
    grantee  etlantic.role NOT NULL,
    "right"  text NOT NULL,
    subjects text NOT NULL,
    granted  boolean NOT NULL
);
CALL etlantic.adopt_table('grant_log', $$
    etlantic.acts_as(grantee) OR etlantic.holds('admin', subjects)
    OR (SELECT etlantic.holds('read', '*'))$$);

CREATE TABLE etlantic.audit_log (
    LIKE etlantic.evidence,
    event   text NOT NULL,
    subject text COLLATE "C",
    version integer,
    request text,
    detail  jsonb
);
CREATE INDEX audit_log_subject ON etlantic.audit_log (subject);
CALL etlantic.adopt_table('audit_log', $$
    (SELECT etlantic.holds('read', '*')) OR (subject IS NULL AND etlantic.acts_as(actor_role))
    OR etlantic.readable_at(subject, version, recorded_at)$$);
