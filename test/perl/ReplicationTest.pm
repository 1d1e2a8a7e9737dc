# A source and a destination, for the tests of replicated sinks.
package ReplicationTest;

use strict;
use warnings;

use EtlanticTest qw(start_node);
use Exporter qw(import);
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(start_pair sql await rows_query);

# Any arguments are more settings for the destination.
sub start_pair
{
	my @settings = @_;
	my @common = ('client_min_messages = error', 'log_statement = none', 'autovacuum = off');
	my @nodes = (
		start_node('source', @common, 'max_wal_senders = 20'),
		start_node('destination', @common, 'wal_retrieve_retry_interval = 50ms',
			'wal_receiver_status_interval = 1s', 'max_logical_replication_workers = 8', @settings));

	sql($_, 'CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()') for @nodes;
	return @nodes;
}

sub sql
{
	my ($node, $query) = @_;
	return $node->safe_psql('postgres', $query);
}

# Syncs the destination until the query gives the text there, and passes if it does in time.
sub await
{
	my ($node, $query, $expected, $name) = @_;
	my $deadline = time + 15;
	my $actual;

	do
	{
		usleep(20_000) if defined $actual;
		my (undef, $out, $error) = $node->psql('postgres', "CALL etl_sink_sync(); $query");
		$actual = $out . $error;
	} while ($actual ne $expected && time < $deadline);
	return 1 if is($actual, $expected, $name);
	diag(sql($node, q{SELECT sink, status, reason FROM etlantic.sinks;
		SELECT id, sink, reason, error, ddl FROM etlantic.sink_proposals WHERE status = 'pending';
		TABLE etlantic.sink_streams; TABLE etlantic.sink_feeds}));
	die "stopped at: $name\n";
}

# A query for a digest of a table's rows, over the columns that the source has now.
sub rows_query
{
	my ($source, $table) = @_;
	my $columns = sql($source, qq{
		SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = '$table'::regclass AND attnum > 0 AND NOT attisdropped});

	return "SELECT count(*), md5(string_agg(r, ' ' ORDER BY r)) "
	  . "FROM (SELECT ROW($columns)::text AS r FROM $table) s;";
}

1;
