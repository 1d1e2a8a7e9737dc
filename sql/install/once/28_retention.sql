-- The table that accounts for pruned versions.

-- "remnants" has the id, lane and signature of each pruned version.
CREATE TABLE etlantic.checkpoint_log (
    LIKE etlantic.evidence,
    subject       text COLLATE "C" NOT NULL,
    first_version integer NOT NULL,
    last_version  integer NOT NULL,
    remnants      bytea NOT NULL
);
CREATE INDEX checkpoint_log_subject ON etlantic.checkpoint_log (subject, last_version);
CALL etlantic.adopt_table('checkpoint_log', 'etlantic.held(subject, first_version)');
