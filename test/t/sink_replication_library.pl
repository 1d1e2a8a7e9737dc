# Which processes load the library etlantic_replication, and what happens where it is missing.
use strict;
use warnings;

use EtlanticRelease qw(eventually release_node);
use EtlanticTest qw(error_of);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

plan skip_all => 'it needs /proc, and the installations that "make test" stages'
  if !-e '/proc/self/maps' || !$ENV{ETLANTIC_RELEASES};

my $MISSING = qr/replication needs the library "etlantic_replication"/;
my @settings = ('client_min_messages = error', 'wal_retrieve_retry_interval = 100ms');

# Each has an installation of its own, so that its library can be taken away.
my $source = release_node('current', 'source', @settings, 'session_preload_libraries = etlantic');
my $destination = release_node('current', 'destination', @settings,
	'shared_preload_libraries = etlantic', 'etlantic.sink_naptime = 0');

sub sql
{
	my ($node, $query) = @_;
	return $node->safe_psql('postgres', $query);
}

# Our libraries among a process's mappings.
sub libraries
{
	my ($maps) = @_;
	my %found = map { $_ => 1 } $maps =~ m{/(etlantic\w*)\.so$}mg;
	return join ' ', sort keys %found;
}

sub loaded_after
{
	my ($node, $statements) = @_;
	return libraries(sql($node, "$statements; SELECT pg_read_file('/proc/self/maps')"));
}

# Waits for a process, which the query gives the id of.
sub loaded_by
{
	my ($node, $query) = @_;

	$node->poll_query_until('postgres', "SELECT ($query) IS NOT NULL") or die "no process for: $query\n";
	return libraries(slurp_file('/proc/' . sql($node, $query) . '/maps'));
}

# Renames a server's library, and restarts the server.
sub move_library
{
	my ($node, $from, $to) = @_;
	my $path = sql($node, q{SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'}) . '/etlantic_replication';

	rename "$path.$from", "$path.$to" or die "rename $path.$from: $!\n";
	$node->restart;
	return;
}

sub arrives
{
	my ($rows, $name) = @_;
	return eventually($destination, 'postgres', 'TABLE orders ORDER BY id', $rows, $name);
}

my $local_work = q{CREATE TABLE local (id int PRIMARY KEY); SELECT etl_sink_add('local', 'copy');
	ALTER TABLE local ADD n int; SELECT etl_schema_gate('copy'); CALL etl_sink_sync();
	TABLE etlantic.sinks; SELECT etl_status(); SELECT etl_sink_remove('copy'); DROP TABLE local, copy};
my $guard = q{SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'etlantic WAL guard'};
my $status = q{SELECT ok, detail FROM etl_status() WHERE item = 'replication_library'};

for my $node ($source, $destination)
{
	sql($node, 'CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()');
	is(loaded_after($node, $local_work), 'etlantic', $node->name . ' works without loading replication');
}

sql($source, q{CREATE TABLE orders (id int PRIMARY KEY, card text); INSERT INTO orders VALUES (1, 'secret');
	SELECT etl_sink_publish('p', '{public.orders}')});
sql($destination, sprintf q{SELECT etl_sink_subscribe('p', '%s', '{"exclude": ["card"]}'); CALL etl_sink_sync()},
	$source->connstr('postgres') =~ s/'//gr);
$_->restart for $source, $destination;
sql($source, q{INSERT INTO orders VALUES (2, 'secret')});
arrives("1\n2", 'a new apply worker excludes a column from its first row');
is(loaded_by($destination, 'SELECT min(pid) FROM pg_stat_subscription'),
	'etlantic etlantic_replication', 'for which it has loaded the library');
is(libraries(slurp_file('/proc/' . (slurp_file($destination->data_dir . '/postmaster.pid') =~ s/\n.*//sr) . '/maps')),
	'etlantic', 'its postmaster has not');
is(loaded_after($destination, 'CREATE TABLE mine (); TABLE orders'), 'etlantic', 'nor has a reader of the sink');
is(loaded_by($source, $guard), 'etlantic', 'the WAL guard does not need it');
is(loaded_after($source, 'CREATE TABLE private (); UPDATE orders SET card = card'),
	'etlantic', 'nor do writes to a published table, or DDL on another');
is(loaded_after($source, 'ALTER TABLE orders ADD a int DEFAULT 7'),
	'etlantic etlantic_replication', 'DDL on a published table loads it');
is(sql($source, $status), '', 'etl_status() says nothing of a library that is there');

move_library($source, 'so', 'away');
like(error_of($source, 'postgres', $_), $MISSING, "without the library this fails: $_")
  for 'ALTER TABLE orders ADD b int', 'ALTER TABLE orders RENAME TO other', 'DROP TABLE orders',
  q{SELECT etl_sink_publish('q', '{*}')}, q{SELECT etl_sink_subscribe('q', 'dbname=none')};
is(loaded_after($source, $local_work), 'etlantic', 'capture and local sinks go on');
like(sql($source, $status), qr/^f\|$MISSING/, 'etl_status() names the library');
is(loaded_by($source, $guard), 'etlantic', 'the WAL guard still runs');

# As after a package upgrade, where a process still has the main library of the last release.
my $folder = sql($source, q{SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'});
my $release = sql($source, q{SELECT extversion FROM pg_extension WHERE extname = 'etlantic'});
my $other = $release =~ tr/0-9/9/r;
append_to_file("$folder/etlantic_replication.so",
	slurp_file("$folder/etlantic_replication.away") =~ s/\Q$release\E\0/$other\0/gr);
like(error_of($source, 'postgres', 'ALTER TABLE orders ADD b int'),
	qr/"etlantic_replication" is of release \Q$other\E/, 'a library of another release is not used');
move_library($source, 'away', 'so');

move_library($destination, 'so', 'away');
my $log_start = -s $destination->logfile;
sql($source, q{ALTER TABLE orders ADD b int DEFAULT 8; INSERT INTO orders VALUES (3, 'secret')});
ok($destination->wait_for_log($MISSING, $log_start), 'an apply worker without the library fails');
like(sql($destination, 'SELECT status, reason FROM etlantic.sinks'),
	qr/^behind\|.*etlantic_replication/, 'its sink says why it is behind');
like(error_of($destination, 'postgres', 'SET client_min_messages = warning; CALL etl_sink_sync()'),
	$MISSING, 'and so does a sync');
move_library($destination, 'away', 'so');
arrives("1|7|8\n2|7|8\n3|7|8", 'with the library back, the stream carries on by itself');

done_testing();
