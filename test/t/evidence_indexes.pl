# Indexes that a superuser adds to our tables: they are kept up to date, and run with no user's path.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Test::More;

my $node = start_node();
my $db = watched_database(
	$node, 'shop', q{
	CREATE ROLE ann LOGIN;
	CREATE SCHEMA ann AUTHORIZATION ann;
	CREATE TABLE t (a int)});

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }

# The result of a query on version_log, if its plan reads that index.
sub through
{
	my ($index, $query) = @_;
	my $result = sql("SET enable_seqscan = off; EXPLAIN (COSTS OFF) $query; $query");

	return $result =~ /\b$index\b.*\n(.*)\z/s ? $1 : $result;
}

sql(q{SELECT etl_watch(profile => 'production'), etl_origin_create('shop'); SELECT etl_feed_start()});
my $earlier = $node->background_psql($db);
$earlier->query_safe('ALTER TABLE t ADD b int');
sql(q{
	CREATE INDEX CONCURRENTLY by_upper ON etlantic.version_log (upper(subject));
	CREATE INDEX some_rows ON etlantic.version_log (recorded_at) WHERE mode = 'ddl' AND link IS NULL;
	CREATE INDEX by_context ON etlantic.version_log USING gin (context);
	CREATE INDEX by_time ON etlantic.version_log USING brin (recorded_at);
	CREATE INDEX by_profile ON etlantic.version_log (profile) WHERE link IS NULL;
	CREATE INDEX by_size ON etlantic.feed (length(bundle))});
$earlier->query_safe('ALTER TABLE t ADD c int');
is(error_of($node, $db, 'ALTER TABLE t ADD d int'), '', 'DDL passes under production');
is(through('by_upper', q{SELECT count(*) FROM etlantic.version_log WHERE upper(subject) = 'PUBLIC.T'}),
	4, 'an expression index has the rows, also those of an older connection');
is( through(
		'some_rows',
		q{SELECT count(*) FROM etlantic.version_log WHERE mode = 'ddl' AND link IS NULL AND recorded_at > '2000-01-01'}),
	3, 'and so has a partial index');
is(through('by_size', 'SELECT count(*) FROM etlantic.feed WHERE length(bundle) > 0'),
	sql('SELECT count(*) FROM etlantic.feed'), "and an index on the feed's table");

# The function names another without its schema.  Ann plants one, and has it inlined by a query.
sql(q{
	CREATE FUNCTION loud(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)';
	CREATE FUNCTION told(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		RAISE NOTICE 'as % in %', current_user, current_setting('search_path');
		RETURN (SELECT min(nspname) FROM pg_namespace);
	END $$;
	SET client_min_messages = warning;
	CREATE INDEX by_loud ON etlantic.version_log (loud(subject), told(subject))});
my $messages = error_of(
	$node, $db, q{
	CREATE FUNCTION ann.upper(text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RAISE NOTICE 'planted'; RETURN ''; END $$;
	SET search_path = ann, pg_catalog;
	SELECT count(*) FROM etlantic.version_log;
	CREATE TABLE ann.u ();
	DO $$ BEGIN RAISE NOTICE 'then % in %', current_user, current_setting('search_path'); END $$}, 'ann');
like($messages, qr/as postgres in pg_catalog, pg_temp/, "functions run as the table's owner, with a safe path");
unlike($messages, qr/planted/, "and never find a user's function");
like($messages, qr/then ann in ann, pg_catalog/, 'the session is as before');

sql(q{DROP INDEX etlantic.by_loud;
	  CREATE INDEX failing ON etlantic.version_log ((1 / (version - 5)))});
like(error_of($node, $db, 'ALTER TABLE t ADD e int'), qr/division by zero/, 'an index that fails says why');
sql('DROP INDEX etlantic.failing');
$earlier->query_safe('ALTER TABLE t ADD e int');
$earlier->quit;
is(problems($node, $db), '', 'the history is whole');

done_testing();
