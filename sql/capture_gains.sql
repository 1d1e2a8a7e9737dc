-- A commit that only adds columns, privileges or partitions reads no more than those. What it
-- records must be what a whole inspection gives, which the monitor makes.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
CREATE ROLE regress_reader;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN positive AS integer DEFAULT 1 CHECK (VALUE > 0);
CREATE TABLE orders (id int PRIMARY KEY, total numeric DEFAULT 0 CHECK (total >= 0), gone int);
ALTER TABLE orders DROP gone;
COMMENT ON COLUMN orders.total IS 'With tax.';
GRANT SELECT (total) ON orders TO regress_reader;
CREATE TABLE archive (kept orders);
CREATE TABLE notes (id int, body text);
CREATE POLICY of_orders ON notes USING (EXISTS (SELECT FROM orders o (n), notes x (m) WHERE n = m));
CREATE TABLE events (day int, PRIMARY KEY (day)) PARTITION BY RANGE (day);
CREATE VIEW totals AS SELECT total FROM orders;
SELECT count(*) > 0 FROM etl_watch();

-- Gives what the last transaction recorded, and then whatever the monitor finds that it missed.
CREATE TEMP TABLE seen AS SELECT subject, version FROM etlantic.history;
CREATE FUNCTION pg_temp.recorded() RETURNS SETOF text LANGUAGE sql AS $$
    WITH fresh AS (
        INSERT INTO seen SELECT subject, version FROM etlantic.history EXCEPT TABLE seen RETURNING *)
    SELECT concat_ws(' ', subject, kind, path, impact,
                     CASE WHEN actor IS NULL THEN '(no author)' END)
    FROM fresh JOIN etlantic.changes USING (subject, version)
    UNION ALL
    SELECT concat_ws(' ', 'MISSED', subject, kind, path) FROM etl_schema_monitor()
    ORDER BY 1 $$;
\set recorded 'SELECT pg_temp.recorded();'

ALTER TABLE events ADD plain varchar(9), ADD moods mood[], ADD filled int NOT NULL DEFAULT 7; :recorded
ALTER TABLE events ADD twice int GENERATED ALWAYS AS (filled * 2) STORED; :recorded
ALTER TABLE events ADD needed date NOT NULL, ADD sorted text COLLATE "C"; :recorded

-- These bring more than a field.
ALTER TABLE events ADD amount positive; :recorded
ALTER TABLE events ADD amounts positive[]; :recorded
ALTER TABLE events ADD packed text COMPRESSION pglz; :recorded
ALTER TABLE events ADD checked int CHECK (checked > day); :recorded
ALTER TABLE events ADD number serial; :recorded

-- A new column shows in what holds the table's rows, and in a policy that names all its columns.
ALTER TABLE notes ADD author text; :recorded
BEGIN;
ALTER TABLE archive ADD reason text;
ALTER TABLE orders ADD coupon text;
COMMIT; :recorded

-- The ids of new columns last, so a later rename is known as one.
ALTER TABLE events RENAME plain TO label; :recorded

GRANT SELECT, UPDATE ON orders, totals TO regress_reader WITH GRANT OPTION; :recorded
GRANT SELECT ON orders TO regress_reader; :recorded
GRANT INSERT (id), DELETE ON orders TO regress_reader; :recorded
BEGIN;
ALTER TABLE events ADD shown boolean;
GRANT SELECT ON events TO regress_reader;
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (1) TO (2);
COMMIT; :recorded
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (2) TO (3); :recorded
BEGIN;
ALTER TABLE events ADD late boolean;
COMMENT ON COLUMN events.late IS 'Too late.';
COMMIT; :recorded

-- After capture was off, the latest version is not counted on.
ALTER EVENT TRIGGER etlantic_start DISABLE;
ALTER TABLE events DROP late;
ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS;
ALTER TABLE events ADD early boolean; :recorded

DROP EXTENSION etlantic CASCADE;
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;
