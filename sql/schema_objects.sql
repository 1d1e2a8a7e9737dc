-- Subjects other than tables and views: their names, what is recorded, and how changes are classed.
\set ECHO none
\i test/sql/capture.sql
CREATE FUNCTION harness.properties(pattern text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' | ', '  ' || s, p ->> 'kind', p ->> 'name', p -> 'attributes')
    FROM unnest(etlantic.matching_subjects(ARRAY[pattern])) s,
         jsonb_path_query(public.etl_schema(s)::jsonb, 'strict $.**.properties[*]') p
    WHERE p ->> 'kind' NOT IN ('owner', 'privilege') $$;
CREATE FUNCTION harness.subject(reference text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN public.etl_schema(reference)::jsonb ->> 'subject';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE ROLE regress_objects_owner SUPERUSER;
CREATE ROLE regress_objects_user;
SET ROLE regress_objects_owner;

-- Functions
CREATE SCHEMA sales;
CREATE TYPE sales.mood AS ENUM ('sad', 'glad');
CREATE FUNCTION sales.total(n int, extra varchar DEFAULT 'x') RETURNS int LANGUAGE sql AS 'SELECT n';
CREATE FUNCTION sales."Feel"(sales.mood[], timestamptz, OUT a sales.mood, OUT b "char") LANGUAGE sql
    SET search_path = sales, "$user" AS $$SELECT $1[1], 'x'::"char"$$;
CREATE FUNCTION sales.calm(code varchar) RETURNS sales.mood IMMUTABLE
    RETURN CASE WHEN code IN ('a', 'b') THEN 'glad'::sales.mood END;
CREATE PROCEDURE sales.tidy(VARIADIC ids int[]) BEGIN ATOMIC SELECT 'x'; SELECT sales.calm('a'); END;
CREATE AGGREGATE sales.summed(int) (SFUNC = int4pl, STYPE = int, INITCOND = '0');
CREATE AGGREGATE sales.middle(float8 ORDER BY anyelement)
    (SFUNC = ordered_set_transition, STYPE = internal, FINALFUNC = percentile_disc_final, FINALFUNC_EXTRA);
:news
SELECT harness.properties('sales.*');
SET search_path = sales, public;
SELECT harness.subject(name) FROM unnest(ARRAY[
    'TOTAL ( int , VarChar(10) )', 'sales.total(pg_catalog.int4,character varying)@1',
    '"Feel"(mood[], timestamp(3) with time zone)', 'mood', 'sales', 'schema:sales', 'total(text)']) name;
RESET search_path;
CREATE OR REPLACE FUNCTION sales.total(n int, extra varchar DEFAULT 'x') RETURNS int LANGUAGE sql AS 'SELECT n * 2';
:news
ALTER FUNCTION sales.total STABLE STRICT COST 5;
COMMENT ON FUNCTION sales.total IS 'Adds up.';
:news
BEGIN;
DROP FUNCTION sales.total;
CREATE FUNCTION sales.total(m int, extra varchar) RETURNS bigint STABLE STRICT COST 5 LANGUAGE sql AS 'SELECT $1 * 2';
COMMIT;
:news
ALTER FUNCTION sales.total RENAME TO sum;
DROP FUNCTION sales.sum;
:news
SELECT format('CREATE FUNCTION sales.wide(%s) RETURNS int RETURN 1', string_agg('timestamptz', ',')) AS wide,
       format('sales.wide(%s)', string_agg('timestamptz', ',')) AS wide_name
FROM generate_series(1, 100) \gset
:wide;
SELECT harness.subject(:'wide_name'), harness.subject(harness.subject(:'wide_name'));
:given

-- Types.  Renaming one is no change to what mentions it.
CREATE DOMAIN sales.code AS varchar(3) COLLATE "C" DEFAULT 'a' NOT NULL CONSTRAINT known CHECK (VALUE IN ('a', 'b'));
CREATE TYPE sales.pair AS (a int, gone int, feeling sales.mood);
CREATE TYPE sales.span AS RANGE (SUBTYPE = float8, SUBTYPE_DIFF = float8mi);
CREATE TYPE sales.later;
:news
ALTER TYPE sales.mood ADD VALUE 'fine' BEFORE 'glad';
ALTER TYPE sales.mood RENAME VALUE 'glad' TO 'happy';
:news
ALTER TYPE sales.pair DROP ATTRIBUTE gone, ALTER ATTRIBUTE a TYPE bigint;
ALTER TYPE sales.pair RENAME ATTRIBUTE a TO b;
ALTER DOMAIN sales.code RENAME CONSTRAINT known TO listed;
ALTER DOMAIN sales.code ADD CONSTRAINT short CHECK (length(VALUE) = 1) NOT VALID;
:news
ALTER TYPE sales.mood RENAME TO feeling;
DROP TYPE sales.later;
:news
SELECT harness.properties(name) FROM unnest('{sales.code,sales.pair,sales.span,sales.feeling}'::text[]) name;

-- Sequences.  One that a column owns is part of its table.
CREATE SEQUENCE sales.ticket AS int;
CREATE TABLE sales.sale (id serial, amount int);
SELECT nextval('sales.ticket');
ALTER SEQUENCE sales.ticket RESTART 50;
:news
ALTER SEQUENCE sales.ticket INCREMENT 2 CYCLE;
GRANT USAGE ON sales.ticket TO regress_objects_user;
ALTER SEQUENCE sales.ticket RENAME TO receipt;
:news
CREATE TYPE sales.receipt AS ENUM ();
CREATE INDEX by_amount ON sales.sale (amount);
CREATE TYPE sales.by_amount AS ENUM ();
:news
SELECT harness.subject('sales.type:receipt'), harness.subject('sales.by_amount');
DROP TYPE sales.receipt, sales.by_amount;
:news

-- Schemas, default privileges, extensions and publications
GRANT USAGE ON SCHEMA sales TO regress_objects_user;
ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT SELECT ON TABLES TO regress_objects_user;
ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO regress_objects_user;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
:news
RESET ROLE;
CREATE EXTENSION hstore;
SET ROLE regress_objects_owner;
CREATE FUNCTION sales.tags() RETURNS hstore RETURN ''::hstore;
ALTER FUNCTION sales.tags DEPENDS ON EXTENSION hstore;
CREATE PUBLICATION sold FOR TABLE sales.sale (id) WHERE (id > 0) WITH (publish = 'insert');
:news
ALTER TABLE sales.sale RENAME id TO number;
ALTER PUBLICATION sold SET (publish = 'insert, update');
:news
SELECT harness.properties(name) FROM unnest('{sales,extension:hs*,publication:*,sales.tags()}'::text[]) name;

-- A role's default privileges come and go as grants, and a renamed role's stay as they were.
RESET ROLE;
CREATE ROLE regress_objects_maker;
ALTER DEFAULT PRIVILEGES FOR ROLE regress_objects_maker GRANT SELECT ON TABLES TO PUBLIC;
:news
ALTER ROLE regress_objects_maker RENAME TO regress_objects_builder;
SELECT subject, kind, impact, risks FROM etl_schema_monitor();
:given
ALTER DEFAULT PRIVILEGES FOR ROLE regress_objects_builder REVOKE SELECT ON TABLES FROM PUBLIC;
:news
DROP ROLE regress_objects_builder;

-- Privileges on an extension's members are the extension's.
REVOKE EXECUTE ON FUNCTION akeys FROM PUBLIC;
GRANT EXECUTE ON FUNCTION akeys, avals TO regress_objects_user;
:news
GRANT EXECUTE ON FUNCTION akeys TO PUBLIC;
:news

-- Of these, only the last is not as a restore leaves one of etlantic's own publications.
CREATE PUBLICATION etlantic_feed WITH (publish = 'insert');
CREATE PUBLICATION etl_dw WITH (publish = 'insert', publish_via_partition_root);
CREATE PUBLICATION etl_dw_0123456789abcdef0123 FOR TABLE sales.sale;
CREATE PUBLICATION etl_sales FOR TABLE sales.sale WITH (publish = 'insert', publish_via_partition_root);
:news
DROP PUBLICATION etl_dw_0123456789abcdef0123, etl_dw, etlantic_feed, etl_sales;
:news
SET ROLE regress_objects_owner;

-- An operator changes its negator, and a multirange's name is part of its range.
CREATE OPERATOR sales.=== (FUNCTION = int4eq, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR sales.!== (FUNCTION = int4ne, LEFTARG = int, RIGHTARG = int, NEGATOR = OPERATOR(sales.===));
DROP OPERATOR sales.!== (int, int);
DROP OPERATOR sales.=== (int, int);
CREATE TYPE sales.stretch AS RANGE (SUBTYPE = int);
ALTER TYPE sales.stretch_multirange RENAME TO stretches;
:news

-- A comment on a composite type's attribute, and a child's constraint that is no longer inherited.
CREATE TYPE sales.point AS (x int);
CREATE TABLE sales.parent (n int CONSTRAINT positive CHECK (n > 0));
CREATE TABLE sales.child () INHERITS (sales.parent);
:given
COMMENT ON COLUMN sales.point.x IS 'East';
ALTER TABLE ONLY sales.parent DROP CONSTRAINT positive;
:news
DROP TABLE sales.parent, sales.child;
DROP TYPE sales.point;
:given

-- All others
CREATE OPERATOR sales.@> (FUNCTION = int4lt, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR sales.// (FUNCTION = int4um, RIGHTARG = int);
CREATE OPERATOR CLASS sales.ordered FOR TYPE int USING btree AS OPERATOR 1 sales.@>, FUNCTION 1 btint4cmp(int, int);
ALTER OPERATOR FAMILY sales.ordered USING btree ADD OPERATOR 1 < (int, bigint);
CREATE CAST (sales.feeling AS int) WITH INOUT AS ASSIGNMENT;
CREATE COLLATION sales.plain (LOCALE = 'C');
CREATE CONVERSION sales.latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TEXT SEARCH PARSER sales.words (START = prsd_start, GETTOKEN = prsd_nexttoken, END = prsd_end, LEXTYPES = prsd_lextype);
CREATE TEXT SEARCH TEMPLATE sales.words (INIT = dsimple_init, LEXIZE = dsimple_lexize);
CREATE TEXT SEARCH DICTIONARY sales.words (TEMPLATE = sales.words, accept = false);
CREATE TEXT SEARCH CONFIGURATION sales.words (PARSER = sales.words);
CREATE FOREIGN DATA WRAPPER far OPTIONS (token 'a=b', debug 'on');
CREATE SERVER away VERSION '1' FOREIGN DATA WRAPPER far OPTIONS (password 'hidden');
CREATE FUNCTION sales.handler() RETURNS language_handler LANGUAGE c AS 'plpgsql', 'plpgsql_call_handler';
CREATE LANGUAGE dialect HANDLER sales.handler;
CREATE TRANSFORM FOR int LANGUAGE dialect (TO SQL WITH FUNCTION int4recv(internal));
CREATE ACCESS METHOD pile TYPE TABLE HANDLER heap_tableam_handler;
CREATE FUNCTION sales.notice() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
:news
ALTER TEXT SEARCH CONFIGURATION sales.words ADD MAPPING FOR word WITH sales.words, simple;
ALTER SERVER away VERSION '2' OPTIONS (SET password 'other');
ALTER COLLATION sales.plain RENAME TO bytes;
ALTER TEXT SEARCH TEMPLATE sales.words RENAME TO lexer;
:news

-- A command on an event trigger fires none, so the monitor finds it.
CREATE EVENT TRIGGER notice ON sql_drop WHEN TAG IN ('DROP VIEW') EXECUTE FUNCTION sales.notice();
SELECT count(*) >= 0 FROM etl_schema_monitor();
SELECT harness.properties(name)
FROM unnest('{sales.*:*,cast:*,foreign*,server:*,language:*,transform:*,access*,event*}'::text[]) name;
SELECT harness.subject(name) FROM unnest(ARRAY['sales.operator:@>(int, int)', 'sales.operator:"//"(NONE, int)@1',
                                               'CAST: (sales.feeling as INT)']) name;
:given

-- No setting of the session changes what is recorded.
SET quote_all_identifiers = on;
SET search_path = sales, public;
SELECT count(*) FROM etl_schema_monitor();
RESET quote_all_identifiers;
RESET search_path;

-- Nor does a dump and restore.
RESET ROLE;
SELECT current_database() AS original \gset
\setenv PGDATABASE :original
CREATE DATABASE regress_objects_copy;
\! pg_dump | psql -X -q -o /dev/null regress_objects_copy
\c regress_objects_copy
SELECT subject, kind, before, after FROM etl_schema_monitor();
\c :original
SET client_min_messages = error;

DROP SCHEMA sales CASCADE;
DROP PUBLICATION sold;
DROP EXTENSION hstore;
DROP FOREIGN DATA WRAPPER far CASCADE;
DROP ACCESS METHOD pile;
:news
