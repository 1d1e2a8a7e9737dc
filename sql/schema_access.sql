-- Who may see and do what: privileges, owners, row security, and views that can be written.
\set ECHO none
\i test/sql/properties.sql
CREATE ROLE regress_keeper;
CREATE ROLE regress_bi;
CREATE ROLE "regress_Clerk";
-- A subject is new to the role that made it, and then changes to its access are compatible.
CREATE ROLE regress_maker SUPERUSER;
\set by_another 'BEGIN; SET LOCAL ROLE regress_maker;'
GRANT CREATE ON SCHEMA public TO regress_keeper;
SET ROLE regress_keeper;
CREATE TABLE parcel (id serial PRIMARY KEY, sender text, weight int);
RESET ROLE;
:given

-- A change names the role, and only what it gained or lost.
GRANT SELECT ON parcel TO regress_bi;
GRANT SELECT, INSERT, UPDATE (weight) ON parcel TO regress_bi, "regress_Clerk";
GRANT SELECT ON parcel TO regress_bi WITH GRANT OPTION;
REVOKE INSERT ON parcel FROM regress_bi;
GRANT USAGE ON SEQUENCE parcel_id_seq TO "regress_Clerk";
GRANT SELECT (ctid) ON parcel TO "regress_Clerk";
:news
GRANT ALL ON parcel TO PUBLIC;
REVOKE ALL ON parcel FROM PUBLIC;
GRANT SELECT (sender) ON parcel TO PUBLIC;
REVOKE ALL ON parcel FROM PUBLIC;
:news

-- A second grantor adds nothing, and a privilege stays while one of them gives it.
SET ROLE regress_bi;
GRANT SELECT ON parcel TO "regress_Clerk";
RESET ROLE;
SELECT harness.properties('parcel');
REVOKE SELECT ON parcel FROM "regress_Clerk";
REVOKE GRANT OPTION FOR SELECT ON parcel FROM regress_bi CASCADE;
:news

-- The owner's own privileges show only when it gives them up.  A new owner is one change.
GRANT ALL ON parcel TO regress_keeper;
:news
REVOKE TRUNCATE ON parcel FROM regress_keeper;
GRANT ALL ON parcel TO regress_keeper;
:news
ALTER TABLE parcel OWNER TO "regress_Clerk";
:news
ALTER TABLE parcel OWNER TO regress_keeper;
:given

-- The seven privileges of every major version are ALL, whether or not MAINTAIN came with them.
CREATE TABLE by_name (a int);
:by_another CREATE TABLE by_all (a int); ALTER TABLE by_all OWNER TO postgres; COMMIT;
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER ON by_name TO regress_bi;
GRANT ALL ON by_all TO regress_bi;
SELECT DISTINCT replace(p, '"except": "MAINTAIN", ', '') FROM unnest('{by_name,by_all}'::regclass[]) t, harness.properties(t) p;
:given
REVOKE ALL ON by_all FROM regress_bi;
:news

-- What is made again without its grants loses them, unless the role has them in another way.
:by_another CREATE VIEW heavy AS SELECT id, weight FROM parcel; ALTER TABLE heavy OWNER TO postgres; COMMIT;
GRANT SELECT, INSERT ON heavy TO regress_bi;
GRANT SELECT (id) ON heavy TO "regress_Clerk";
:given
BEGIN;
DROP VIEW heavy;
CREATE VIEW heavy AS SELECT id, weight FROM parcel;
GRANT SELECT, INSERT ON heavy TO regress_bi;
GRANT SELECT (id) ON heavy TO "regress_Clerk";
COMMIT;
:news
REVOKE INSERT ON heavy FROM regress_bi;
:news
BEGIN;
DROP VIEW heavy;
CREATE VIEW heavy AS SELECT id, weight FROM parcel;
GRANT SELECT ON heavy TO "regress_Clerk";
COMMIT;
:news
DROP VIEW heavy;
:given

-- Turning row security on hides rows.  From then on, more or other policies can show them.
BEGIN;
ALTER TABLE parcel ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON parcel TO regress_bi USING (sender = 'bi');
COMMIT;
:news
CREATE POLICY light ON parcel AS RESTRICTIVE FOR UPDATE USING (weight < 9) WITH CHECK (weight > 0);
CREATE POLICY anyone ON parcel FOR SELECT USING (true);
DROP POLICY anyone ON parcel;
DROP POLICY light ON parcel;
ALTER POLICY own ON parcel TO PUBLIC;
ALTER POLICY own ON parcel TO regress_bi USING (sender <> '');
ALTER POLICY own ON parcel RENAME TO mine;
COMMENT ON POLICY mine ON parcel IS 'Senders only';
:news
ALTER TABLE parcel FORCE ROW LEVEL SECURITY;
ALTER TABLE parcel NO FORCE ROW LEVEL SECURITY;
ALTER TABLE parcel DISABLE ROW LEVEL SECURITY;
ALTER POLICY mine ON parcel USING (true);
:news

-- Renaming what a policy or a privilege mentions changes neither.
CREATE TABLE route (sender text);
CREATE FUNCTION allowed(parcel) RETURNS boolean LANGUAGE sql RETURN true;
ALTER TABLE parcel ENABLE ROW LEVEL SECURITY;
ALTER POLICY mine ON parcel USING (allowed(parcel) AND tableoid <> 0
    AND EXISTS (SELECT FROM route r WHERE r.sender = parcel.sender AND parcel.xmin = r.xmin));
:given
SELECT p FROM harness.properties('parcel') p WHERE p LIKE '  policy%';
ALTER TABLE parcel RENAME sender TO shipper;
ALTER TABLE route RENAME TO way;
ALTER FUNCTION allowed RENAME TO permitted;
SELECT DISTINCT c.kind, c.risks FROM etlantic.history h JOIN etlantic.changes c USING (subject, version)
WHERE h.id > (SELECT id FROM harness.seen) AND subject = 'public.parcel' ORDER BY 1;
:given
ALTER ROLE regress_bi RENAME TO regress_analyst;
ALTER ROLE regress_keeper RENAME TO regress_warden;
SELECT DISTINCT kind, impact FROM etl_schema_monitor();
:given

-- Views that run as their reader, or hide rows from cheap functions.
CREATE VIEW brief WITH (security_invoker, security_barrier) AS SELECT id, weight FROM parcel;
:given
ALTER VIEW brief SET (security_invoker = on);
ALTER VIEW brief SET (security_barrier = false);
CREATE OR REPLACE VIEW brief AS SELECT id, weight FROM parcel;
ALTER VIEW brief SET (security_invoker = true, check_option = local);
ALTER VIEW brief RESET (check_option);
:news

-- A relation that can no longer be written, or read.
:by_another CREATE TABLE tally (id int, weight int); ALTER TABLE tally OWNER TO postgres; COMMIT;
:by_another CREATE VIEW sums AS SELECT id, max(weight) AS weight FROM parcel GROUP BY id; ALTER TABLE sums OWNER TO postgres; COMMIT;
CREATE FUNCTION accept() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
:given
BEGIN; DROP TABLE tally; CREATE VIEW tally AS SELECT id, weight FROM parcel; COMMIT;
CREATE OR REPLACE VIEW tally AS TABLE sums;
:news
CREATE TRIGGER accept INSTEAD OF INSERT ON sums FOR EACH ROW EXECUTE FUNCTION accept();
CREATE RULE quiet AS ON DELETE TO sums DO INSTEAD NOTHING;
DROP TRIGGER accept ON sums;
:news
BEGIN; DROP VIEW tally; CREATE MATERIALIZED VIEW tally AS TABLE sums WITH NO DATA; COMMIT;
REFRESH MATERIALIZED VIEW tally;
:news

DROP OWNED BY regress_warden, regress_analyst, "regress_Clerk" CASCADE;
DROP ROLE regress_maker, regress_warden, regress_analyst, "regress_Clerk";
