-- Submitted releases, and how far their approvals are used: see src/store/releases.h.

-- One row for each step.  The rows of one submission have the same time.
CREATE TABLE etlantic.release_log (
    LIKE etlantic.evidence,
    request   text COLLATE "C" NOT NULL,
    step      integer NOT NULL,
    subject   text COLLATE "C" NOT NULL,
    before    text COLLATE "C" NOT NULL, -- a digest; all zeros while the subject is absent
    after     text COLLATE "C" NOT NULL,
    changes   bytea NOT NULL,
    consumers text[] NOT NULL
);
CREATE INDEX release_log_request ON etlantic.release_log (request, id);
CREATE INDEX release_log_start ON etlantic.release_log (subject, before);
CALL etlantic.adopt_table('release_log', $$
    etlantic.acts_as(actor_role) OR etlantic.readable_at(subject, NULL, recorded_at)$$);

-- The subject's steps up to this one can no longer pass on the approval.
CREATE TABLE etlantic.release_use_log (
    LIKE etlantic.evidence,
    approval bigint NOT NULL,
    subject  text COLLATE "C" NOT NULL,
    step     integer NOT NULL
);
CREATE INDEX release_use_log_approval ON etlantic.release_use_log (approval);
CALL etlantic.adopt_table('release_use_log', $$
    etlantic.acts_as(actor_role) OR etlantic.readable_at(subject, NULL, recorded_at)$$);

-- Whoever sees a release also sees its approvals.
CREATE OR REPLACE FUNCTION etlantic.concerns_caller(approval bigint, request text) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE COST 1000
    SET enable_seqscan = off SET enable_bitmapscan = off
    RETURN EXISTS (SELECT FROM etlantic.refusal_log r WHERE r.request = $2)
        OR EXISTS (SELECT FROM etlantic.release_log r WHERE r.request = $2)
        OR EXISTS (SELECT FROM etlantic.version_log v WHERE v.approval = $1);
