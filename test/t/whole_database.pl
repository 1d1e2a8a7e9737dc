# What users see of the whole schema: kinds, rights, secrets, times, comparisons, diffs and impact.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file);
use EtlanticTest qw(error_of);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node(
	q{GRANT USAGE ON SCHEMA "Ext" TO PUBLIC; GRANT CREATE ON SCHEMA public TO PUBLIC;
	CREATE ROLE app; CREATE ROLE bi; CREATE ROLE assistant; CREATE ROLE dba SUPERUSER;
	CREATE TABLE old (i int)});
my $folder = dirname(write_file('marker', ''));

sub differences
{
	my @arguments = @_;
	return join ', ', map { "$_->{subject} $_->{kind}" } @{ etlantic_json(@arguments) };
}

sub replace_fee
{
	my ($rate) = @_;
	return sql(
		qq{CREATE OR REPLACE FUNCTION fee(a int) RETURNS int LANGUAGE sql IMMUTABLE
		AS E'SELECT a\\n* $rate\\n-- hunter2'});
}

replace_fee(2);
sql(<<'SQL');
SELECT etl_grant('assistant', 'redacted');
CREATE TYPE mood AS ENUM ('calm');
CREATE SEQUENCE counter;
CREATE TABLE orders (total int DEFAULT fee(1), mood mood, number int DEFAULT nextval('counter'));
CREATE SCHEMA orders;
CREATE VIEW fees AS SELECT fee(total), number FROM orders;
CREATE VIEW moods AS SELECT mood FROM orders;
CREATE FUNCTION caller() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN fee(1); END';
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TABLE events (day int) PARTITION BY LIST (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TRIGGER audit BEFORE INSERT ON events_1 FOR EACH ROW EXECUTE FUNCTION pass('hunter2');
CREATE TRIGGER audit BEFORE INSERT ON old FOR EACH ROW EXECUTE FUNCTION pass('hunter2');
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE remote (i int) SERVER far OPTIONS (token 'hunter2');
ALTER FOREIGN TABLE remote OPTIONS (SET token 'hunter2b');
CREATE VIEW twice AS SELECT 1 AS i; DROP VIEW twice; CREATE SEQUENCE twice; DROP SEQUENCE twice;
GRANT SELECT ON orders TO bi;
SQL

# Kinds.
is( sql(q{SELECT c.oid::regclass FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relkind = 'v' AND attname = 'subject' AND NOT EXISTS (
			SELECT FROM pg_attribute WHERE (attrelid, attnum, attname) = (c.oid, relnatts, 'subject_kind'))}),
	'', 'every view that has a subject ends with its kind');
is(sql(q{SELECT string_agg(subject_kind, ' ' ORDER BY version) FROM etlantic.history WHERE subject = 'public.twice'}),
	'view view sequence sequence', 'a name has the kind of each version, also when it is removed');
unlike(sql('EXPLAIN (VERBOSE) SELECT subject, kind FROM etlantic.drift'),
	qr/subject_kind[(]/, 'a query that does not use the kind does not compute it');

# Rights.
sql(q{SET ROLE app; CREATE FUNCTION own() RETURNS int RETURN 1; CREATE DOMAIN amount AS int});
is(sql(q{SET ROLE app; SELECT subject FROM etlantic.subjects ORDER BY 1}),
	"public.amount\npublic.own()", 'an owner sees the history of its objects');
is(sql(q{SET ROLE bi; SELECT count(*) FROM etlantic.history}), 0, 'and nobody else does');
sql(q{REASSIGN OWNED BY app TO bi});
is(sql(q{SET ROLE bi; SELECT etl_schema('own()@1') IS NOT NULL}), 't', 'a new owner sees it at once');

# Times and snapshots.
my $then = sql('SELECT now()');
etlantic(qw(inspect --all --out), "$folder/all");
etlantic(qw(inspect --all --out), "$folder/some", 'public.ord*');
is(differences(qw(check --against), "$folder/$_"), '', "the snapshot of $_ has no difference") for qw(all some);
replace_fee(3);
sql(q{CREATE TABLE orders_2 (i int); CREATE SEQUENCE newer; GRANT SELECT ON old, events_1 TO bi;
	ALTER TYPE mood OWNER TO app});
my $since = 'public.fee(integer) definition_changed, public.newer subject_added, public.orders_2 subject_added';

is(sql("SELECT etl_schema('newer\@$then') IS NULL"), 't', 'a subject that did not exist yet is absent');
is(differences('diff', "newer\@$then", 'newer'), 'public.newer subject_added', 'and so is added');
like(error_of($node, 'postgres', qq{SELECT * FROM "Ext".$_}), qr/ERROR/, "before watching, $_ is an error")
  for q{etl_schema('newer@2020-01-01 00:00')}, q{etl_database_diff('*@2020-01-01 00:00')};
like(error_of($node, 'postgres', q{SELECT * FROM "Ext".etl_database_diff('*@yesterday')}), qr/invalid time/, 'and so is a misspelt time');
is(differences(qw(diff --no-owner --no-privileges), "*\@$then", '*'), $since, 'the database since a time');
is(differences(qw(check --no-owner --no-privileges --against), "$folder/all"), $since, 'and since a snapshot');
like(differences(qw(check --no-owner --against), "$folder/all"),
	qr/^(?!.*owner_changed).*public.old privilege_granted/, '--no-owner keeps privileges');
like(differences(qw(check --no-privileges --against), "$folder/all"),
	qr/^(?!.*privilege_).*public.mood owner_changed/, '--no-privileges keeps owners');
is(differences(qw(check --against), "$folder/some"), 'public.orders_2 subject_added',
	'what a narrowed folder was not written for is unstated');
is(join(' ', map { $_->{subject} } @{ etlantic_json(qw(inspect --all), "public.orders*\@$then") }),
	'public.orders', 'inspect takes a pattern with a time');
is(etlantic_json('inspect', 'server:far')->{subject_kind}, 'other', 'a word before a colon is no format');
is(etlantic_json('inspect', 'schema:orders')->{subject}, 'orders', 'a schema may share a name with a table');
like((etlantic('inspect', 'fee(int)'))[1], qr/volatility +IMMUTABLE.*-- hunter2/s, 'inspect shows properties');

mkdir "$folder/first" or die "$folder/first: $!";
write_file('first/public.old.json',
	'{"version": 1, "subject": "public.old", "fields": [{"name": "i", "type": "int32"}]}');
my $first = differences(qw(check --against), "$folder/first");
like($first, qr/public.orders subject_added/, 'a folder from 0.1.0 lacks a new table');
unlike($first, qr/counter|mood |fee[(]|server:|trigger|privilege/, 'but states no other object or property');

# Diffs of lines.
like((etlantic('diff', 'fee(int)@1', 'fee(int)', "--format=$_"))[1], qr/^-\* 2\n\+\* 3\n -- hunter2$/m,
	"a changed body is a diff in $_")
  for qw(text markdown);
like(sql('SELECT etl_history_report()'), qr{<span class="good">\+\* 3</span>}, 'and in the report');
is( sql(q{SELECT etl_line_diff(string_agg(i::text, E'\n'), string_agg(nullif(i, 2)::text, E'\n') || E'\nx')
		FROM generate_series(1, 12) i}),
	join("\n", '@@ -1,5 +1,4 @@', ' 1', '-2', ' 3', ' 4', ' 5', '@@ -10,3 +9,4 @@', ' 10', ' 11', ' 12', '+x', ''),
	'changes that are far apart have a hunk each');

# Returns the text that a diff makes of some lines, or undef if it does not fit them.
sub patched
{
	my ($diff, @lines) = @_;
	my ($next, @result) = 0;

	for (split /\n/, $diff)
	{
		if (/^@@ -(\d+),(\d+)/) { push @result, $lines[ $next++ ] while $next < $1 - ($2 > 0); next }
		my ($sign, $text) = /^(.)(.*)/;
		return if $sign ne '+' && $lines[ $next++ ] ne $text;
		push @result, $text if $sign ne '-';
	}
	return join ' ', @result, @lines[ $next .. $#lines ];
}

srand 15;
my @pairs = map { [ map { [ map { int rand 4 } 1 .. $_ ] } int rand 30, int rand 30 ] } 1 .. 200;
push @pairs, [ map { [ map { int rand 1000 } 1 .. 20_000 ] } 1, 2 ];
my @diffs = split /^=/m, sql(
	join '', map { "SELECT '=' || etl_line_diff(translate('@{$_->[0]}', ' ', E'\\n'), translate('@{$_->[1]}', ' ', E'\\n'));\n" } @pairs), -1;
is_deeply([ map { scalar patched($diffs[ $_ + 1 ], @{ $pairs[$_][0] }) } 0 .. $#pairs ],
	[ map { "@{$_->[1]}" } @pairs ], 'each diff turns its first text into its second, also past the bound');

# Secrets.
sql(q{SELECT etl_sink_add('old', 'public.copy'); ALTER TABLE old ADD j int; CALL etl_sink_sync();
	SELECT etl_origin_add(etl_origin_create('here'));
	SELECT etl_policy_set('strict', '{"default": "require_approval"}'); SELECT etl_watch(profile => 'strict')});
like(error_of($node, 'postgres', q{ALTER FOREIGN TABLE remote OPTIONS (SET token 'hunter2c')}),
	qr/^(?!.*hunter2).*not shown/s, 'a refusal leaves a secret out');
sql(q{SELECT etl_watch(profile => 'development'); SELECT etl_history_import(bundle) FROM etl_history_export()});
is(sql(qq{SELECT count(*) > 0, count(*) FILTER (WHERE t::text ~ 'hunter2') FROM etlantic.$_ t}),
	't|0', "pruning leaves $_ alone, and they hold no secret")
  for qw(refusals sink_proposals);
my @readings = (
	(   map { "SELECT etlantic.redacted('$_')" } split /\n/,
		sql(q{SELECT viewname FROM pg_views WHERE schemaname = 'etlantic_redacted'})),
	(map { "SELECT etlantic_redacted.etl_schema('$_')" } qw{fee(int) old events remote}),
	q{SELECT * FROM etlantic_redacted.etl_changes('fee(int)@1', 'fee(int)')},
	q{SELECT * FROM etlantic_redacted.etl_schema_check('remote')},
	'SELECT etl_history_report()', 'SELECT etl_schema_history()');
my $masked = sql(join ";\n", 'SET ROLE assistant', @readings);
unlike($masked, qr/hunter2|${\ unpack('H*', 'hunter2')}/, 'a redacted reader sees no secret, though nothing is classified');
like($masked, qr/body = \[redacted\]/, 'but sees that a body changed');
is(sql(q{SELECT subject_kind FROM etlantic.hub_history WHERE subject = 'public.twice' ORDER BY version}),
	"view\nview\nsequence\nsequence", 'the hub knows the kinds too');

sql(q{CREATE TABLE people (ssn text); SELECT etl_classify('public.people', 'ssn');
	ALTER TABLE people RENAME ssn TO hidden_1; ALTER TABLE people RENAME TO staff;
	ALTER TABLE staff RENAME hidden_1 TO hidden_2; ALTER TABLE staff ALTER hidden_2 SET DEFAULT 'unseen'});
my $staff = q{SET ROLE assistant; SELECT etlantic_redacted.etl_schema('staff'); TABLE etlantic_redacted.changes};
unlike(sql($staff), qr/hidden|unseen/, 'a classified field stays masked under its new names');
sql(q{CREATE TABLE payroll (hidden_3 text); SELECT etl_classify('public.payroll');
	ALTER TABLE payroll RENAME TO unseen_1; ALTER TABLE unseen_1 RENAME TO unseen_2; ALTER TABLE unseen_2 ADD hidden_4 int});
unlike(sql($staff), qr/hidden|unseen/, 'and so does a classified subject');

# Impact.
sub consumers
{
	my ($subject, $ddl) = @_;

	# To the role that created them, the subjects are still new.
	sql("SET SESSION AUTHORIZATION dba; $ddl");
	return sql(
		qq{SELECT string_agg(DISTINCT consumer || ' ' || verdict, ', ') FROM etlantic.impacts
		WHERE (subject, version) = (SELECT subject, version FROM etlantic.subjects WHERE subject = '$subject')});
}

is(consumers('public.orders', 'GRANT SELECT ON orders TO PUBLIC'), '', 'a grant affects no consumer');
is(consumers('public.orders', 'CREATE TRIGGER t AFTER INSERT ON orders EXECUTE FUNCTION pass()'),
	'', 'nor does a trigger');
is(consumers('public.orders', 'REVOKE SELECT ON orders FROM bi'), 'bi affected', 'a revocation names the role');
is( consumers('public.orders', 'ALTER TABLE orders ENABLE ROW LEVEL SECURITY'),
	'public.fees unknown, public.moods unknown', 'whom row security affects is not known');
is( consumers('public.fee(integer)', 'DROP FUNCTION fee CASCADE'),
	'public.caller() unknown, public.fees affected, public.orders.total affected', 'a function names its callers');
is(consumers('public.counter', 'DROP SEQUENCE counter CASCADE'), 'public.orders.number affected',
	'a sequence its defaults');
is(consumers('public.mood', 'DROP TYPE mood CASCADE'), 'public.moods affected, public.orders affected',
	'and a type its columns, and their readers');

sql(q{SELECT etl_origin_remove('here'); SELECT etl_schema_acknowledge('staff'), etl_schema_acknowledge('people');
	SELECT etl_history_prune('0')});
unlike(sql($staff), qr/hidden|unseen/, 'pruning a rename unmasks nothing');

$node->safe_psql('postgres', q{CREATE DATABASE bytes ENCODING 'SQL_ASCII' TEMPLATE template0});
$node->safe_psql('bytes',
	q{CREATE EXTENSION etlantic CASCADE; CREATE TABLE t (a text DEFAULT E'caf\351 \303\251 \364\217\273\251')});
etlantic(qw(inspect -d bytes --all --out), "$folder/bytes");
like(slurp_file("$folder/bytes/public.t.json"), qr/caf\xf4\x8f\xbb\xa9 \xc3\xa9 /, 'a byte that is no UTF-8 is escaped');
is(differences(qw(check -d bytes --against), "$folder/bytes"), '', 'and read back');

done_testing();
