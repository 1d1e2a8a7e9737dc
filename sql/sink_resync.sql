\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
RESET client_min_messages;
\set ECHO all

CREATE ROLE warehouse;
CREATE ROLE reader;
CREATE ROLE analyst;
GRANT ALL ON SCHEMA dw TO warehouse, analyst;
GRANT USAGE ON SCHEMA dw TO reader;
CREATE PROCEDURE t.rekey(source regclass, key text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %1$s_pkey, ADD PRIMARY KEY (%s)', source, key);
    COMMIT;
    CALL etl_sink_sync();
END $$;

-- The new table keeps a policy that names it, each setting, and each comment.
CREATE TABLE k (id int PRIMARY KEY, junk int, region text NOT NULL, name text);
INSERT INTO k VALUES (1, 0, 'eu', 'one'), (2, 0, 'us', 'two');
SELECT etl_sink_add('k', 'dw.k');
INSERT INTO dw.k TABLE k;
ALTER TABLE k DROP junk;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.k'), drop_columns => true);
CREATE TABLE dw.regions (region text PRIMARY KEY, open boolean);
INSERT INTO dw.regions VALUES ('eu', true), ('us', false);
GRANT SELECT, REFERENCES ON dw.regions TO reader, warehouse;
CREATE POLICY open ON dw.k USING (EXISTS (SELECT FROM dw.regions r WHERE r.region = k.region AND r.open));
CREATE INDEX by_name ON dw.k (name);
CREATE UNIQUE INDEX by_region ON dw.k (region);
ALTER TABLE dw.k ENABLE ROW LEVEL SECURITY, ADD line bigint GENERATED ALWAYS AS IDENTITY,
    ADD CONSTRAINT known FOREIGN KEY (region) REFERENCES dw.regions,
    ALTER region SET STATISTICS 500, ALTER region SET (n_distinct = 2),
    CLUSTER ON by_region, REPLICA IDENTITY USING INDEX by_region, SET (toast.autovacuum_enabled = off);
CREATE TRIGGER quiet BEFORE UPDATE ON dw.k FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE RULE keep AS ON DELETE TO dw.k DO INSTEAD NOTHING;
ALTER TABLE dw.k DISABLE RULE keep;
COMMENT ON POLICY open ON dw.k IS 'policy';
COMMENT ON TRIGGER quiet ON dw.k IS 'trigger';
COMMENT ON CONSTRAINT known ON dw.k IS 'foreign key';
COMMENT ON RULE keep ON dw.k IS 'rule';
GRANT SELECT (id, name) ON dw.k TO reader;
ALTER TABLE k RENAME name TO label;
CALL t.rekey('k', 'id, region');
SELECT etl_sink_resync(t.pending('dw.k'));
INSERT INTO dw.k__etl_shadow (id, region, label) TABLE k;

-- What the sink gains meanwhile is carried over, or holds the swap up until the shadow has it too.
GRANT SELECT ON dw.k TO analyst;
ALTER TABLE dw.k ADD note text;
CREATE INDEX by_line ON dw.k (line);
SELECT etl_sink_swap('dw.k');
ALTER TABLE dw.k__etl_shadow ADD note text;
SELECT etl_sink_swap('dw.k');
CREATE INDEX ON dw.k__etl_shadow (line);
-- The shadow must have the sink's owner.
ALTER TABLE dw.k OWNER TO warehouse;
SELECT etl_sink_swap('dw.k');
ALTER TABLE dw.k__etl_shadow OWNER TO warehouse;
SELECT etl_sink_swap('dw.k');

SELECT id, label, line, pg_get_serial_sequence('dw.k', 'line') FROM dw.k ORDER BY id;
SELECT relowner::regrole, relreplident, (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid),
       has_table_privilege('analyst', oid, 'SELECT')
FROM pg_class c WHERE oid = 'dw.k'::regclass;
SELECT indexrelid::regclass, indisclustered, indisreplident FROM pg_index WHERE indrelid = 'dw.k'::regclass
ORDER BY indexrelid::regclass::text;
SELECT attstattarget, 'n_distinct=2' = ANY (attoptions) FROM pg_attribute WHERE attrelid = 'dw.k'::regclass AND attname = 'region';
SELECT ev_enabled FROM pg_rewrite WHERE ev_class = 'dw.k'::regclass;
SELECT pg_describe_object(classoid, objoid, objsubid), description FROM pg_description
WHERE description IN ('policy', 'trigger', 'foreign key', 'rule') ORDER BY 2;
SET ROLE reader;
SELECT id, label FROM dw.k;
RESET ROLE;

-- A security label is given again, which takes its provider.
INSERT INTO pg_seclabel VALUES ('dw.k'::regclass, 'pg_class'::regclass, 1, 'masking', 'hidden');
CALL t.rekey('k', 'id');
SELECT etl_sink_resync(t.pending('dw.k'));
DELETE FROM pg_seclabel WHERE provider = 'masking';

-- Labels that have moved are in their new order after the swap, under the type's old name.
CREATE TYPE tier AS ENUM ('high', 'low');
CREATE TABLE e (tier tier);
SELECT etl_sink_add('e', 'dw.e');
CREATE TYPE sorted AS ENUM ('low', 'high');
ALTER TABLE e ALTER tier TYPE sorted USING tier::text::sorted;
CALL etl_sink_sync();
SELECT etl_sink_resync(t.pending('dw.e'));
SELECT etl_sink_resync(t.pending('dw.e'));
SELECT etl_sink_swap('dw.e');
SELECT t.columns('dw.e'), enum_range(NULL::dw.e_tier), to_regtype('dw.e_tier_v1');

-- A shadow that is being filled is not thrown away without a decision.
CREATE TABLE a (id int PRIMARY KEY, x int NOT NULL, y int NOT NULL, z int NOT NULL);
INSERT INTO a VALUES (1, 1, 1, 1);
SELECT etl_sink_add('a', 'dw.a', '{"auto_resync": true}');
CALL t.rekey('a', 'x');
CALL t.rekey('a', 'y');
SELECT t.status('dw.a');
INSERT INTO dw.a__etl_shadow TABLE a;
BEGIN;
ALTER TABLE a ADD unwanted int, DROP z;
COMMIT;
ALTER TABLE dw.a__etl_shadow ALTER z DROP NOT NULL;
CALL etl_sink_sync();
SELECT etl_sink_reject(t.pending('dw.a'));
CALL t.rekey('a', 'x, y');
SELECT count(*), t.status('dw.a') FROM dw.a__etl_shadow;
-- A column that was rejected meanwhile stays out when the resync starts again.
SELECT etl_sink_resync(t.pending('dw.a'));
SELECT t.columns('dw.a__etl_shadow');

-- Another role's table does not become the shadow by taking its name, and is never dropped for it.
DROP TABLE dw.a__etl_shadow;
SET ROLE analyst;
CREATE TABLE dw.a__etl_shadow (id int, x int, y int);
RESET ROLE;
SELECT status, reason FROM etlantic.sinks WHERE sink = 'dw.a';
SELECT etl_sink_swap('dw.a');
SELECT etl_sink_resync(t.pending('dw.a')) AS shadow \gset
SELECT :'shadow', to_regclass('dw.a__etl_shadow');

-- Pointing a view at the new table runs its owner's code as that role alone.
GRANT SELECT ON dw.a TO analyst;
SET ROLE analyst;
CREATE FUNCTION dw.noisy(int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'analyst' THEN RAISE WARNING 'ran as %', current_user; END IF;
    RETURN true;
END $$;
CREATE DOMAIN dw.checked AS int CHECK (dw.noisy(VALUE));
CREATE VIEW dw.theirs AS SELECT id, '{1}'::dw.checked[] AS list FROM dw.a;
RESET ROLE;
CREATE VIEW dw.given AS SELECT id FROM dw.a;
ALTER VIEW dw.given OWNER TO reader;

-- A role that row security keeps from deleting every row cannot swap them away either.
ALTER TABLE dw.a ENABLE ROW LEVEL SECURITY;
GRANT INSERT, DELETE ON dw.a TO reader;
SET ROLE reader;
SELECT etl_sink_swap('dw.a', allow_empty => true);
RESET ROLE;
SELECT etl_sink_swap('dw.a');
SELECT count(*), t.status('dw.a') FROM dw.theirs;

SELECT count(*) FROM etl_history_verify();
