# What concerns one subject reads no rows of the others, and gives what a filter over all would.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $OTHERS = 300;
my $node = start_node('main');

sub query
{
	my ($role, $sql) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error; SET ROLE $role;\n$sql");
}

# The server's own count, which also has what C code reads.
sub rows_read
{
	my ($role, $sql) = @_;
	my @lines = split /\n/, query($role, <<"SQL");
BEGIN;
SELECT count(r.*) FROM ($sql) r;
SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
WHERE relname IN ('version_log', 'refusal_log', 'notification_log', 'audit_log');
SQL
	die "no rows from $sql" if $lines[0] == 0;
	return $lines[1];
}

query('postgres', <<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE ROLE app; CREATE ROLE tenant; CREATE ROLE assistant;
GRANT ALL ON SCHEMA public TO app, tenant;
GRANT CREATE ON DATABASE postgres TO app;
SELECT etl_watch(profile => 'production'), etl_grant('assistant', 'redacted'), etl_classify('other.t1');
SELECT etl_schema_approve_window('app', '*', '1 hour');
SQL
query('tenant', 'CREATE TABLE orders (id int, a int, b int); ALTER TABLE orders ALTER a SET DEFAULT 1');
$node->psql('postgres', 'ALTER TABLE orders DROP a');
query('postgres', q{SELECT etl_schema_acknowledge('orders'); GRANT tenant TO app});
query('app', <<"SQL");
ALTER TABLE orders DROP b;
CREATE SCHEMA other;
CREATE TYPE other.kind AS ENUM ('a');
SELECT string_agg(format('CREATE TABLE other.t%s (kind other.kind)', n), ';')
FROM generate_series(1, $OTHERS) n \\gexec
ALTER TYPE other.kind RENAME VALUE 'a' TO 'b';
SQL
$node->psql('postgres', q{ALTER TYPE other.kind RENAME VALUE 'b' TO 'c'});
query('postgres', <<'SQL');
SELECT count(etl_schema_acknowledge(subject)) FROM etlantic.subjects WHERE subject ^@ 'other.';
SELECT etl_schema_approve(md5('unrelated'));
VACUUM ANALYZE;
SQL

for my $sql (
	(map { "SELECT * FROM etlantic.$_ WHERE subject = 'public.orders'" } qw(decisions refusals notifications audit)),
	'SELECT * FROM etlantic.approvals',
	q{SELECT * FROM etl_schema_history('{orders}', 1)},
	q{SELECT * FROM etl_schema_history('{public.*}')},
	q{SELECT * FROM etl_schema_snapshot('{orders}')},
	q{SELECT etl_history_report('{orders}')})
{
	cmp_ok(rows_read('tenant', $sql), '<', $OTHERS / 2, $sql);
}
is(query('tenant', 'SELECT window_role FROM etlantic.approvals'), 'app', 'an owner sees only the window that was used on its table');

# A masked reader's pattern or condition is tried on every name, at most twice.  The versions are
# read once, for their renames.
my $limit = 2.5 * $OTHERS + query('postgres', 'SELECT count(*) FROM etlantic.history');
cmp_ok(rows_read('assistant', q{SELECT * FROM etl_schema_history('{orders}')}), '<', $limit, 'masked history');
cmp_ok(rows_read('assistant', q{SELECT * FROM etlantic_redacted.changes WHERE subject = 'public.orders'}),
	'<', $limit, 'a masked view of one subject');
cmp_ok(
	rows_read('assistant', q{SELECT etlantic_redacted.etl_schema(subject || '@1') FROM etlantic_redacted.subjects}),
	'<', 20 * $OTHERS, 'each pseudonym is found without a search');

query('postgres', q{SELECT etl_origin_add(etl_origin_create('here'));
					SELECT etl_history_import(bundle) FROM etl_history_export()});
for my $view (qw(subjects history changes drift fields decisions reviews hub_subjects hub_changes))
{
	is( query('assistant', "SELECT subject, count(*) FROM etlantic_redacted.$view GROUP BY 1 ORDER BY 1"),
		query('assistant', "SELECT r ->> 'subject', count(*) FROM etlantic.redacted('$view') r GROUP BY 1 ORDER BY 1"),
		"$view has the same masked rows subject by subject as in one piece");
}

# A large estimate would have the server compile the query for seconds.
for my $view (qw(changes decisions refusals))
{
	my ($cost) = query('app', "EXPLAIN SELECT * FROM etlantic.$view") =~ /[.][.](\d+)/;
	cmp_ok($cost, '<', 5 * $OTHERS, "the estimate for $view");
}

query('app', <<'SQL');
CREATE SCHEMA "A"; CREATE SCHEMA "a.b"; CREATE SCHEMA a; CREATE SCHEMA "a""b";
SELECT format('CREATE TABLE %I.%I (id int)', schema, name)
FROM unnest('{A,a.b,a,"a\"b"}'::text[]) schema, unnest('{b,B,b.c,c,"b\"c"}'::text[]) name \gexec
SQL
query('postgres', q{SELECT etl_schema_record('kafka://a.b', etl_schema('orders'))});
for my $role (qw(postgres tenant))
{
	is(query($role, <<'SQL'), q{}, "$role finds by a pattern just the subjects that it matches");
SELECT pattern
FROM unnest('{A.b,A.B,a.b.c,a.b.b.c,"a\"b.B","a.b\"c",kafka://a.b,public.orders}'::text[]) name,
     generate_series(0, length(name)) n, unnest(ARRAY[name, left(name, n) || '*']) pattern
WHERE etlantic.matching_subjects(ARRAY[pattern]) COLLATE "C"
      <> ARRAY(SELECT subject FROM etlantic.subjects WHERE etlantic.matches(subject, ARRAY[pattern]) ORDER BY 1)
SQL
}

for my $case ([ 'app', 'etlantic' ], [ 'assistant', 'etlantic_redacted' ])
{
	my ($role, $views) = @$case;

	for my $patterns ('{*}', '{other.t1*}', '{other.t2*,public.*}', '{redacted://*}')
	{
		is( query($role, "SELECT subject, version, json_array_length(changes) FROM etl_schema_history('$patterns', 150)"),
			query($role, <<"SQL"), "$role: the history of $patterns");
SELECT subject, version, coalesce(n, 0)
FROM $views.history LEFT JOIN (SELECT subject, version, count(*) AS n FROM $views.changes GROUP BY 1, 2) c
     USING (subject, version)
WHERE etlantic.matches(subject, '$patterns') ORDER BY id DESC LIMIT 150
SQL
	}
}

query('tenant', <<'SQL');
SELECT format('ALTER TABLE orders ALTER id SET DEFAULT %s', n) FROM generate_series(1, 200) n \gexec
SQL
query('postgres', <<'SQL');
SELECT etl_schema_acknowledge('orders@63'), etl_schema_acknowledge('orders@64', 'resolved'),
       etl_schema_acknowledge('orders@202'), etl_schema_acknowledge('orders@128', 'incorporated');
ANALYZE;
SQL
is(query('tenant', <<'SQL'), "1|1|accepted\n2|63|acknowledged\n64|64|resolved\n65|202|acknowledged\n128|128|incorporated\n203|203|observed", 'each version has its latest review');
SELECT min(version), max(version), state FROM etlantic.history WHERE version <> 3 GROUP BY state, version > 64 ORDER BY 1
SQL
is(query('tenant', q{SELECT etlantic.reviewed_state('other.t1', 2) IS NULL}), 't', "another's reviews stay hidden");
query('tenant', 'ALTER TABLE orders ALTER id DROP DEFAULT');
cmp_ok(rows_read('tenant', q{SELECT * FROM etlantic.drift WHERE subject = 'public.orders'}),
	'<', 50, 'drift reads only open versions');

# So many bodies are not read under the capture lock: the commit lets go of it, and tries again.
query('app', <<'SQL');
SELECT string_agg(format('CREATE FUNCTION other.f%s() RETURNS int LANGUAGE plpgsql AS %L', n,
                         format('BEGIN /* %s */ RETURN (SELECT count(*) FROM other.t%s); END', repeat('words ', 400), n)), ';')
FROM generate_series(1, 200) n \gexec
SQL
is(query('app', <<'SQL'), "3|other.f7()\n4|other.f8()\n4|other.late()", 'functions are found at first, and as they change');
ALTER TABLE other.t7 RENAME kind TO a;
CREATE FUNCTION other.late() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM other.T7); END';
CREATE OR REPLACE FUNCTION other.f8() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM other.t7); END';
CREATE OR REPLACE FUNCTION other.f7() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 0; END';
ALTER TABLE other.t7 RENAME a TO b;
SELECT version, consumer FROM etlantic.impacts WHERE subject = 'other.t7' ORDER BY 1, 2;
SQL

done_testing();
