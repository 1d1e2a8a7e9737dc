-- What the web app's test adds to test/report/scene.sql: something for every screen and decision.
-- Each name has markup in it.
CREATE ROLE "<b>rita" LOGIN PASSWORD 'secret';
CREATE ROLE masked LOGIN PASSWORD 'secret';
SELECT etl_grant('<b>rita', 'admin'), etl_grant('masked', 'redacted'), etl_classify('*', 'email'),
       etl_classify('public."<i>t2"');

CREATE SCHEMA "<i>dw";
DO $$ BEGIN FOR n IN 1..3 LOOP
    EXECUTE format('CREATE TABLE %I (id int PRIMARY KEY, "<img src=x>" text DEFAULT ''<hr>'', n int)', '<i>t' || n);
END LOOP; END $$;
CREATE VIEW "<i>v" AS SELECT id, n FROM "<i>t1" WHERE n > 1;
CREATE OR REPLACE VIEW "<i>v" AS SELECT id, n FROM "<i>t1" WHERE n > 2;
SELECT etl_sink_add(format('public."<i>t%s"', n), format('"<i>dw"."<i>s%s"', n)) FROM generate_series(1, 3) n;
SELECT etl_lineage_load($$
consumers:
  - {name: <u>board, kind: dashboard, owner: <u>finance, reads: [{subject: 'public."<i>t1"', fields: [id]}]}
$$, 'manual', '<u>catalog');
ALTER TABLE "<i>t1" ALTER "<img src=x>" DROP DEFAULT, ADD "<u>new" int;
ALTER TABLE "<i>t1" RENAME "<img src=x>" TO "<img src=y>";
ALTER TABLE "<i>t2" RENAME "<img src=x>" TO "<img src=y>";
ALTER TABLE "<i>t3" ALTER n TYPE text;
CALL etl_sink_sync();
SELECT etl_proposal_add('public."<i>t1"', '{"migration": "ALTER TABLE \"<i>t1\" ADD \"<hr>\" int;"}'),
       etl_proposal_add('public."<i>t2"', '{"adapter": "CREATE VIEW \"<hr>\" AS TABLE \"<i>t2\";"}');

-- A refusal that waits, with a hazard.
SELECT etl_policy_set('shop', '{"default": "record", "rules": [
    {"name": "<u>keep-data", "kind": "field_removed", "action": "require_approval"},
    {"name": "<u>no-rewrite", "hazard": "table_rewrite", "action": "require_approval"},
    {"name": "tell-owners", "impact": "breaking", "action": "notify"}]}');
INSERT INTO orders (id, customer_id) VALUES (1, 1);
SET SESSION AUTHORIZATION deploy;
\set ON_ERROR_STOP off
ALTER TABLE orders DROP total, ALTER customer_id TYPE numeric;
\set ON_ERROR_STOP on
RESET SESSION AUTHORIZATION;

-- Two other databases, whose history is gathered here.
SELECT current_database() AS hub \gset
CREATE DATABASE north;
CREATE DATABASE south;
\connect north
CREATE EXTENSION etlantic CASCADE;
CREATE TABLE "<i>t" (id int, "<hr>" int);
SELECT etl_watch(profile => 'development');
SELECT etl_origin_create('north') AS north \gset
SELECT bundle AS north_bundle FROM etl_history_export() \gset
\connect south
CREATE EXTENSION etlantic CASCADE;
CREATE TABLE "<i>t" (id int, "<hr>" int);
SELECT etl_watch(profile => 'development');
ALTER TABLE "<i>t" DROP "<hr>";
SELECT etl_origin_create('south') AS south \gset
SELECT bundle AS south_bundle FROM etl_history_export() \gset
\connect :hub
SET search_path = public, "Ext";
SELECT etl_origin_add(:'north'), etl_origin_add(:'south');
SELECT etl_history_import(:'north_bundle'), etl_history_import(:'south_bundle');
