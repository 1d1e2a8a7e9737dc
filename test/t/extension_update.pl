# The extension's own objects are the same in a fresh database, a restored one, and one that was
# updated from each release, and an update keeps what users have built on them.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node run_program update_extension);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $MEMBERS = slurp_file('test/fixtures/members.sql');
my $DEPENDENTS = q{SET search_path = '';
	SELECT oid::regclass, pg_get_viewdef(oid) FROM pg_class WHERE relnamespace = 'dependents'::regnamespace
	UNION ALL
	SELECT NULL, pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'dependents'::regnamespace
	ORDER BY 1, 2};

# Ways to install. The second has a schema whose name needs quotes and in which anyone may plant a
# function, and default privileges that the extension must not take on. It is also watched, so the
# update has to pass a production policy.
my %installs = (
	plain => 'CREATE EXTENSION etlantic CASCADE',
	elsewhere => q{
		CREATE SCHEMA "Our tools";
		GRANT ALL ON SCHEMA "Our tools" TO PUBLIC;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO stranger;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO stranger;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO stranger;
		ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
		CREATE EXTENSION etlantic SCHEMA "Our tools" CASCADE;
		CREATE TABLE orders (id int, total "Our tools".drift_impact);
		SELECT "Our tools".etl_watch(profile => 'production')});

# Passes if two databases describe the extension in the same lines, and else shows those that differ.
sub same_members
{
	my ($node, $database, $fresh, $name) = @_;
	my %count;

	$count{$_}++ for split /\n/, $node->safe_psql($database, $MEMBERS);
	$count{$_}-- for split /\n/, $node->safe_psql($fresh, $MEMBERS);
	cmp_ok(scalar keys %count, '>', 1000, "the extension is described in $database");
	return is(join('', map { ($count{$_} > 0 ? 'extra' : 'missing') . ": $_\n" } grep { $count{$_} } sort keys %count),
		'', $name);
}

sub check_release
{
	my ($release) = @_;
	my $node = release_node($release, 'update');
	my %dependents;

	$node->safe_psql('postgres', 'CREATE ROLE stranger');
	for my $database (sort keys %installs)
	{
		$node->safe_psql('postgres', "CREATE DATABASE $_") for $database, "fresh_$database";
		$node->safe_psql($database, $_) for $installs{$database}, slurp_file('test/fixtures/dependents.sql');
		$dependents{$database} = $node->safe_psql($database, $DEPENDENTS);
	}

	install_current($node);
	for my $database (sort keys %installs)
	{
		$node->safe_psql("fresh_$database", $installs{$database});
		update_extension($node, $database);
		same_members($node, $database, "fresh_$database", "$database: updated from $release, it is as a fresh one");
		is_deeply(
			[ split /\n/, $node->safe_psql($database, $DEPENDENTS) ],
			[ split /\n/, $dependents{$database} ],
			"$database: users' views and functions survive");
	}

	is( $node->safe_psql(
			'elsewhere', q{SET search_path = "Our tools", public; ALTER TABLE orders ADD later int;
			SELECT subject, kind FROM etlantic.changes WHERE kind <> 'subject_added';
			SELECT * FROM etl_schema_monitor(); SELECT * FROM etl_history_verify()}),
		'public.orders|field_added', 'elsewhere: the update is no change to the subjects that use its types and views');

	$node->safe_psql('postgres', 'CREATE DATABASE restored');
	my (undef, $dump) = run_program($node, 'plain', 'pg_dump');
	is(($node->psql('restored', $dump))[2], '', 'the dump of an updated database restores');
	same_members($node, 'restored', 'fresh_plain', 'and is as a fresh one');
	$node->stop;
	return;
}

for_each_release(\&check_release);
