# A database in which an earlier release has filled every table is updated in place, and its dump is
# restored. Both read as before, verify, show no drift, and go on working.
use strict;
use warnings;

use EtlanticRelease qw(eventually for_each_release install_current release_node run_program update_extension);
use EtlanticTest qw(error_of start_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Readings qw(read_all same_readings view_queries);
use Test::More;

my @SETTINGS = ('wal_retrieve_retry_interval = 50ms', 'wal_receiver_status_interval = 1s', 'log_statement = none');

# All that may differ from what the earlier release showed. Anything added here needs a sentence in
# docs/updating.md.
my @MAY_DIFFER = (
	# The update, or the first capture after it, records what the markers and prepared versions stand for.
	{   views => qr/[._](?:subjects|history|versions|changes|drift|fields|decisions|impacts|notifications)$/,
		rows => q{subject IN ('public.prepared', 'public.marked')}
	},
	# It also takes a baseline of what the earlier release did not record.
	{ views => qr/[._](?<!hub_)(?:history|versions)$/, rows => 'observed_at > :filled' },
	{ views => qr/[._]decisions$/, rows => 'decided_at > :filled' },
	{ views => qr/[._]fields$/, rows => 'valid_from > :filled' },
	{   views => qr/[._](?<!hub_)subjects$/,
		rows => 'version = 1 AND observed_at > :filled',
		columns => [qw(version baseline observed_at)]
	},
	{ views => qr/[._]sinks$/, columns => ['source_version'] },
	# These follow the source's WAL.
	{ views => qr/[._]sinks$/, columns => [qw(retained_wal wal_left)] });

# A restored copy is another database, so it has no use of the original's approvals and slots.
my @MAY_DIFFER_IN_A_COPY = (
	{ views => qr/[._]approvals$/, columns => ['status'] },
	{ views => qr/[._]sinks$/, rows => 'subscription IS NOT NULL' });

my $CHANGE = 'kind, path, before, after, impact, breaks_readers, breaks_writers, risks, confidence, note, remediation';
my $CONSUMER = 'consumer, consumer_kind, path, consumer_path, depth, via, verdict, severity';

# What functions make of the stored forms. Where they compute a change anew, its wording is free.
my %FUNCTIONS = (
	schemas => q{SELECT subject, version, etl_schema_digest(s), etl_schema_fingerprint(s), s::jsonb -> 'fields'
		FROM etlantic.history, etl_schema(subject || '@' || version) s
		WHERE subject NOT IN ('public.prepared', 'public.marked') AND observed_at <= :filled},
	kept_fields => q{SELECT name, etl_schema_digest(observation), path, "position", depth, logical_type,
		physical_type, nullable, default_value FROM kept, etl_schema_fields(observation)},
	kept_changes => "SELECT name, $CHANGE FROM kept, etl_changes(changes)",
	kept_decisions => 'SELECT name, e.action, e.rule FROM kept, etl_policy_evaluate(changes) e',
	kept_impacts => "SELECT name, $CONSUMER FROM kept, etl_schema_impact(changes)
		WHERE name ~ 'customers|orders|items'",
	kept_order => 'SELECT name, rank() OVER (ORDER BY observation) FROM kept',
	kept_diffs => q{SELECT name, kind, path, impact, risks FROM kept,
		etl_changes(etl_schema_diff((SELECT observation FROM kept WHERE name = 'public.churn@1'), observation))
		WHERE name LIKE 'public.churn@%'},
	contract => q{SELECT etl_schema_digest(etl_schema('items@contract')), basis, verdict, kind, path, impact
		FROM etl_schema_check('items')},
	imported => q{SELECT subject, etl_schema_digest(etl_origin_schema(origin, subject, version))
		FROM etlantic.hub_history},
	policy => 'SELECT etl_policy()');

# Changes that the policy refuses. Their request ids may be in someone's approval or CI script.
my @REFUSED = (
	'ALTER TABLE customers DROP email, DROP pager',
	'ALTER TABLE customers RENAME tier TO rank',
	'ALTER TABLE customers DROP CONSTRAINT customers_pkey CASCADE',
	'ALTER TABLE churn DROP CONSTRAINT churn_pkey, ADD PRIMARY KEY (small, id)',
	'ALTER TABLE every_type ALTER h TYPE numeric(4,1), ALTER j TYPE varchar(2), ALTER r TYPE timestamptz',
	'ALTER TABLE every_type ALTER y TYPE cidr',
	'ALTER TABLE every_type ALTER b TYPE int[] USING NULL, DROP "a.b", DROP homes',
	'ALTER TABLE items ALTER sku DROP NOT NULL',
	q{ALTER TYPE status RENAME VALUE 'paid' TO 'settled'},
	'ALTER TYPE place DROP ATTRIBUTE zip',
	'ALTER TABLE churn RENAME TO butter',
	'DROP TABLE swapped; CREATE TABLE swapped (b integer PRIMARY KEY)',
	'DROP VIEW revenue; DROP MATERIALIZED VIEW tiers; DROP FOREIGN TABLE remote');

# The time at which the earlier release had filled the database, as a literal.
my $filled;

sub sql
{
	my ($node, $query) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error;\n$query");
}

sub wait_until
{
	my ($node, $condition) = @_;
	return eventually($node, 'postgres', "CALL etl_sink_sync(); SELECT $condition", 't', 'the peers get in step');
}

sub requests
{
	my ($node) = @_;
	my $request = 'SELECT max(request) FROM etl_schema_pending()';

	return [ split /\n/, sql($node, join '', map { "BEGIN; $_; $request; ROLLBACK;\n" } @REFUSED) ];
}

# Makes the database a source and a destination of replicated sinks, an origin, and a hub.
sub connect_to_peer
{
	my ($node, $peer) = @_;
	my ($here, $there) = map { $_->connstr('postgres') =~ s/'//gr } $node, $peer;

	sql($peer, q{CREATE EXTENSION etlantic CASCADE; CREATE SCHEMA incoming; CREATE SCHEMA outgoing;
		CREATE TABLE incoming.flowing (id int PRIMARY KEY); CREATE TABLE incoming.held (id int PRIMARY KEY, a int);
		SELECT etl_watch(); SELECT etl_sink_publish('incoming', '{incoming.*}')});
	sql($node, q{SELECT etl_sink_publish('outgoing', '{outgoing.*}'); INSERT INTO outgoing.events VALUES (1)});
	sql($node, "SELECT etl_sink_subscribe('incoming', '$there')");
	sql($peer, "SELECT etl_sink_subscribe('outgoing', '$here')");
	wait_until($node, q{count(*) = 2 FROM etlantic.sinks WHERE status = 'live' AND sink LIKE 'incoming.%'});
	wait_until($peer, q{count(*) = 1 FROM etlantic.sinks WHERE status = 'live'});
	sql($peer, 'ALTER TABLE incoming.held RENAME a TO b');
	wait_until($node, q{status = 'paused' AND proposal IS NOT NULL AND slot <> (SELECT slot FROM etlantic.sinks
		WHERE sink = 'incoming.flowing') FROM etlantic.sinks WHERE sink = 'incoming.held'});
	sql($node, 'INSERT INTO outgoing.events VALUES (2)');
	wait_until($peer, q{count(*) = 2 FROM outgoing.events});
	sql($peer, 'CALL etl_sink_sync()') for 1 .. 2;

	# Under its first two names the peer's history is imported. Under the last it waits for its token.
	for my $origin (qw(first second))
	{
		my $token = sql($peer, "CREATE TABLE $origin (); SELECT etl_origin_create('$origin')");
		my $bundle = sql($peer, 'SELECT bundle FROM etl_history_export()');
		sql($node, "SELECT etl_origin_add('$token'); SELECT etl_history_import('$bundle')");
	}
	my $token = sql($peer, q{SELECT etl_origin_create('unknown')});
	sql($peer, 'SELECT etl_feed_start()');
	sql($node, "CREATE SUBSCRIPTION peer CONNECTION '$there' PUBLICATION etlantic_feed");
	wait_until($node, 'count(*) > 0 FROM etlantic.inbox');
	sql($node, q{SELECT etl_origin_create('shop'); SELECT etl_feed_start()});
	return $token;
}

# Fills every table. What is prepared comes last, because the next capture takes it.
sub fill
{
	my ($node, $peer) = @_;

	sql($node, slurp_file("test/fixtures/$_.sql")) for qw(history dependents);
	my $token = connect_to_peer($node, $peer);

	# Nothing may change the tables from now on. The restart ends the worker that a sync leaves behind.
	$peer->stop;
	$node->restart;
	sql($node, q{BEGIN; ALTER TABLE prepared ALTER size SET NOT NULL; CREATE TABLE marked (id int);
		PREPARE TRANSACTION 'late'; COMMIT PREPARED 'late'});

	is( sql($node, q{SELECT format('SELECT %L WHERE NOT EXISTS (TABLE etlantic.%I)', tablename, tablename)
			FROM pg_tables WHERE schemaname = 'etlantic' \gexec}),
		'announcements', 'every table has rows, but for the one whose rows exist only in the stream');
	my @kinds = split /\n/, sql($node, 'SELECT DISTINCT kind FROM etlantic.changes ORDER BY 1');
	is(scalar @kinds, 27, 'each kind of change that 0.1.0 has is recorded') or diag("@kinds");
	return $token;
}

# Reads the views as roles with different rights, and the functions as a superuser.
sub readings
{
	my ($node, $views) = @_;
	my %readings = %{ read_all($node, 'postgres', { map { $_ => $FUNCTIONS{$_} =~ s/:filled/$filled/gr } keys %FUNCTIONS }) };
	my %schemas = (postgres => 'etlantic\.|dependents\.etlantic_(?!redacted)', alice => 'etlantic\.',
		auditor => 'etlantic\.', assistant => 'etlantic_redacted\.');

	for my $role (keys %schemas)
	{
		my $rows = read_all($node, 'postgres',
			{ map { $_ => $views->{$_} =~ s/:filled/$filled/gr } grep { /^(?:$schemas{$role})/ } keys %$views }, $role);

		# The monitor leaves an audit event even if it finds nothing.
		$readings{"$_ as $role"} = [ grep { !/"event": "schema_monitored"/ } @{ $rows->{$_} } ] for keys %$rows;
	}
	return \%readings;
}

# Checks that a database is as the earlier release left it. It records nothing but what was outstanding.
sub check_unchanged
{
	my ($node, $before, $name) = @_;
	my $verify = "SELECT code, evidence, subject FROM etl_history_verify('$before->{seal}')";

	same_readings(readings($node, $before->{views}), $before->{readings}, "$name: everything reads as before");
	is(sql($node, $verify), $before->{problems}, "$name: the history and its seal verify");
	is(sql($node, 'SELECT * FROM etl_schema_monitor()'), '', "$name: the monitor finds no drift");
	same_readings(readings($node, $before->{views}), $before->{readings}, "$name: nor does it record any");
	is( sql($node, q{SELECT subject, kind, path, actor FROM etlantic.changes
			WHERE subject IN ('public.prepared', 'public.marked') ORDER BY 1; SELECT count(*) FROM etlantic.markers}),
		"public.marked|subject_added||postgres\npublic.prepared|nullability_changed|size|postgres\n0",
		"$name: the prepared transaction is recorded once");
	is( sql($node, "SELECT DISTINCT mode, impact FROM etlantic.history
			WHERE observed_at > $filled AND subject NOT IN ('public.prepared', 'public.marked')"),
		'baseline|', "$name: all else that it adds is a baseline");
	is_deeply(requests($node), $before->{requests}, "$name: request ids keep their values");
	like(join('', run_program($node, 'postgres', qw(etlantic schema check --format=json --against), $before->{snapshot})),
		qr/\A0\[\s*\]\n\z/, "$name: nothing differs from the snapshot files");
	is( sql($node, qq{
			CREATE TEMPORARY TABLE copied (LIKE kept);
			\\copy copied FROM '$before->{copy}' (FORMAT binary)
			SELECT name FROM kept k FULL JOIN copied c USING (name) WHERE k::text IS DISTINCT FROM c::text}),
		'', "$name: values in the binary form load as the same");
	for my $index (qw(kept_btree kept_hash))
	{
		is( sql($node, qq{BEGIN; DROP INDEX $index; SET LOCAL enable_seqscan = off;
				SELECT name FROM kept k WHERE observation IS NOT NULL AND name <> ALL (ARRAY(
					SELECT name FROM kept WHERE observation = k.observation::text::schema_observation));
				ROLLBACK}),
			'', "$name: values are found without $index");
	}
	return;
}

# Checks that what the earlier release began can be carried on.
sub check_working
{
	my ($node, $before, $name) = @_;
	my $error = sub { return error_of($node, 'postgres', @_) };

	like($error->(q{SELECT etl_schema_gate('hr.pay')}), qr/gate of hr.pay is closed/, "$name: a gate stays closed");
	like($error->(q{SELECT etl_schema_gate('remote', 'nightly')}), qr/ERROR: .*nightly/, "$name: a run stays blocked");
	is($error->(q{SELECT etl_schema_acknowledge('kafka://clicks'); SELECT etl_schema_gate('remote', 'nightly')}),
		'', "$name: until its drift is settled");
	is(sql($node, q{ALTER TABLE hr.pay RENAME tax_id TO ssn; SELECT state FROM etlantic.history
			WHERE subject = 'hr.pay' AND version = 2}),
		'resolved', "$name: a return to an old baseline resolves drift");
	like($error->('ALTER TABLE items ALTER sku DROP NOT NULL'), qr/ERROR: .*refuses/, "$name: a contract binds");
	is( sql($node, q{SELECT etl_sink_apply(proposal) FROM etlantic.sinks WHERE sink = 'dw.paused' \gset
			SELECT etl_sink_swap('dw.rebuilt', allow_empty => true) \gset
			ALTER TABLE stock ADD later int; CALL etl_sink_sync();
			SELECT string_agg(sink_column, ' ' ORDER BY position) FROM etlantic.sink_columns
			WHERE sink LIKE 'dw.%' GROUP BY sink ORDER BY sink}),
		join("\n", 'id amount shelf region later', ('id count bin card region later') x 2),
		"$name: a proposal is applied, a resync ends, and the sinks follow");
	is( sql($node, qq{SELECT etl_origin_add('$before->{token}') \\gset
			SELECT waiting, rows > 0 FROM etlantic.origins WHERE origin = 'unknown'}),
		'0|t', "$name: a waiting bundle is imported");
	is(sql($node, q{SELECT sum(pruned) > 0 FROM etl_history_prune('0')}), 't', "$name: old versions are pruned");
	is(sql($node, "SELECT * FROM etl_history_verify('$before->{seal}'); SELECT * FROM etl_schema_monitor()"),
		'', "$name: old and new rows verify together");
	return;
}

sub check_approvals
{
	my ($node) = @_;
	my $unused = sql($node, q{SELECT request FROM etlantic.approvals WHERE status = 'unused' ORDER BY 1});

	sql($node, 'ALTER TABLE customers DROP fax; ALTER TABLE every_type RENAME "Größe ""x""" TO size');
	like($unused, qr/\A\w{32}\n\w{32}\z/, 'two approvals were unused');
	is( sql($node, q{SELECT d.request FROM etlantic.decisions d JOIN etlantic.approvals a ON a.id = d.approval
			WHERE a.status = 'used' AND a.note IS NULL ORDER BY 1}),
		$unused, 'they let their changes pass, under the same request ids');
	unlike(error_of($node, 'postgres', 'CREATE TABLE alice.open_1 (id int); DROP TABLE alice.open_1', 'alice'),
		qr/ERROR/, 'a window is still open');
	like(error_of($node, 'postgres', 'ALTER TABLE alice.notes RENAME body TO words', 'alice'),
		qr/ERROR: .*refuses/, 'a revoked one is still closed');
	return;
}

sub check_release
{
	my ($release) = @_;
	my ($node, $peer) = map { release_node($release, $_, @SETTINGS) } 'shop', 'peer';
	my $folder = $node->basedir;
	my %before = (token => fill($node, $peer), snapshot => "$folder/snapshot", copy => "$folder/kept.copy");

	$filled = sql($node, 'SELECT quote_literal(now())');
	$before{seal} = sql($node, 'SELECT etl_history_seal()');
	$before{problems} = sql($node, 'SELECT code, evidence, subject FROM etl_history_verify()');
	like($before{problems}, qr/\Abundle_rejected\|.*\z/, 'only the waiting bundle is a problem');
	$before{requests} = requests($node);
	is(scalar(grep { /^\w{32}$/ } @{ $before{requests} }), scalar @REFUSED, 'each refused change has a request id');
	sql($node, "\\copy kept TO '$before{copy}' (FORMAT binary)");
	is((run_program($node, 'postgres', qw(etlantic schema inspect --all --out), $before{snapshot}))[0],
		0, "the command of $release writes a snapshot");

	my %original = (%before, views => view_queries($node, 'postgres', qr/./, @MAY_DIFFER));
	my %copy = (%before, views => view_queries($node, 'postgres', qr/./, @MAY_DIFFER, @MAY_DIFFER_IN_A_COPY));
	$_->{readings} = readings($node, $_->{views}) for \%original, \%copy;
	is_deeply([ grep { !/ as (?!postgres)/ && !@{ $original{readings}{$_} } } sort keys %{ $original{readings} } ],
		[], 'every view and query has rows');
	my (undef, $roles) = run_program($node, 'postgres', qw(pg_dumpall --roles-only));
	my (undef, $dump) = run_program($node, 'postgres', 'pg_dump');

	install_current($node);
	$node->restart;
	same_readings(readings($node, $original{views}), $original{readings}, 'before the update, everything reads as before');
	update_extension($node, 'postgres');
	check_unchanged($node, \%original, 'updated');
	check_approvals($node);
	check_working($node, \%original, 'updated');
	$node->stop;

	my $restored = start_node($node->name . '_restored', @SETTINGS);
	sql($restored, $roles =~ s/^CREATE ROLE postgres;//mr);
	unlike(error_of($restored, 'postgres', $dump), qr/ERROR/, "the dump of $release restores");
	is(sql($restored, 'SELECT count(object) FROM etlantic.markers'), 0, "without markers that have the original's OIDs");
	check_unchanged($restored, \%copy, 'restored');
	check_working($restored, \%copy, 'restored');
	$restored->stop;
	return;
}

# The earlier release signed text in the database's encoding, and a restore may convert it.
sub check_other_encoding
{
	my ($release) = @_;
	my $node = release_node($release, 'latin');

	local $ENV{PGCLIENTENCODING} = 'UTF8';
	sql($node, 'CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0');
	$node->safe_psql('latin', slurp_file('test/fixtures/history.sql') . q{
		CREATE TABLE "Bücher" ("Maß" int, "côté" int); CREATE VIEW "Übersicht" AS SELECT "Maß" FROM "Bücher";
		ALTER TABLE "Bücher" ALTER "Maß" SET DEFAULT 1; SELECT etl_schema_acknowledge('"Bücher"', note => 'Déjà vu.');
		ALTER TABLE "Bücher" ADD "später" int});
	my $seal = $node->safe_psql('latin', 'SELECT etl_history_seal()');
	$filled = sql($node, 'SELECT quote_literal(now())');
	my $views = view_queries($node, 'latin', qr/^etlantic\./, @MAY_DIFFER, @MAY_DIFFER_IN_A_COPY);
	s/:filled/$filled/g for values %$views;
	my $readings = read_all($node, 'latin', $views);
	my (undef, $dump) = run_program($node, 'latin', 'pg_dump');

	install_current($node);
	sql($node, $dump);
	same_readings(read_all($node, 'postgres', $views), $readings, 'from LATIN1 into UTF8: the views read as before');
	is(sql($node, "SELECT * FROM etl_history_verify('$seal'); SELECT * FROM etl_schema_monitor()"),
		'', 'from LATIN1 into UTF8: the history verifies, and has no drift');
	$node->stop;
	return;
}

for_each_release(
	sub {
		my ($release) = @_;

		check_release($release);
		check_other_encoding($release);
	});
