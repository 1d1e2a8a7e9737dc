-- Subjects come, go, move and are rebuilt; partitions are none.
\set ECHO none
\i test/sql/capture.sql

CREATE TABLE mill (id int PRIMARY KEY, grain text);
CREATE TABLE mill_like (LIKE mill INCLUDING ALL);
CREATE UNLOGGED TABLE mill_as AS TABLE mill WITH NO DATA;
SELECT id INTO mill_into FROM mill;
PREPARE ids AS SELECT id FROM mill;
CREATE TABLE mill_executed AS EXECUTE ids;
CREATE SCHEMA yard CREATE TABLE cart (n int) CREATE VIEW carts AS SELECT n FROM cart;
CREATE TABLE bare ();
DO $$ BEGIN EXECUTE 'EXPLAIN ANALYZE CREATE TABLE explained AS SELECT 1 AS n'; END $$;
:news
CREATE TEMP TABLE mill (other int);
ALTER TABLE mill ADD more int;
CREATE TEMP VIEW glance AS SELECT 1;
DISCARD TEMP;
CREATE SEQUENCE turns;
CREATE TYPE unused AS (n int);
:news

-- Renames and moves.
ALTER TABLE mill_like RENAME TO mill_copy;
ALTER TABLE mill_copy SET SCHEMA yard;
:news
ALTER SCHEMA yard RENAME TO court;
:news
ALTER TABLE mill_into RENAME TO mill_into__dbt_backup;
DROP TABLE mill_into__dbt_backup;
:news
BEGIN; ALTER TABLE mill_as DROP grain; ALTER TABLE mill_as RENAME TO mill_less; COMMIT;
:news

-- A subject that returns is also compared with its last shape.
DROP TABLE mill_less;
CREATE TABLE mill_less (id bigint, more text);
:news
DROP TABLE mill_less;
CREATE TABLE mill_less (id bigint, more text);
:news
ALTER TABLE mill_less RENAME TO aside;
ALTER TABLE aside RENAME more TO most;
ALTER TABLE aside RENAME TO mill_less;
:news

-- Swaps keep the name's history.
CREATE TABLE blue (id int, shade text);
CREATE TABLE green (id bigint);
:given
BEGIN; ALTER TABLE blue RENAME TO x; ALTER TABLE green RENAME TO blue; ALTER TABLE x RENAME TO green; COMMIT;
:news
BEGIN; ALTER TABLE mill RENAME TO mill_v2; CREATE VIEW mill AS SELECT id, grain FROM mill_v2; COMMIT;
:news
BEGIN; DROP TABLE blue; CREATE SEQUENCE blue; COMMIT;
:news

-- A rebuild in the same shape is no drift, and a rename after it is still a rename.
BEGIN; DROP TABLE green; CREATE TABLE green (gone int, id int, shade text); ALTER TABLE green DROP gone; COMMIT;
:news
ALTER TABLE green RENAME shade TO tint;
:news
BEGIN; DROP TABLE green; CREATE TABLE green (id int, tint text); COMMIT;
ALTER TABLE green DROP tint, ADD tint text;
:news
BEGIN; DROP TABLE green; CREATE TABLE green (tint text, id int); COMMIT;
:news
CREATE SCHEMA live CREATE TABLE stock (n int);
:given
BEGIN; CREATE SCHEMA next CREATE TABLE stock (n int); DROP SCHEMA live CASCADE; ALTER SCHEMA next RENAME TO live; COMMIT;
:news

-- dbt's view and table materializations.
CREATE TABLE sales AS SELECT 1 AS id, 2.5 AS total;
CREATE VIEW big AS SELECT id FROM sales WHERE total > 2;
:given
BEGIN;
CREATE VIEW big__dbt_tmp AS SELECT id FROM sales WHERE total > 2;
ALTER TABLE big RENAME TO big__dbt_backup;
ALTER TABLE big__dbt_tmp RENAME TO big;
COMMIT;
DROP VIEW IF EXISTS big__dbt_backup CASCADE;
:news
BEGIN;
CREATE TABLE sales__dbt_tmp AS SELECT 1 AS id, 2.5 AS total, 'x' AS region;
ALTER TABLE sales RENAME TO sales__dbt_backup;
ALTER TABLE sales__dbt_tmp RENAME TO sales;
COMMIT;
DROP TABLE IF EXISTS sales__dbt_backup CASCADE;
CREATE VIEW big__dbt_tmp AS SELECT id FROM sales WHERE total > 2;
ALTER TABLE big__dbt_tmp RENAME TO big;
:news
SELECT version, action, state FROM etlantic.history WHERE subject = 'public.big' ORDER BY 1;

-- Partitions, on several levels.
CREATE TABLE trip (id int, y int, city text, PRIMARY KEY (id, y, city)) PARTITION BY RANGE (y);
CREATE TABLE ticket (id int, y int, city text, FOREIGN KEY (id, y, city) REFERENCES trip);
:given
CREATE TABLE trip_1 PARTITION OF trip FOR VALUES FROM (1) TO (2) PARTITION BY LIST (city);
CREATE TABLE trip_1a PARTITION OF trip_1 FOR VALUES IN ('a');
CREATE TABLE trip_1b PARTITION OF trip_1 FOR VALUES IN ('b');
CREATE TABLE trip_2 PARTITION OF trip FOR VALUES FROM (2) TO (3);
CREATE UNIQUE INDEX ON trip_1a (id);
ALTER TABLE trip_1b RENAME TO trip_1c;
ALTER TABLE trip DETACH PARTITION trip_2 CONCURRENTLY;
ALTER TABLE trip_2 RENAME TO trip_old;
ALTER TABLE trip_old ADD archived date;
ALTER TABLE trip_old SET SCHEMA court;
ALTER TABLE trip DETACH PARTITION trip_1;
ALTER TABLE trip_1 DETACH PARTITION trip_1c;
ALTER TABLE trip ATTACH PARTITION trip_1 FOR VALUES FROM (1) TO (2);
DROP TABLE trip_1c;
BEGIN; CREATE TABLE trip_3 (LIKE trip); ALTER TABLE trip ATTACH PARTITION trip_3 FOR VALUES FROM (3) TO (4); COMMIT;
:news
ALTER SCHEMA court RENAME TO yard;
:given
ALTER TABLE yard.trip_old DROP archived;
:news
-- The name of a former partition is free again once it is dropped.
CREATE TABLE trip_1c (n int);
:news
ALTER TABLE trip ADD fare int;
ALTER TABLE trip RENAME y TO year;
:news
-- A root's index is valid once every partition has its own.
CREATE UNIQUE INDEX trip_u ON ONLY trip (year, city);
CREATE UNIQUE INDEX trip_1_u ON ONLY trip_1 (year, city);
CREATE UNIQUE INDEX trip_1a_u ON trip_1a (year, city);
CREATE UNIQUE INDEX trip_3_u ON trip_3 (year, city);
ALTER INDEX trip_u ATTACH PARTITION trip_3_u;
ALTER INDEX trip_u ATTACH PARTITION trip_1_u;
:news
ALTER INDEX trip_1_u ATTACH PARTITION trip_1a_u;
:news
-- A table that was made for its root goes quietly; one that was there before does not.
CREATE TABLE trip_4 (LIKE trip);
ALTER TABLE trip ATTACH PARTITION trip_4 FOR VALUES FROM (4) TO (5);
:news
CREATE TABLE all_sales (LIKE sales) PARTITION BY LIST (id);
ALTER TABLE all_sales ATTACH PARTITION sales DEFAULT;
:news
-- A table is partitioned under its own name.
BEGIN;
ALTER TABLE green RENAME TO green_0;
CREATE TABLE green (LIKE green_0) PARTITION BY HASH (id);
ALTER TABLE green ATTACH PARTITION green_0 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
COMMIT;
:news
BEGIN; ALTER TABLE green DETACH PARTITION green_0; DROP TABLE green; ALTER TABLE green_0 RENAME TO green; COMMIT;
ALTER TABLE green ADD again int;
:news
DROP TABLE trip CASCADE;
:news
SELECT count(*) FROM etl_history_verify();
