# What has to hold after a database moves to another server or release.
package EtlanticMove;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT_OK = qw(live_a_life survived_ok);

my $HISTORY = q{SET TimeZone = 'UTC';
	SELECT subject, version, observed_at, fingerprint, digest, state FROM etlantic.history ORDER BY 1, 2;
	SELECT subject, version, kind, path, before, after FROM etlantic.changes ORDER BY 1, 2, 3, 4};

# Fills a database that has the extension. Gives what survived_ok needs.
sub live_a_life
{
	my ($node, $database) = @_;

	$node->safe_psql($database, 'DROP ROLE IF EXISTS auditor; ' . slurp_file('test/fixtures/life.sql'));
	return {
		history => $node->safe_psql($database, $HISTORY),
		seal => $node->safe_psql($database, 'SELECT etl_history_seal()')
	};
}

sub survived_ok
{
	my ($node, $database, $life, $name) = @_;
	my $sql = sub { $node->safe_psql($database, shift) };

	is($sql->($HISTORY), $life->{history}, "$name: the history is the same");
	is($sql->("SELECT * FROM etl_history_verify('$life->{seal}')"), '', "$name: it verifies");
	is($sql->(q{SELECT * FROM etl_schema_monitor() WHERE impact > 'informational'}),
		'', "$name: there is no drift");
	is($sql->('SET ROLE auditor; SELECT count(*) FROM etlantic.subjects'), 3, "$name: grants hold");
	is( $sql->(
			'BEGIN; ALTER TABLE customers RENAME tier TO rank;
			 SELECT kind, action FROM etl_schema_pending(); ROLLBACK'),
		'field_renamed|require_approval', "$name: a rename is seen, and the policy holds");
	return;
}

1;
