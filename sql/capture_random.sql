-- Seeded random DDL.  After each commit, history agrees with an independent reading of the catalogs.
\set ECHO none
\i test/sql/capture.sql
SET search_path = harness, public;
CREATE SCHEMA s0;
CREATE SCHEMA s1;
CREATE SEQUENCE dice;
CREATE FUNCTION roll(sides int) RETURNS int LANGUAGE sql
    RETURN ('x' || left(md5('seed ' || nextval('dice')), 7))::bit(28)::int % sides;
CREATE FUNCTION pick(choices text[]) RETURNS text LANGUAGE sql RETURN choices[1 + roll(cardinality(choices))];

-- %1$s a table, %2$s another name, %3$s its column, %4$s another column name, %5$s a type, %6$s a number,
-- %7$s a view, %8$s a bare name, %9$s a schema.  A statement that makes no sense fails, and is rolled back.
CREATE TABLE templates AS SELECT template, 0 AS successes FROM unnest(ARRAY[
    'CREATE TABLE %2$s (a int, b %5$s, c text NOT NULL DEFAULT ''x'')', 'CREATE TABLE %2$s (LIKE %1$s INCLUDING ALL)',
    'CREATE TABLE %2$s () INHERITS (%1$s)', 'CREATE TABLE %2$s (a int, d %5$s) PARTITION BY LIST (a)',
    'CREATE TABLE %2$s (e %1$s, f %5$s)', 'CREATE TABLE %2$s OF public.pair', 'DROP TABLE %1$s CASCADE',
    'ALTER TABLE %1$s RENAME TO %8$s', 'ALTER TABLE %1$s SET SCHEMA %9$s',
    'CREATE TABLE %9$s.fresh (LIKE %1$s); DROP TABLE %9$s.%8$s CASCADE; ALTER TABLE %9$s.fresh RENAME TO %8$s',
    'CREATE TEMP TABLE copy (LIKE %1$s); DROP TABLE %1$s CASCADE; CREATE TABLE %1$s (LIKE copy); DROP TABLE copy',
    'ALTER SCHEMA s0 RENAME TO s2; ALTER SCHEMA s1 RENAME TO s0; ALTER SCHEMA s2 RENAME TO s1',
    'ALTER TABLE %1$s ADD %4$s %5$s', 'ALTER TABLE %1$s ADD %4$s %5$s NOT NULL', 'ALTER TABLE %1$s ADD %4$s serial',
    'ALTER TABLE %1$s DROP %3$s CASCADE', 'ALTER TABLE %1$s DROP %3$s CASCADE, ADD %3$s %5$s',
    'ALTER TABLE %1$s RENAME %3$s TO %4$s', 'ALTER TABLE %1$s ALTER %3$s TYPE %5$s USING %3$s::text::%5$s',
    'ALTER TABLE %1$s ALTER %3$s SET NOT NULL', 'ALTER TABLE %1$s ALTER %3$s DROP NOT NULL',
    'ALTER TABLE %1$s ALTER %3$s SET DEFAULT ''%6$s''', 'ALTER TABLE %1$s ALTER %3$s DROP DEFAULT',
    'ALTER TABLE %1$s ADD PRIMARY KEY (%3$s)', 'CREATE UNIQUE INDEX ON %1$s (%3$s)', 'CREATE INDEX ON %1$s (%3$s)',
    'ALTER TABLE %1$s ADD CHECK (%3$s::text <> ''%6$s'')', 'ALTER TABLE %1$s REPLICA IDENTITY FULL',
    'COMMENT ON COLUMN %1$s.%3$s IS ''%6$s''',
    'CREATE VIEW %7$s AS SELECT * FROM %1$s', 'CREATE VIEW %7$s AS SELECT k FROM %1$s AS x (k)',
    'CREATE MATERIALIZED VIEW %7$s AS SELECT %3$s FROM %1$s', 'DROP VIEW %7$s',
    'ALTER TYPE public.mood ADD VALUE ''m%6$s''', 'ALTER TYPE public.mood RENAME VALUE ''m%6$s'' TO ''n%6$s''',
    'ALTER TYPE public.pair ADD ATTRIBUTE %4$s %5$s CASCADE', 'ALTER TYPE public.pair DROP ATTRIBUTE %4$s CASCADE',
    'ALTER TYPE public.pair RENAME ATTRIBUTE %4$s TO %3$s CASCADE',
    'ALTER DOMAIN public.amount SET NOT NULL', 'ALTER DOMAIN public.amount DROP NOT NULL',
    'ALTER DOMAIN public.amount ADD CHECK (VALUE > %6$s) NOT VALID',
    'DROP DOMAIN public.amount CASCADE; CREATE DOMAIN public.amount AS numeric(8,2)']) template;
CREATE TYPE public.mood AS ENUM ('m0', 'm1', 'm2');
CREATE DOMAIN public.amount AS numeric(8,2);
CREATE TYPE public.pair AS (a public.mood, b int);
CREATE DOMAIN public.pairs AS public.pair[];

CREATE VIEW relations AS
SELECT oid, relnamespace::regnamespace || '.' || relname AS subject, relkind
FROM pg_class WHERE relnamespace::regnamespace::text IN ('s0', 's1') AND relkind IN ('r', 'p', 'v', 'm');
CREATE VIEW columns AS
SELECT subject, oid, attnum, attname::text AS name
FROM relations JOIN pg_attribute ON attrelid = oid WHERE attnum > 0 AND NOT attisdropped;

CREATE VIEW catalog_fields AS
WITH RECURSIVE walk (subject, path, type, typmod, required, default_value) AS (
    SELECT subject, attname::text, atttypid, atttypmod, CASE WHEN relkind IN ('r', 'p') THEN attnotnull END,
           (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)) IS NOT NULL
    FROM relations JOIN pg_attribute ON attrelid = oid WHERE attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT subject, step.* FROM walk JOIN pg_type t ON t.oid = type, LATERAL (
        SELECT path, typbasetype, typtypmod, CASE WHEN required IS NOT NULL THEN required OR typnotnull END, default_value
        WHERE typtype = 'd'
        UNION ALL SELECT path || '[]', typelem, typmod, false, false WHERE typtype = 'b' AND typcategory = 'A'
        UNION ALL SELECT path || '.' || attname, atttypid, atttypmod, false, false
        FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped) step)
SELECT subject, path,
       CASE WHEN typtype = 'c' THEN 'struct' WHEN typcategory = 'A' THEN 'list'
            WHEN typtype = 'e' THEN (SELECT 'enum(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
                                     FROM pg_enum WHERE enumtypid = type)
            ELSE '{"integer": "int32", "bigint": "int64", "text": "string", "character varying(9)": "string(9)",
                   "numeric(8,2)": "decimal(8,2)", "date": "date"}'::jsonb ->> format_type(type, typmod) END AS logical_type,
       NOT required AS nullable, default_value AS has_default
FROM walk JOIN pg_type t ON t.oid = type WHERE typtype <> 'd';

CREATE VIEW recorded_fields AS
SELECT subject, path, logical_type, nullable, default_value IS NOT NULL AS has_default
FROM etlantic.subjects, etl_schema_fields(etl_schema(subject || '@latest')) WHERE present;

-- What became of the columns of each name that is in use before and after, going by attribute numbers.
CREATE TABLE earlier AS TABLE columns;
CREATE VIEW catalog_changes AS
WITH old AS (SELECT * FROM earlier WHERE subject IN (SELECT subject FROM columns)),
     new AS (SELECT * FROM columns WHERE subject IN (SELECT subject FROM earlier)),
     gone AS (SELECT * FROM old WHERE (subject, name) NOT IN (SELECT subject, name FROM new)),
     come AS (SELECT * FROM new WHERE (subject, name) NOT IN (SELECT subject, name FROM old))
SELECT subject, coalesce(gone.name, come.name) AS path,
       CASE WHEN come.name IS NULL THEN 'field_removed' WHEN gone.name IS NULL THEN 'field_added' ELSE 'field_renamed' END AS kind
FROM gone FULL JOIN come USING (subject, oid, attnum)
UNION ALL
SELECT subject, name, 'field_replaced' FROM old JOIN new USING (subject, oid, name) WHERE old.attnum <> new.attnum;
CREATE VIEW recorded_changes AS
SELECT subject, path, kind FROM etlantic.versions, etlantic.stored_changes(changes)
WHERE id > (SELECT id FROM seen) AND kind ~ '^field_(added|removed|renamed|replaced)' AND path ~ '^\w+$'
  AND subject IN (SELECT subject FROM earlier INTERSECT SELECT subject FROM columns);

CREATE PROCEDURE random_statement(INOUT done text) LANGUAGE plpgsql AS $$
DECLARE
    form text := pick(ARRAY(SELECT template FROM templates ORDER BY 1));
    target text := pick(ARRAY(SELECT subject FROM relations WHERE relkind IN ('r', 'p') ORDER BY 1) || '{s0.t0}');
    statement text := format(form, target, format('s%s.t%s', roll(2), roll(4)),
        pick(ARRAY(SELECT name FROM columns WHERE subject = target ORDER BY 1) || '{a}'), pick('{a,b,c,d,e,f,g}'),
        pick('{int,bigint,text,varchar(9),date,int[],public.mood,public.mood[],public.amount,public.pair,public.pairs}'),
        roll(9), format('s%s.v%s', roll(2), roll(2)), 't' || roll(4), 's' || roll(2));
BEGIN
    EXECUTE statement;
    done := done || statement || '; ';
    UPDATE templates SET successes = successes + 1 WHERE template = form;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported
            OR dependent_objects_still_exist OR object_not_in_prerequisite_state THEN
    NULL;
END $$;

CREATE PROCEDURE run(transactions int) LANGUAGE plpgsql AS $$
DECLARE
    done text;
    wrong text;
BEGIN
    FOR n IN 1 .. transactions LOOP
        done := '';
        FOR i IN 0 .. roll(6) LOOP
            CALL random_statement(done);
        END LOOP;
        IF roll(10) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
        WITH a AS (TABLE catalog_fields), b AS (TABLE recorded_fields), c AS (TABLE catalog_changes), d AS (TABLE recorded_changes)
        SELECT string_agg(problem, E'\n') INTO wrong FROM (
            SELECT 'not recorded: ' || x FROM (TABLE a EXCEPT ALL TABLE b) x
            UNION ALL SELECT 'not so: ' || x FROM (TABLE b EXCEPT ALL TABLE a) x
            UNION ALL SELECT 'not reported: ' || x FROM (TABLE c EXCEPT ALL TABLE d) x
            UNION ALL SELECT 'did not happen: ' || x FROM (TABLE d EXCEPT ALL TABLE c) x
            UNION ALL SELECT 'missed: ' || x FROM etl_schema_monitor() x) problems (problem);
        IF wrong IS NOT NULL THEN
            RAISE 'transaction %: %', n, done USING DETAIL = wrong;
        END IF;
        DELETE FROM earlier;
        INSERT INTO earlier TABLE columns;
        PERFORM skip();
        COMMIT;
    END LOOP;
END $$;
SET jit = off;
CALL run(400);

-- The run was no idle one.
SELECT template FROM templates WHERE successes = 0;
SELECT count(*) > 400 FROM etlantic.history;

-- The view of fields ends where the catalogs do.
WITH a AS (TABLE catalog_fields),
     b AS (SELECT subject, path, logical_type, nullable, default_value IS NOT NULL FROM etlantic.fields WHERE valid_to IS NULL)
(TABLE a EXCEPT ALL TABLE b) UNION ALL (TABLE b EXCEPT ALL TABLE a);
SELECT count(*) FROM etl_history_verify();
