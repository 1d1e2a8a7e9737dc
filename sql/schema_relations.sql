-- What a table or view has besides its columns and constraints, and how changes to it are reported.
\set ECHO none
\i test/sql/properties.sql
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TABLE log (note text);

-- A plain table has only its owner.
CREATE TABLE barge (id int PRIMARY KEY, name text, "order" int);
SELECT harness.properties('barge');
:given

-- Triggers.  Their arguments are in no summary.
CREATE TRIGGER audit AFTER INSERT OR UPDATE OF name, "order" ON barge FOR EACH ROW
    WHEN (new.id > 0 AND new.tableoid <> 0) EXECUTE FUNCTION keep('s3cret', 'it''s');
CREATE TRIGGER bulk AFTER UPDATE ON barge REFERENCING OLD TABLE AS was NEW TABLE AS "is"
    EXECUTE FUNCTION keep();
CREATE CONSTRAINT TRIGGER late AFTER DELETE ON barge FROM log INITIALLY DEFERRED FOR EACH ROW
    EXECUTE FUNCTION keep();
:news
ALTER TABLE barge DISABLE TRIGGER audit;
ALTER TRIGGER bulk ON barge RENAME TO whole;
ALTER TRIGGER whole ON barge DEPENDS ON EXTENSION plpgsql;
COMMENT ON TRIGGER whole ON barge IS 'All rows';
CREATE OR REPLACE TRIGGER audit BEFORE UPDATE OF name ON barge FOR EACH ROW
    WHEN (old.* IS DISTINCT FROM new.*) EXECUTE FUNCTION keep('other');
:news

-- Rules.
CREATE RULE noted AS ON UPDATE TO barge DO (NOTIFY barges; NOTIFY boats);
CREATE OR REPLACE RULE noted AS ON UPDATE TO barge WHERE old.name <> new.name DO INSTEAD NOTHING;
ALTER TABLE barge ENABLE REPLICA RULE noted;
CREATE RULE logged AS ON INSERT TO barge DO INSERT INTO log VALUES (new.name);
:news

-- Statistics and storage are informational.
CREATE STATISTICS pairs (mcv, ndistinct) ON id, name, (id + "order") FROM barge;
ALTER STATISTICS pairs SET STATISTICS 0;
ALTER TABLE barge SET (fillfactor = 70, toast.autovacuum_enabled = off);
ALTER TABLE barge ALTER name SET STORAGE external, ALTER name SET COMPRESSION pglz,
    ALTER id SET STATISTICS 0, ALTER id SET (n_distinct = -1);
:news

-- A rename is one change, whatever mentions the name.
ALTER TABLE barge RENAME name TO title;
:news
ALTER FUNCTION keep RENAME TO retain;
ALTER TABLE log RENAME TO journal;
SELECT DISTINCT c.kind FROM etlantic.history h JOIN etlantic.changes c USING (subject, version)
WHERE h.id > (SELECT id FROM harness.seen) AND subject = 'public.barge';
:given

-- The text is the same in every session.
CREATE TABLE harness.plainly AS SELECT harness.properties('barge');
SET quote_all_identifiers = on;
SET search_path = harness;
SELECT properties('public.barge') EXCEPT TABLE plainly;
RESET quote_all_identifiers;
RESET search_path;

-- Indexes and constraints.  A new one is one change, whatever its options.
CREATE TABLE dock (id int PRIMARY KEY, code text NOT NULL, words tsvector, CONSTRAINT few CHECK (id < 9));
:given
CREATE UNIQUE INDEX by_code ON dock (code) WITH (fillfactor = 50);
CREATE INDEX by_words ON dock USING gist (words tsvector_ops (siglen = 100));
CREATE INDEX by_length ON dock (length(code));
:news
ALTER INDEX by_code SET (fillfactor = 60);
ALTER INDEX by_code RENAME TO code_key;
ALTER INDEX by_length ALTER 1 SET STATISTICS 7;
ALTER TABLE dock CLUSTER ON dock_pkey;
ALTER TABLE dock REPLICA IDENTITY USING INDEX code_key;
ALTER TABLE dock ADD UNIQUE USING INDEX code_key;
COMMENT ON INDEX by_words IS 'Search';
COMMENT ON CONSTRAINT few ON dock IS 'Small';
ALTER TABLE dock DROP CONSTRAINT few, ADD CONSTRAINT few CHECK (id < 9) NO INHERIT;
:news
SELECT harness.properties('dock');

-- Sequences come and go with their columns.
ALTER TABLE dock ADD a serial, ADD b bigint GENERATED ALWAYS AS IDENTITY (INCREMENT -2);
:news
ALTER TABLE dock ALTER b SET MINVALUE -50 SET CYCLE;
ALTER SEQUENCE dock_a_seq CACHE 5;
ALTER SEQUENCE dock_a_seq RESTART 100;
ALTER SEQUENCE dock_a_seq RENAME TO counter;
:news
SELECT p FROM harness.properties('dock') p WHERE p LIKE '  owned%';
ALTER TABLE dock DROP a, ALTER b DROP IDENTITY;
:news

-- Parents, in their order, and what comes only from them.
CREATE TABLE hull (id int CHECK (id > 0));
CREATE TABLE sail (area int);
CREATE TABLE yacht (area int) INHERITS (sail, hull);
SELECT harness.properties('yacht');
:given
ALTER TABLE hull ADD beam int;
ALTER TABLE yacht NO INHERIT hull;
:news
CREATE TYPE rig AS (area int);
:given
ALTER TABLE sail OF rig;
:news

-- An operator class that is another type's default, and collations that an index's text lacks.
CREATE TABLE berth (n int, code varchar(9), name text COLLATE "C", tags text[]) PARTITION BY RANGE (n oid_ops);
CREATE INDEX usual ON berth (n, code, name, tags, lower(code));
CREATE INDEX unusual ON berth (n oid_ops, code bpchar_ops, name COLLATE "default", tags COLLATE "C", (n + 1) oid_ops);
SELECT harness.properties('berth');

-- A partition key's collation, and an index that a partition lacks.
CREATE TABLE lane (name text) PARTITION BY RANGE (name COLLATE "C" text_pattern_ops);
CREATE TABLE lane_a PARTITION OF lane FOR VALUES FROM ('a') TO ('b');
CREATE TRIGGER each BEFORE INSERT ON lane FOR EACH ROW EXECUTE FUNCTION retain();
CREATE INDEX by_name ON ONLY lane (name);
SELECT harness.properties('lane');
SELECT harness.properties('lane_a');
ALTER TABLE lane_a DISABLE TRIGGER each;
SELECT harness.properties('lane_a');

-- Foreign tables and materialized views.
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE abroad (id int OPTIONS (column_name 'key')) SERVER far OPTIONS (token 's3cret', "user" 'me');
CREATE MATERIALIZED VIEW kept WITH (fillfactor = 80) AS SELECT id FROM dock;
ALTER MATERIALIZED VIEW kept DEPENDS ON EXTENSION plpgsql;
SELECT harness.properties('abroad');
SELECT harness.properties('kept');
:given
ALTER FOREIGN TABLE abroad OPTIONS (SET token 'other');
:news

-- A refusal shows no secret.
SELECT FROM etl_policy_set('strict', '{"default": "block_step"}');
SELECT count(*) FROM etl_watch(profile => 'strict', exclude => '{harness.*}');
\set VERBOSITY default
\set SHOW_CONTEXT never
ALTER FOREIGN TABLE abroad OPTIONS (SET token 's3cret');
CREATE TRIGGER hook AFTER INSERT ON journal EXECUTE FUNCTION retain('s3cret');
