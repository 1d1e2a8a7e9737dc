-- The partitions of a table's versions: see src/store/partitions.h.

-- A row has a partition as it is from this version on.  With an empty name, it says that no row of
-- an earlier version counts any longer.
CREATE TABLE etlantic.partition_log (
    LIKE etlantic.evidence,
    subject text COLLATE "C" NOT NULL, -- the root
    version integer NOT NULL,
    name    text COLLATE "C" NOT NULL,
    content bytea                      -- NULL once the partition is gone
);
CREATE INDEX partition_log_name ON etlantic.partition_log (subject, name, version);
CALL etlantic.adopt_table('partition_log', 'etlantic.readable(subject, version)');

-- The rows that a pending version will add.
ALTER TABLE etlantic.prepared_versions ADD partitions bytea;
