# A hub keeps up with its source whichever is updated first, and bundles that an earlier release wrote
# import into the present one.
use strict;
use warnings;

use EtlanticRelease qw(eventually for_each_release install_current release_node update_extension);
use EtlanticTest qw(error_of start_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Readings qw(read_all same_readings view_queries);
use Test::More;

my @SETTINGS = ('wal_retrieve_retry_interval = 50ms', 'client_min_messages = error');

my $HISTORY = 'SELECT subject, version, digest, state FROM etlantic.%shistory ORDER BY 1, 2';
my $CHANGES = 'SELECT subject, version, kind, path, before, after, impact, risks FROM etlantic.%schanges
	ORDER BY 1, 2, 3, 4, 5';

my $HAS_MET_BUNDLE = q{SELECT EXISTS (TABLE etlantic.inbox)
	OR EXISTS (SELECT FROM etlantic.hub_history WHERE version > %d)
	OR EXISTS (SELECT FROM pg_stat_subscription_stats WHERE apply_error_count > 0)};

sub sql
{
	my ($node, $query) = @_;
	return $node->safe_psql('postgres', $query);
}

# Makes changes that name a field, a type, a default and a constraint, and reviews them.
sub change
{
	my ($source, $name) = @_;

	sql($source, qq{ALTER TABLE orders ADD $name int DEFAULT 1 CHECK ($name > 0);
		ALTER TABLE orders ALTER $name TYPE smallint; ALTER TABLE orders RENAME $name TO ${name}_2});
	error_of($source, 'postgres', q{SELECT etl_schema_acknowledge('orders')});
	return;
}

sub caught_up
{
	my ($source, $hub, $name, $hub_is_older) = @_;

	eventually($hub, 'postgres', sprintf("$HISTORY; SELECT code, problem FROM etlantic.origins WHERE waiting > 0", 'hub_'),
		sql($source, sprintf $HISTORY, ''), "$name: the hub has the source's history");
	is(sql($hub, 'SELECT * FROM etl_history_verify()'), '', "$name: it verifies");

	# An older hub keeps the newer forms whole, and reads them once it is updated.
	return if $hub_is_older;
	my (undef, $changes, $errors) = $hub->psql('postgres', sprintf $CHANGES, 'hub_');
	is($changes . $errors, sql($source, sprintf $CHANGES, ''), "$name: it shows the changes");
	is( sql($hub, q{SELECT etl_schema_digest(etl_origin_schema('shop', 'public.orders'))}),
		sql($source, q{SELECT etl_schema_digest(etl_schema('orders'))}), "$name: the hub reads the latest schema");
	return;
}

sub check_feed
{
	my ($release, @order) = @_;
	my %nodes = map { $_ => release_node($release, "$order[0]_first_$_", @SETTINGS) } @order;
	my ($source, $hub) = @nodes{qw(source hub)};

	sql($_, 'CREATE EXTENSION etlantic CASCADE; CREATE TABLE orders (id int); SELECT etl_watch()') for $source, $hub;
	sql($hub, sprintf q{SELECT etl_origin_add('%s')}, sql($source, q{SELECT etl_origin_create('shop')}));
	sql($source, 'SELECT etl_feed_start()');
	sql($hub, sprintf q{CREATE SUBSCRIPTION shop CONNECTION '%s' PUBLICATION etlantic_feed},
		$source->connstr('postgres') =~ s/'//gr);
	change($source, 'before');
	caught_up($source, $hub, "both at $release");

	for my $end (@order)
	{
		my $version = sql($source, 'SELECT max(version) FROM etlantic.history');

		install_current($nodes{$end});
		$nodes{$end}->restart;
		change($source, "${end}_installed");

		# The hub may hold a bundle back or fail on it, but has to have met one before its update.
		eventually($hub, 'postgres', sprintf($HAS_MET_BUNDLE, $version), 't', 'a bundle reaches the hub')
		  if $end eq 'hub';
		update_extension($nodes{$end}, 'postgres');
		change($source, "${end}_updated");
		caught_up($source, $hub, "$order[0] first, $end updated", $end eq 'source' && $end eq $order[0]);
	}
	$_->stop for $hub, $source;
	return;
}

sub check_bundles
{
	my ($release) = @_;
	my $source = release_node($release, 'exporter', @SETTINGS);

	sql($source, slurp_file('test/fixtures/history.sql'));
	my $token = sql($source, q{SELECT etl_origin_create('shop')});
	my ($first, $position) = split /\|/, sql($source, 'SELECT bundle, position FROM etl_history_export(max_bytes => 20000)');
	my ($second, $end) = split /\|/, sql($source, "SELECT bundle, position FROM etl_history_export('$position', 'sesame')");
	my $import = qq{CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(), etl_origin_add('$token');
		SELECT etl_history_import('$first'); SELECT etl_history_import('$second', 'sesame')};

	$source->safe_psql('postgres', 'CREATE DATABASE hub');
	$source->safe_psql('hub', $import);
	my $views = view_queries($source, 'hub', qr/^etlantic\.hub_/);
	my $readings = read_all($source, 'hub', $views);
	cmp_ok(scalar @{ $readings->{'etlantic.hub_changes'} }, '>', 30, 'the bundles hold a history');

	my $hub = start_node($source->name . '_hub', @SETTINGS);
	sql($hub, $import);
	same_readings(read_all($hub, 'postgres', $views), $readings, "bundles of $release show what they showed there");
	is(sql($hub, 'SELECT * FROM etl_history_verify()'), '', 'and verify');

	install_current($source);
	update_extension($source, 'postgres');
	sql($source, 'ALTER TABLE orders ADD later int');
	for my $since ("'$end'", 'NULL')
	{
		my $bundle = sql($source, "SELECT bundle FROM etl_history_export($since)");
		is(sql($hub, "SELECT added > 0, known > 0 FROM etl_history_import('$bundle')"),
			$since eq 'NULL' ? 't|t' : 't|f',
			$since eq 'NULL' ? 'old rows are the same when they are sent again' : 'an old position is carried on');
	}
	caught_up($source, $hub, 'by bundles');
	$_->stop for $hub, $source;
	return;
}

for_each_release(
	sub {
		my ($release) = @_;

		check_bundles($release);
		check_feed($release, qw(hub source));
		check_feed($release, qw(source hub));
	});
