# etlantic schema plan: its sides and options, what blocks a change, and what it refuses.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic sql write_file);
use File::Basename qw(dirname);
use Plans qw(schema_of run_script run_plan);
use Test::More;

my $node = watched_node('CREATE ROLE ann');
my $folder = dirname(write_file('marker', ''));

sub now { return '@' . sql('SELECT clock_timestamp()') }
sub uri { my ($database) = @_; return "postgresql:///$database" }

sub database
{
	my ($name, $text) = @_;

	sql("CREATE DATABASE $name");
	$node->safe_psql($name, qq{CREATE SCHEMA "Ext"; CREATE EXTENSION etlantic SCHEMA "Ext" CASCADE; $text});
	return uri($name);
}

my $empty = now();
my $views = <<'SQL';
CREATE TABLE orders (id int PRIMARY KEY, total %s, "a
\echo :x" text DEFAULT E'back\\slash');
CREATE VIEW v1 AS SELECT id, total FROM orders;
CREATE VIEW v2 WITH (security_barrier) AS SELECT * FROM v1;
CREATE VIEW v3 AS SELECT id, total, (ARRAY[id])[id:id] FROM v2;
CREATE VIEW beside AS SELECT id FROM orders;
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $f$BEGIN RETURN NEW; END -- $$ $f$;
CREATE TRIGGER instead INSTEAD OF INSERT ON v3 FOR EACH ROW EXECUTE FUNCTION pass('\');
GRANT SELECT ON v1, v3 TO ann; GRANT UPDATE (total) ON v2 TO ann; ALTER VIEW v2 OWNER TO ann;
COMMENT ON VIEW v3 IS E'it''s \\ :top\n\\q'; COMMENT ON COLUMN v2.total IS 'net';
SQL
sql(sprintf($views, 'int') . 'INSERT INTO orders VALUES (1, 10)');
my ($narrow, $narrow_dump) = (now(), schema_of());
my $wide = database('wide', sprintf $views, 'bigint');

my ($errors, $script) = run_plan('--to', $wide, 'orders');
is($errors, '', 'a type changes under three levels of views');
is(schema_of(), schema_of('wide'), 'they keep their grants, owners, comments and triggers');
unlike($script, qr/beside/, 'a view that does not use the column stays');
is(sql('SELECT total FROM v3'), '10', 'the rows stay');
is((etlantic('plan', '--to', $wide))[1], "-- No changes.\n", 'nothing is left to do');
like(sql(q{SELECT string_agg(sql, ' ' ORDER BY step) FROM etl_version_ddl('orders@latest', revert => true)}),
	qr/DROP VIEW public.v3.*TYPE integer.*CREATE VIEW public.v3/s, 'a version shows what reverts it');
like(sql(q{SELECT etl_schema_propose('orders') #>> '{migration,forward,sql}'}),
	qr/TYPE bigint/, 'a proposal has the migration');

my ($status, $out) = etlantic('plan', '--to', $empty);
is($status, 1, 'a plan that destroys data has status 1');
is((etlantic('plan', '--to', 'orders@previous'))[0], 1, 'so has one that narrows a type');
is((run_plan('--to', $narrow, '--allow-data-loss', '--single-transaction'))[0], '', 'a time is a side');
is(schema_of(), $narrow_dump, 'and the schema is as it was then');

sql(qq{ALTER TABLE orders ADD "x\nDROP VIEW beside;\rDROP VIEW beside;" int});
($status, $out) = etlantic('plan', '--to', $narrow);
is(run_script($out) . sql(q{SELECT count(*) FROM beside}), '1', 'a name cannot leave a comment');
run_plan('--to', $narrow, '--allow-data-loss');

etlantic('inspect', '--all', '--out', "$folder/all");
etlantic('inspect', '--all', '--out', "$folder/some", 'public.v*');
sql('CREATE TABLE extra (); REVOKE SELECT ON v1 FROM ann');
($status, $out, $errors) = etlantic('plan', '--to', "$folder/some");
is("$status $errors" . join('', $out =~ /^(GRANT.*|.*extra.*)/mg), '0 GRANT SELECT ON TABLE public.v1 TO ann;',
	'what a folder did not record is not dropped');
is((etlantic('plan', '--to', "$folder/some", '--no-privileges'))[1], "-- No changes.\n", '--no-privileges');
run_plan('--to', "$folder/all", '--allow-data-loss');
is(schema_of(), $narrow_dump, 'a folder is a side');

my $strict = write_file('strict.sql', sprintf($views, 'int NOT NULL CHECK (total > 0) UNIQUE'));
($errors, $script) = run_plan('--to', $strict);
is($errors, '', 'a file of SQL is a side');
like($script, qr/NOT VALID.*VALIDATE.*SET NOT NULL.*INDEX CONCURRENTLY.*USING INDEX.*NOT VALID.*VALIDATE/s,
	'it uses the forms that block least');
is((etlantic('plan', '--to', $strict))[1], "-- No changes.\n", 'and reaches that file');

my $avro = write_file('beside.avsc', '{"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}');
sql('CREATE TABLE plain (id int NOT NULL); CREATE VIEW over AS TABLE plain');
is((run_plan('--to', $avro, 'plain'))[0] . sql('SELECT pg_typeof(max(id)) FROM over'), 'bigint',
	'a file of any format is a side');

sql('ALTER TABLE plain ADD late int; CREATE VIEW needs_late AS SELECT late FROM plain');
like((etlantic('plan', '--to', 'plain@previous'))[2], qr/column late of public.plain.*view public.needs_late/s,
	'what cannot be planned is an error that names it');

my $before_rename = now();
sql('REVOKE SELECT ON v1, v3 FROM ann; ALTER ROLE ann RENAME TO anna');
is((run_plan('--to', $before_rename))[0] . sql(q{SELECT has_table_privilege('anna', 'v1', 'SELECT')}),
	't', 'a role that was renamed gets its privileges back');
sql('ALTER ROLE anna RENAME TO ann');

my $lossy = <<'SQL';
CREATE TYPE pair AS (%s);
CREATE TABLE t (document %s, pair pair, half %s, kept %s);
SQL
my @lossy = (
	database('lossy_0', 'CREATE EXTENSION citext;'
		  . sprintf($lossy, 'j jsonb, n int', 'json', 'numeric GENERATED ALWAYS AS (0.5) STORED', 'jsonb')),
	database('lossy_1', sprintf($lossy, 'n bigint, j jsonb', 'jsonb', 'int', 'json')));
$out = (etlantic('plan', '--from', $lossy[0], '--to', $lossy[1]))[1];
like($out, qr/^-- .*$_/m, "$_ may lose data") for 'document TYPE', 'pair TYPE', 'half TYPE', 'DROP EXTENSION';
like($out, qr/^ALTER .* kept TYPE/m, 'jsonb to json loses none');

# Only a superuser could restore this, and the role that reads it may read no table.
sql('CREATE DATABASE bare_0; CREATE DATABASE bare_1; CREATE ROLE outsider LOGIN');
$node->safe_psql('bare_0', 'DROP SCHEMA public');
$node->safe_psql(
	'bare_1', sprintf($views, 'int') . q{CREATE EXTENSION citext; CREATE PUBLICATION "p,q" FOR TABLE orders;
	CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE "f.t" (c citext) SERVER s});
($status, $out, $errors) = etlantic('plan', '--from', uri('bare_0'), '--to', uri('bare_1') . '?user=outsider');
is($errors . run_script($out, 'bare_0') . schema_of('bare_0'),
	schema_of('bare_1'), 'a database without the extension is a side');

# Each schema is reached from the other one, and has its rows afterwards.
my %pairs = (
	circles => [
		'', q{CREATE TABLE a (id int PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a);
		ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b;
		CREATE FUNCTION next_id() RETURNS int RETURN (SELECT max(id) + 1 FROM a);
		ALTER TABLE a ALTER id SET DEFAULT next_id();
		CREATE VIEW v AS SELECT 1 AS n; CREATE FUNCTION f() RETURNS SETOF v BEGIN ATOMIC SELECT 1; END;
		CREATE OR REPLACE VIEW v AS SELECT n FROM f()}
	],
	types => [
		q{CREATE TYPE e AS ENUM ('a', 'b', 'c'); CREATE DOMAIN d AS int NOT NULL DEFAULT 1;
		CREATE TYPE p AS (x int, e e); CREATE TABLE t (e e DEFAULT 'a', d d, p p, es e[], s serial);
		CREATE VIEW v AS SELECT e FROM t; INSERT INTO t VALUES ('c', 2, '(1,a)', '{a}')},
		q{CREATE TYPE e AS ENUM ('c', 'a'); CREATE DOMAIN d AS bigint NOT NULL DEFAULT 1;
		CREATE TYPE p AS (x bigint, e e);
		CREATE TABLE t (e e DEFAULT 'a', d d, p p, es e[], s int GENERATED ALWAYS AS IDENTITY);
		CREATE VIEW v AS SELECT e FROM t; INSERT INTO t VALUES ('c', 2, '(1,a)', '{a}')}
	],
	access => [
		q{CREATE EXTENSION pg_buffercache; CREATE TABLE t (n bigint GENERATED ALWAYS AS IDENTITY (MAXVALUE 9999999999));
		INSERT INTO t DEFAULT VALUES; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
		CREATE POLICY p ON t AS RESTRICTIVE USING (n > 0)},
		q{CREATE EXTENSION pg_buffercache; REVOKE SELECT ON pg_buffercache FROM pg_monitor;
		GRANT SELECT (bufferid) ON pg_buffercache TO ann; CREATE TABLE t (n smallint GENERATED ALWAYS AS IDENTITY);
		INSERT INTO t DEFAULT VALUES; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
		CREATE POLICY p ON t AS RESTRICTIVE TO ann USING (n > 1); GRANT SELECT ON t TO ann}
	],
	heirs => [
		q{CREATE TABLE t (n int, gone int); INSERT INTO t VALUES (1); CREATE TABLE child (m int) INHERITS (t)},
		q{CREATE TABLE t (n int); INSERT INTO t VALUES (1); CREATE TABLE child (m int) INHERITS (t);
		CREATE TABLE second (k int) INHERITS (child); CREATE TABLE third (l int) INHERITS (second)}
	],
	partitions => [
		q{CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE TABLE p (n int, m int) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
		CREATE TABLE p2 (n int, m int); CREATE TABLE p3 PARTITION OF p DEFAULT},
		q{CREATE TABLE t (n int PRIMARY KEY) PARTITION BY LIST (n); CREATE TABLE t1 PARTITION OF t DEFAULT;
		INSERT INTO t VALUES (1);
		CREATE TABLE p (n int, m int) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1, 3);
		CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); CREATE TABLE p3 PARTITION OF p (m DEFAULT 3) DEFAULT;
		CREATE INDEX ON p (m)}
	]);
for my $name (sort keys %pairs)
{
	my @uris = map { database("${name}_$_", $pairs{$name}[$_]) } 0, 1;
	my @dumps = map { schema_of($_) } @uris;
	my @scripts = map { join '', (etlantic('plan', '--from', $uris[$_], '--to', $uris[ 1 - $_ ], '--allow-data-loss'))[ 1, 2 ] } 0, 1;

	for my $side (0, 1)
	{
		is(run_script($scripts[$side], $uris[$side]) . schema_of($uris[$side]), $dumps[ 1 - $side ], "$name, from side $side")
		  or diag $scripts[$side];
		is($node->safe_psql("${name}_$side", 'SELECT count(*) FROM t'), '1', 'the row stays') if $name ne 'circles';
	}
}

done_testing();
