-- The tables of contracts and adapters.

-- A document is kept once, however many subjects it binds, and shown to those who may read all of
-- them.  Without a list, it may tell of any subject.
CREATE TABLE etlantic.contract_document_log (
    LIKE etlantic.evidence,
    subjects text[],
    document bytea NOT NULL -- UTF-8
);

CREATE TABLE etlantic.contract_log (
    LIKE etlantic.evidence,
    subject       text COLLATE "C" NOT NULL,
    revision      integer NOT NULL,
    document      bigint NOT NULL,
    retired       boolean NOT NULL,
    format        text NOT NULL,
    object        text,
    version       text,
    document_hash bytea NOT NULL,
    fingerprint   bytea NOT NULL,
    promise       bytea NOT NULL -- the parsed schema, so that a commit parses nothing
);
CREATE UNIQUE INDEX contract_log_revision ON etlantic.contract_log (subject, revision);
CALL etlantic.adopt_table('contract_log', 'etlantic.held_at(subject, recorded_at, retired)');
CALL etlantic.adopt_table('contract_document_log', $$
    (SELECT etlantic.holds('read', '*')) OR etlantic.acts_as(actor_role)
    OR (EXISTS (SELECT FROM etlantic.contract_log c
                WHERE c.subject = ANY (subjects) AND c.document = contract_document_log.id)
        AND (SELECT bool_and(etlantic.held_at(subject, recorded_at)) FROM unnest(subjects) AS subject))$$);

CREATE TABLE etlantic.adapter_log (
    LIKE etlantic.evidence,
    subject  text COLLATE "C" NOT NULL,
    adapter  text COLLATE "C" NOT NULL,
    since    integer NOT NULL, -- the subject's latest version then
    presents text,             -- this and the next are NULL for a removal
    shape    bytea
);
CREATE INDEX adapter_log_subject ON etlantic.adapter_log (subject, id);
CALL etlantic.adopt_table('adapter_log', 'etlantic.held(subject, since)');
