-- The replicated sinks whose rows may differ from their source's: see src/store/unverified_sinks.h.

CREATE TABLE etlantic.unverified_sinks (
    sink         text COLLATE "C" NOT NULL,
    writer       bigint NOT NULL,
    finding      text,
    has_own_rows boolean NOT NULL
);
CREATE INDEX unverified_sinks_writer ON etlantic.unverified_sinks (sink, writer);
CALL etlantic.adopt_table('unverified_sinks', $$(SELECT etlantic.holds('read', '*'))$$);
