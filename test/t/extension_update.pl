# A fresh database, a restored one, and one updated from each older release all match.
use strict;
use warnings;

use EtlanticMove qw(live_a_life survived_ok);
use EtlanticTest qw(start_node);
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

create_database('fresh', '');
my $expected = $node->safe_psql('fresh', $members);
my $life = live_a_life($node, 'fresh');

my $dump = $node->basedir . '/fresh.dump';
create_database('restored');
$node->command_ok([ qw(pg_dump --format=custom --dbname=fresh --file), $dump ], 'dump');
$node->command_ok([ qw(pg_restore --exit-on-error --dbname=restored), $dump ], 'restore');
is($node->safe_psql('restored', $members), $expected, 'a restored extension is as a fresh one');
survived_ok($node, 'restored', $life, 'after a restore');
$node->safe_psql('postgres', "DROP DATABASE $_") for qw(fresh restored);

my @older = split /\n/, $node->safe_psql(
	'postgres', q{SELECT version FROM pg_available_extension_versions JOIN pg_available_extensions USING (name)
	WHERE name = 'etlantic' AND version <> default_version});
for my $version (@older)
{
	create_database($version, "VERSION '$version'");
	$life = live_a_life($node, $version);
	$node->safe_psql($version, 'ALTER EXTENSION etlantic UPDATE');
	is($node->safe_psql($version, $members), $expected, "an update from $version is as a fresh one");
	survived_ok($node, $version, $life, "after an update from $version");
}

done_testing();
