-- What "make demo" runs: a shop's schema, three releases, and the history that they leave.
\set ON_ERROR_STOP on
\pset pager off
\pset footer off

\echo '== A shop has two tables. Start watching them.'
\set ECHO queries
CREATE TYPE order_status AS ENUM ('placed', 'paid', 'shipped');
CREATE TABLE customers (id bigint PRIMARY KEY, email varchar(120) NOT NULL, fax text);
CREATE TABLE orders (
    id          integer PRIMARY KEY,
    customer_id bigint NOT NULL REFERENCES customers,
    status      order_status NOT NULL DEFAULT 'placed',
    total       numeric(12,2) NOT NULL
);
CREATE EXTENSION etlantic CASCADE;
SELECT etl_watch() \g /dev/null

\echo '\n== Release 1 is harmless. Its transaction gives one new version.'
SET application_name = 'release-1';
BEGIN;
ALTER TABLE orders ADD COLUMN coupon text;
ALTER TABLE orders ALTER id TYPE bigint;
COMMIT;

\echo '\n== Release 2 names no table, but changes one.'
SET application_name = 'release-2';
ALTER TYPE order_status ADD VALUE 'refunded';

\echo '\n== A dry run shows what a change would do, and leaves no history.'
BEGIN;
ALTER TABLE orders DROP COLUMN total;
SELECT subject, kind, path, impact FROM etl_schema_pending();
ROLLBACK;

\echo '== Release 3 breaks readers, and is warned.'
SET application_name = 'release-3';
BEGIN;
ALTER TABLE customers RENAME email TO email_address;
ALTER TABLE customers DROP COLUMN fax;
ALTER TABLE orders ALTER total TYPE numeric(8,2);
COMMIT;

\echo '\n== Who changed what.'
SELECT subject, version, actor, application, impact, action
FROM etlantic.history ORDER BY subject, version;

\echo '== The drift that was recorded.'
SELECT subject, version, kind, path, before, after, impact
FROM etlantic.changes WHERE version > 1 ORDER BY subject, version, path;

\echo '== Every row is signed and chained, and verification finds no problem.'
SELECT count(*) AS problems FROM etl_history_verify();
