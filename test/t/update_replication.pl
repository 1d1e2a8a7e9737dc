# A replicated pair keeps its rows whichever end is updated first, with writes and schema changes at
# the source before, between and after the steps.
use strict;
use warnings;

use EtlanticRelease qw(eventually for_each_release install_current release_node update_extension);
use EtlanticTest qw(error_of problems);
use Test::More;

my @SETTINGS = ('client_min_messages = error', 'log_statement = none', 'autovacuum = off',
	'wal_retrieve_retry_interval = 50ms', 'wal_receiver_status_interval = 1s', 'max_logical_replication_workers = 8');

my ($source, $destination);
my $last_id = 0;

sub sql
{
	my ($node, $query) = @_;
	return $node->safe_psql('postgres', $query);
}

sub after_sync
{
	my ($query, $expected, $name) = @_;
	return eventually($destination, 'postgres', "CALL etl_sink_sync(); $query", $expected, $name);
}

# Inserts, updates and deletes in every table, in one transaction.
sub writes
{
	my $first = $last_id + 1;

	$last_id += 20;
	return join '', 'BEGIN;', (map { qq{
		INSERT INTO shop.$_ (id, n, card) SELECT i, i, 'secret' FROM generate_series($first, $last_id) i;
		UPDATE shop.$_ SET n = n + 1 WHERE id % 3 = 0; DELETE FROM shop.$_ WHERE id = $first / 2;} } qw(orders events held)),
	  'COMMIT;';
}

# Writes around a new column, which the next rows need, and a new table.
sub work
{
	my ($step) = @_;

	sql($source, writes()
		  . qq{BEGIN; ALTER TABLE shop.orders ADD $step text DEFAULT 'old';
			UPDATE shop.orders SET $step = 'new' WHERE id % 2 = 0; COMMIT;
			CREATE TABLE shop.$step (id int PRIMARY KEY); INSERT INTO shop.$step VALUES (1), (2);}
		  . writes());
	return;
}

# Passes once each table has the source's rows, without the excluded column.
sub same_rows
{
	my ($name, $except) = @_;
	my $rows = join '', map { "SELECT '$_', count(*), md5(string_agg(r, ' ' ORDER BY r)) FROM (SELECT (to_jsonb(t)%1\$s)::text FROM $_ t) s (r);" }
	  grep { $_ ne ($except // '') }
	  split /\n/, sql($source, q{SELECT oid::regclass FROM pg_class
		WHERE relnamespace = 'shop'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition});

	local $SIG{__DIE__} = sub { diag(sql($destination, 'SELECT sink, status, reason FROM etlantic.sinks')) };
	return after_sync(sprintf($rows, ''), sql($source, sprintf $rows, q{ - 'card'}), "$name: the rows are the same");
}

sub start_pair
{
	my ($release, $name) = @_;

	$source = release_node($release, "${name}_source", @SETTINGS);
	$destination = release_node($release, "${name}_destination", @SETTINGS, 'shared_preload_libraries = etlantic');
	sql($_, 'CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()') for $source, $destination;
	sql($source, q{CREATE SCHEMA shop;
		CREATE TABLE shop.orders (id int PRIMARY KEY, n int, card text);
		CREATE TABLE shop.held (LIKE shop.orders INCLUDING ALL, label text DEFAULT 'x');
		CREATE TABLE shop.events (LIKE shop.orders INCLUDING ALL) PARTITION BY HASH (id);
		CREATE TABLE shop.even PARTITION OF shop.events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE shop.odd PARTITION OF shop.events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		SELECT etl_sink_publish('shop', '{shop.*}');} . writes());
	sql($destination, sprintf q{SELECT etl_sink_subscribe('shop', '%s', '{"exclude": ["card"]}')},
		$source->connstr('postgres') =~ s/'//gr);
	work('earlier');
	same_rows("both at $release");

	# One table stays paused through both updates, with its rows in a slot of its own.
	sql($source, 'ALTER TABLE shop.held RENAME label TO title;' . writes());
	after_sync(q{SELECT status FROM etlantic.sinks WHERE sink = 'shop.held'}, 'paused', 'a rename pauses a table');
	return;
}

sub check_pair
{
	my ($release, @order) = @_;

	start_pair($release, "$order[0]_first");
	for my $end (@order)
	{
		my $node = $end eq 'source' ? $source : $destination;

		install_current($node);
		work("${end}_installed");
		$node->restart;
		work("${end}_restarted");

		# A scheduled sync may fail now, but must do no harm.
		error_of($destination, 'postgres', 'CALL etl_sink_sync()') for 1 .. 2;
		update_extension($node, 'postgres');
		work("${end}_updated");
		same_rows("$order[0] first, $end updated", 'shop.held');
	}

	sql($destination, q{SELECT etl_sink_apply(proposal) FROM etlantic.sinks WHERE sink = 'shop.held'});
	same_rows("$order[0] first, the held table resumed");
	after_sync(q{SELECT DISTINCT status FROM etlantic.sinks; SELECT state FROM etlantic.sink_streams},
		"live\nflowing", 'every sink is live, in one stream');
	is(sql($destination, q{SELECT sink, reason FROM etlantic.sink_proposals WHERE status = 'resynced'}),
		'', 'no table had to be copied again');
	is(problems($_, 'postgres'), '', 'the history of ' . $_->name . ' is whole') for $source, $destination;
	$_->stop for $destination, $source;
	return;
}

for_each_release(
	sub {
		my ($release) = @_;

		check_pair($release, qw(source destination));
		check_pair($release, qw(destination source));
	});
