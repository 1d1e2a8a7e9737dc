# A fresh database, a restored one, and one updated from each older release all match. A dump of
# each release, in test/fixtures/, pins every stored form: it must still restore and verify.
use strict;
use warnings;

use EtlanticMove qw(live_a_life survived_ok);
use EtlanticTest qw(start_node);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

my $node = start_node('update');

# Each member of the extension, with its definition, privileges and comment.
my $members = <<'SQL';
SELECT pg_describe_object(d.classid, d.objid, 0), obj_description(d.objid, d.classid::regclass::name),
	CASE d.classid
	WHEN 'pg_proc'::regclass THEN (
		SELECT concat(CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END, proacl)
		FROM pg_proc WHERE oid = d.objid)
	WHEN 'pg_class'::regclass THEN (
		SELECT concat(CASE WHEN relkind = 'v' THEN pg_get_viewdef(c.oid) END, relacl, reloptions,
			relrowsecurity, c.oid = ANY (e.extconfig),
			CASE WHEN relkind = 'r' THEN etl_schema_digest(etl_schema_inspect(c.oid)) END,
			ARRAY(SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polrelid = c.oid ORDER BY 1),
			ARRAY(SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid ORDER BY 1))
		FROM pg_class c WHERE oid = d.objid)
	END
FROM pg_extension e JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
WHERE e.extname = 'etlantic' ORDER BY 1
SQL

sub create_database
{
	my ($name, $options) = @_;

	$node->safe_psql('postgres', qq{CREATE DATABASE "$name"});
	$node->safe_psql($name, "CREATE EXTENSION etlantic $options CASCADE") if defined $options;
	return;
}

# A dump that any supported server restores, with what survived_ok needs in comments at its top.
sub portable_dump
{
	my ($database, $life) = @_;
	my ($dump) = run_command([ 'pg_dump', $node->connstr($database) ]);

	$dump =~ s/^(?:--.*|\\(?:un)?restrict .*|SET \w+_timeout .*|)\n//mg;
	return join '', (map { "-- $_\n" } $life->{seal}, split /\n/, $life->{history}), $dump, "\n";
}

sub restored_ok
{
	my ($dump, $name) = @_;
	my ($seal, @history) = $dump =~ /^-- (.*)/mg;

	create_database('restored');
	my ($status, undef, $messages) = $node->psql('restored', $dump);
	is($messages, '', "$name: it restores");
	survived_ok($node, 'restored', { seal => $seal, history => join "\n", @history }, $name) if !$status;
	return;
}

sub drop_database
{
	my ($name) = @_;
	return $node->safe_psql('postgres', qq{DROP DATABASE "$name" WITH (FORCE)});
}

create_database('fresh', '');
my $current = $node->safe_psql('fresh', q{SELECT extversion FROM pg_extension WHERE extname = 'etlantic'});
my $expected = $node->safe_psql('fresh', $members);
my $dump = portable_dump('fresh', live_a_life($node, 'fresh'));
drop_database('fresh');

restored_ok($dump, 'a new dump');
is($node->safe_psql('restored', $members), $expected, 'a restored extension is as a fresh one');
drop_database('restored');

my $pin = "test/fixtures/dump-$current.sql";
ok(-e $pin, 'this version has its dump');
for my $file (glob 'test/fixtures/dump-*.sql')
{
	ok(eval { restored_ok(slurp_file($file), $file); 1 }, "$file can be read") or diag($@ =~ s/while running.*//sr);
	drop_database('restored');
}
if (!Test::More->builder->is_passing)
{
	append_to_file("$PostgreSQL::Test::Utils::log_path/dump.sql", $dump);
	diag("While $current is not released, its forms may change: cp results/t/extension_update/dump.sql $pin");
}

my @older = split /\n/, $node->safe_psql(
	'postgres', qq{SELECT version FROM pg_available_extension_versions
	WHERE name = 'etlantic' AND version NOT IN ('$current', 'rehearsal')});
for my $update ((map { [ $_, $current ] } @older), [ '0.1.0', 'rehearsal' ])
{
	my ($from, $to) = @$update;

	create_database('updated', "VERSION '$from'");
	my $life = live_a_life($node, 'updated');
	my $earlier = $node->background_psql('updated');
	$earlier->query_safe(q{COMMENT ON TABLE orders IS NULL; SELECT count(*) FROM etl_history_verify()});

	$node->safe_psql('updated', "ALTER EXTENSION etlantic UPDATE TO '$to'");
	is($node->safe_psql('updated', $members), $expected, "an update from $from is as a fresh one")
	  if $to eq $current;
	survived_ok($node, 'updated', $life, "after an update from $from to $to");
	is( $earlier->query_safe(
			q{ALTER TABLE orders ADD later int;
			  SELECT count(*) FROM etlantic.changes WHERE path = 'later' AND NOT EXISTS (SELECT FROM etl_history_verify())}),
		1, 'a connection from before the update goes on capturing');
	$earlier->quit;
	drop_database('updated');
}

done_testing();
