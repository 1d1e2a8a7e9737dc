-- Refusals, approvals and windows, and who may do what.
\i test/sql/policy.sql
SET SESSION AUTHORIZATION dev;
CREATE TABLE orders (id int PRIMARY KEY, a int, b int, c int, d int, e int, f int, g int, h int, i int, j int);
CREATE TABLE items (id int, a int, b int, c int, d int);

-- The dry run and the refusal agree, and changes that pass are no part of the id.
BEGIN;
ALTER TABLE orders DROP COLUMN a, ADD COLUMN extra int;
SELECT subject, kind, path, action, request FROM etl_schema_pending();
ROLLBACK;
ALTER TABLE orders DROP COLUMN a;
SELECT :'LAST_ERROR_SQLSTATE';
SELECT subject, actor, action, rule, profile, policy_revision, blockers, changes -> 0 ->> 'path' FROM etlantic.refusals;
SELECT story('public.orders');

-- An approval is for exactly that change, and only a commit uses it up.
\set VERBOSITY terse
SET SESSION AUTHORIZATION reviewer;
SELECT etl_schema_approve(' ' || upper(last_request()) || E'\n', note => 'ticket 7');
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders DROP COLUMN b;
ALTER TABLE orders DROP COLUMN a, DROP COLUMN b;
ALTER TABLE items DROP COLUMN a;
BEGIN;
ALTER TABLE orders DROP COLUMN a;
ROLLBACK;
SELECT status FROM etlantic.approvals;
ALTER TABLE orders DROP COLUMN a;
SELECT status, actor, note, used_at IS NOT NULL FROM etlantic.approvals;
SELECT actor, action, rule, policy_revision, approval, approved_by, expires_at > now() + '23 hours',
       request IS NOT NULL, baseline_fingerprint <> fingerprint
FROM etlantic.decisions WHERE subject = 'public.orders' AND version = 2;
SELECT story('public.orders'), gate('orders');

-- Replay.  Two approvals of one request do not let it commit twice.
\set VERBOSITY default
ALTER TABLE orders ADD COLUMN a int;
INSERT INTO orders (id, a) VALUES (1, 1);
ALTER TABLE orders DROP COLUMN a;
RESET SESSION AUTHORIZATION;
SELECT etl_schema_approve(last_request()), etl_schema_approve(last_request());
ALTER TABLE orders DROP COLUMN a;
SELECT id, status FROM etlantic.approvals ORDER BY id;

-- Expired, revoked, and void after a new revision.
ALTER TABLE orders DROP COLUMN c;
SELECT etl_schema_approve(last_request(), expires => '1 microsecond');
SELECT etl_schema_approval_revoke(etl_schema_approve(last_request()));
SELECT etl_schema_approval_revoke(5), etl_schema_approval_revoke(1);
SELECT etl_schema_approve(last_request());
SELECT etl_policy_set('production', etl_policy() || '{"separate_approver": true}');
SELECT id, status FROM etlantic.approvals WHERE id > 3 ORDER BY id;

-- separate_approver goes by the login, whatever role is set.
SET ROLE reviewer;
SELECT etl_schema_approve(last_request());
SET ROLE dev;
ALTER TABLE orders DROP COLUMN c;
RESET ROLE;
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders DROP COLUMN c;

-- Partial risks add up.
ALTER TABLE orders RENAME d TO dd;
SET SESSION AUTHORIZATION reviewer;
SELECT etl_schema_approve(last_request(), '{compatibility_breaking}');
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders RENAME d TO dd;
SET SESSION AUTHORIZATION reviewer;
SELECT etl_schema_approve(last_request(), '{direct_rename}');
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders RENAME d TO dd;

-- One request covers a transaction, and its approver needs the right on every subject, still at commit.
BEGIN;
ALTER TABLE orders DROP COLUMN e;
ALTER TABLE items DROP COLUMN a;
SELECT DISTINCT request FROM etl_schema_pending() \gset
ROLLBACK;
RESET SESSION AUTHORIZATION;
SELECT etl_grant('stranger', 'review', 'public.orders');
SET SESSION AUTHORIZATION stranger;
SELECT etl_schema_approve(:'request');
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders DROP COLUMN e \; ALTER TABLE items DROP COLUMN a;
SET SESSION AUTHORIZATION stranger;
SELECT etl_schema_approve(:'request');
RESET SESSION AUTHORIZATION;
SELECT etl_revoke('stranger', 'review');

-- A consumer that comes after the approval of a dry run voids it; one that was there does not.
SELECT etl_lineage_load('consumers: [{name: old, reads: [public.orders]}]', 'manual', 'early');
CREATE PROCEDURE rehearse(statement text) LANGUAGE plpgsql AS $$
DECLARE
    id text;
BEGIN
    EXECUTE statement;
    id := (SELECT max(request) FROM etl_schema_pending());
    ROLLBACK;
    PERFORM etl_schema_approve(id);
END $$;
CALL rehearse('ALTER TABLE orders DROP COLUMN f');
CALL rehearse('ALTER TABLE orders DROP COLUMN h');
CREATE VIEW reads_g AS SELECT g FROM orders;
SELECT etl_lineage_load('consumers: [{name: new, reads: [{subject: public.orders, fields: [h]}]}]', 'manual', 'late');
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders DROP COLUMN f;
ALTER TABLE orders DROP COLUMN h;
BEGIN;
ALTER TABLE orders RENAME g TO gg;
SELECT request FROM etl_schema_pending() WHERE request IS NOT NULL \gset
ROLLBACK;
RESET SESSION AUTHORIZATION;
SELECT etl_schema_approve(:'request');
CREATE VIEW reads_reads_g AS SELECT g FROM reads_g;
SET SESSION AUTHORIZATION dev;
ALTER TABLE orders RENAME g TO gg;

-- The approval of a table's rename lets nothing else ride along.
CREATE TABLE old_name (a int, b int);
ALTER TABLE old_name RENAME TO new_name;
SET SESSION AUTHORIZATION reviewer;
SELECT etl_schema_approve(last_request());
SET SESSION AUTHORIZATION dev;
ALTER TABLE old_name RENAME TO new_name \; ALTER TABLE new_name RENAME a TO x;
ALTER TABLE old_name RENAME TO new_name \; ALTER TABLE new_name ADD COLUMN c int;

-- Nor does an approval lift a quarantine beside it.
RESET SESSION AUTHORIZATION;
CALL enforce('{"rules": [{"name": "renames", "kind": "field_renamed", "action": "quarantine"},
                         {"impact": "breaking", "action": "require_approval"}]}');
CALL rehearse('ALTER TABLE new_name DROP COLUMN c');
ALTER TABLE new_name DROP COLUMN c \; ALTER TABLE new_name RENAME a TO x;
SELECT etl_schema_gate('new_name');

-- A worker could not store this refusal, so nothing waits for one.
BEGIN;
SELECT etl_unwatch(), etl_watch();
ALTER TABLE new_name DROP COLUMN b;
COMMIT;

-- Bad arguments.
\set VERBOSITY terse
SELECT etl_schema_approve('abc');
SELECT etl_schema_approve(NULL);
SELECT etl_schema_approve(last_request(), '{fire}');
SELECT etl_schema_approve(last_request(), '{NULL}');
SELECT etl_schema_approve(last_request(), expires => '0');
SELECT etl_schema_approve_window('nobody_here', '*', '1 hour');
SELECT etl_schema_approve_window('dev', 'items', '1 hour');
SELECT etl_schema_approve_window('dev', '*', '-1 hour');
SELECT etl_schema_approval_revoke(999);

-- A window is for one role and pattern, lifts blocks too, and lasts until it ends or is revoked.
CALL enforce('{"rules": [{"impact": "breaking", "action": "block_step"}]}');
SELECT etl_schema_approve_window('dev', 'public.items', '1 microsecond') > 0;
SET SESSION AUTHORIZATION dev;
ALTER TABLE items DROP COLUMN a;
RESET SESSION AUTHORIZATION;
SELECT etl_schema_approve_window('dev', 'public.item*', '1 hour', 'incident') AS pass \gset
ALTER TABLE items DROP COLUMN a;
SET SESSION AUTHORIZATION dev;
ALTER TABLE items DROP COLUMN a;
ALTER TABLE items DROP COLUMN b;
ALTER TABLE items DROP COLUMN c \; ALTER TABLE orders DROP COLUMN i;
SELECT story('public.items'), gate('items');
SELECT status, window_role, window_subjects FROM etlantic.approvals WHERE id = :pass;
SELECT count(*) FROM etlantic.decisions WHERE approval = :pass;
RESET SESSION AUTHORIZATION;
SELECT etl_schema_approval_revoke(:pass);
SET SESSION AUTHORIZATION dev;
ALTER TABLE items DROP COLUMN c;

-- Each function, for a stranger, an owner, and the holder of each right.
RESET SESSION AUTHORIZATION;
CREATE ROLE reader;
CREATE ROLE recorder;
CREATE ROLE tenant_admin;
CREATE ROLE admin;
SELECT etl_grant('reader', 'read'), etl_grant('recorder', 'record'), etl_grant('admin', 'admin'),
       etl_grant('tenant_admin', 'admin', 'tenant.*');
CREATE FUNCTION allowed(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text;
    result text;
    roles text[];
BEGIN
    FOREACH name IN ARRAY '{stranger,dev,reader,recorder,reviewer,tenant_admin,admin}'::text[] LOOP
        PERFORM set_config('role', name, true);
        result := outcome('SELECT ' || statement);
        IF result <> '42501' THEN
            roles := roles || (name || CASE WHEN result = 'ok' THEN '' ELSE ':' || result END);
        END IF;
    END LOOP;
    RESET ROLE;
    RETURN roles;
END $$;
BEGIN;
SELECT call, allowed(call) FROM unnest(ARRAY[
    $$etl_policy_evaluate(etl_schema_diff(avro('a:int'), avro('b:int')), '{}')$$,
    $$etl_status()$$, $$etl_schema_pending()$$, $$etl_schema_gate('orders')$$, $$etl_schema_monitor()$$,
    $$etl_policy()$$, $$etl_schema_record('kafka://x', avro('a:int'))$$,
    $$etl_schema_acknowledge('orders')$$, $$etl_schema_approve('e15ace8935aa14eb63b4772725dda32f')$$,
    $$etl_schema_approve(md5('unseen'))$$, $$etl_schema_approval_revoke(2)$$,
    $$etl_schema_approve_window('dev', 'tenant.t', '1 hour')$$,
    $$etl_schema_approve_window('dev', '*', '1 hour')$$, $$etl_policy_set('mine', '{}')$$,
    $$etl_grant('reader', 'read', 'public.*')$$, $$etl_watch()$$, $$etl_unwatch()$$]) AS call;
ROLLBACK;
SET ROLE stranger;
SELECT (SELECT count(*) FROM etlantic.refusals), (SELECT count(*) FROM etlantic.decisions),
       (SELECT count(*) FROM etlantic.notifications), (SELECT count(*) FROM etlantic.policies),
       (SELECT array_agg(DISTINCT actor) FROM etlantic.approvals);
RESET ROLE;

-- The audit trail.
ALTER TABLE items ALTER d SET NOT NULL;
SELECT etl_schema_acknowledge('items', 'observed'), etl_schema_acknowledge('items', note => 'seen');
SELECT etl_unwatch();
SELECT DISTINCT ON (event) event, actor, subject, version, detail FROM etlantic.audit
WHERE event NOT LIKE 'lineage%' ORDER BY event, id DESC;
SELECT * FROM etl_history_verify();
