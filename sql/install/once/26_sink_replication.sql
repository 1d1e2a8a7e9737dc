-- The tables in which a source keeps what it publishes.

-- At a source.

CREATE TABLE etlantic.sink_publications (
    name    text COLLATE "C" NOT NULL,
    include text[] NOT NULL,
    exclude text[] NOT NULL,
    max_wal bigint NOT NULL
);
CREATE INDEX sink_publications_name ON etlantic.sink_publications (name);

-- Each table's latest announcement.  The catalogs show everyone as much.
CREATE TABLE etlantic.published_tables (
    publication text COLLATE "C" NOT NULL,
    subject     text COLLATE "C" NOT NULL,
    relation    oid,
    number      integer NOT NULL,
    missed      integer NOT NULL, -- the last number that no statement announced
    obstacle    text,
    content     bytea NOT NULL
);
CREATE INDEX published_tables_subject ON etlantic.published_tables (publication, subject);
CREATE INDEX published_tables_relation ON etlantic.published_tables (relation);
CALL etlantic.adopt_table('sink_publications', 'true');
CALL etlantic.adopt_table('published_tables', 'true');

CREATE TABLE etlantic.published_partitions (
    publication text COLLATE "C" NOT NULL,
    subject     text COLLATE "C" NOT NULL,
    relation    oid NOT NULL
);
CREATE INDEX published_partitions_subject
    ON etlantic.published_partitions (publication, subject, relation);
CREATE INDEX published_partitions_relation ON etlantic.published_partitions (relation);
CALL etlantic.adopt_table('published_partitions', 'true');

-- How far each destination has said that it got.
CREATE TABLE etlantic.slot_receipts (
    slot    text NOT NULL,
    applied bigint NOT NULL
);
CALL etlantic.adopt_table('slot_receipts', 'true');

-- A destination reads these with row security off, so that it never copies part of a table.
ALTER TABLE etlantic.sink_publications DISABLE ROW LEVEL SECURITY;
ALTER TABLE etlantic.published_tables DISABLE ROW LEVEL SECURITY;
ALTER TABLE etlantic.published_partitions DISABLE ROW LEVEL SECURITY;
ALTER TABLE etlantic.slot_receipts DISABLE ROW LEVEL SECURITY;

-- Always empty: its rows exist only in the stream.
CREATE TABLE etlantic.announcements (
    publication text COLLATE "C" NOT NULL,
    barrier     bigint,
    content     bytea
);
CREATE TRIGGER receive BEFORE INSERT ON etlantic.announcements
    FOR EACH ROW EXECUTE FUNCTION etlantic.receive_announcement();
ALTER TABLE etlantic.announcements ENABLE ALWAYS TRIGGER receive, REPLICA IDENTITY NOTHING;
