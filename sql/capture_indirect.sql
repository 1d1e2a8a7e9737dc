-- What is recorded for DDL that reaches a table through something else.
\set ECHO none
\i test/sql/capture.sql

-- Enums, composites, domains, arrays and ranges, inside each other.
CREATE SCHEMA far;
CREATE TYPE tone AS ENUM ('low', 'high');
CREATE DOMAIN beats AS int;
CREATE TYPE note AS (pitch tone, length beats);
CREATE DOMAIN tune AS note[];
CREATE TYPE tones AS RANGE (subtype = tone, multirange_type_name = tone_sets);
CREATE TABLE song (verses tune[], main tone DEFAULT 'low' CHECK (main <> 'high'));
CREATE TABLE far.voice (reach tones, gaps tone_sets);
CREATE TABLE album (first song);
CREATE VIEW mains AS SELECT main FROM song;
:given
ALTER TYPE tone ADD VALUE 'mid' AFTER 'low';
:news
ALTER TYPE tone ADD VALUE IF NOT EXISTS 'mid';
COMMENT ON TYPE tone IS 'How high';
:news
ALTER TYPE tone RENAME VALUE 'low' TO 'deep';
:news
ALTER TYPE note ADD ATTRIBUTE loud boolean;
ALTER TYPE note RENAME ATTRIBUTE length TO held;
ALTER TYPE note DROP ATTRIBUTE loud, ADD ATTRIBUTE loud boolean;
:news
ALTER TYPE tones RENAME TO pitches;
ALTER TYPE tone_sets SET SCHEMA far;
:news
ALTER TABLE song ADD bars int NOT NULL;
:news
DROP DOMAIN beats CASCADE;
:news
DROP TYPE tone CASCADE;
:news

-- Domains.
CREATE DOMAIN litres AS numeric(6,1);
CREATE DOMAIN fuel AS litres;
CREATE TABLE tank (level fuel, spare litres DEFAULT 2);
:given
ALTER DOMAIN litres ADD CONSTRAINT positive CHECK (VALUE > 0) NOT VALID;
ALTER DOMAIN litres VALIDATE CONSTRAINT positive;
ALTER DOMAIN litres RENAME CONSTRAINT positive TO some_left;
ALTER DOMAIN litres DROP CONSTRAINT some_left;
:news
ALTER DOMAIN litres SET DEFAULT 1;
:news
ALTER DOMAIN fuel SET DEFAULT 9;
ALTER DOMAIN litres SET NOT NULL;
ALTER DOMAIN litres DROP NOT NULL;
ALTER DOMAIN fuel RENAME TO diesel;
:news

-- An enum is replaced to take a label away.
CREATE TYPE sky AS ENUM ('sun', 'fog', 'rain');
CREATE TABLE day (s sky DEFAULT 'sun');
:given
BEGIN;
ALTER TYPE sky RENAME TO old_sky;
CREATE TYPE sky AS ENUM ('sun', 'rain');
ALTER TABLE day ALTER s DROP DEFAULT, ALTER s TYPE sky USING s::text::sky, ALTER s SET DEFAULT 'sun';
DROP TYPE old_sky;
COMMIT;
:news

-- Typed tables and inheritance.
CREATE TYPE card AS (suit text, rank int);
CREATE TABLE hand OF card;
CREATE TABLE tree (id int, age int);
CREATE TABLE oak () INHERITS (tree);
CREATE TABLE cork () INHERITS (oak);
:given
ALTER TYPE card ALTER ATTRIBUTE rank TYPE bigint CASCADE, ADD ATTRIBUTE face boolean CASCADE;
ALTER TYPE card RENAME ATTRIBUTE suit TO colour CASCADE;
ALTER TABLE hand NOT OF;
:news
ALTER TABLE tree ALTER age SET DEFAULT 1, ALTER id SET NOT NULL, ADD CONSTRAINT alive CHECK (age > 0) NOT VALID;
:news
ALTER TABLE cork NO INHERIT oak;
ALTER TABLE tree VALIDATE CONSTRAINT alive;
ALTER TABLE tree ALTER age DROP DEFAULT, ALTER id DROP NOT NULL, ALTER id TYPE int USING id + 1;
ALTER TABLE tree RENAME age TO rings;
ALTER TABLE ONLY tree DROP rings;
:news

-- What a table mentions gets another name: that is never more than informational.
CREATE FUNCTION half(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 / 2;
CREATE OPERATOR ~~~ (RIGHTARG = int, FUNCTION = half);
CREATE COLLATION plain (locale = 'C');
CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
CREATE TABLE maker (id int PRIMARY KEY);
CREATE TABLE part (id serial, maker int REFERENCES maker, n int DEFAULT half(8) CHECK (~~~ n > 0), name text COLLATE plain,
    terms tsvector GENERATED ALWAYS AS (to_tsvector('words', name)) STORED);
CREATE UNIQUE INDEX ON part (half(n));
:given
ALTER FUNCTION half RENAME TO halve;
ALTER FUNCTION halve SET SCHEMA far;
ALTER OPERATOR ~~~ (NONE, int) SET SCHEMA far;
ALTER SEQUENCE part_id_seq RENAME TO part_numbers;
ALTER COLLATION plain RENAME TO bytewise;
ALTER TEXT SEARCH CONFIGURATION words RENAME TO terms;
ALTER TABLE maker RENAME id TO k;
ALTER TABLE maker RENAME TO firm;
:news
ALTER SCHEMA far RENAME TO away;
:news
-- Another collation of the same name is another collation.
CREATE COLLATION away.bytewise (locale = 'POSIX');
ALTER TABLE part DROP terms, ALTER name TYPE text COLLATE away.bytewise;
:news

-- A rename hides no other change of its transaction.
CREATE DOMAIN small AS int DEFAULT 1 CONSTRAINT ok CHECK (VALUE < 5);
CREATE DOMAIN large AS int DEFAULT 7 CONSTRAINT ok CHECK (VALUE > 5);
CREATE TABLE box (a small, b large DEFAULT 9, n int);
CREATE UNIQUE INDEX above ON box (n) WHERE n > 0;
CREATE UNIQUE INDEX below ON box (n) WHERE n < 0;
:given
BEGIN;
ALTER TABLE box ALTER a TYPE large, ALTER b DROP DEFAULT;
DROP INDEX above;
ALTER INDEX below RENAME TO above;
COMMIT;
:news
-- And it is still only a rename after a rebuild in the same shape.
BEGIN; DROP TABLE box; CREATE TABLE box (a small DEFAULT away.halve(2) CHECK (away.halve(a) > 0)); COMMIT;
BEGIN; DROP TABLE box; CREATE TABLE box (a small DEFAULT away.halve(2) CHECK (away.halve(a) > 0)); COMMIT;
:given
ALTER FUNCTION away.halve RENAME TO split;
:news
-- Nor does it hide one that was made while capture was off.
ALTER EVENT TRIGGER etlantic_start DISABLE;
ALTER TABLE box ALTER a SET DEFAULT 3;
BEGIN;
ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS;
ALTER DOMAIN large RENAME TO huge;
SELECT subject, kind, before, after FROM etl_schema_monitor();
COMMIT;
DROP TABLE box;
:given

-- Cascades.
DROP SEQUENCE part_numbers CASCADE;
DROP FUNCTION away.split CASCADE;
DROP COLLATION away.bytewise CASCADE;
ALTER TABLE firm DROP CONSTRAINT maker_pkey CASCADE;
:news
CREATE ROLE regress_lodger;
CREATE SCHEMA room AUTHORIZATION regress_lodger;
SET ROLE regress_lodger;
CREATE TYPE room.size AS ENUM ('s');
CREATE TABLE room.bed (id int PRIMARY KEY);
RESET ROLE;
CREATE TABLE guest (bed int REFERENCES room.bed, size room.size);
:given
DROP OWNED BY regress_lodger CASCADE;
:news
DROP SCHEMA away CASCADE;
:news

-- Extensions.
CREATE SCHEMA addons;
CREATE EXTENSION citext;
CREATE EXTENSION pg_buffercache;
CREATE TABLE login (id int, email citext);
:news
ALTER EXTENSION citext SET SCHEMA addons;
ALTER EXTENSION citext ADD TABLE guest;
ALTER EXTENSION citext DROP TABLE guest;
DROP EXTENSION citext, pg_buffercache CASCADE;
:news

-- Views.
CREATE TABLE l (id int, a int);
CREATE TABLE r (id int, b int);
CREATE VIEW plain AS SELECT id FROM l;
CREATE MATERIALIZED VIEW kept AS SELECT id FROM r;
:given
CREATE OR REPLACE VIEW plain AS SELECT id FROM l;
REFRESH MATERIALIZED VIEW kept;
ALTER VIEW plain SET (security_barrier);
:news
CREATE OR REPLACE VIEW plain AS SELECT id, a FROM l WHERE a > 0;
ALTER VIEW plain RENAME a TO amount;
ALTER VIEW plain ALTER amount SET DEFAULT 1;
ALTER MATERIALIZED VIEW kept RENAME id TO k;
CREATE UNIQUE INDEX ON kept (k);
:news
ALTER TABLE l RENAME a TO aa;
:news

-- The server prints some queries with every column of their tables, used or not.
CREATE FUNCTION all_r() RETURNS SETOF r LANGUAGE sql AS 'TABLE r';
CREATE VIEW joined AS SELECT id FROM l JOIN r USING (id);
CREATE VIEW aliased AS SELECT k FROM r AS x (k);
CREATE VIEW merged AS SELECT id FROM l FULL JOIN r USING (id);
CREATE VIEW called AS SELECT id FROM all_r();
CREATE VIEW stacked AS SELECT k FROM plain AS x (k);
:given
ALTER TABLE r ADD aa int;
:news
ALTER TABLE r DROP aa;
:news
CREATE OR REPLACE VIEW plain AS SELECT id, aa AS amount, 1 AS one FROM l WHERE aa > 0;
:news

-- Foreign tables.
CREATE EXTENSION postgres_fdw;
SELECT current_setting('unix_socket_directories') AS host, current_setting('port') AS port \gset
CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host', port :'port', dbname :'DBNAME');
CREATE USER MAPPING FOR CURRENT_USER SERVER here;
CREATE SCHEMA remote;
IMPORT FOREIGN SCHEMA public LIMIT TO (l, r) FROM SERVER here INTO remote;
:news
ALTER FOREIGN TABLE remote.l ALTER id TYPE bigint, ALTER aa SET NOT NULL, ADD CHECK (id > 0);
ALTER FOREIGN TABLE remote.r RENAME b TO c;
COMMENT ON FOREIGN TABLE remote.r IS 'Far away';
ALTER SERVER here RENAME TO there;
DROP SERVER there CASCADE;
:news
SELECT count(*) FROM etl_history_verify();
