-- Versions and their decisions, and what people did about them.

-- Each version is chained to the one before it of the same subject.
CREATE TABLE etlantic.version_log (
    LIKE etlantic.evidence,
    subject         text COLLATE "C" NOT NULL,
    version         integer NOT NULL,
    lsn             pg_lsn NOT NULL,
    since           integer NOT NULL, -- the version at which the subject last appeared
    predecessor     integer,          -- the version with which another role's table last went
    open_from       integer,          -- no earlier version was open
    gated_from      integer,          -- no earlier version closed the gate
    policy_revision integer NOT NULL,
    starts_tenure   boolean NOT NULL, -- the subject appeared, or has another owner
    owner           etlantic.role NOT NULL,
    application     text,
    mode            text NOT NULL,
    environment     text NOT NULL,
    context         jsonb,
    link            text,             -- the other name, after a rename
    prior           bytea,            -- the fingerprint that the changes start from
    fingerprint     bytea,            -- this and the next three are NULL while it is absent
    digest          bytea,
    provenance      bytea,
    identity        bytea,
    changes         bytea,
    impact          text,
    state           text NOT NULL,    -- until a review says otherwise
    action          text NOT NULL,
    profile         text NOT NULL,
    rule            text,
    reason          text,
    request         text,
    approval        bigint,
    grace_until     timestamptz,
    deferred_action text
);
CREATE UNIQUE INDEX version_log_chain ON etlantic.version_log (subject, version);
CREATE INDEX version_log_tenures ON etlantic.version_log (subject) WHERE starts_tenure;
CREATE INDEX version_log_approval ON etlantic.version_log (approval) WHERE approval IS NOT NULL;
CALL etlantic.adopt_table('version_log', 'etlantic.readable(subject, version, owner)');

-- A digest is the hash of its content, and versions sign it.  The index is not unique, so that two
-- transactions that store the same shape do not wait for each other.
CREATE TABLE etlantic.shapes (
    digest  bytea NOT NULL,
    content bytea NOT NULL
);
CREATE INDEX shapes_digest ON etlantic.shapes (digest);
CALL etlantic.adopt_table('shapes', 'digest IN (SELECT digest FROM etlantic.version_log)');

CREATE TABLE etlantic.review_log (
    LIKE etlantic.evidence,
    subject      text COLLATE "C" NOT NULL,
    version      integer NOT NULL,
    confirmed_by integer,          -- the version that returned to the baseline
    reopens      boolean NOT NULL,
    state        text NOT NULL,
    action       text NOT NULL,
    note         text,
    link         text
);
CREATE INDEX review_log_version ON etlantic.review_log (subject, version, id);
CREATE INDEX review_log_reopened ON etlantic.review_log (subject, version) WHERE reopens;
CALL etlantic.adopt_table('review_log', 'etlantic.readable(subject, version)');

-- An emergency window has an empty request, a grantee and a pattern.
CREATE TABLE etlantic.approval_log (
    LIKE etlantic.evidence,
    request         text COLLATE "C" NOT NULL,
    expires_at      timestamptz NOT NULL,
    database        bigint NOT NULL,
    profile         text NOT NULL,
    policy_revision integer NOT NULL,
    risks           text[],
    consumers       text[], -- as the refusal listed them; NULL if there was none here
    grantee         etlantic.role,
    subjects        text,
    note            text
);
CREATE INDEX approval_log_request ON etlantic.approval_log (request, expires_at);

CREATE TABLE etlantic.approval_use_log (
    LIKE etlantic.evidence,
    approval bigint NOT NULL,
    revoked  boolean NOT NULL
);
CREATE INDEX approval_use_log_approval ON etlantic.approval_use_log (approval);
CALL etlantic.adopt_table('approval_use_log', $$
    EXISTS (SELECT FROM etlantic.approval_log a WHERE a.id = approval)$$);

-- One row for each subject of a refused transaction.
CREATE TABLE etlantic.refusal_log (
    LIKE etlantic.evidence,
    request         text COLLATE "C" NOT NULL,
    subject         text COLLATE "C" NOT NULL,
    application     text,
    environment     text NOT NULL,
    action          text NOT NULL,
    profile         text NOT NULL,
    policy_revision integer NOT NULL,
    rule            text NOT NULL,
    impact          text NOT NULL,
    prior           bytea,
    fingerprint     bytea,
    changes         bytea NOT NULL,
    blockers        text[] NOT NULL,
    consumers       text[] NOT NULL -- with a pseudonym for each that takes further rights to see
);
CREATE INDEX refusal_log_request ON etlantic.refusal_log (request, id);
CREATE INDEX refusal_log_subject ON etlantic.refusal_log (subject);
CALL etlantic.adopt_table('refusal_log', $$
    etlantic.acts_as(actor_role) OR etlantic.readable_at(subject, NULL, recorded_at)$$);

-- The names behind a refusal's pseudonyms, for those who may also read these other subjects.
CREATE TABLE etlantic.refusal_name_log (
    LIKE etlantic.evidence,
    refusal   bigint NOT NULL,
    guards    text[] NOT NULL,
    consumers text[] NOT NULL
);
CREATE INDEX refusal_name_log_refusal ON etlantic.refusal_name_log (refusal);
CALL etlantic.adopt_table('refusal_name_log', $$
    (SELECT etlantic.holds('read', '*'))
    OR (EXISTS (SELECT FROM etlantic.refusal_log r WHERE r.id = refusal)
        AND (SELECT bool_and(etlantic.readable(guard)) FROM unnest(guards) AS guard))$$);

-- Whether the caller sees a refusal or a version that an approval concerns.  As part of a policy's
-- own plan, these would read both tables whole, and their estimate would set off JIT compilation.
CREATE FUNCTION etlantic.concerns_caller(approval bigint, request text) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE COST 1000
    SET enable_seqscan = off SET enable_bitmapscan = off
    RETURN EXISTS (SELECT FROM etlantic.refusal_log r WHERE r.request = $2)
        OR EXISTS (SELECT FROM etlantic.version_log v WHERE v.approval = $1);

CALL etlantic.adopt_table('approval_log', $$
    (SELECT etlantic.holds('read', '*')) OR etlantic.acts_as(actor_role)
    OR etlantic.acts_as(grantee) OR etlantic.holds('read', subjects)
    OR etlantic.concerns_caller(id, request)$$);

-- A pipeline's run is blocked for as long as one of these versions is open.
CREATE TABLE etlantic.run_block_log (
    LIKE etlantic.evidence,
    run     text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    version integer NOT NULL
);
CREATE INDEX run_block_log_run ON etlantic.run_block_log (run);
CALL etlantic.adopt_table('run_block_log', 'etlantic.readable(subject, version)');

-- Written under the capture lock, so ids rise in the order of commits.
CREATE TABLE etlantic.notification_log (
    LIKE etlantic.evidence,
    event           text NOT NULL,
    subject         text COLLATE "C" NOT NULL,
    version         integer,
    environment     text NOT NULL,
    profile         text NOT NULL,
    policy_revision integer NOT NULL,
    action          text,
    impact          text,
    request         text,
    message         text NOT NULL,
    once            bytea NOT NULL
);
CREATE INDEX notification_log_once ON etlantic.notification_log (once);
CREATE INDEX notification_log_subject ON etlantic.notification_log (subject);
CALL etlantic.adopt_table('notification_log', 'etlantic.readable_at(subject, version, recorded_at)');

-- The rest is work in hand, and not evidence.

-- What the next capture has to look at: a subject, or all that depends on an object.  With
-- neither, everything.  It may instead carry a notification of a prepared transaction.
CREATE TABLE etlantic.markers (
    recorded_at  timestamptz NOT NULL,
    actor        etlantic.role NOT NULL,
    actor_role   etlantic.role NOT NULL,
    application  text,
    subject      text COLLATE "C",
    class        oid,
    object       oid,
    approval     bigint,
    failure      text, -- only the monitor and the gate try these again
    notification bytea
);
CALL etlantic.adopt_table('markers', $$
    (SELECT etlantic.holds('read', '*')) OR etlantic.readable(subject)$$);

-- What prepared transactions were judged to record, until the next capture chains it.
CREATE TABLE etlantic.prepared_versions (LIKE etlantic.version_log);
ALTER TABLE etlantic.prepared_versions ALTER id DROP NOT NULL;
CALL etlantic.adopt_table('prepared_versions', 'etlantic.readable(subject, version, owner)');

CREATE TABLE etlantic.former_partitions (subject text COLLATE "C" NOT NULL);
CREATE INDEX former_partitions_subject ON etlantic.former_partitions (subject);
CALL etlantic.adopt_table('former_partitions', 'etlantic.readable(subject)');
