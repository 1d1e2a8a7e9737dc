-- The tables of origins, imported history and the feed.

-- This database's name and secret, and those of the origins that it imports.
CREATE TABLE etlantic.origin_keys (
    own      boolean,
    origin   text COLLATE "C",
    added_at timestamptz NOT NULL,
    secret   etlantic.secret NOT NULL,
    PRIMARY KEY (own, origin)
);
CALL etlantic.adopt_table('origin_keys', $$etlantic.holds('read', 'origin://' || origin)$$);

-- How far each origin's history reaches here.  Its latest row counts.
CREATE TABLE etlantic.import_log (
    LIKE etlantic.evidence,
    origin     text COLLATE "C" NOT NULL,
    "position" text NOT NULL,
    rows       bigint NOT NULL
);
CREATE INDEX import_log_origin ON etlantic.import_log (origin, id);
CALL etlantic.adopt_table('import_log', $$
    (SELECT etlantic.holds('read', '*')) OR etlantic.holds('read', 'origin://' || origin)$$);

-- An EtlImportedRow of src/store/imported.h.
CREATE TABLE etlantic.imported_rows (
    origin           text COLLATE "C",
    evidence         text COLLATE "C",
    id               bigint,
    chain            text COLLATE "C" NOT NULL,
    place            bigint NOT NULL,
    subject          text COLLATE "C",
    version          integer,
    starts_subject   boolean NOT NULL,
    after_checkpoint boolean NOT NULL,
    verified         boolean NOT NULL,
    previous         bytea,
    signature        bytea NOT NULL,
    attestation      bytea NOT NULL,
    digest           bytea,
    content          jsonb NOT NULL,
    PRIMARY KEY (origin, evidence, id)
);
CREATE INDEX imported_rows_chain ON etlantic.imported_rows (origin, chain, place);
CREATE INDEX imported_rows_version ON etlantic.imported_rows (subject, evidence, origin, version, id);
CREATE INDEX imported_rows_subjects ON etlantic.imported_rows (subject, origin) WHERE starts_subject;
CALL etlantic.adopt_table('imported_rows', $$
    (SELECT etlantic.holds('read', '*')) OR etlantic.holds('read', 'origin://' || origin)$$);

CREATE TABLE etlantic.imported_shapes (LIKE etlantic.shapes);
CREATE INDEX imported_shapes_digest ON etlantic.imported_shapes (digest);
CALL etlantic.adopt_table('imported_shapes', 'digest IN (SELECT digest FROM etlantic.imported_rows)');

-- Encrypted bundles.  A subscription's first copy reads them as a role that may replicate.
CREATE TABLE etlantic.feed (
    origin     text COLLATE "C" NOT NULL,
    sequence   bigint NOT NULL,
    written_at timestamptz NOT NULL,
    "position" text NOT NULL,
    bundle     bytea NOT NULL
);
CREATE INDEX feed_sequence ON etlantic.feed (sequence);
CALL etlantic.adopt_table('feed', $$
    (SELECT etlantic.holds('read', '*'))
    OR (SELECT rolreplication FROM pg_roles WHERE rolname = current_user)$$);
CREATE TRIGGER deliver BEFORE INSERT ON etlantic.feed
    FOR EACH ROW EXECUTE FUNCTION etlantic.feed_receive();
ALTER TABLE etlantic.feed ENABLE REPLICA TRIGGER deliver;

-- Bundles of other databases' feeds that could not be imported.
CREATE TABLE etlantic.inbox (
    origin      text COLLATE "C" NOT NULL,
    sequence    bigint NOT NULL,
    received_at timestamptz NOT NULL,
    code        text NOT NULL,
    problem     text NOT NULL,
    bundle      bytea NOT NULL
);
CREATE INDEX inbox_origin ON etlantic.inbox (origin, sequence);
CALL etlantic.adopt_table('inbox', $$etlantic.holds('read', 'origin://' || origin)$$);
