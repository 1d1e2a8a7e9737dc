-- Partitions are parts of their root.  After each step the monitor compares all of them.
\set ECHO none
\i test/sql/capture.sql
CREATE ROLE regress_viewer;
CREATE SCHEMA attic;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
-- A subject is not new to any role but the one that made it.
CREATE ROLE regress_founder SUPERUSER;
SET ROLE regress_founder;
CREATE TABLE tick (id int NOT NULL, day date NOT NULL, note text DEFAULT 'none') PARTITION BY RANGE (day);
RESET ROLE;
CREATE TABLE tick_20 PARTITION OF tick FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
:news

-- They come at every level, and in any schema.  What PUBLIC gets beyond the root is reported.
CREATE TABLE tick_21 PARTITION OF tick FOR VALUES FROM ('2021-01-01') TO ('2022-01-01');
CREATE TABLE attic.tick_22 PARTITION OF tick FOR VALUES FROM ('2022-01-01') TO ('2023-01-01') PARTITION BY HASH (id);
CREATE TABLE tick_22a PARTITION OF attic.tick_22 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
BEGIN; CREATE TABLE tick_rest PARTITION OF tick DEFAULT; GRANT SELECT ON tick_rest TO PUBLIC; COMMIT;
:news

-- What a partition has of its own changes as it does for a table.
GRANT SELECT ON tick_20 TO PUBLIC;
GRANT UPDATE (note) ON tick_22a TO regress_viewer;
ALTER TABLE tick_21 ENABLE ROW LEVEL SECURITY, SET (fillfactor = 70), ALTER note SET NOT NULL, ALTER note DROP DEFAULT;
ALTER TABLE tick_21 DISABLE ROW LEVEL SECURITY;
ALTER TABLE tick_21 ADD CONSTRAINT short CHECK (length(note) < 9), ADD PRIMARY KEY (id, day);
CREATE TRIGGER own BEFORE INSERT ON tick_20 FOR EACH ROW EXECUTE FUNCTION stamp();
COMMENT ON TABLE tick_rest IS 'all the rest';
ALTER TABLE attic.tick_22 RENAME TO tick_2022;
:news

-- What partitions inherit is one change of the root, and adds no row for those that have nothing more.
SELECT count(*) AS stored FROM etlantic.partition_log \gset
ALTER TABLE tick ADD size serial, ADD tag text DEFAULT 'x';
CREATE INDEX ON tick (tag) WITH (fillfactor = 60);
CREATE TRIGGER every BEFORE INSERT ON tick FOR EACH ROW EXECUTE FUNCTION stamp();
ALTER TABLE tick ADD CHECK (id > 0);
ALTER TABLE tick ALTER tag SET DEFAULT 'y', ALTER tag SET STORAGE MAIN;
GRANT SELECT ON tick TO regress_viewer;
:news
SELECT count(*) - :stored FROM etlantic.partition_log;

-- The root takes over, renames or drops what a partition had of its own.
ALTER TABLE tick ADD PRIMARY KEY (id, day);
ALTER TABLE tick ALTER note SET NOT NULL;
ALTER TABLE tick RENAME note TO remark;
ALTER TABLE tick DROP remark;
:news
CREATE UNIQUE INDEX by_size ON ONLY tick (size, day, id);
CREATE UNIQUE INDEX mine ON tick_20 (size, day, id);
ALTER INDEX by_size ATTACH PARTITION mine;
DROP INDEX by_size;
ALTER TABLE ONLY tick ALTER tag DROP DEFAULT;
ALTER TABLE tick_20 DISABLE TRIGGER every;
:news

-- Every version has its partitions, and so has a snapshot file.
SELECT jsonb_path_query_array(etl_schema('tick@' || n)::text::jsonb, '$.partitions[*].name') FROM generate_series(1, 5, 2) n;
SELECT etl_schema('tick@latest')::text::jsonb -> 'partitions' = etl_schema_inspect('tick')::text::jsonb -> 'partitions';
SELECT etl_schema_inspect('tick')::text::schema_observation::text = etl_schema_inspect('tick')::text;
SELECT kind, after FROM etl_changes(etl_schema_diff('tick@1', 'tick@2'));
SELECT count(DISTINCT fingerprint) FROM etlantic.history WHERE subject = 'public.tick' AND version <= 12;
CREATE TABLE harness.files AS SELECT * FROM etl_schema_snapshot('{public.tick}');
REVOKE SELECT ON tick_rest FROM PUBLIC;
SELECT c.kind, c.path FROM harness.files, etl_schema_compare(ARRAY[file], ARRAY[convert_to(document, 'UTF8')], '{public.tick}') c;
SELECT jsonb_set(etl_schema('tick@2')::text::jsonb, '{partitions,0,parent}', '"tick_20"')::text::schema_observation;
:given

-- A removal is classed by the partition's place in time, and by its rows.
CREATE TABLE log (day date NOT NULL) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE log_%s PARTITION OF log FOR VALUES FROM (%L) TO (%L)', y, make_date(y, 1, 1), make_date(y + 1, 1, 1))
FROM unnest('{2010,2011,2012,2013,2014,2015,2016,2017,2018,2019,2990}'::int[]) y \gexec
INSERT INTO log SELECT make_date(y, 6, 1) FROM generate_series(2010, 2019) y UNION SELECT '2990-06-01';
DELETE FROM log_2015;
:given
DROP TABLE log_2010, log_2011;
ALTER TABLE log DETACH PARTITION log_2012 CONCURRENTLY;
DROP TABLE log_2015;
DROP TABLE log_2016;
ALTER TABLE log DETACH PARTITION log_2017;
BEGIN; ALTER TABLE log_2013 RENAME TO log_first; DROP TABLE log_2014; COMMIT;
BEGIN; DROP TABLE log_2018; CREATE TABLE log_2018 PARTITION OF log FOR VALUES FROM ('2018-01-01') TO ('2019-01-01'); COMMIT;
:news

-- One that expired can be dropped freely, unless something else was done to it.
ALTER TABLE log DETACH PARTITION log_first;
ALTER TABLE log_first ADD kept boolean;
DROP TABLE log_2012, log_2017, log_first;
DROP TABLE log_2018, log_2019, log_2990;
:news

-- A partition takes its own partitions along.
INSERT INTO tick (id, day) VALUES (1, '2022-06-01');
ALTER TABLE tick DETACH PARTITION attic.tick_2022;
ALTER TABLE tick ATTACH PARTITION attic.tick_2022 FOR VALUES FROM ('2022-01-01') TO ('2023-01-01');
BEGIN; ALTER TABLE attic.tick_2022 DETACH PARTITION tick_22a; DROP TABLE tick_22a, attic.tick_2022; COMMIT;
:news

-- A renamed root starts with all its partitions, and one that takes its name is compared with them.
ALTER TABLE tick RENAME TO tock;
SELECT jsonb_path_query_array(etl_schema('tock@1')::text::jsonb, '$.partitions[*].name');
CREATE TABLE log_1 PARTITION OF log DEFAULT;
-- PostgreSQL 18 keeps the name of a NOT NULL, so both tables use the same one.
CREATE TABLE next (day date CONSTRAINT log_day_not_null NOT NULL) PARTITION BY RANGE (day);
CREATE TABLE next_1 PARTITION OF next DEFAULT;
:given
BEGIN; ALTER TABLE log RENAME TO last; ALTER TABLE next RENAME TO log; COMMIT;
:news

-- What capture did not see is the monitor's to find.
ALTER EVENT TRIGGER etlantic_start DISABLE;
ALTER EVENT TRIGGER etlantic_end DISABLE;
DROP TABLE tick_21;
GRANT INSERT ON tick_20 TO PUBLIC;
SELECT subject, kind, path, risks FROM etl_schema_monitor();
SELECT count(*) FROM etl_schema_monitor();
SELECT count(*) FROM etl_history_verify();

DROP OWNED BY regress_viewer, regress_founder;
DROP ROLE regress_viewer, regress_founder;
