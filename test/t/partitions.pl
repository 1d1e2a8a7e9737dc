# A table's partitions stay whole through pending versions, a restore, pruning and a hub.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database);
use Test::More;

my $node = start_node('main', 'max_prepared_transactions = 4');
$node->safe_psql('postgres', 'CREATE ROLE stranger; CREATE DATABASE hub; CREATE DATABASE copy');
my $db = watched_database($node, 'app', 'SELECT');

sub query
{
	my ($sql, $database) = @_;
	return $node->safe_psql($database // $db, "SET client_min_messages = error;\n$sql");
}

sub names_in
{
	my ($observation, $database) = @_;
	return query(
		qq{SELECT string_agg(p ->> 'name', ' ') FROM jsonb_path_query(${observation}::text::jsonb, '\$.partitions[*]') p},
		$database);
}

sub add_year
{
	my ($year) = @_;
	return "CREATE TABLE y$year PARTITION OF tick FOR VALUES FROM ('$year-01-01') TO ('$year-12-31');";
}

my $drift = 'SELECT count(*) FROM etl_schema_monitor()';
query(q{CREATE TABLE tick (day date PRIMARY KEY, note text) PARTITION BY RANGE (day);} . add_year(2010));

query('BEGIN; ' . add_year(2011) . q{PREPARE TRANSACTION 'a'; COMMIT PREPARED 'a'});
query(q{BEGIN; GRANT SELECT ON y2011 TO stranger; PREPARE TRANSACTION 'b'; COMMIT PREPARED 'b'});
query(add_year(2012));
is( query(q{SELECT string_agg(kind, ' ' ORDER BY version) FROM etlantic.changes WHERE subject = 'public.tick'}),
	'subject_added partition_added partition_added privilege_granted partition_added',
	'a pending version follows the partitions of the one before it');
is(names_in(q{etl_schema('tick@3')}), 'y2010 y2011', '... and keeps its own');

query(q{BEGIN; GRANT SELECT ON y2010 TO stranger; PREPARE TRANSACTION 'c'});
query(q{GRANT SELECT ON y2012 TO stranger; COMMIT PREPARED 'c'; COMMENT ON TABLE tick IS 'next'});
is(query(q{SELECT count(*) FROM etlantic.changes WHERE kind = 'privilege_granted' AND path = 'partition(y2010)'}),
	1, 'the change of one that was overtaken is found by the next commit');
is(query($drift), 0, '... and nothing is left for the monitor');
is(query('SET ROLE stranger; SELECT count(*) FROM etlantic.partition_log'), 0, 'a stranger reads no row');

query(q{CREATE INDEX mine ON y2011 (note); ALTER INDEX y2012_pkey RENAME TO own; INSERT INTO tick VALUES ('2011-06-01')});
my $dump = $node->basedir . '/app.dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", $db ], 'a dump');
$node->command_ok([ 'pg_restore', '--dbname=copy', $dump ], '... is restored');
is(query($drift, 'copy'), 0, '... without drift');
query('ALTER TABLE y2011 RENAME TO moved', 'copy');
is(query(q{SELECT DISTINCT impact FROM etl_changes(etl_recorded_changes('tick'))}, 'copy'),
	'informational', '... and a renamed partition is still the same one');

query(q{SELECT etl_policy_set('strict', '{"rules": [{"name": "data", "risk": "data_destructive", "action": "require_approval"},
			{"name": "breaks", "impact": "breaking", "action": "require_approval"}]}');
		SELECT etl_watch(profile => 'strict')});
like(($node->psql($db, 'DROP TABLE y2011'))[2], qr/partition_removed/, 'a policy can refuse the loss of rows');
query(q{CREATE TABLE y2013 (LIKE tick); INSERT INTO y2013 VALUES ('2013-06-01');
		ALTER TABLE tick ATTACH PARTITION y2013 FOR VALUES FROM ('2013-01-01') TO ('2013-12-31');
		CREATE VIEW recent AS TABLE tick; ALTER TABLE tick ADD size int;
		DROP TABLE y2010, y2011, y2012; ALTER TABLE tick DETACH PARTITION y2013; DROP TABLE y2013;}
	  . add_year(2014)
	  . add_year(2015)
	  . add_year(2016));
is(query('SELECT count(*) FROM etlantic.refusal_log'), 1, '... but not create, fill, attach, expire and drop');

my $token = query(q{SELECT etl_origin_create('app')});
query("CREATE EXTENSION etlantic CASCADE; SELECT etl_origin_add('$token')", 'hub');
my $bundle = query('SELECT bundle FROM etl_history_export()');
query("SELECT etl_history_import('$bundle')", 'hub');
is(names_in(q{etl_origin_schema('app', 'public.tick')}, 'hub'), 'y2014 y2015 y2016', 'a hub has the partitions');
is(names_in(q{etl_origin_schema('app', 'public.tick', 3)}, 'hub'), 'y2010 y2011', '... of every version');

my $seal = query('SELECT etl_history_seal()');
query(q{SELECT etl_history_prune('0')});
is(query(q{SELECT string_agg(name, ' ' ORDER BY id) FROM etlantic.partition_log WHERE name <> ''}),
	'y2014 y2015 y2016', 'pruning takes the partitions that no version has');
is(names_in(q{etl_schema('tick@previous')}), 'y2014 y2015', '... and leaves the others');
is(query("SELECT count(*) FROM etl_history_verify('$seal')"), 0, '... and the seal holds');
is(query($drift), 0, '... and there is no drift');

done_testing();
