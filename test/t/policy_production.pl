# What the built-in production policy refuses and what it lets pass, and the ways round each rule.
use strict;
use warnings;

use EtlanticTest qw(error_of problems start_node);
use Test::More;

my $BOX = q{CREATE TABLE box (id int PRIMARY KEY, tag text); INSERT INTO box VALUES (1, 'x');};
my $EMPTY = 'CREATE TABLE box (id int PRIMARY KEY, tag text);';
my $HIDDEN = qq{$BOX
	CREATE FUNCTION who() RETURNS text STABLE RETURN current_user::text;
	CREATE FUNCTION mine(tag text) RETURNS bool STABLE RETURN tag = who();
	ALTER TABLE box ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON box USING (mine(tag));};
my $SHOWN = "$BOX CREATE VIEW tags AS SELECT tag FROM box;";
my $YEARS = q{CREATE TABLE log (day date) PARTITION BY RANGE (day);
	CREATE TABLE early PARTITION OF log FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
	CREATE TABLE late PARTITION OF log FOR VALUES FROM ('2021-01-01') TO (MAXVALUE);
	INSERT INTO log VALUES ('2020-06-01'), ('2021-06-01');};
my $ONE = q{CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1';};
my $USED = q{CREATE SEQUENCE n; SELECT nextval('n');};
my $SERIAL = 'CREATE TABLE box (id serial); INSERT INTO box DEFAULT VALUES;';
my $PAIR = 'CREATE TYPE pair AS (a int, b int);';
my $PEEK = 'FUNCTION peek() RETURNS SETOF text LANGUAGE sql SET search_path = :schema';
my $STAMP = q{CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';};

# What dbt does to make a table or view again.
sub dbt
{
	my ($kind, $name, $query, $then) = @_;

	return "BEGIN; CREATE $kind ${name}__dbt_tmp AS $query;
		ALTER TABLE IF EXISTS $name RENAME TO ${name}__dbt_backup; ALTER TABLE ${name}__dbt_tmp RENAME TO $name;
		$then; COMMIT; DROP $kind IF EXISTS ${name}__dbt_backup CASCADE;";
}

# A case is a title, what exists before watching begins, a script, and its outcome: "passes", "undo",
# or the kind of change that is refused.  Only the script's last transaction may be refused.
my @CASES = (
	# Data.
	[ 'a column is made again', $BOX, 'ALTER TABLE box DROP tag, ADD tag text', 'field_replaced' ],
	[ 'USING wipes a column', $BOX, 'ALTER TABLE box ALTER tag TYPE text USING NULL', 'field_replaced' ],
	[ 'a cast in USING cuts it', $BOX, 'ALTER TABLE box ALTER tag TYPE text USING tag::char(1)', 'field_replaced' ],
	[ '... or keeps it', $BOX, 'ALTER TABLE box ALTER id TYPE bigint USING id::text::bigint', 'passes' ],
	[   'a decimal is rounded on its way', 'CREATE TABLE box AS SELECT 1.25::numeric(4,2) AS n;',
		'BEGIN; ALTER TABLE box ALTER n TYPE numeric(6,0); ALTER TABLE box ALTER n TYPE numeric(4,2); COMMIT', 'field_replaced' ],
	[   '... or not', 'CREATE TABLE box AS SELECT 1.25::numeric(4,2) AS n;',
		'BEGIN; ALTER TABLE box ALTER n TYPE numeric(6,3); ALTER TABLE box ALTER n TYPE numeric; COMMIT', 'passes' ],
	[   'a partition loses a column as it is detached', "$YEARS ALTER TABLE log ADD n int DEFAULT 1;",
		'BEGIN; ALTER TABLE log DETACH PARTITION late; ALTER TABLE late DROP n; COMMIT', 'field_replaced' ],
	[   '... and is attached again', "$YEARS ALTER TABLE log ADD n int DEFAULT 1;",
		'BEGIN; ALTER TABLE log DETACH PARTITION late; ALTER TABLE late DROP n, ADD n int;
		 ALTER TABLE log ATTACH PARTITION late DEFAULT; COMMIT', 'field_replaced' ],
	[ 'a table comes back empty', $BOX, "BEGIN; DROP TABLE box; $EMPTY COMMIT", 'subject_emptied' ],
	[ 'an empty one comes back empty', $EMPTY, "BEGIN; DROP TABLE box; $EMPTY COMMIT", 'passes' ],
	[   'an empty table takes the name', $BOX,
		'BEGIN; ALTER TABLE box RENAME TO old; CREATE TABLE box (id int CONSTRAINT k PRIMARY KEY, tag text); COMMIT',
		'subject_emptied' ],
	[   'a view of nothing takes the name', "$BOX CREATE TABLE bare (LIKE box);",
		'BEGIN; DROP TABLE box; CREATE VIEW box AS TABLE bare; COMMIT', 'subject_emptied' ],
	[   'a partitioned table comes back empty',
		'CREATE TABLE box (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF box DEFAULT;
		 INSERT INTO box VALUES (1);',
		'BEGIN; DROP TABLE box; CREATE TABLE box (n int) PARTITION BY LIST (n);
		 CREATE TABLE part PARTITION OF box DEFAULT; COMMIT', qr/subject_emptied|partition_removed/ ],
	[   'a table is rebuilt with its rows', $BOX,
		'BEGIN; CREATE TABLE copy (LIKE box INCLUDING ALL); INSERT INTO copy TABLE box; DROP TABLE box;
		 ALTER TABLE copy RENAME TO box; COMMIT', 'passes' ],
	[   'a partition leaves under a scratch name', $YEARS,
		'ALTER TABLE late RENAME TO late__dbt_tmp; ALTER TABLE log DETACH PARTITION late__dbt_tmp', 'partition_removed' ],
	[   '... or for a root that has one', $YEARS,
		'CREATE TABLE x__dbt_tmp (day date) PARTITION BY RANGE (day);
		 BEGIN; ALTER TABLE log DETACH PARTITION late; ALTER TABLE x__dbt_tmp ATTACH PARTITION late DEFAULT; COMMIT',
		'partition_removed' ],
	[ 'an expired one is put aside', $YEARS, 'ALTER TABLE log DETACH PARTITION early; ALTER TABLE early RENAME TO kept', 'passes' ],
	[   '... and is then a table like any other', $YEARS,
		'ALTER TABLE log DETACH PARTITION early; ALTER TABLE early RENAME TO kept; ALTER TABLE kept DROP day', 'field_removed' ],
	[ 'a table becomes unlogged', $BOX, 'ALTER TABLE box SET UNLOGGED', 'behavior_changed' ],
	[ '... or a partition', $YEARS, 'ALTER TABLE late SET UNLOGGED', 'behavior_changed' ],
	[ '... or a sequence', $USED, 'ALTER SEQUENCE n SET UNLOGGED', 'sequence_changed' ],
	[ "... or a column's", $SERIAL, 'ALTER SEQUENCE box_id_seq SET UNLOGGED', 'representation_changed' ],
	[ 'a new one does, for a load', '', "$BOX ALTER TABLE box SET UNLOGGED; ALTER TABLE box SET LOGGED", 'passes' ],
	[ 'a used sequence is made again', $USED, 'BEGIN; DROP SEQUENCE n; CREATE SEQUENCE n; COMMIT', 'subject_emptied' ],
	[ '... and set', $USED, q{BEGIN; DROP SEQUENCE n; CREATE SEQUENCE n; SELECT setval('n', 1); COMMIT}, 'passes' ],
	[ 'an unused one is', 'CREATE SEQUENCE n;', 'BEGIN; DROP SEQUENCE n; CREATE SEQUENCE n; COMMIT', 'passes' ],
	[   'a serial becomes an identity that starts again', $SERIAL,
		'BEGIN; DROP SEQUENCE box_id_seq CASCADE; ALTER TABLE box ALTER id ADD GENERATED ALWAYS AS IDENTITY; COMMIT',
		'sequence_changed' ],
	[   '... or goes on', $SERIAL,
		'BEGIN; DROP SEQUENCE box_id_seq CASCADE; ALTER TABLE box ALTER id ADD GENERATED ALWAYS AS IDENTITY (START 2); COMMIT',
		'passes' ],
	[ '... beside the old sequence', $SERIAL, 'ALTER TABLE box ALTER id DROP DEFAULT, ALTER id ADD GENERATED ALWAYS AS IDENTITY', 'sequence_changed' ],
	[ '... and goes on', $SERIAL, 'ALTER TABLE box ALTER id DROP DEFAULT, ALTER id ADD GENERATED ALWAYS AS IDENTITY (START 2)', 'passes' ],
	[   'a timestamp is given its zone', 'CREATE TABLE box AS SELECT localtimestamp AS t;',
		q{ALTER TABLE box ALTER t TYPE timestamp with time zone USING t AT TIME ZONE 'UTC'}, 'type_changed' ],
	[   '... though it had one', 'CREATE TABLE box AS SELECT now() AS t;',
		q{ALTER TABLE box ALTER t TYPE timestamptz USING t AT TIME ZONE 'Asia/Tokyo'}, 'field_replaced' ],
	[   'a materialized view comes back unreadable', 'CREATE MATERIALIZED VIEW m AS SELECT 1 AS n;',
		'BEGIN; DROP MATERIALIZED VIEW m; CREATE MATERIALIZED VIEW m AS SELECT 1 AS n WITH NO DATA; COMMIT', 'subject_emptied' ],
	[   '... or refreshed', 'CREATE MATERIALIZED VIEW m AS SELECT 1 AS n;',
		'BEGIN; DROP MATERIALIZED VIEW m; CREATE MATERIALIZED VIEW m AS SELECT 1 AS n WITH NO DATA;
		 REFRESH MATERIALIZED VIEW m; COMMIT', 'passes' ],
	[   'a used identity is dropped', 'CREATE TABLE box (id int GENERATED ALWAYS AS IDENTITY); INSERT INTO box DEFAULT VALUES;',
		'ALTER TABLE box ALTER id DROP IDENTITY', 'generation_changed' ],
	[   '... for a default', 'CREATE TABLE box (id int GENERATED ALWAYS AS IDENTITY); INSERT INTO box DEFAULT VALUES;',
		q{BEGIN; CREATE SEQUENCE n START 2; ALTER TABLE box ALTER id DROP IDENTITY, ALTER id SET DEFAULT nextval('n'); COMMIT}, 'passes' ],
	[   'a generated column gets another expression', "$BOX ALTER TABLE box ADD n int GENERATED ALWAYS AS (id) STORED;",
		'ALTER TABLE box DROP n, ADD n int GENERATED ALWAYS AS (-id) STORED', 'passes' ],
	[ '... or replaces values', $BOX, 'ALTER TABLE box DROP tag, ADD tag text GENERATED ALWAYS AS (NULL) STORED', 'field_replaced' ],
	[ 'rows are no schema', $BOX, 'DELETE FROM box; TRUNCATE box', 'passes' ],

	# Access.
	[ 'everyone gains a privilege', $BOX, 'GRANT SELECT ON box TO PUBLIC', 'privilege_granted' ],
	[ '... on a column', $BOX, 'GRANT SELECT (tag) ON box TO PUBLIC', 'privilege_granted' ],
	[   '... that it had on the table', "$BOX GRANT SELECT ON box TO PUBLIC;",
		'BEGIN; REVOKE SELECT ON box FROM PUBLIC; GRANT SELECT (tag) ON box TO PUBLIC; COMMIT', 'passes' ],
	[ '... by default', $BOX, 'ALTER DEFAULT PRIVILEGES IN SCHEMA :schema GRANT SELECT ON TABLES TO PUBLIC', 'privilege_granted' ],
	[ '... in every schema', '', 'ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC', 'privilege_granted' ],
	[   'a role gains and loses default privileges', '',
		'ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader; ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM reader',
		'passes' ],
	[ 'a role gains and loses one', $BOX, 'GRANT SELECT ON box TO reader; REVOKE ALL ON box FROM reader', 'passes' ],
	[ 'a view that a policy reads changes', "$BOX CREATE VIEW allowed AS SELECT 1 AS id; ALTER TABLE box ENABLE ROW LEVEL SECURITY;
		CREATE POLICY own ON box USING (id IN (TABLE allowed));", 'CREATE OR REPLACE VIEW allowed AS SELECT 2 AS id', 'definition_changed' ],
	[ 'row security is disabled', $HIDDEN, 'ALTER TABLE box DISABLE ROW LEVEL SECURITY', 'row_security_changed' ],
	[ 'a policy is loosened', $HIDDEN, 'ALTER POLICY own ON box USING (true)', 'policy_changed' ],
	[ 'its function is', $HIDDEN, 'CREATE OR REPLACE FUNCTION mine(tag text) RETURNS bool STABLE RETURN true', 'definition_changed' ],
	[ 'what that calls is', $HIDDEN, q{CREATE OR REPLACE FUNCTION who() RETURNS text STABLE RETURN 'x'}, 'definition_changed' ],
	[   '... from a body in quotes', "$BOX CREATE FUNCTION tenant() RETURNS int RETURN 1;
		CREATE FUNCTION may(wanted int) RETURNS bool LANGUAGE sql AS 'SELECT wanted = :schema.tenant()';
		ALTER TABLE box ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON box USING (may(id));",
		'CREATE OR REPLACE FUNCTION tenant() RETURNS int RETURN 2', 'definition_changed' ],
	[ 'it only becomes safe in parallel', $HIDDEN, 'ALTER FUNCTION mine PARALLEL SAFE', 'passes' ],
	[ '... and strict', $HIDDEN, 'ALTER FUNCTION mine PARALLEL SAFE STRICT', 'behavior_changed' ],
	[ 'a policy only gets another name', $HIDDEN, 'BEGIN; DROP POLICY own ON box; CREATE POLICY p ON box USING (mine(tag)); COMMIT', 'passes' ],
	[ '... and other rows', $HIDDEN, 'BEGIN; DROP POLICY own ON box; CREATE POLICY p ON box USING (true); COMMIT', 'policy_added' ],
	[ 'a reader becomes the owner', "$HIDDEN GRANT SELECT ON box TO app;", 'GRANT CREATE ON SCHEMA :schema TO app; ALTER TABLE box OWNER TO app', 'owner_changed' ],
	[ 'another role does', $HIDDEN, 'GRANT CREATE ON SCHEMA :schema TO app; ALTER TABLE box OWNER TO app', 'passes' ],
	[ 'a role may name a partition', $YEARS, 'GRANT SELECT ON late TO reader', 'passes' ],
	[   '... past row security', "$YEARS ALTER TABLE log ENABLE ROW LEVEL SECURITY;",
		'GRANT SELECT ON ALL TABLES IN SCHEMA :schema TO reader', 'privilege_granted' ],
	[ '... in a column', "$YEARS ALTER TABLE log ENABLE ROW LEVEL SECURITY;", 'GRANT SELECT (day) ON late TO reader', 'privilege_granted' ],
	[   '... that has its own', "$YEARS ALTER TABLE log ENABLE ROW LEVEL SECURITY; ALTER TABLE late ENABLE ROW LEVEL SECURITY;",
		'GRANT SELECT ON log, late TO reader', 'passes' ],
	[   "a function takes its caller's search path", "CREATE $PEEK SECURITY DEFINER AS 'SELECT 1::text';",
		q{CREATE OR REPLACE FUNCTION peek() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER AS 'SELECT 1::text'}, 'behavior_changed' ],
	[ '... and its rights', "CREATE $PEEK AS 'SELECT 1::text';", 'ALTER FUNCTION peek RESET search_path', 'passes' ],
	[ 'a function runs as its owner', $ONE, 'ALTER FUNCTION one SECURITY DEFINER', 'security_changed' ],
	[ 'a view no longer runs as its reader', "$BOX CREATE VIEW tags WITH (security_invoker) AS TABLE box;",
		'ALTER VIEW tags RESET (security_invoker)', 'security_changed' ],
	[ 'a view loses its grants', "$SHOWN GRANT SELECT ON tags TO reader;",
		'BEGIN; DROP VIEW tags; CREATE VIEW tags AS SELECT tag FROM box; COMMIT', 'privilege_lost' ],
	[ 'a view keeps them', "$SHOWN GRANT SELECT ON tags TO reader;",
		'BEGIN; DROP VIEW tags; CREATE VIEW tags AS SELECT tag FROM box; GRANT SELECT ON tags TO reader; COMMIT', 'passes' ],
	[   'a correction comes with a grant', $BOX,
		'ALTER TABLE box ALTER tag SET NOT NULL;
		 BEGIN; ALTER TABLE box ALTER tag DROP NOT NULL; GRANT ALL ON box TO PUBLIC; COMMIT', 'privilege_granted' ],

	# New subjects.
	[   'a new table is set up', $STAMP,
		"$EMPTY GRANT ALL ON box TO PUBLIC; ALTER TABLE box ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON box USING (true);
		 CREATE TRIGGER t BEFORE UPDATE ON box EXECUTE FUNCTION stamp()", 'passes' ],
	[ 'it is new only to its creator', '', "$EMPTY SET ROLE colleague; GRANT ALL ON box TO PUBLIC", 'privilege_granted' ],
	[   'a rebuild makes nothing new', $EMPTY, "BEGIN; DROP TABLE box; $EMPTY COMMIT; GRANT ALL ON box TO PUBLIC",
		'privilege_granted' ],
	[ 'a new view shows hidden rows', $HIDDEN, 'BEGIN; CREATE VIEW v AS TABLE box; GRANT SELECT ON v TO reader; COMMIT', 'subject_added' ],
	[ '... by a later grant', $HIDDEN, 'CREATE VIEW v AS TABLE box; GRANT SELECT (tag) ON v TO reader', 'privilege_granted' ],
	[ '... through another', $HIDDEN, 'CREATE VIEW v AS TABLE box; CREATE VIEW w AS TABLE v; GRANT SELECT ON w TO PUBLIC', 'privilege_granted' ],
	[   '... by a later query', $HIDDEN,
		'CREATE VIEW v AS SELECT 1 AS id; CREATE VIEW w AS TABLE v; GRANT SELECT ON w TO reader;
		 CREATE OR REPLACE VIEW v AS SELECT id FROM box', 'definition_changed' ],
	[ '... that it stores', "$HIDDEN ALTER TABLE box FORCE ROW LEVEL SECURITY;",
		'CREATE MATERIALIZED VIEW v AS TABLE box; GRANT SELECT ON v TO reader', 'privilege_granted' ],
	[ 'a new parent shows them', $HIDDEN, 'CREATE TABLE up (tag text); ALTER TABLE box INHERIT up', 'parent_changed' ],
	[ 'a view runs as its reader', $HIDDEN, 'CREATE VIEW v WITH (security_invoker) AS TABLE box; GRANT SELECT ON v TO PUBLIC', 'passes' ],
	[ 'row security binds the owner too', "$HIDDEN ALTER TABLE box FORCE ROW LEVEL SECURITY;",
		'CREATE VIEW v AS TABLE box; GRANT SELECT ON v TO reader', 'passes' ],

	# Functions and rules that run as their owner.
	[ 'a new function shows hidden rows', $HIDDEN, "CREATE $PEEK SECURITY DEFINER AS 'SELECT tag FROM BOX'", 'subject_added' ],
	[ '... in a parsed body', $HIDDEN, "CREATE $PEEK SECURITY DEFINER BEGIN ATOMIC SELECT tag FROM box; END", 'subject_added' ],
	[ '... later', $HIDDEN, "CREATE $PEEK AS 'SELECT tag FROM box'; ALTER FUNCTION peek SECURITY DEFINER", 'security_changed' ],
	[   '... by a later body', $HIDDEN,
		"CREATE $PEEK SECURITY DEFINER AS 'SELECT 1::text'; CREATE OR REPLACE $PEEK SECURITY DEFINER AS 'SELECT tag FROM box'",
		'definition_changed' ],
	[   '... of a function that it calls', $HIDDEN,
		"CREATE $PEEK AS 'SELECT 1::text'; CREATE FUNCTION outer_one() RETURNS text SECURITY DEFINER RETURN (SELECT peek());
		 CREATE OR REPLACE $PEEK AS 'SELECT tag FROM box'", 'definition_changed' ],
	[   '... through a view that runs as its reader', $HIDDEN,
		"CREATE VIEW v WITH (security_invoker) AS TABLE box; CREATE $PEEK SECURITY DEFINER AS 'SELECT tag FROM v'", 'subject_added' ],
	[   '... by SQL that it puts together', $HIDDEN,
		q{CREATE FUNCTION peek() RETURNS SETOF text LANGUAGE plpgsql SECURITY DEFINER
		  AS $$BEGIN RETURN QUERY EXECUTE 'SELECT tag FROM b' || 'ox'; END$$}, 'subject_added' ],
	[   '... once it is granted', $HIDDEN,
		"BEGIN; CREATE $PEEK SECURITY DEFINER AS 'SELECT tag FROM box'; REVOKE ALL ON FUNCTION peek FROM PUBLIC; COMMIT;
		 GRANT EXECUTE ON FUNCTION peek TO reader", 'privilege_granted' ],
	[ 'it runs as its caller', $HIDDEN, "CREATE $PEEK AS 'SELECT tag FROM box'", 'passes' ],
	[ 'it opens nothing', $HIDDEN, "CREATE $PEEK AS 'SELECT 1::text AS box'; ALTER FUNCTION peek SECURITY DEFINER", 'passes' ],
	[ 'it reads a table that hides nothing', $BOX, "CREATE $PEEK SECURITY DEFINER AS 'SELECT tag FROM box'", 'passes' ],
	[   'it is for a trigger', $HIDDEN,
		q{CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN INSERT INTO :schema.box VALUES (2); END'},
		'passes' ],
	[   'a rule shows hidden rows', $HIDDEN,
		'CREATE TABLE door (); GRANT INSERT ON door TO reader; CREATE RULE r AS ON INSERT TO door DO INSTEAD TABLE box', 'rule_added' ],

	# Names that are not watched.
	[ 'a scratch view shows hidden rows', $HIDDEN, 'CREATE VIEW x__dbt_tmp AS TABLE box; GRANT SELECT ON x__dbt_tmp TO PUBLIC', 'opened by' ],
	[ '... of a column', $HIDDEN, 'CREATE VIEW x__dbt_tmp AS TABLE box; GRANT SELECT (tag) ON x__dbt_tmp TO reader', 'opened by' ],
	[   '... by a later query', $HIDDEN,
		'CREATE VIEW x__dbt_tmp AS SELECT 1 AS id; CREATE VIEW v AS TABLE x__dbt_tmp; GRANT SELECT ON v TO reader;
		 CREATE OR REPLACE VIEW x__dbt_tmp AS SELECT id FROM box', 'opened by' ],
	[   '... by a lost option', $HIDDEN,
		'CREATE VIEW x__dbt_tmp WITH (security_invoker) AS TABLE box; GRANT SELECT ON x__dbt_tmp TO reader;
		 ALTER VIEW x__dbt_tmp RESET (security_invoker)', 'opened by' ],
	[   "a function in pg_repack's schema does", $HIDDEN,
		'CREATE SCHEMA repack; CREATE FUNCTION repack.peek() RETURNS text SECURITY DEFINER RETURN (SELECT min(tag) FROM box)', 'opened by' ],
	[   'dbt rebuilds a view that was allowed to', "$HIDDEN CREATE VIEW v AS TABLE box; GRANT SELECT ON v TO reader;",
		dbt('VIEW', 'v', 'TABLE box', 'GRANT SELECT ON v TO reader'), 'passes' ],

	# Parents.
	[ 'a table gets a parent', $BOX, 'CREATE TABLE up (); GRANT SELECT ON up TO reader; ALTER TABLE box INHERIT up', 'passes' ],
	[ '... that everyone reads', $BOX, 'CREATE TABLE up (); GRANT SELECT ON up TO PUBLIC; ALTER TABLE box INHERIT up', 'parent_changed' ],
	[ '... later', $BOX, 'CREATE TABLE up (); ALTER TABLE box INHERIT up; GRANT SELECT ON up TO PUBLIC', 'privilege_granted' ],
	[   '... through another', $BOX,
		'CREATE TABLE up (); CREATE TABLE top (); GRANT SELECT ON top TO PUBLIC; ALTER TABLE box INHERIT up; ALTER TABLE up INHERIT top',
		'parent_changed' ],
	[ '... that is not watched', $BOX, 'CREATE TABLE x__dbt_tmp (); ALTER TABLE box INHERIT x__dbt_tmp', 'parent_changed' ],
	[   'a partition moves to a new root', $YEARS,
		'CREATE TABLE up (day date) PARTITION BY RANGE (day); GRANT SELECT ON up TO PUBLIC;
		 BEGIN; ALTER TABLE log DETACH PARTITION late; ALTER TABLE up ATTACH PARTITION late DEFAULT; COMMIT', 'security_changed' ],
	[   '... in two steps, to one that everyone reads', "$YEARS CREATE TABLE up (day date) PARTITION BY RANGE (day); GRANT SELECT ON up TO PUBLIC;",
		'ALTER TABLE log DETACH PARTITION late; ALTER TABLE up ATTACH PARTITION late DEFAULT', 'security_changed' ],
	[   'it is granted as it is detached', $YEARS,
		'BEGIN; ALTER TABLE log DETACH PARTITION late; GRANT SELECT ON late TO PUBLIC; COMMIT', 'security_changed' ],
	[   'it moves to an archive', "$YEARS CREATE TABLE up (day date) PARTITION BY RANGE (day);",
		'ALTER TABLE log DETACH PARTITION early; ALTER TABLE up ATTACH PARTITION early DEFAULT', 'passes' ],
	[   '... or back', "$YEARS GRANT SELECT ON log TO PUBLIC;",
		'ALTER TABLE log DETACH PARTITION late; ALTER TABLE log ATTACH PARTITION late DEFAULT', 'passes' ],

	# Other objects, and writes.
	[ 'a type loses an attribute', $PAIR, 'ALTER TYPE pair DROP ATTRIBUTE b', 'passes' ],
	[ '... that a function returns', "$PAIR CREATE FUNCTION two() RETURNS pair[] RETURN NULL::pair[];", 'ALTER TYPE pair DROP ATTRIBUTE b', 'behavior_changed' ],
	[ '... or gains one', "$PAIR CREATE FUNCTION two() RETURNS pair[] RETURN NULL::pair[];", 'ALTER TYPE pair ADD ATTRIBUTE c int', 'passes' ],
	[ "a serial's sequence is dropped", $SERIAL, 'DROP SEQUENCE box_id_seq CASCADE', 'sequence_changed' ],
	[ '... or set free', $SERIAL, 'ALTER SEQUENCE box_id_seq OWNED BY NONE', 'passes' ],
	[ 'a function is dropped', $ONE, 'DROP FUNCTION one', 'subject_removed' ],
	[ 'its body changes', $ONE, q{CREATE OR REPLACE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 2 - 1'}, 'passes' ],
	[ 'another one makes its calls ambiguous', $ONE, 'CREATE FUNCTION one(n int = 1) RETURNS int RETURN n', 'ambiguous' ],
	[   '... by a later default', $ONE,
		'CREATE FUNCTION one(n int) RETURNS int RETURN n; CREATE OR REPLACE FUNCTION one(n int = 1) RETURNS int RETURN n', 'ambiguous' ],
	[ '... or does not', $ONE, 'CREATE FUNCTION one(m int, n int = 1) RETURNS int RETURN n', 'passes' ],
	[   '... or always did', "$ONE CREATE FUNCTION one(n int = 1) RETURNS int RETURN n;",
		'CREATE OR REPLACE FUNCTION one(n int = 2) RETURNS int RETURN n', 'passes' ],
	[ 'a table is published', $BOX, 'CREATE PUBLICATION :schema FOR TABLE box', 'passes' ],
	[ '... without a key', $YEARS, 'CREATE PUBLICATION :schema FOR TABLE log', 'stops updates of' ],
	[ '... for inserts', $YEARS, q{CREATE PUBLICATION :schema FOR TABLE log WITH (publish = 'insert')}, 'passes' ],
	[   '... and later for more', "$YEARS CREATE PUBLICATION :schema FOR TABLE log WITH (publish = 'insert');",
		q{ALTER PUBLICATION :schema SET (publish = 'insert, delete')}, 'stops updates of' ],
	[ 'its key is in the list and the filter', $BOX, 'CREATE PUBLICATION :schema FOR TABLE box (id) WHERE (id > 0)', 'passes' ],
	[ '... not in the list', $BOX, 'CREATE PUBLICATION :schema FOR TABLE box (tag)', 'stops updates of' ],
	[ '... not the filter', $BOX, q{CREATE PUBLICATION :schema FOR TABLE box WHERE (tag > 'a')}, 'stops updates of' ],
	[   '... but all columns are the identity', "$BOX ALTER TABLE box REPLICA IDENTITY FULL;",
		q{CREATE PUBLICATION :schema FOR TABLE box WHERE (tag > 'a')}, 'passes' ],
	[   '... which no list covers', "$BOX CREATE PUBLICATION :schema FOR TABLE box (id);",
		'ALTER TABLE box REPLICA IDENTITY FULL', 'identity_changed' ],
	[   "a root's filter reads the key", "$YEARS ALTER TABLE log ADD PRIMARY KEY (day), ADD n int;",
		'CREATE PUBLICATION :schema FOR TABLE log WHERE (day IS NOT NULL) WITH (publish_via_partition_root)', 'passes' ],
	[   '... or more', "$YEARS ALTER TABLE log ADD PRIMARY KEY (day), ADD n int;",
		'CREATE PUBLICATION :schema FOR TABLE log WHERE (n > 0) WITH (publish_via_partition_root)', 'stops updates of' ],
	[   'a published table loses its replica identity', "$BOX CREATE PUBLICATION :schema FOR TABLE box;",
		'ALTER TABLE box REPLICA IDENTITY FULL; ALTER TABLE box REPLICA IDENTITY NOTHING', 'identity_changed' ],
	[   '... with its index', "$BOX CREATE UNIQUE INDEX i ON box (id); ALTER TABLE box REPLICA IDENTITY USING INDEX i;
		CREATE PUBLICATION :schema FOR TABLE box;", 'DROP INDEX i', 'identity_changed' ],
	[ 'another table does', $BOX, 'ALTER TABLE box REPLICA IDENTITY NOTHING', 'passes' ],
	[ 'a sequence is dropped', 'CREATE SEQUENCE n;', 'DROP SEQUENCE n', 'subject_removed' ],
	[ 'a column comes to own it', "$BOX CREATE SEQUENCE n;", 'ALTER SEQUENCE n OWNED BY box.id', 'passes' ],
	[ 'a scratch column does', 'CREATE SEQUENCE n;', 'CREATE TABLE x__dbt_tmp (n int); ALTER SEQUENCE n OWNED BY x__dbt_tmp.n', 'subject_removed' ],
	[ 'a trigger is disabled', "$BOX $STAMP CREATE TRIGGER t BEFORE UPDATE ON box EXECUTE FUNCTION stamp();",
		'ALTER TABLE box DISABLE TRIGGER t', 'passes' ],
	[ 'a view happens to stop taking writes', $SHOWN, 'CREATE OR REPLACE VIEW tags AS SELECT DISTINCT tag FROM box', 'passes' ],
	[ 'one that was meant for them does', "$SHOWN GRANT INSERT ON tags TO reader;",
		'CREATE OR REPLACE VIEW tags AS SELECT DISTINCT tag FROM box', 'kind_changed' ],

	# Undo.
	[   'a migration is rolled back', $BOX,
		"BEGIN; CREATE TYPE mood AS ENUM ('a'); CREATE SEQUENCE n; $ONE CREATE SCHEMA extra;
		 CREATE TABLE note (id bigserial PRIMARY KEY, m mood, box int REFERENCES box); CREATE INDEX ON note (box);
		 CREATE VIEW notes AS TABLE note; ALTER TABLE box ADD done bool NOT NULL DEFAULT false, ADD m mood;
		 CREATE UNIQUE INDEX by_mood ON box (m); COMMIT; INSERT INTO box VALUES (2);
		 BEGIN; DROP INDEX by_mood; ALTER TABLE box DROP m; ALTER TABLE box DROP done; DROP VIEW notes;
		 DROP TABLE note CASCADE; DROP SCHEMA extra; DROP FUNCTION one; DROP SEQUENCE n; DROP TYPE mood; COMMIT", 'undo' ],
	[ '... and mended', '', "$EMPTY DROP TABLE box; CREATE TABLE box (other int)", 'undo' ],
	[ 'an integer is narrowed again', $BOX, 'ALTER TABLE box ALTER id TYPE bigint; ALTER TABLE box ALTER id TYPE int', 'undo' ],
	[   'a decimal would be rounded', 'CREATE TABLE box AS SELECT 1::numeric(4,1) AS n;',
		'ALTER TABLE box ALTER n TYPE numeric(6,3); ALTER TABLE box ALTER n TYPE numeric(4,1)', 'type_narrowed' ],
	[ 'the column has a value', $BOX, 'ALTER TABLE box ADD n int DEFAULT 0; UPDATE box SET n = 1; ALTER TABLE box DROP n', 'field_removed' ],
	[   '... which a later update hides', $BOX,
		'ALTER TABLE box ADD n int; UPDATE box SET n = 1; BEGIN; ALTER TABLE box DROP n; UPDATE box SET id = 2; COMMIT', 'field_removed' ],
	[ 'row security hides the rows', "$HIDDEN ALTER TABLE box FORCE ROW LEVEL SECURITY;",
		'ALTER TABLE box ADD n int; ALTER TABLE box DROP n', 'field_removed' ],
	[   'the table is too large to search', 'CREATE TABLE box WITH (fillfactor = 10) AS SELECT repeat(\'x\', 900) FROM generate_series(1, 4200);',
		'ALTER TABLE box ADD n int; ALTER TABLE box DROP n', 'field_removed' ],
	[ 'the table has a row', '', "$BOX DROP TABLE box", 'subject_removed' ],
	[ 'the sequence was used', '', q{CREATE SEQUENCE n; SELECT nextval('n'); DROP SEQUENCE n}, 'subject_removed' ],
	[ 'another role made it', '', "$EMPTY SET ROLE colleague; DROP TABLE box", 'subject_removed' ],
	[ 'the return is not exact', $BOX, 'ALTER TABLE box ADD a int, ADD b int; ALTER TABLE box DROP a', 'field_removed' ],
	[ 'something older goes too', $EMPTY, 'CREATE TABLE note (); DROP TABLE note, box', 'subject_removed' ],
	[   'a function reads it', '',
		"$EMPTY CREATE FUNCTION tags() RETURNS SETOF text LANGUAGE sql AS 'SELECT tag FROM :schema.box'; DROP TABLE box", 'subject_removed' ],
	[   'a function only has its name as a word', '',
		q{CREATE TABLE memo (); CREATE FUNCTION pad() RETURNS int RETURN 1; CREATE FUNCTION words() RETURNS text LANGUAGE plpgsql
		  AS $$DECLARE memo text; pad int; BEGIN memo := 'no memo'; RAISE NOTICE '%', memo; RETURN memo || pad; END$$;
		  DROP TABLE memo; DROP FUNCTION pad}, 'undo' ],
	[ 'it would widen access', $BOX, 'ALTER TABLE box ENABLE ROW LEVEL SECURITY; ALTER TABLE box DISABLE ROW LEVEL SECURITY', 'row_security_changed' ],

	# dbt.
	[   'dbt rebuilds a table and its view, and grants at once',
		'CREATE TABLE m AS SELECT 1 AS n; CREATE VIEW v AS TABLE m; GRANT SELECT ON m, v TO reader, PUBLIC;',
		dbt('TABLE', 'm', 'SELECT 1 AS n WHERE false', 'GRANT SELECT ON m TO reader, PUBLIC')
		  . dbt('VIEW', 'v', 'TABLE m', 'GRANT SELECT ON v TO reader, PUBLIC'), 'passes' ],
	[   '... or later', 'CREATE TABLE m AS SELECT 1 AS n; CREATE VIEW v AS TABLE m; GRANT SELECT ON m, v TO reader, PUBLIC;',
		dbt('TABLE', 'm', 'SELECT 2 AS n', '') . 'GRANT SELECT ON m TO reader; GRANT SELECT ON m TO PUBLIC;'
		  . dbt('VIEW', 'v', 'TABLE m', '') . 'GRANT SELECT ON v TO reader, PUBLIC', 'passes' ],
	[   '... but no more than before', 'CREATE TABLE m AS SELECT 1 AS n; GRANT SELECT ON m TO PUBLIC;',
		dbt('TABLE', 'm', 'SELECT 2 AS n', '') . 'GRANT ALL ON m TO PUBLIC', 'privilege_granted' ],
	[ 'dbt builds a new table', '', dbt('TABLE', 'm', 'SELECT 1 AS n', '') . 'GRANT SELECT ON m TO PUBLIC', 'passes' ],
	[   'dbt widens a column of an incremental table', q{CREATE TABLE m AS SELECT 'a'::varchar(2) AS s;},
		q{BEGIN; CREATE TEMP TABLE m__dbt_tmp1 AS SELECT 'abc'::varchar(3) AS s;
		  ALTER TABLE m ADD s__dbt_alter varchar(3); UPDATE m SET s__dbt_alter = s; ALTER TABLE m DROP s CASCADE;
		  ALTER TABLE m RENAME s__dbt_alter TO s; INSERT INTO m TABLE m__dbt_tmp1; COMMIT}, 'passes' ],
	[   'a scratch column that was never filled wipes nothing', $BOX,
		'BEGIN; ALTER TABLE box ADD tag__dbt_alter text; ALTER TABLE box DROP tag; ALTER TABLE box RENAME tag__dbt_alter TO tag; COMMIT',
		'field_replaced' ],
	[   'a new table does not make a schema of functions new', $STAMP,
		'BEGIN; CREATE TABLE x (n int); GRANT CREATE ON SCHEMA :schema TO PUBLIC; COMMIT', 'privilege_granted' ],
	[   'a scratch name drops no materialized view', 'CREATE VIEW v AS SELECT 1 AS n; CREATE MATERIALIZED VIEW kept AS TABLE v;',
		'CREATE TABLE x__dbt_tmp (n int); CREATE OR REPLACE VIEW v AS TABLE x__dbt_tmp; DROP TABLE x__dbt_tmp CASCADE',
		'subject_removed' ]);

my $node = start_node();

sub sql
{
	my ($query) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error; $query");
}

sub in_schema
{
	my ($schema, $script) = @_;
	return "SET ROLE owner; SET search_path = $schema;\n" . $script =~ s/:schema/$schema/gr;
}

# The messages of a script that the owner runs in the schema public.
sub said
{
	my ($script) = @_;
	return error_of($node, 'postgres', in_schema('public', $script));
}

sql('CREATE ROLE owner; CREATE ROLE colleague IN ROLE owner; CREATE ROLE reader; CREATE ROLE web; CREATE ROLE app ROLE owner;
	CREATE ROLE anon IN ROLE web; GRANT CREATE ON DATABASE postgres TO owner; GRANT CREATE ON SCHEMA public TO owner');
sql(join '', map { in_schema("s$_", "CREATE SCHEMA s$_; $CASES[$_][1]") } keys @CASES);
sql(in_schema('public', "$BOX CREATE TABLE daily AS SELECT 1 AS n"));
sql(q{CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(profile => 'production')});

while (my ($number, $case) = each @CASES)
{
	my ($title, undef, $script, $outcome) = @$case;
	my $messages = error_of($node, 'postgres', in_schema("s$number", $script));
	my $lines = 2 + $script =~ tr/\n//;
	my %expected = (passes => qr/\A(?!.*(?:ERROR|an undo))/s, undo => qr/\A(?!.*ERROR).*NOTICE: .*an undo/s);

	like($messages, $expected{$outcome} // qr/:$lines: ERROR: [^\n]*[(]request \w+[)]: [^\n]*$outcome/, "$title: $outcome");
}
is(sql(q{SELECT DISTINCT risks FROM etlantic.changes WHERE kind = 'subject_removed' AND subject ~ 'one[(]'}),
	'{compatibility_breaking}', 'a function holds no data');

my ($approve) = said('ALTER TABLE box ADD n int; ALTER TABLE box DROP tag') =~ /(SELECT etl_schema_approve\S+)/;
sql($approve);
like(said('ALTER TABLE box DROP tag; ALTER TABLE box ADD m int; ALTER TABLE box DROP m, DROP n'),
	qr/ERROR: .*field_removed/, 'an undo does not reach past an approval');
is(sql(q{SET ROLE owner; CREATE TABLE note (); BEGIN; DROP TABLE note; SELECT action, request FROM etl_schema_pending()}),
	'record|', 'a dry run shows an undo');

said('CREATE TABLE bound (n int)');
sql(q{SELECT etl_contract_register(etl_contract_export('bound'))});
like(said('DROP TABLE bound'), qr/ERROR: .*subject_removed/, 'a table with a contract cannot be undone');

said('GRANT SELECT ON box TO reader; REVOKE SELECT ON box FROM reader; ALTER TABLE box ALTER n SET DEFAULT 1;
	ALTER TABLE box ALTER n DROP DEFAULT');
is(sql(q{SELECT count(*) FROM etlantic.drift WHERE subject = 'public.box' AND kind = 'privilege_revoked'}),
	1, 'a return to the fingerprint resolves no change of access');

my $SET = 'ALTER TABLE daily ALTER n SET NOT NULL;';
my $DROP = 'ALTER TABLE daily ALTER n DROP NOT NULL;';
said("$SET $DROP $SET");
is(sql(q{SELECT string_agg(version::text, ' ' ORDER BY id) FROM etlantic.notifications WHERE subject = 'public.daily'}),
	'2 4', 'drift that returns after it was settled notifies again');
like(said(q{SELECT etl_schema_acknowledge('*')}), qr/permission denied/, 'a pattern needs the right to review');
sql(q{SELECT etl_schema_acknowledge('*')});
is(sql('SELECT count(*) FROM etlantic.drift'), 0, '... and settles all drift');
said($DROP);
is(sql(q{SELECT etl_schema_acknowledge('s1.*'), etl_schema_acknowledge('public.d*')}), '0|1', '... that it matches');

my $logged = -s $node->logfile;
said(q{CREATE FUNCTION token() RETURNS text RETURN 'none'});
like(error_of($node, 'postgres', q{SET log_statement = none;
	CREATE OR REPLACE FUNCTION token() RETURNS text SECURITY DEFINER RETURN 'hunter2'}),
	qr/ERROR: .*security_changed/, 'a statement with a secret is refused');
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile, $logged), qr/hunter2/, '... and not logged');

sql('CREATE SCHEMA daily; GRANT USAGE ON SCHEMA daily TO reader; ALTER SCHEMA daily OWNER TO owner');
my ($hint) = said('REVOKE USAGE ON SCHEMA daily FROM reader') =~ /(SELECT etl_schema_acknowledge\S+)/;
is(sql($hint), 2, "a hint names the schema, though a table has the same name");

sql('CREATE TABLE twice AS SELECT 1 AS n; ALTER TABLE twice OWNER TO owner');
for my $round (1, 2)
{
	my $grant = 'GRANT SELECT ON twice TO PUBLIC';

	said($grant);
	sql((said($grant) =~ /(SELECT etl_schema_approve\S+)/)[0]);
	said("$grant; REVOKE SELECT ON twice FROM PUBLIC");
	is(sql(q{SELECT count(*) FROM etlantic.notifications WHERE subject = 'public.twice' AND request IS NOT NULL}),
		$round, "refusals and their approved commit notify once, in round $round");
}

sql(q{SELECT etl_policy_set('own', '{"public_roles": ["anon"], "rules": [
		{"subject": "public.daily", "kind": "subject_removed", "action": "notify", "grace": "1 hour"},
		{"risk": ["access_widened", "data_destructive"], "action": "require_approval"}]}');
	SELECT etl_watch(profile => 'own')});
like(said("GRANT SELECT ON box TO $_"), qr/ERROR: .*privilege_granted/, "$_ counts as public") for qw(anon web);
like(said('CREATE TABLE memo (); DROP TABLE memo'), qr/ERROR: .*subject_removed/, 'there is no undo without undo_within');
like(said('DROP TABLE daily; CREATE TABLE daily (n int)'), qr/ERROR: .*subject_emptied/, 'a table is emptied across transactions');
sql(q{SELECT etl_policy_set('own', etl_policy('own') || '{"undo_within": "5 minutes"}')});
like(said('DROP TABLE memo'), qr/ERROR: .*subject_removed/, 'what was made under another revision cannot be undone');
like(said('CREATE TABLE card (); DROP TABLE card'), qr/NOTICE: .*an undo/, 'what was made under this one can');
sql(q{SELECT etl_policy_set('own', etl_policy('own') || '{"undo_within": "1 microsecond"}')});
like(said('CREATE TABLE slip (); DROP TABLE slip'), qr/ERROR: .*subject_removed/, '... but only for a time');

my $SWAP = 'BEGIN; ALTER TABLE east RENAME TO mid; ALTER TABLE west RENAME TO east; ALTER TABLE mid RENAME TO west; COMMIT;';
sql(qq{SELECT etl_watch(profile => 'development'); CREATE TABLE east (a int, b int, c int); CREATE TABLE west (z int);
	ALTER TABLE east DROP a; $SWAP $SWAP});
is(sql(qq{SELECT kind, path FROM etl_changes(etl_schema_diff('east\@1', '$_'))}), 'field_removed|a',
	"columns keep their identity through swaps of names, up to $_")
  for 'west@2', 'east@4';

is(problems($node, 'postgres'), '', 'nothing was missed, and the history verifies');
done_testing();
