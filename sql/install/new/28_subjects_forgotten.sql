-- Checkpoints for forgotten subjects.

-- A checkpoint that took all that was left of its subject has the time of the last version.  One
-- with the version 0 stands for consecutive rows of a lane of another table, up to "pruned_id".
ALTER TABLE etlantic.checkpoint_log
    ADD absent_since timestamptz,
    ADD pruned_table text COLLATE "C",
    ADD pruned_lane  integer,
    ADD pruned_id    bigint;
CREATE INDEX checkpoint_log_rows ON etlantic.checkpoint_log (pruned_table, pruned_lane, pruned_id)
    WHERE pruned_table IS NOT NULL;
