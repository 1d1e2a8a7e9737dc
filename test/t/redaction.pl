# Redaction.  Everything classified has "secret" in it, and no view, table or function may show that.
use strict;
use warnings;

use EtlanticCommand qw(etlantic check_sarif @FORMATS);
use EtlanticTest qw(start_node);
use Test::More;

my $node = start_node('main');

sub query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error;\n$sql");
}

# All that a role gets to see: rows, warnings and errors.
sub seen_by
{
	my ($role, $sql) = @_;
	my (undef, $rows, $messages) = $node->psql(
		'postgres', "\\set SHOW_CONTEXT always\nSET ROLE $role;\n$sql", on_error_stop => 0);

	return $rows . $messages;
}

sub masked
{
	my ($sql) = @_;
	return seen_by('assistant', "SET search_path = etlantic_redacted, public;\n$sql");
}

my $LEAK = qr/secret|${\ unpack('H*', 'secret')}/i;

query(<<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE ROLE assistant;
CREATE ROLE reader;
CREATE SCHEMA secret_hr;
CREATE TYPE secret_hr.secret_kind AS ENUM ('secret_a');
CREATE TABLE secret_hr.secret_pay (
	secret_id int PRIMARY KEY, status int, "Secret ""x""" text DEFAULT 'secret_b', secret_c secret_hr.secret_kind,
	secret_d numeric(10,2) CHECK (secret_d <> 42));
COMMENT ON COLUMN secret_hr.secret_pay.secret_d IS 'secret comment';
CREATE TABLE people (
	id int PRIMARY KEY, town text DEFAULT 'Leeds',
	secret_ssn varchar(20) DEFAULT 'secret_e' UNIQUE CHECK (secret_ssn <> 'secret_f'),
	pay int REFERENCES secret_hr.secret_pay);
COMMENT ON COLUMN people.secret_ssn IS 'secret comment';
CREATE TABLE items (id int PRIMARY KEY);
CREATE VIEW summary AS SELECT secret_ssn AS code, secret_d AS amount FROM people, secret_hr.secret_pay;
SELECT etl_watch();
SELECT etl_classify('secret_hr.*'), etl_classify('public.people', 'SECRET_ssn*'),
	etl_classify('kafka://secret_topic');
SELECT etl_grant('assistant', 'redacted'), etl_grant('reader', 'read');
SELECT etl_sink_add('secret_hr.secret_pay', 'secret_hr.secret_copy', '{"rename": {"status": "secret_g"}}');
SELECT etl_lineage_load('{"consumers": [{"name": "board", "kind": "dashboard", "owner": "finance", "reads": [
	{"subject": "secret_hr.secret_pay", "fields": ["secret_c"]},
	{"subject": "public.people", "fields": ["secret_ssn", "town"]}]}]}', 'manual', 'boards');
SELECT etl_contract_register($$
apiVersion: v3.1.0
kind: DataContract
id: shop
version: 1.0.0
schema:
  - name: secret_pay
    physicalName: secret_hr.secret_pay
    properties:
      - {name: secret_c, description: a secret meaning}
  - name: people
    physicalName: public.people
    quality: [{name: known, type: sql, query: "SELECT count(*) FROM people WHERE secret_ssn = 'secret_l'", mustBe: 0}]
    properties:
      - {name: secret_ssn, physicalType: varchar(20), description: a secret meaning}
  - name: items
    physicalName: public.items
    properties:
      - {name: id, physicalType: integer}
$$);
SELECT etl_policy_set('watchful', '{"default": "notify", "rules": [
	{"name": "keep", "subject": "secret_hr.*", "kind": "subject_removed", "action": "require_approval"}]}');
SELECT etl_watch(profile => 'watchful');
ALTER TYPE secret_hr.secret_kind ADD VALUE 'secret_h';
ALTER TABLE secret_hr.secret_pay DROP secret_c, ALTER "Secret ""x""" SET DEFAULT 'secret_i';
CALL etl_sink_sync();
DROP VIEW summary;
ALTER TABLE people ALTER secret_ssn TYPE varchar(10), ALTER secret_ssn SET DEFAULT 'secret_j',
	ALTER town SET DEFAULT 'York';
CREATE VIEW summary AS SELECT secret_ssn AS code FROM people;
COMMENT ON COLUMN people.secret_ssn IS 'another secret';
ALTER TABLE people RENAME secret_ssn TO secret_ssn2;
CREATE VIEW wages AS SELECT p.secret_d AS amount FROM secret_hr.secret_pay p;
CREATE OR REPLACE VIEW wages AS SELECT p.secret_d AS amount FROM secret_hr.secret_pay p LIMIT 1;
ALTER TABLE items ADD name text DEFAULT 'none';
CREATE TABLE moved (a int);
ALTER TABLE moved SET SCHEMA secret_hr;
SELECT etl_schema_acknowledge('secret_hr.secret_pay@2', note => 'a secret note', link => 'secret link');
SELECT etl_schema_record('kafka://secret_topic', etl_schema_inspect('secret_hr.secret_pay'),
	'{"pipeline": "secret_k"}');
SELECT etl_schema_approve_window('reader', 'secret_hr.*', '1 hour', 'a secret window');
SQL
my ($request) = seen_by('postgres', 'DROP TABLE secret_hr.secret_pay CASCADE') =~ /\b([0-9a-f]{32})\b/;
query(<<"SQL");
SELECT etl_schema_approve('$request');
SELECT etl_history_prune('0 days');
SELECT etl_origin_add(etl_origin_create('empty'));
SELECT etl_origin_add(etl_origin_create('here')), etl_feed_start();
SELECT etl_history_import(bundle) FROM etl_history_export();
SQL

my @relations = split /\n/, query(
	q{SELECT oid::regclass FROM pg_class WHERE relkind IN ('r', 'v')
	AND relnamespace::regnamespace::text LIKE 'etlantic%' ORDER BY oid::regclass::text});
my $revealing = 0;
for my $relation (@relations)
{
	my $seen = seen_by('assistant', "TABLE $relation");

	unlike($seen, qr/$LEAK|ERROR/, "$relation shows nothing classified");
	next if $relation !~ /^etlantic_redacted[.](?!backup_policy)(.*)/;

	my $original = "etlantic.$1";
	$revealing++ if seen_by('reader', "TABLE $original") =~ $LEAK;
	is( seen_by('assistant', "SELECT count(*) FROM $relation"),
		seen_by('reader', "SELECT count(*) FROM $original"),
		"$relation has every row");
}
cmp_ok($revealing, '>=', 20, 'a role with clearance sees it in most views');
is( query(
		q{SELECT relname FROM pg_class WHERE relkind = 'v' AND relnamespace = 'etlantic'::regnamespace
		EXCEPT SELECT relname FROM pg_class WHERE relnamespace = 'etlantic_redacted'::regnamespace}),
	q{},
	'every view has a mirror');

# Each function, called about each subject.  Left out are those that take a value which the caller
# would have to have already, and the sinks' plain queries of pg_catalog.
my @functions = split /\n/, query(<<'SQL');
SELECT replace(format('SELECT * FROM %s.%I(%s);', pronamespace::regnamespace, proname,
	(SELECT string_agg(CASE WHEN type = 'text'::regtype THEN '@' || n WHEN type = 'text[]'::regtype
		THEN 'ARRAY[@1, @2]' WHEN type = 'regclass'::regtype THEN '''people'''
		WHEN type = 'change_set'::regtype THEN $$jsonb_build_object('subject', @1, 'changes',
			'[{"kind": "subject_removed"}]'::jsonb)::change_set$$ ELSE '1' END, ', ' ORDER BY n)
	 FROM unnest(proargtypes::oid[]) WITH ORDINALITY a (type, n) WHERE n <= pronargs - pronargdefaults)),
	E'\n', ' ')
FROM pg_proc p JOIN pg_depend d ON (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e')
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'etlantic') AND prokind = 'f'
	AND prorettype::regtype::text NOT LIKE '%trigger'
	AND (proargtypes::oid[])[:pronargs - pronargdefaults - 1]
		<@ '{text,text[],integer,bigint,regclass,change_set}'::regtype[]::oid[]
	AND proname !~ '^sink_(strip|properties|dependents|indexes|parts|views|names)$'
ORDER BY 1
SQL
my $pay = masked(q{SELECT subject FROM sinks});
like($pay, qr{^redacted://[0-9a-f]{12}$}, 'a subject has a pseudonym');
for my $function (@functions)
{
	my $calls = q{};

	for my $name ('public.people', 'public.summary', 'public.items', 'public.moved', $pay)
	{
		for my $pair ([ $name, $name ], [ "$name\@1", $name ], [ "$name\@99", "$name\@1" ])
		{
			$calls .= ($function =~ s/@(\d)/'$pair->[$1 > 1 ? 1 : 0]'/gr) . "\n";
		}
	}
	unlike(seen_by('assistant', $calls), $LEAK, $function);
}
cmp_ok(scalar @functions, '>=', 40, 'that was the functions');

is( masked(
		q{SELECT kind, path ~ '^redacted_', before, after, impact FROM changes
		WHERE subject = 'public.people' AND kind IN ('type_narrowed', 'default_changed') ORDER BY 1, 2}),
	join(
		"\n", q{default_changed|f|'Leeds'::text|'York'::text|conditionally_compatible},
		'default_changed|t|[redacted]|[redacted]|conditionally_compatible',
		'type_narrowed|t|string(20)|string(10)|breaking'),
	'a classified field keeps what happened to it, and its neighbours stay in the clear');
is(masked("SELECT kind FROM etl_changes('$pay\@1', '$pay') ORDER BY 1"),
	"default_changed\nfield_removed", 'a pseudonym works as a reference');
is(masked(q{SELECT path, after FROM etl_changes('items@1', 'items')}),
	seen_by('reader', q{SELECT path, after FROM etl_changes(etl_schema_diff('items@1', 'items'))}),
	'what is not classified is not changed');
like(masked(q{SELECT etl_schema_propose('items') #>> '{contract,text}'}),
	qr/name: name\b/, 'it can propose');
is(masked(q{SELECT kind, verdict FROM etl_schema_check('people') WHERE basis = 'contract' ORDER BY 1, 2}),
	seen_by('reader', q{SELECT kind, verdict FROM etl_schema_check('people') WHERE basis = 'contract' ORDER BY 1, 2}),
	'and check');
like(
	masked(q{SELECT jsonb_path_query_array(etl_schema('people'), '$.fields.name')}),
	qr/^\["id", "town", "redacted_[0-9a-f]{12}", "pay"\]$/,
	'a schema is masked field by field');
is( masked(
		q{SELECT count(*) FROM changes WHERE path LIKE 'secret%' OR subject LIKE 'secret%'
		OR after LIKE '%secret%'}),
	0,
	'a condition sees only masked values');
is(masked(q{SELECT count(*) FROM history WHERE fingerprint LIKE 'v1:%' OR digest LIKE 'v1:%'}),
	0, 'no hash confirms a guess');
is( masked(q{SELECT etl_schema('secret_hr.secret_pay')}),
	masked(q{SELECT etl_schema('secret_hr.no_such_name')}),
	'nor does a reference');
is( masked(
		qq{SELECT etl_schema('$pay\@99'); SELECT count(*) FROM etlantic.history;
		SELECT count(*) FROM history h WHERE EXISTS (SELECT FROM etlantic.history WHERE id = h.id)})
	  =~ s/psql.*//sr,
	"0\n0",
	'the right counts only inside a masked query');

my ($report, $clear_report) = map { seen_by($_, 'SELECT etl_history_report()') } qw(assistant reader);
like($report, qr/<h2>\Q$pay\E /, 'the report has a classified subject under its pseudonym');
like($report, qr/= 'York'/, 'what is not classified');
like($report, qr{<code>string[(]10[)] = \[redacted\]</code>}, 'and the type of a classified field');
is(scalar(() = $report =~ /$_/g), scalar(() = $clear_report =~ /$_/g), "the masked report has every $_")
  for qw(<section <aside <li <tr --depth:);
my $outline = 'SELECT version, impact, state, json_array_length(changes) FROM etl_schema_history()';
is(seen_by('assistant', $outline), seen_by('reader', $outline), 'the masked history has every version');
is(seen_by('assistant', "SELECT max(version) FROM etl_schema_history('{$pay}')"),
	query(q{SELECT version FROM etlantic.subjects WHERE subject = 'secret_hr.secret_pay'}),
	'a pseudonym picks its subject');
is( seen_by(
		'assistant', q{SELECT count(*), etl_history_report('{secret*}') ~ '<section'
		FROM etl_schema_history('{secret*}')}),
	'0|f',
	'no pattern confirms a guess');

sub command_as
{
	my ($role, @arguments) = @_;
	local $ENV{PGOPTIONS} = "-c role=$role";

	return etlantic(@arguments, '-d', $node->connstr('postgres'));
}

for my $command (
	['history'], ['check'], [qw(sink list)],
	(map { ([ $_, 'people@1', 'people' ], [ $_, "$pay\@1", $pay ]) } qw(diff impact)),
	(map { ([ 'inspect', $_ ], [ 'propose', $_ ]) } 'people', 'items', $pay))
{
	my ($expected) = command_as('reader', map { s/\Q$pay\E/secret_hr.secret_pay/r } @$command);

	for my $format (@FORMATS)
	{
		my ($status, $out, $err) = command_as('assistant', @$command, "--format=$format");

		is("$status $err", "$expected ", "@$command ends as it does with clearance, as $format");
		unlike($out, qr/$LEAK|\A\z/, 'and shows nothing classified');
	}
}
check_sarif();
like((command_as(qw(assistant sink list)))[1], qr/\Q$pay/, 'sink list shows a masked sink');
like((command_as('assistant', @$_))[1], qr/type_narrowed +redacted_/, "$_->[0] shows a masked change")
  for ['history'], [qw(diff people@1 people@3)];
unlike(join(q{ }, command_as('assistant', split)), $LEAK, "$_ shows nothing classified")
  for 'inspect --all', 'status', 'verify', 'acknowledge people', 'monitor';

like(seen_by('assistant', "SELECT $_"), qr/permission denied/, "it cannot call $_")
  for q{etl_schema_acknowledge('people')}, "etl_schema_approve('$request')",
  q{etl_declassify('secret_hr.*')}, q{etl_classify('*')}, q{etl_grant('assistant', 'read')},
  'etl_history_export()';
like(seen_by('postgres', "SELECT $_->[0]"), $_->[1], "refused: $_->[0]")
  for [ q{etl_declassify('public.*')}, qr/no such classification/ ],
  [ q{etl_classify('*', '')}, qr/must not be empty/ ],
  [ q{etl_classify('*', 'address.zip')}, qr/not paths/ ],
  [ q{etlantic.redacted('version_log')}, qr/has no view/ ];

query(q{SELECT etl_revoke('assistant', 'redacted'), etl_grant('assistant', 'redacted', '*.items')});
is(masked('SELECT subject FROM subjects'), 'public.items', 'the pattern of the grant still counts');
query(q{SELECT etl_grant('assistant', 'redacted'), etl_declassify('secret_hr.*')});
like(masked('SELECT subject FROM sinks'), qr/secret_pay/, 'declassifying takes effect at once');
is(query(q{SELECT count(*) FROM etlantic.audit WHERE event LIKE '%classify'}), 4, 'all is audited');
is(query('SELECT * FROM etl_history_verify()'), q{}, 'and verifies');

done_testing();
