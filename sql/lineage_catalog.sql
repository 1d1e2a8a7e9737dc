-- The catalog as a provider of lineage.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset null -

-- The changes that a statement would make.
CREATE FUNCTION changes(relation regclass, ddl text) RETURNS change_set LANGUAGE plpgsql AS $$
DECLARE
    before schema_observation := etl_schema_inspect(relation);
    result change_set;
BEGIN
    EXECUTE ddl;
    result := etl_schema_diff(before, etl_schema_inspect(relation));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN result;
END $$;
CREATE FUNCTION dropping(relation regclass, name text) RETURNS change_set LANGUAGE sql
    RETURN changes(relation, format('ALTER TABLE %s DROP COLUMN %I CASCADE', relation, name));

-- Each view's affected columns, for each column of the table.
CREATE FUNCTION matrix(relation regclass) RETURNS TABLE (consumer text, affected text) LANGUAGE sql
BEGIN ATOMIC
    SELECT consumer, string_agg(format('%s>%s', attname, paths), ' ' ORDER BY attnum)
    FROM pg_attribute,
         LATERAL (SELECT consumer, string_agg(coalesce(consumer_path, '-'), ',') AS paths
                  FROM etl_schema_impact(dropping(relation, attname))
                  WHERE verdict = 'affected' AND kind = 'field_removed' GROUP BY 1) AS hit
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
    GROUP BY 1 ORDER BY 1;
END;

CREATE TABLE t (gone int, a int, b int, c int, d int[]);
ALTER TABLE t DROP COLUMN gone;
CREATE TABLE u (a int, e int);
CREATE VIEW v_expression AS SELECT a + b AS x, CASE WHEN c > 0 THEN 1 END AS y, 1 AS z FROM t;
CREATE VIEW v_filter AS SELECT a AS x, 1 AS y FROM t WHERE b > 0;
CREATE VIEW v_join AS SELECT t.b AS x, u.e AS y FROM t JOIN u ON u.e = t.c;
CREATE VIEW v_using AS SELECT a AS x, b AS y FROM t FULL JOIN u USING (a);
CREATE VIEW v_self_join AS SELECT l.a AS x, r.b AS y FROM t l, t r;
CREATE VIEW v_group AS SELECT sum(a) FILTER (WHERE d IS NULL) AS x, 1 AS y FROM t GROUP BY b HAVING max(c) > 0;
CREATE VIEW v_grouping_sets AS SELECT a + 1 AS x, max(c) AS y FROM t GROUP BY ROLLUP (a + 1, b);
CREATE VIEW v_count AS SELECT count(*) AS x FROM t;
CREATE VIEW v_distinct AS SELECT x, 1 AS y FROM (SELECT DISTINCT a AS x, b FROM t) s;
CREATE VIEW v_top AS SELECT a AS x, 1 AS y FROM t ORDER BY b LIMIT (SELECT max(c) FROM t);
CREATE VIEW v_window AS SELECT sum(a) OVER w AS x, 1 AS y FROM t WINDOW p AS (PARTITION BY b), w AS (p ORDER BY c);
CREATE VIEW v_cte AS WITH s AS (SELECT * FROM t), unused AS (SELECT c FROM t) SELECT b AS x, a AS y FROM s;
CREATE VIEW v_recursive AS
    WITH RECURSIVE r (x, y, z) AS (SELECT a, b, 0 FROM t UNION ALL SELECT y, z, x FROM r WHERE false)
    SELECT z AS x, 1 AS y FROM r;
CREATE VIEW v_scalar AS SELECT (SELECT max(a) FROM t WHERE b = u.e) AS x, e AS y FROM u;
CREATE VIEW v_exists AS SELECT e AS x, 1 AS y FROM u WHERE EXISTS (SELECT a FROM t WHERE b = u.e) OR e IN (SELECT c FROM t);
CREATE VIEW v_lateral AS SELECT s.x, 1 AS y FROM t, LATERAL (SELECT t.a + e AS x FROM u) s, unnest(d);
CREATE VIEW v_values AS SELECT s.x, 1 AS y FROM t, LATERAL (VALUES (a), (b)) s (x);
CREATE VIEW v_set_returning AS SELECT a AS x FROM (SELECT a, unnest(d) FROM t) s;
CREATE VIEW v_union_all AS SELECT a AS x, 1 AS y FROM t UNION ALL SELECT b, c FROM t;
CREATE VIEW v_except AS SELECT a AS x, e AS y FROM u EXCEPT SELECT 1, c FROM t;
CREATE VIEW v_whole_row AS SELECT to_jsonb(t) AS x, 1 AS y FROM t;
CREATE VIEW v_whole_subquery AS SELECT to_jsonb(s) AS x, 1 AS y FROM (SELECT a, b FROM t) s;
CREATE VIEW v_whole_join AS SELECT to_jsonb(j) AS x, 1 AS y FROM (t CROSS JOIN (SELECT 1 AS one) s) j;
CREATE MATERIALIZED VIEW v_materialized AS SELECT c AS x FROM t;
CREATE TEMP VIEW v_temporary AS SELECT * FROM t;
SELECT * FROM matrix('t');

-- Routes, and the consumers that are not affected.
CREATE TABLE orders (id int PRIMARY KEY, total numeric(12,2), "Note" text);
CREATE VIEW totals AS SELECT id, total * 2 AS doubled FROM orders;
CREATE VIEW report AS SELECT sum(doubled) AS revenue, count(id) AS orders FROM totals;
CREATE VIEW ids AS SELECT id FROM totals;
CREATE VIEW notes AS SELECT "Note" FROM orders;
CREATE VIEW documents AS SELECT to_jsonb(o) AS document FROM orders o;
SELECT * FROM etl_schema_impact(dropping('orders', 'total'));
\set brief 'SELECT consumer, consumer_kind, consumer_path, depth, verdict, severity, reason FROM etl_schema_impact'
:brief(dropping('orders', 'Note')) WHERE verdict <> 'unaffected';

-- A new column shows only in whole rows, and a comment nowhere.
:brief(changes('orders', 'ALTER TABLE orders ADD COLUMN extra int'));
:brief(changes('orders', $$COMMENT ON COLUMN orders.total IS 'gross'$$));

-- Views follow a rename, but a whole row shows it.  It is found after it has committed, too.
SELECT changes('orders', 'ALTER TABLE orders RENAME total TO amount') AS rename \gset
:brief(:'rename') WHERE verdict <> 'unaffected';
ALTER TABLE orders RENAME total TO amount;
:brief(:'rename') WHERE consumer = 'public.totals';
ALTER TABLE orders RENAME amount TO total;

-- In a dry run, the views that CASCADE destroyed are named, with all that read them.
BEGIN;
SELECT etl_schema_inspect('orders') AS before \gset
ALTER TABLE orders DROP COLUMN total CASCADE;
:brief(etl_schema_diff(:'before', etl_schema_inspect('orders')));
ROLLBACK;

-- A view stays with a table that another has replaced.
BEGIN;
ALTER TABLE orders RENAME TO retired;
CREATE TABLE orders (id int PRIMARY KEY, "Note" text);
:brief(jsonb_set(etl_schema_diff(:'before', etl_schema_inspect('orders'))::jsonb - 'fingerprint', '{changes,0,risks}',
                 '["compatibility_breaking", "data_destructive", "shadow_cutover"]')::change_set)
WHERE consumer = 'public.notes' AND kind = 'field_removed';
ROLLBACK;

-- A relation that is new in this transaction has its present consumers.
BEGIN;
CREATE TABLE fresh (a int, b int);
CREATE VIEW fresh_view AS SELECT a FROM fresh;
:brief(dropping('fresh', 'a'));
ROLLBACK;

-- Members of a composite column.
CREATE TYPE address AS (city text, zip text);
CREATE TABLE people (home address);
CREATE VIEW cities AS SELECT (home).city FROM people;
CREATE VIEW homes AS SELECT home FROM people;
:brief(changes('people', 'ALTER TYPE address DROP ATTRIBUTE zip'));
:brief(changes('people', 'ALTER TYPE address DROP ATTRIBUTE city CASCADE'));

-- Generated columns, constraints, foreign keys, policies, triggers, rules and publications.
CREATE TABLE items (id int PRIMARY KEY, price int CHECK (price > 0), tenant text, code text UNIQUE, flag bool,
                    gross int GENERATED ALWAYS AS (price * 2) STORED, spare int DEFAULT 0);
CREATE VIEW gross AS SELECT gross FROM items;
CREATE TABLE lines (item text REFERENCES items (code), n int);
CREATE POLICY own ON items USING (tenant = current_user);
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY flagged ON lines FOR INSERT WITH CHECK (EXISTS (SELECT FROM items WHERE flag));
CREATE RULE touch AS ON DELETE TO lines DO ALSO UPDATE items SET flag = false WHERE code = old.item;
SET client_min_messages = error;
CREATE PUBLICATION listed FOR TABLE items (id, code) WHERE (flag);
SELECT * FROM matrix('items');
SELECT count(*) FILTER (WHERE verdict = 'unaffected') AS unaffected, max(severity) AS severity
FROM etl_schema_impact(dropping('items', 'spare'));
:brief(dropping('items', 'price')) WHERE verdict <> 'unaffected' AND kind = 'field_removed';

CREATE SCHEMA s;
CREATE TABLE s.events (a int, b int);
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE PUBLICATION of_schema FOR TABLES IN SCHEMA s;
CREATE PUBLICATION of_table FOR TABLE s.events;
:brief(changes('s.events', 'ALTER TABLE s.events RENAME a TO c'));
DROP PUBLICATION everything, of_schema, of_table;

CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER on_a BEFORE UPDATE OF a ON s.events FOR EACH ROW EXECUTE FUNCTION noop();
CREATE TRIGGER when_b BEFORE UPDATE ON s.events FOR EACH ROW WHEN (old.b <> new.b) EXECUTE FUNCTION noop();
CREATE TRIGGER once AFTER UPDATE ON s.events EXECUTE FUNCTION noop();
:brief(dropping('s.events', 'a'));
:brief(dropping('s.events', 'b'));

-- Functions: an SQL body is traced, and a body that is text is unknown if it names the table.
CREATE TABLE stock (sku int, quantity int);
CREATE TABLE s.stock (sku int);
CREATE FUNCTION traced(address[], text) RETURNS bigint LANGUAGE sql RETURN (SELECT sum(quantity) FROM stock);
CREATE FUNCTION other_column() RETURNS bigint LANGUAGE sql RETURN (SELECT count(sku) FROM stock);
CREATE FUNCTION whole() RETURNS json LANGUAGE sql RETURN (SELECT json_agg(x) FROM stock x);
CREATE PROCEDURE writer() LANGUAGE sql BEGIN ATOMIC INSERT INTO stock (quantity) VALUES (1); END;
CREATE FUNCTION in_text() RETURNS bigint LANGUAGE sql AS 'SELECT count(sku) FROM Public.STOCK';
CREATE FUNCTION dynamic() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE format('SELECT ''--'' FROM %I.stock', 'x'); END $$;
CREATE FUNCTION escaped() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE E'SELECT \'--\' FROM\nstock'; END $$;
CREATE FUNCTION of_row(stock) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1.sku; END';
CREATE FUNCTION caller() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN in_text(); END';
CREATE FUNCTION unrelated() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN -- stock
    /* stock /* stock */ stock */
    RETURN (SELECT count(*) AS stocked FROM s.stock);
END $$;
CREATE FUNCTION over(int, int) RETURNS bool LANGUAGE sql RETURN $1 + $2 > (SELECT max(quantity) FROM stock);
CREATE OPERATOR >>> (LEFTARG = int, RIGHTARG = int, FUNCTION = over);
CREATE VIEW calls AS SELECT traced(NULL, '') AS x, in_text() AS y, 1 >>> 2 AS z, 0 AS other;
CREATE VIEW by_name AS SELECT pg_relation_size('stock') AS size;
CREATE TABLE archive (item stock[]);
SELECT consumer, consumer_path, depth, verdict, severity, reason FROM etl_schema_impact(
    etl_schema_diff(etl_schema_inspect('stock'), (SELECT etl_schema_parse('{"type": "record", "name": "r", "fields":
        [{"name": "sku", "type": ["null", "int"]}]}', 'avro'))))
WHERE kind = 'field_removed';

-- The index of function bodies follows changes, whether they commit or not.
CREATE TABLE "Odd ""name""" (a int, b int);
CREATE VIEW odd AS SELECT consumer, verdict FROM etl_schema_impact(dropping('"Odd ""name"""', 'a')) WHERE consumer_kind = 'function';
TABLE odd;
BEGIN;
CREATE FUNCTION late() RETURNS int LANGUAGE sql AS 'SELECT b FROM "Odd ""name"""';
TABLE odd;
COMMIT;
TABLE odd;
BEGIN;
DROP FUNCTION late;
TABLE odd;
COMMIT;
TABLE odd;

-- Those who read a partition or an heir read the table, and a parent has its heirs' rows.
CREATE TABLE parted (k int, a int CHECK (a > 0), b int) PARTITION BY LIST (k);
CREATE TABLE part (b int, a int CONSTRAINT parted_a_check CHECK (a > 0), k int);
ALTER TABLE parted ATTACH PARTITION part FOR VALUES IN (1);
CREATE VIEW of_part AS SELECT a FROM part;
:brief(dropping('parted', 'a')) WHERE kind = 'field_removed';
CREATE TABLE parent (a int, b int);
CREATE TABLE heir (c int) INHERITS (parent);
CREATE VIEW of_heir AS SELECT a FROM heir;
CREATE VIEW of_parent AS SELECT a FROM parent;
:brief(dropping('parent', 'a'));
:brief(changes('heir', 'ALTER TABLE heir ALTER a SET NOT NULL'));

-- So do loaded readers of a partition.  Losing an unread column with its parent hurts nobody.
SELECT * FROM etl_lineage_load('consumers: [{name: export, reads: [{subject: public.part, fields: [b]}]}]', 'manual', 'jobs');
SELECT consumer, verdict, severity FROM etl_schema_impact(dropping('parted', 'b'));
SELECT path, consumer, verdict, severity
FROM etl_schema_impact(changes('heir', 'ALTER TABLE parent DROP a CASCADE, DROP b'));

-- The tag of a dollar quote is no name, but what it quotes may be.
CREATE TABLE query (a int);
CREATE FUNCTION tagged() RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE $query$SELECT 1$query$; END';
CREATE FUNCTION quoted() RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE $q$TABLE query$q$; END';
SELECT consumer, verdict FROM etl_schema_impact(dropping('query', 'a'));

-- Views can form a cycle.
CREATE TABLE ring (a int, b int);
CREATE VIEW ring1 AS SELECT a FROM ring;
CREATE VIEW ring2 AS SELECT a FROM ring1;
CREATE OR REPLACE VIEW ring1 AS SELECT a FROM ring UNION ALL SELECT a FROM ring2;
SELECT consumer, consumer_path, via FROM etl_schema_impact(dropping('ring', 'a'));

-- A long route shows its ends.
DO $$ BEGIN
    CREATE VIEW chain0 AS SELECT b FROM ring;
    FOR i IN 1..99 LOOP EXECUTE format('CREATE VIEW chain%s AS SELECT b FROM chain%s', i, i - 1); END LOOP;
END $$;
SELECT consumer, depth, cardinality(via), via[1], via[32:34], via[64]
FROM etl_schema_impact(dropping('ring', 'b')) ORDER BY depth DESC LIMIT 1;
