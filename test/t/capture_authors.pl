# Each change has its own author: beside one that capture missed, and beside a commit that is slow.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use Test::More;

my $node = start_node('main', q{synchronous_standby_names = 'away'}, 'synchronous_commit = local');
$node->safe_psql('postgres', 'CREATE ROLE ann SUPERUSER; CREATE ROLE bob SUPERUSER; CREATE ROLE leaver');
my $db = watched_database(
	$node, 'app', q{
	CREATE TABLE handed (); ALTER TABLE handed OWNER TO leaver; CREATE TABLE unseen (); CREATE SCHEMA sales;
	CREATE FUNCTION fee() RETURNS int RETURN 1; CREATE FUNCTION tax() RETURNS int RETURN 1});

sub sql { my ($text) = @_; return $node->safe_psql($db, "SET client_min_messages = error; $text", timeout => 60) }

sub history_of
{
	my ($subject) = @_;

	return sql(
		qq{SELECT string_agg(concat_ws(' ', h.actor_role, kind), ', ' ORDER BY version, kind)
		   FROM etlantic.changes JOIN etlantic.history h USING (subject, version) WHERE subject = '$subject'});
}

sql('REASSIGN OWNED BY leaver TO bob');
sql('SET ROLE ann; ALTER TABLE handed ADD a int');
is(history_of('public.handed'), 'owner_changed, ann field_added', 'REASSIGN OWNED is not put down to the next author');
sql('SET ROLE ann; ALTER TABLE handed OWNER TO ann');
like(history_of('public.handed'), qr/, ann owner_changed$/, 'but a new owner of her own is');

sql('EXPLAIN ANALYZE CREATE TABLE explained AS SELECT 1 AS a');
sql('SET ROLE ann; ALTER TABLE explained ADD b int');
is(history_of('public.explained'), 'subject_added, ann field_added', 'nor is a table that fired no event trigger');

# A commit of functions and schemas shares the capture lock, so others append their versions at once.
my $slow = $node->background_psql($db, on_error_stop => 0);
$slow->query_until(
	qr/sent/, q{SET synchronous_commit = on; SET ROLE ann;
\echo sent
	BEGIN; CREATE OR REPLACE FUNCTION fee() RETURNS int RETURN 2; GRANT USAGE ON SCHEMA sales TO leaver; COMMIT;
});
$node->poll_query_until($db, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'})
  or die 'the commit does not wait';
sql('SET ROLE bob; CREATE OR REPLACE FUNCTION tax() RETURNS int RETURN 2; CREATE SCHEMA more');
is(history_of('public.tax()') . '; ' . history_of('more'), 'bob definition_changed; bob subject_added',
	'another function and schema are recorded beside a slow commit');
sql('SET ROLE bob; CREATE VIEW fees AS SELECT tax()');
is(sql(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'}),
	't', 'a view, which needs the lock for itself, commits while the slow commit still waits');
$slow->quit;
$node->poll_query_until($db, 'SELECT NOT EXISTS (TABLE etlantic.markers)') or die 'markers are left';
is(join('; ', map { history_of($_) } qw{public.fee() sales public.fees}),
	'ann definition_changed; ann privilege_granted; bob subject_added', 'and each keeps its author');

sql(q{ALTER EVENT TRIGGER etlantic_start DISABLE; ALTER TABLE unseen ADD a int;
	  ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS});
sql(q{SET ROLE ann; COMMENT ON TABLE unseen IS 'x'});
is(history_of('public.unseen'), 'field_added, ann representation_changed', 'what was done while capture was off has no author');

is(problems($node, $db), '', 'nothing is left for the monitor');
done_testing();
