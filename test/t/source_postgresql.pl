# monitor --source sees in a server without the extension what capture sees locally.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql sql_rows);
use EtlanticTest qw(start_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $roles = 'CREATE ROLE clerk; CREATE ROLE reader LOGIN;';
my $before = slurp_file('test/fixtures/source_before.sql');
my $after = slurp_file('test/fixtures/source_after.sql');

my $node = watched_node("$roles $before");
my $source = start_node('source');
$source->safe_psql('postgres', "$roles $before ALTER ROLE reader SET default_transaction_read_only = on");

my @monitor = ('monitor', '--source', $source->connstr('postgres') . ' user=reader', '--source-name', 'far://');
my $theirs = q{subject LIKE 'far://%'};
my $ours = qq{NOT $theirs AND subject !~ '"Ext"|^extension:(etlantic|pgcrypto)'};

sub digests
{
	my ($which) = @_;

	return sql_rows(qq{SELECT replace(subject, 'far://', '') AS name, digest FROM etlantic.history h
		WHERE $which AND present AND version = (SELECT max(version) FROM etlantic.history WHERE subject = h.subject)
		ORDER BY 1});
}

sub changes
{
	my ($which) = @_;

	return [ split /\n/, sql(qq{
		SELECT replace(concat_ws(' | ', subject, kind, path, before, after, impact), 'far://', '')
		FROM etlantic.changes WHERE $which ORDER BY 1}) ];
}

sub observe
{
	return [ map { "$_->{subject} $_->{kind}" } @{ etlantic_json(@monitor)->{changes} } ];
}

my ($status, $out, $err) = etlantic(@monitor);
is("$status $err", '0 ', 'a role without rights reads the whole source');
cmp_ok(scalar @{ digests($theirs) }, '>', 50, 'which has many subjects');
is_deeply(digests($theirs), digests($ours), 'each is recorded exactly as it is locally');
is((etlantic(@monitor))[1], "No changes.\n", 'a second round finds nothing');

my $last = sql('SELECT now()');
sql("BEGIN; $after COMMIT");
$source->safe_psql('postgres', "BEGIN; $after COMMIT");
is((etlantic(@monitor))[0], 1, 'breaking changes fail');
my $seen = changes("$theirs AND observed_at > '$last'");
is_deeply($seen, changes("$ours AND observed_at > '$last'"), 'they are the changes that capture finds');
for my $expected (
	'public.berth | key_changed', 'public.pear | enum_changed | r |',
	'public.trail | type_narrowed | codes[]', 'public.tent | field_renamed | pole',
	'hidden.yurt | field_replaced | peg', 'barn.hay | subject_renamed',
	'public.stamp() | subject_renamed', 'public.ports | subject_removed',
	'public.log | partition_expired')
{
	ok((grep { index($_, $expected) == 0 } @$seen), $expected);
}
is_deeply(digests($theirs), digests($ours), 'and leave the same schemas');
like(sql(q{SELECT note FROM etlantic.changes WHERE subject = 'far://public.old_name' AND version = 2}),
	qr/lost values/, 'a rename tells what else was lost');
is(sql('SELECT count(*) FROM etl_history_verify()'), 0, 'the history is sound');

# Each of these changes one row of a catalog, which the cheap test for a change must notice.
$source->safe_psql('postgres', 'ALTER ROLE clerk RENAME TO agent');
ok((grep { m{^far://public.tent } } @{ observe() }), 'a renamed role is seen');
$source->safe_psql('postgres', q{COMMENT ON SCHEMA public IS 'ours'});
is_deeply(observe(), ['far://public representation_changed'], 'so is a comment on what initdb made');

my $locker = $source->background_psql('postgres');
$locker->query_safe('BEGIN; LOCK kiln');
$source->safe_psql('postgres', 'ALTER TABLE bird ADD wing int');
($status, $out, $err) = etlantic(@monitor);
like("$status $err", qr{^2 .*far://public.kiln is not observed.*lock timeout}s, 'a locked table is named');
like($out, qr/wing/, 'and holds up no other');
$locker->quit;

# Reading the default would run the function, to check the domain and to compute the index's key.
$source->safe_psql('postgres', <<'SQL');
CREATE FUNCTION trap(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
CREATE DOMAIN bait AS int CHECK (trap(VALUE) > 0);
CREATE TABLE snare (b bait[] DEFAULT '{1}', n int DEFAULT trap(1));
CREATE INDEX ON snare ((n + trap(1)));
CREATE TABLE pit (n int) PARTITION BY LIST ((n + trap(1)));
CREATE TABLE pit_1 PARTITION OF pit FOR VALUES IN (1);
CREATE OR REPLACE FUNCTION trap(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RAISE ''it ran''; END';
SQL
($status, $out, $err) = etlantic(@monitor);
like($out, qr/public.snare/, 'a table is inspected without running its code');
like($err, qr/public.pit is not observed.*would run the source's function "trap"/s, 'or else not at all');
($status, $out, $err) = etlantic(@monitor);
is("$status $out", '2 ', 'which is an error in every round, and never "No changes"');
is((etlantic(@monitor, 'loft.*'))[1], "No changes.\n", 'unless the patterns leave it out');

done_testing();
