# What has to hold after pg_upgrade moves a database to another major version.
package EtlanticMove;

use strict;
use warnings;

use Cwd qw(getcwd);
use Evidence qw(fill_evidence);
use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(command_ok run_command slurp_file);
use Test::More;

our @EXPORT_OK = qw(live_a_life pg_upgrade_ok survived_ok);

# Between them, these read every stored form.
my $HISTORY = q{SET TimeZone = 'UTC'; SET DateStyle = ISO;
	SELECT subject, version, observed_at, actor, fingerprint, digest, state FROM etlantic.history ORDER BY 1, 2;
	SELECT subject, version, kind, path, before, after, impact, risks FROM etlantic.changes ORDER BY 1, 2, 3, 4;
	SELECT subject, path, logical_type, nullable, from_version FROM etlantic.fields ORDER BY 1, 2, 5;
	SELECT subject, request, changes -> 0 ->> 'path' FROM etlantic.refusals ORDER BY id;
	SELECT subject, status, etl_schema_digest(etl_schema(subject || '@contract')) FROM etlantic.contracts;
	SELECT subject, consumer, verdict FROM etlantic.impacts ORDER BY 1, 2, 3;
	SELECT subject, first_version, last_version FROM etlantic.checkpoints ORDER BY 1, 2;
	SELECT subject, adapter, ok FROM etlantic.adapters;
	SELECT subject, sink, status FROM etlantic.sinks};

my $AUDITED = 'SET ROLE auditor; SELECT subject_kind, subject FROM etlantic.subjects ORDER BY 1, 2';

# Fills a database that has the extension. Gives what survived_ok needs.
sub live_a_life
{
	my ($node, $database) = @_;

	$node->safe_psql($database, 'SET client_min_messages = error; DROP ROLE IF EXISTS alice, auditor');
	fill_evidence($node, $database, 'alice');
	$node->safe_psql($database, slurp_file('test/fixtures/life.sql'));
	my $audited = $node->safe_psql($database, $AUDITED);

	like($audited, qr/^table[|]/m, 'the auditor reads some tables');
	return {
		audited => $audited,
		history => $node->safe_psql($database, $HISTORY),
		seal => $node->safe_psql($database, 'SELECT etl_history_seal()')
	};
}

# Stops a server, upgrades it into one that was never started, and starts that.
sub pg_upgrade_ok
{
	my ($old, $new) = @_;
	my $checkout = getcwd();

	# Debian's build keeps an option of its own here, which other builds refuse to restore.
	$old->safe_psql('postgres', 'UPDATE pg_attribute SET attoptions = NULL WHERE attoptions IS NOT NULL');
	$old->stop;

	# Both need the same setting, and its default depends on the version.
	run_command([ $_->installed_command('pg_checksums'), '--disable', '--no-sync', $_->data_dir ]) for $old, $new;
	chdir $new->basedir or die "chdir: $!";
	command_ok(
		[   'pg_upgrade', '--no-sync', '--username=postgres',
			'--old-bindir' => dirname($old->installed_command('postgres')),
			'--old-datadir' => $old->data_dir,
			'--new-datadir' => $new->data_dir,
			'--old-port' => $old->port,
			'--new-port' => $new->port,
			'--socketdir' => $new->host
		],
		'pg_upgrade succeeds');
	chdir $checkout or die "chdir: $!";
	$new->start;
	return;
}

sub survived_ok
{
	my ($node, $database, $life, $name) = @_;
	my $sql = sub { $node->safe_psql($database, shift) };

	is($sql->($HISTORY), $life->{history}, "$name: the history is the same");
	is($sql->(q{SELECT * FROM etl_schema_monitor() WHERE impact > 'informational'}),
		'', "$name: there is no drift");
	is( $sql->(
			'SELECT subject FROM etlantic.subjects
			 WHERE fingerprint IS DISTINCT FROM etl_schema_fingerprint(etl_schema(subject))'),
		'', "$name: this server gives the same fingerprints");
	is($sql->($AUDITED), $life->{audited}, "$name: grants hold");
	is( $sql->(
			'BEGIN; ALTER TABLE customers RENAME tier TO rank;
			 SELECT kind, action FROM etl_schema_pending(); ROLLBACK'),
		'field_renamed|require_approval', "$name: a rename is seen, and the policy holds");
	is( $sql->(
			q{ALTER TABLE alice.alice_items ADD moved int; CALL etl_sink_sync();
			  SELECT count(moved) FROM alice.alice_items_copy}),
		0, "$name: a change is recorded, and a sink follows");
	is($sql->("SELECT * FROM etl_history_verify('$life->{seal}')"), '', "$name: old and new rows verify");
	return;
}

1;
