# A source and a destination, for the tests of replicated sinks.
package ReplicationTest;

use strict;
use warnings;

use EtlanticTest qw(start_node);
use Exporter qw(import);
use File::Basename qw(dirname);
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(start_pair conninfo subscribe sql error await rows_query equal paused decide
  one_stream);

# The pair that was started.
my ($source, $destination);

# Any arguments are more settings for the destination. Under "make pg-upgrade" the source is the
# older server.
sub start_pair
{
	my @settings = @_;
	my @common = ('client_min_messages = error', 'log_statement = none', 'autovacuum = off');
	my %installation = map { (install_path => dirname($_)) } $ENV{ETLANTIC_OLD_BINDIR} // ();

	$source = start_node('source', \%installation, @common, 'max_wal_senders = 20');
	$destination = start_node('destination', @common, 'wal_retrieve_retry_interval = 50ms',
		'wal_receiver_status_interval = 1s', 'max_logical_replication_workers = 8', @settings);
	sql($_, 'CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()') for $source, $destination;
	return ($source, $destination);
}

sub conninfo
{
	return sprintf 'host=%s port=%d dbname=postgres', $source->host, $source->port;
}

# Gives the call's error, if any.
sub subscribe
{
	my ($name, $options) = @_;
	return error($destination,
		sprintf q{SELECT etl_sink_subscribe('%s', '%s', '%s')}, $name, conninfo(), $options // '{}');
}

sub error
{
	my ($node, $query) = @_;
	return ($node->psql('postgres', $query))[2];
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
	my $deadline = time + 60;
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

# A query for a digest of a table's rows, by default over the columns that the source has now.
sub rows_query
{
	my ($table, $columns) = @_;

	$columns //= sql($source, qq{
		SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = '$table'::regclass AND attnum > 0 AND NOT attisdropped});

	return "SELECT count(*), md5(string_agg(r, ' ' ORDER BY r)) "
	  . "FROM (SELECT ROW($columns)::text AS r FROM $table) s;";
}

# Passes once the sink has the source's rows: in all of its columns, or in a list for each side.
sub equal
{
	my ($table, $name, $theirs, $ours) = @_;

	return await($destination, rows_query($table, $ours // $theirs),
		sql($source, rows_query($table, $theirs)), $name);
}

sub paused
{
	my ($table, $reason, $name) = @_;
	return await($destination,
		"SELECT status, reason LIKE '%$reason%' FROM etlantic.sinks WHERE sink = '$table'",
		'paused|t', $name);
}

# Gives the call's error, if any.
sub decide
{
	my ($call, $table, $more) = @_;
	$more //= '';
	return error($destination,
		"SELECT etl_sink_$call(proposal $more) FROM etlantic.sinks WHERE sink = '$table'");
}

sub one_stream
{
	my ($name) = @_;

	await($destination, 'SELECT state FROM etlantic.sink_streams', 'flowing', $name);
	sql($destination, 'CALL etl_sink_sync()');
	return $source->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_replication_slots');
}

1;
