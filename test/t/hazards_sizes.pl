# A session keeps the size of a table with many partitions. It must agree with a new session's.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database);
use Test::More;

my $node = start_node('main', 'autovacuum = off');
my $db = watched_database(
	$node, 'events', join ';',
	'CREATE TABLE events (day int) PARTITION BY RANGE (day)',
	(map { "CREATE TABLE events_$_ PARTITION OF events FOR VALUES FROM ($_) TO ($_ + 1)" } 1 .. 60),
	'CREATE TABLE late (day int) PARTITION BY RANGE (day)',
	'CREATE TABLE late_1 PARTITION OF late FOR VALUES FROM (100) TO (101)',
	'INSERT INTO late SELECT 100 FROM generate_series(1, 3000)',
	'ANALYZE late');
my $SIZE = q{BEGIN; CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (1);
	SELECT bytes FROM etl_schema_hazards() WHERE hazard = 'lock_without_timeout'; ROLLBACK};
my $session = $node->background_psql($db);
my $before = $session->query_safe("SET client_min_messages = error; $SIZE");

for my $change (
	'INSERT INTO events SELECT 1 + n % 3 FROM generate_series(1, 9000) n; ANALYZE events',
	'DROP TABLE events_1',
	'ALTER TABLE events DETACH PARTITION events_2',
	'ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES FROM (2) TO (3)',
	'ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (100) TO (200)',
	'TRUNCATE events_3',
	'DROP TABLE late')
{
	$node->safe_psql($db, $change);
	my $kept = $session->query_safe($SIZE);

	isnt($kept, $before, "$change changes the size");
	is($kept, $node->safe_psql($db, $SIZE), '... to what a new session finds');
	$before = $kept;
}

$session->query_safe(
	q{BEGIN; INSERT INTO events_4 SELECT 4 FROM generate_series(1, 9000); ALTER TABLE events_4 ALTER day SET DEFAULT 4});
cmp_ok($session->query_safe('SELECT bytes FROM etl_schema_hazards()'), '>', $before, 'an altered partition is measured');
$session->query_safe('ROLLBACK');
is($session->query_safe($SIZE), $before, 'a rollback takes that back');
$session->quit;

done_testing();
