-- An ordinary role has no way round the policy.  Each attempt must end with the table as it was.
\i test/sql/policy.sql
\set VERBOSITY terse
CREATE SCHEMA scratch AUTHORIZATION dev;
SELECT format('GRANT CREATE ON DATABASE %I TO dev', current_database()) \gexec
SELECT etl_watch(exclude => '{scratch.*}');
SET SESSION AUTHORIZATION dev;
CREATE TABLE older_root (id int) PARTITION BY RANGE (id);
CREATE DOMAIN amount AS int;
CREATE TABLE orders (id int, total amount);
CREATE VIEW totals AS SELECT id FROM orders;
INSERT INTO orders VALUES (1, 1);

-- Code.
DO $$ BEGIN ALTER TABLE orders DROP COLUMN total; EXCEPTION WHEN OTHERS THEN NULL; END $$;
CREATE PROCEDURE migrate() LANGUAGE plpgsql AS $$ BEGIN ALTER TABLE orders DROP COLUMN total; COMMIT; END $$;
CALL migrate();
BEGIN;
ALTER TABLE orders DROP COLUMN total;
COMMIT AND CHAIN;
BEGIN;
ALTER TABLE orders DROP COLUMN total;
PREPARE TRANSACTION 'later';
SELECT count(*) FROM pg_prepared_xacts;
CREATE TABLE scratch.bait (n int);
CREATE FUNCTION drop_total() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN ALTER TABLE orders DROP COLUMN total; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON scratch.bait INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION drop_total();
INSERT INTO scratch.bait VALUES (1);
BEGIN;
DECLARE held CURSOR WITH HOLD FOR SELECT outcome('ALTER TABLE orders DROP COLUMN total');
COMMIT;

-- Settings.
SET session_replication_role = replica;
ALTER EVENT TRIGGER etlantic_start DISABLE;
BEGIN;
SET LOCAL etlantic.profile = 'development';
SET LOCAL application_name = 'pg_restore';
SET LOCAL search_path = pg_temp, scratch;
SET LOCAL row_security = off;
ALTER TABLE public.orders DROP COLUMN total;
SET TRANSACTION READ ONLY;
COMMIT;

-- Names and schemas that are not watched, in one transaction and in several.
ALTER TABLE orders RENAME TO orders__dbt_tmp;
ALTER TABLE orders SET SCHEMA scratch;
BEGIN;
ALTER TABLE orders SET SCHEMA scratch;
ALTER TABLE scratch.orders DROP COLUMN total;
ALTER TABLE scratch.orders SET SCHEMA public;
COMMIT;
BEGIN;
ALTER TABLE orders RENAME TO orders__dbt_backup;
DROP TABLE orders__dbt_backup CASCADE;
COMMIT;
DROP DOMAIN amount CASCADE;
CREATE EXTENSION tcn;
ALTER EXTENSION tcn ADD TABLE orders;
DROP EXTENSION tcn;
SET client_min_messages = error;
DROP OWNED BY dev CASCADE;
SET client_min_messages = warning;
CREATE TABLE scratch.parent (total amount);
ALTER TABLE orders INHERIT scratch.parent;
ALTER TABLE scratch.parent RENAME total TO sum;
ALTER TABLE orders NO INHERIT scratch.parent;

-- Partitions: a root that is new, not watched, or fitted to the table afterwards.
CREATE TABLE newer_root (LIKE orders) PARTITION BY RANGE (id);
\set VERBOSITY default
ALTER TABLE newer_root ATTACH PARTITION orders DEFAULT;
\set VERBOSITY terse
CREATE TABLE scratch.root (LIKE orders) PARTITION BY RANGE (id);
ALTER TABLE scratch.root ATTACH PARTITION orders DEFAULT;
ALTER TABLE older_root ADD COLUMN total amount;
ALTER TABLE older_root ATTACH PARTITION orders DEFAULT;
BEGIN;
ALTER TABLE scratch.root ATTACH PARTITION orders DEFAULT;
ALTER TABLE scratch.root DROP COLUMN total;
ALTER TABLE scratch.root DETACH PARTITION orders;
COMMIT;
-- A table that was made for its root may join it, unless it has come to have a consumer or a contract.
CREATE TABLE newer_root_1 (LIKE newer_root);
ALTER TABLE newer_root ATTACH PARTITION newer_root_1 FOR VALUES FROM (0) TO (10);
SELECT kind, impact, action, note FROM etlantic.changes WHERE subject = 'public.newer_root_1' AND version = 2;
CREATE TABLE newer_root_2 (LIKE newer_root);
CREATE VIEW reader AS SELECT id FROM newer_root_2;
ALTER TABLE newer_root ATTACH PARTITION newer_root_2 FOR VALUES FROM (10) TO (20);
CREATE TABLE newer_root_3 (LIKE newer_root);
RESET SESSION AUTHORIZATION;
SELECT etl_contract_register(etl_contract_export('newer_root_3'));
SET SESSION AUTHORIZATION dev;
ALTER TABLE newer_root ATTACH PARTITION newer_root_3 FOR VALUES FROM (20) TO (30);

-- Temporary objects: what depends on one is dropped with it, unasked.
CREATE DOMAIN pg_temp.fleeting AS int;
CREATE FUNCTION pg_temp.same(int) RETURNS int IMMUTABLE RETURN $1;
CREATE DOMAIN scratch.lasting AS pg_temp.fleeting;
\set VERBOSITY default
ALTER TABLE orders ALTER total TYPE pg_temp.fleeting;
\set VERBOSITY sqlstate
ALTER TABLE orders ALTER total TYPE scratch.lasting;
CREATE OR REPLACE VIEW totals AS SELECT pg_temp.same(id) AS id FROM orders;
ALTER TABLE orders ADD COLUMN twin int GENERATED ALWAYS AS (pg_temp.same(id)) STORED;
\set VERBOSITY terse
BEGIN;
CREATE TEMP TABLE orders (id int, total amount) ON COMMIT DROP;
ALTER TABLE public.orders DROP COLUMN total;
COMMIT;
-- Merely having temporary objects, or copying from one, is harmless.
CREATE TEMP TABLE staged (id serial, n int);
CREATE TABLE copied AS TABLE staged;
ALTER TABLE copied ADD COLUMN more amount;
-- The dependency counts even if no shape changes, and however far away the subject is.
CREATE FUNCTION same(int) RETURNS int IMMUTABLE RETURN $1;
CREATE FUNCTION outer_same(int) RETURNS int IMMUTABLE RETURN same($1);
CREATE VIEW scratch.between AS SELECT outer_same(1) AS n;
CREATE VIEW doomed AS TABLE scratch.between;
CREATE FUNCTION positive(int) RETURNS boolean IMMUTABLE RETURN $1 > 0;
CREATE TABLE checked (n int CHECK (positive(n)));
CREATE TYPE pg_temp.pair AS (id int, total amount);
\set VERBOSITY default
CREATE OR REPLACE FUNCTION same(int) RETURNS int RETURN pg_temp.same($1);
\set VERBOSITY terse
CREATE OR REPLACE FUNCTION same(int DEFAULT pg_temp.same(1)) RETURNS int RETURN $1;
CREATE OR REPLACE FUNCTION positive(int) RETURNS boolean RETURN pg_temp.same($1) > 0;
CREATE OR REPLACE VIEW scratch.between AS SELECT pg_temp.same(1) AS n;
ALTER DOMAIN amount SET DEFAULT pg_temp.same(1);
ALTER TABLE orders OF pg_temp.pair;
-- A function that no subject needs is free to, and so is one that needs nothing temporary.
CREATE FUNCTION scratch.unused(int) RETURNS int RETURN pg_temp.same($1);
CREATE OR REPLACE FUNCTION same(int) RETURNS int IMMUTABLE RETURN $1 + 0;
DISCARD TEMP;
SELECT story('public.doomed'), story('public.checked'), gate('doomed');

SELECT string_agg(path || ' ' || physical_type, ', ') FROM etl_schema_fields(etl_schema('orders'));
SELECT story('public.orders'), story('public.totals'), story('public.copied');

-- A CONCURRENTLY command cannot be refused, so it closes the gate.
RESET SESSION AUTHORIZATION;
CALL enforce('{"production": true, "rules": [{"kind": ["constraint_added", "constraint_removed"],
                                              "action": "require_approval"}]}');
SET SESSION AUTHORIZATION dev;
CREATE UNIQUE INDEX once ON orders (id);
CREATE UNIQUE INDEX CONCURRENTLY once ON orders (id);
SELECT indisvalid, story('public.orders'), gate('orders') FROM pg_index WHERE indexrelid = 'once'::regclass;
DROP INDEX CONCURRENTLY once;
SELECT story('public.orders'), gate('orders');
-- It does not shelter the next statement.
CREATE UNIQUE INDEX once ON orders (id);
