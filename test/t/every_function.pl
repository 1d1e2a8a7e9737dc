# Each public function is called by a role that lacks its right, on a standby, and with a search
# path full of another role's objects. A function that is missing from the lists fails the test.
# Each helper that anyone may execute is called by a role without rights, which must learn nothing.
use strict;
use warnings;

use EtlanticTest qw(start_node problems);
use File::Find qw(find);
use HelperCalls qw(helper_calls run_helper_calls);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my ($node, $other) = map { start_node($_, 'wal_retrieve_retry_interval = 50ms') } 'main', 'other';

sub sql { my ($text) = @_; return $node->safe_psql('postgres', "SET client_min_messages = error; $text") }

my ($token, $bundle) = split /\n/, $other->safe_psql(
	'postgres', q{CREATE EXTENSION etlantic CASCADE; CREATE TABLE far (id int PRIMARY KEY);
	DO $$ BEGIN PERFORM etl_watch(), etl_sink_publish('far', '{public.far}'); END $$;
	SELECT etl_origin_create('other'); SELECT bundle FROM etl_history_export()});
my $source = $other->connstr('postgres') =~ s/'//gr;
my $avro = q{'{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"}]}'};
my $shape = qq{etl_schema_parse($avro, 'avro')};
my $drop = q{'{"subject": "public.t", "changes": [{"kind": "field_removed", "path": "id"}]}'};

# Each role has the right of its name, on everything. "stranger" has none.
my %next_lower = (
	propose => 'read',
	read => 'propose',
	record => 'review',
	review => 'record',
	admin => 'review',
	postgres => 'admin');
sql(<<"SQL");
CREATE EXTENSION etlantic CASCADE;
CREATE ROLE stranger;
SELECT etl_watch();
SELECT format('CREATE ROLE %1\$I; SELECT etl_grant(%1\$L, %1\$L)', r)
FROM unnest('{redacted,propose,read,record,review,admin}'::text[]) r \\gexec
GRANT CREATE ON SCHEMA public TO PUBLIC;
CREATE SCHEMA trap AUTHORIZATION stranger;
GRANT USAGE ON SCHEMA trap TO PUBLIC;
CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL DEFAULT 1, b int, c int, d text DEFAULT 'x');
CREATE VIEW t_before AS SELECT id, a, b, c, d FROM t;
CREATE TABLE s (id int PRIMARY KEY, a int NOT NULL, b int, c int);
CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
GRANT SELECT ON t, s TO PUBLIC;
SQL

# The least role that may make each call, in an order that works. A plain statement prepares the next.
my $pending = 'SELECT proposal FROM etlantic.sinks WHERE proposal IS NOT NULL \gset';
my @writes = (
	[ postgres => q{etl_watch(environment => 'test')} ],
	[ postgres => 'etl_key_rotate()' ],
	[ admin => q{etl_grant('read', 'review', 'x.*')} ],
	[ admin => q{etl_revoke('read', 'review', 'x.*')} ],
	[ admin => q{etl_policy_set('own', '{"default": "warn"}')} ],
	[ admin => qq{etl_contract_register($avro, 'avro', subject => 'public.t')} ],
	[ propose => q{etl_proposal_add('t', '{"migration": "DROP TABLE t"}')} ],
	[ review => 'etl_proposal_decide(1, false)' ],
	[ admin => q{etl_adapter_register('t', 't_before')} ],
	[ admin => q{etl_adapter_remove('t', 't_before')} ],
	[ admin => q{etl_classify('*', 'b')} ],
	[ admin => q{etl_declassify('*', 'b')} ],
	[ record => qq{etl_schema_record('kafka://r', $shape)} ],
	[ record => q{etl_lineage_load('consumers: [{name: job, reads: [public.t]}]', 'manual', 'm')} ],
	'ALTER TABLE t RENAME b TO bb;',
	[ review => q{etl_schema_acknowledge('t')} ],
	[ review => q{etl_schema_approve('0123456789abcdef0123456789abcdef')} ],
	[ admin => q{etl_schema_approve_window('stranger', 'x.*', '1 hour')} ],
	[ admin => 'etl_schema_approval_revoke(2)' ],
	[ read => q{etl_schema_submit('[{"subject": "public.t"}]')} ],
	[ admin => q{etl_sink_add('s', 'public.copy')} ],
	"ALTER TABLE s DROP b; CALL etl_sink_sync(); $pending",
	[ review => 'etl_sink_apply(:proposal)' ],
	"ALTER TABLE s RENAME c TO cc; CALL etl_sink_sync(); $pending",
	[ review => 'etl_sink_reject(:proposal)' ],
	"ALTER TABLE s DROP CONSTRAINT s_pkey, ADD PRIMARY KEY (a); CALL etl_sink_sync(); $pending",
	[ review => 'etl_sink_resync(:proposal)' ],
	[ review => q{etl_sink_swap('public.copy')} ],
	"SELECT etl_sink_add('s', 'duckdb://dw/s'); $pending",
	[ review => 'etl_sink_begin(:proposal)' ],
	[ review => 'etl_sink_end(:proposal, 1)' ],
	"SELECT etl_sink_remove('duckdb://dw/s');",
	[ postgres => q{etl_sink_publish('near', '{public.t}')} ],
	[ postgres => q{etlantic.publication_survey('near')} ],
	[ postgres => q{etlantic.publication_barrier('near', 1)} ],
	'ALTER TABLE t ADD e int;',
	[ postgres => qq{etl_sink_subscribe('far', '$source', '{"max_lag": "1d"}')} ],
	'CALL etl_sink_sync(); GRANT SELECT ON far TO review;',
	[ review => q{etl_sink_verify('public.far')} ],
	[ review => q{etl_sink_repair('public.far')} ],
	[ review => q{etl_sink_recopy('public.far')} ],
	'CALL etl_sink_sync();',
	[ admin => q{etl_origin_create('main')} ],
	[ admin => 'etl_history_export()' ],
	[ postgres => 'etl_feed_start()' ],
	[ admin => 'etl_feed_sync()' ],
	[ admin => qq{etl_origin_add('$token')} ],
	[ admin => qq{etl_history_import('$bundle')} ],
	[ admin => q{etl_origin_retry('other')} ],
	[ admin => q{etl_history_prune('0', 'public.s')} ],
	q{SELECT etl_classify('*', 'd');});
my @removals = (
	[ admin => q{etl_sink_remove('public.copy')} ],
	[ postgres => q{etl_sink_unpublish('near')} ],
	[ postgres => q{etl_sink_unsubscribe('far')} ],
	[ postgres => 'etl_feed_stop()' ],
	[ admin => q{etl_origin_remove('other')} ],
	[ postgres => 'etl_unwatch()' ]);

# What needs no right shows a stranger nothing of the history: see evidence_rights.pl.
my @reads = (
	(   map { [ read => $_ ] } q{etl_schema('t@1')}, q{etl_schema_diff('t@1', 't')},
		q{etl_recorded_changes('t@2')}, q{etl_schema_check('t')}, q{etl_schema_propose('t')},
		q{etl_schema_ddl('t@1', 't')}, q{etl_version_ddl('t@2')},
		q{etl_contract_export('t@1')}, qq{etl_schema_compatible('t', $shape)},
		qq{etl_schema_incompatibilities('t', $shape, 'full')}, qq{etl_schema_impact($drop)},
		q{etl_schema_impact('t@1', 't')},
		q{etl_schema_gate('t')}, q{etl_schema_gate('copy')}, 'etl_schema_monitor()',
		'etl_policy()', 'etl_history_seal()', 'etl_history_verify()',
		q{etl_schema_check('unlogged')}, q{etl_origin_schema('other', 'public.far')}),
	[ admin => q{etl_history_prune('0', dry_run => true)} ],
	(   map { [ redacted => "etlantic_redacted.$_" ] } q{etl_schema('t')}, q{etl_changes('t@1', 't')},
		q{etl_schema_impact('t@1', 't')}, q{etl_schema_check('t')}, q{etl_schema_propose('t')},
		q{etl_contract_export('t')}),
	[ stranger => q{etl_run_report('r1')} ],
	(   map { [ stranger => $_ ] } $shape, q{etl_schema_inspect('t')}, qq{etl_schema_fields($shape)},
		qq{etl_schema_fingerprint($shape)}, qq{etl_schema_digest($shape)}, qq{etl_changes($drop)},
		qq{etl_overall_impact($drop)}, qq{etl_policy_evaluate($drop)},
		qq{etl_schema_ddl(NULL, $shape)}, qq{etl_schema_ddl(NULL, ARRAY[$shape])},
		 qq{etl_schema_render($shape, 'spark')},
		'etl_status()', 'etl_schema_pending()', 'etl_schema_history()', 'etl_history_report()',
		qq{etl_schema_strip($shape, true)}, q{etl_line_diff('a', 'b')}, q{etl_database_diff('*')},
		'etl_schema_hazards()',
		'etl_schema_snapshot()', q{etl_schema_compare('{}', '{}')}));

my %called = map { ref() ? ($_->[1] =~ s/\(.*//sr => 1) : () } @writes, @reads, @removals;
is_deeply(
	[   grep { !$called{$_} } split /\n/,
		sql(q{SELECT regexp_replace(oid::regprocedure::text, '\(.*', '') FROM pg_proc
			  WHERE proname LIKE 'etl\_%' AND prokind = 'f'})
	],
	[], 'the lists have every public function');

# Twins of the built-in operators, and of each function, type and relation that our code names.
my %words;
find(sub { @words{ slurp_file($_) =~ /\b[a-z][a-z0-9_]+/g } = () if -f }, 'src', 'sql/install');
my $named = "IN (SELECT unnest(string_to_array('@{[ keys %words ]}', ' ')))";
sql(<<"SQL");
SET check_function_bodies = off;
SET ROLE stranger;
BEGIN;
SELECT DISTINCT format('CREATE FUNCTION trap.%I(%s) RETURNS bool LANGUAGE plpgsql AS %L', proname,
	replace(oidvectortypes(proargtypes), '"any"', 'anyelement'),
	'BEGIN RAISE WARNING ''trap''; RETURN true; END')
FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
	AND oidvectortypes(proargtypes) !~ 'internal|cstring|pg_ddl_command'
	AND (proname $named OR oid IN (SELECT oprcode FROM pg_operator)) \\gexec
SELECT format('CREATE OPERATOR trap.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = trap.%I)',
	oprname, oprleft::regtype, oprright::regtype, proname)
FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
WHERE oprkind = 'b' AND oprnamespace = 'pg_catalog'::regnamespace AND proargtypes[0] = oprleft
	AND proargtypes[1] = oprright \\gexec
COMMIT;
SQL
my $traps = <<"SQL";
BEGIN;
SET LOCAL ROLE stranger;
SELECT DISTINCT format('CREATE TEMP TABLE %I ()', typname) FROM pg_type
WHERE typnamespace IN ('pg_catalog'::regnamespace, 'etlantic'::regnamespace) AND typname $named \\gexec
COMMIT;
SET search_path = public, pg_temp, trap, pg_catalog;
SET client_min_messages = warning;
SQL

sub call_as
{
	my ($role, $call) = @_;

	return qq{SET SESSION AUTHORIZATION "$role"; SELECT $call;\n}
	  . "\\set code :SQLSTATE\nRESET SESSION AUTHORIZATION;\n\\echo ==> $role :code\n";
}

# Takes [role, call, SQLSTATE] or a statement, and runs all of them in one connection.
sub check_calls
{
	my ($server, $start, @steps) = @_;
	my $script = join "\n", $start, map { ref() ? call_as(@$_) : $_ } @steps;
	my (undef, $output, $messages) = $server->psql('postgres', $script, on_error_stop => 0);
	my @outcomes = $output =~ /^==> (.*)/mg;
	my @calls = grep { ref } @steps;

	is(shift @outcomes, "$_->[0] $_->[2]", $server->name . ": $_->[0] calls " . substr($_->[1], 0, 50))
	  for @calls;
	is_deeply([ $messages =~ /WARNING: +trap.*/g ], [], 'no planted function ran');
	is(() = $messages =~ /ERROR:/g, scalar(grep { $_->[2] ne '00000' } @calls), 'nothing else failed')
	  or diag($messages =~ s/.*(permission denied|HINT:  An admin).*\n//gr);
	return;
}

sub refused_then_allowed
{
	my ($role, $call) = @_;
	my @lower = $role eq 'stranger' ? () : ('stranger', $next_lower{$role} // ());

	return (map { [ $_, $call, '42501' ] } @lower), [ $role, $call, '00000' ];
}

my @views = split /\n/, sql(
	q{SELECT format('TABLE %s.%s;', schemaname, viewname) FROM pg_views WHERE schemaname ~ '^etlantic'});
check_calls($node, $traps, (map { ref() ? refused_then_allowed(@$_) : $_ } @writes, @reads), @views);
is(problems($node, 'postgres'), '', 'the history is sound');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = -1');
$standby->start;
check_calls($standby, '\set proposal 1',
	map { [ postgres => $_->[1], '25006' ] } grep { ref } @writes, @removals);

# The report and a sink's lag have the time, and the status tells of workers only at the primary.
sub answers
{
	my ($server) = @_;
	my $script = join "\n", 'BEGIN READ ONLY;', (map { "SELECT $_->[1];" } @reads),
	  map { s/TABLE (\w+\.sinks);/SELECT to_jsonb(s) - 'lag' - 'applied_at' FROM $1 s;/r } @views;

	return [ grep { !/as of <time|(apply|sink)_worker/ } split /\n/, $server->safe_psql('postgres', $script) ];
}

# The subscription's helper process may still write between the two readings.
my @answers;
for (1 .. 10)
{
	$node->wait_for_catchup($standby);
	@answers = map { answers($_) } $standby, $node;
	last if "@{$answers[0]}" eq "@{$answers[1]}";
}
is_deeply($answers[0], $answers[1], 'a standby answers every read as the primary does');
is($standby->safe_psql('postgres', q{SELECT item FROM etl_status() WHERE item ~ '_worker'}),
	'', "it does not miss the primary's workers");
$standby->command_like([ 'etlantic', @$_, '--dbname=postgres' ], qr/\S/, "and the command's @$_")
  for ['verify'], ['seal'], ['history'], [qw(sink list)], [qw(inspect t)], [qw(check t)], [qw(propose t)],
  [qw(diff t@3 t)], [qw(impact t@3 t)], ['monitor'];
$standby->stop;

# Whatever is called "secret" is in the history and not in the catalog.
sql(<<"SQL");
ALTER TABLE t ADD secret_column int DEFAULT 1;
SELECT etl_lineage_load('consumers: [{name: secret_job, reads: [public.t]}]', 'manual', 'n');
ALTER TABLE t DROP secret_column;
SELECT etl_schema_acknowledge('t', note => 'secret reason');
SELECT etl_schema_record('kafka://secret', $shape);
SELECT etl_schema_record('kafka://r', etl_schema_parse(replace($avro, '"id"', '"secret_field"'), 'avro'));
CREATE ROLE outsider;
CREATE POLICY positive ON s USING (a > 0);
SQL

sub literals { my @values = @_; return [ map { "'$_'" } @values ] }

my @sources = split /\n/, sql(
	q{SELECT viewname FROM pg_views WHERE schemaname = 'etlantic_redacted'
	  UNION SELECT regexp_replace(proname, '^unmasked_(matching_)?', '') FROM pg_proc WHERE proname ~ '^unmasked_'
	  ORDER BY 1});
my @helper_calls = helper_calls(
	$node,
	text => literals(qw(public.t public.t@1 public.s public.copy public.far kafka://r near far other *)),
	'source text' => literals(@sources),
	'right text' => literals(qw(read redacted admin)),
	'request text' => literals('0123456789abcdef0123456789abcdef'),
	'profile text' => literals(qw(own development)),
	'shadow text' => literals('public.unlogged'),
	'text[]' => literals('{public.t}', '{public.t@1,public.t@2}', '{*}'),
	integer => [ 1, 2 ],
	bigint => [ 1, sql('SELECT oid FROM pg_database WHERE datname = current_database()') ],
	numeric => [7.5],
	'class text' => literals('caption'),
	boolean => [qw(true false)],
	oid => [ q{'read'::regrole}, sql('SELECT oid FROM pg_policy WHERE polname = \'positive\'') ],
	regclass => literals(qw(t copy t_before)),
	'"char"' => literals('O'),
	'timestamp with time zone' => literals('2000-01-01', '2999-01-01'),
	jsonb => [ $drop, qq{jsonb_build_array(${drop}::jsonb)} ],
	bytea => [qq{etlantic.change_set_send($drop)}],
	'bytea[]' => [qq{ARRAY[convert_to(etlantic.snapshot_text($shape), 'UTF8')]}],
	cstring => [ $drop, "$shape\::text", q{'read'} ],
	schema_observation => [$shape],
	'schema_observation[]' => [ qq{ARRAY[$shape]}, q{'{NULL}'} ],
	'source_prefix text' => literals('kafka://'),
	'source_names text[]' => literals('{r}', '{none}'),
	change_set => [$drop],
	'etlantic.role' => literals(qw(postgres outsider)),
	'etlantic.secret' => literals('\\x' . '00' x 32));

# Gives a line for each call whose outcome matches.
sub outcomes_like
{
	my ($outcomes, $pattern) = @_;

	return map { "$_: " . substr($outcomes->{$_}, 0, 300) } grep { $outcomes->{$_} =~ $pattern } sort keys %$outcomes;
}

my $slots = 'SELECT slot_name FROM pg_replication_slots WHERE NOT temporary ORDER BY 1';
my $slots_before = sql($slots);
my $secret = qr/secret[_ ](?:column|job|reason|field)|kafka:..secret/;
my ($with_history, $notices) = run_helper_calls($node, 'outsider', @helper_calls);
my ($for_reader) = run_helper_calls($node, 'read', @helper_calls);
my %answered = map { (s/\(.*//sr => 1) } outcomes_like($with_history, qr/^\w+ (?!42883|42725|42601)/);

note scalar(@helper_calls) . ' calls of ' . keys(%answered) . ' helpers';
is(join("\n", grep { !$answered{s/\(.*//sr} } @helper_calls), '', 'each helper is reached');
is(join("\n", outcomes_like($with_history, $secret)), '', 'no helper tells a stranger a secret');
unlike($notices, $secret, 'nor does a notice');
like(join("\n", values %$for_reader), qr/\Q$_/, "the same calls tell a reader $_")
  for 'secret_column', 'secret_job', 'secret reason', 'secret_field', 'kafka://secret';
is( join("\n",
		outcomes_like($with_history, qr/^wrote/),
		grep { !/^[\w.(']*etl_(schema_check|contract_export)\b/ } outcomes_like($for_reader, qr/^wrote/)),
	'', 'no helper writes, but for the audit events of a masked check or export');
is(sql($slots), $slots_before, 'or drops a slot');
is(join("\n", map { outcomes_like($_, qr/^\w+ XX000/) } $with_history, $for_reader),
	'', 'none ends in an internal error');

check_calls($node, $traps, map { refused_then_allowed(@$_) } @removals);

# All that is left is what the test made, and the sinks' tables.
sql('DROP OWNED BY stranger CASCADE; DROP EXTENSION etlantic CASCADE');
is( sql(q{SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
		  WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'public'::regnamespace ORDER BY 1;
		  SELECT nspname FROM pg_namespace WHERE nspname ~ '^etl';
		  SELECT pubname FROM pg_publication; SELECT subname FROM pg_subscription;
		  SELECT evtname FROM pg_event_trigger; SELECT tgname FROM pg_trigger;
		  SELECT slot_name FROM pg_replication_slots; SELECT roname FROM pg_replication_origin}),
	join("\n", (map { "table $_" } qw(copy far s t unlogged)), 'view t_before'),
	'DROP EXTENSION leaves nothing of all that');

# Even a yes or a no may not depend on the history. Here the same tables have none. A few helpers
# rightly differ, because anyone may know what is watched and what is published.
my $shows_settings =
  qr/^etlantic\.(?:watched_\w+|(?:present|selected)_schemas|replication_status|unchanged_table)\(/;
sql(q{CREATE EXTENSION etlantic CASCADE; SELECT etl_watch('{nothing.*}'), etl_classify('*', 'd')});
my ($without_history) = run_helper_calls($node, 'outsider', @helper_calls);
is( join("\n",
		map { "$_: $with_history->{$_}, but without history: $without_history->{$_}" }
		grep { !/$shows_settings/ && $with_history->{$_} ne $without_history->{$_} } @helper_calls),
	'', "a stranger's answers are those of a database that has no history");

done_testing();
