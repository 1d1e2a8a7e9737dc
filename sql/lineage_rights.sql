-- Who may load lineage, and who sees what of it.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset null -
\set VERBOSITY terse

CREATE ROLE ann;
CREATE ROLE bob;
CREATE ROLE chief;
CREATE ROLE nobody;
CREATE SCHEMA a AUTHORIZATION ann CREATE TABLE orders (id int, total int);
CREATE SCHEMA b AUTHORIZATION bob;
CREATE VIEW b.totals AS SELECT total FROM a.orders;
ALTER VIEW b.totals OWNER TO bob;
SELECT etl_grant('ann', 'record', 'a.*'), etl_grant('bob', 'record', 'b.*'), etl_grant('chief', 'admin');
\set impact 'SELECT consumer, via, verdict, severity, owner FROM etl_schema_impact(''{"subject": "a.orders", "changes": [{"kind": "field_removed", "path": "total"}]}'')'

SET ROLE nobody;
SELECT etl_lineage_load('consumers: []', 'manual', 'mine');
:impact;

-- A role says who reads its own subjects, and no others.
SET ROLE bob;
SELECT * FROM etl_lineage_load('consumers: [{name: takeover plan, owner: bob, reads: [b.totals]},
                                            {name: slides, reads: [takeover plan]}]', 'manual', 'bob');
SELECT etl_lineage_load('consumers: [{name: blocker, reads: [a.orders]}]', 'manual', 'bob');
:impact;
SET ROLE ann;
SELECT * FROM etl_lineage_load('consumers: [{name: revenue, owner: ann, reads: [a.orders]}]', 'manual', 'ann');

-- Another's consumers count, but have no names.  Claiming to write its subject reveals none.
:impact;
SELECT * FROM etl_lineage_load('consumers: [{name: b.totals, reads: [a.orders]}]', 'manual', 'claim');
:impact WHERE depth > 1;
SELECT * FROM etl_lineage_load('consumers: []', 'manual', 'claim');
SELECT source, loaded_by FROM etlantic.lineage_sources;
SELECT subject, consumer FROM etlantic.lineage;
SELECT count(*) FROM etlantic.lineage_uses;

-- A source is its loader's.  An admin can replace it, and it stays theirs.
SELECT etl_lineage_load('consumers: []', 'manual', 'bob');
DELETE FROM etlantic.lineage_uses;
SET ROLE chief;
:impact;
SELECT * FROM etl_lineage_load('consumers: [{name: corrected, reads: [b.totals]}]', 'manual', 'bob');
SELECT source, loaded_by FROM etlantic.lineage_sources ORDER BY 1;
SELECT etl_grant('ann', 'read', 'b.*');
SET ROLE ann;
:impact;

-- Each load is audited, and one that is rolled back leaves nothing.
RESET ROLE;
BEGIN;
SELECT * FROM etl_lineage_load('consumers: []', 'manual', 'ann');
SELECT * FROM etl_lineage_load('consumers: [{name: first, reads: [a.orders]}]', 'manual', 'ann');
SELECT * FROM etl_lineage_load('consumers: [{name: second, reads: [a.orders]}]', 'manual', 'ann');
:impact WHERE depth = 1;
ROLLBACK;
SELECT consumer FROM etlantic.lineage WHERE source = 'ann';
SELECT actor_role, detail ->> 'source' AS source, detail ->> 'dependencies' AS dependencies
FROM etlantic.audit WHERE event = 'lineage_loaded' ORDER BY id;
SELECT * FROM etl_history_verify();

BEGIN READ ONLY;
SELECT etl_lineage_load('consumers: []', 'manual', 'ann');
ROLLBACK;
SELECT etl_schema_impact('{"changes": []}');
