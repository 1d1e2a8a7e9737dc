# The extension installs and uninstalls on a server that preloads nothing, whatever was there before.
use strict;
use warnings;

use EtlanticTest qw(start_node error_of);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node();

sub sql { my ($text) = @_; return $node->safe_psql('postgres', "SET client_min_messages = error; $text") }
sub said { my ($text, $role) = @_; return error_of($node, 'postgres', $text, $role) }

is(sql('SHOW shared_preload_libraries'), '', 'nothing is preloaded');
sql(q{CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app;
	  CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO app});

like(said('CREATE EXTENSION etlantic', 'app'), qr/permission denied/, 'installing needs a superuser');
for my $schema (qw(etlantic etlantic_redacted))
{
	like(said("BEGIN; CREATE SCHEMA $schema AUTHORIZATION app; CREATE EXTENSION etlantic"),
		qr/schema "$schema" already exists/, "another role's schema $schema is not taken over");
}

is( sql(q{BEGIN; CREATE SCHEMA etlantic; CREATE SCHEMA etlantic_redacted; GRANT ALL ON SCHEMA etlantic TO app;
		  CREATE EXTENSION etlantic; SELECT has_schema_privilege('app', 'etlantic', 'CREATE'); ROLLBACK}),
	'f', "a superuser's empty schemas are made anew");
like(said('BEGIN; CREATE SCHEMA etlantic CREATE TABLE kept (); CREATE EXTENSION etlantic'),
	qr/schema "etlantic" already exists/, 'but not one that has something in it');

my $catalogs = sql(
	q{SELECT string_agg(format('SELECT %L, count(*) FROM %1$s;', relname), ' ') FROM pg_class
	  WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND relname <> 'pg_statistic'});
my $empty = sql($catalogs);
my $privileges = q{
	SELECT pg_describe_object(classoid, objoid, 0), grantee::regrole, privilege_type
	FROM (SELECT tableoid, oid, relacl FROM pg_class UNION ALL SELECT tableoid, oid, proacl FROM pg_proc
		  UNION ALL SELECT tableoid, oid, nspacl FROM pg_namespace) o (classoid, objoid, acl), aclexplode(acl)
	WHERE objoid >= 16384 AND grantee <> 'postgres'::regrole ORDER BY 1, 2, 3};

sql('CREATE EXTENSION etlantic');
my $usual = sql($privileges);
like(said("CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION $_", 'app'),
	qr/permission denied for function/, "$_ is for no other table")
  for split /\n/, sql(q{SELECT oid::regprocedure FROM pg_proc
						WHERE pronamespace = 'etlantic'::regnamespace AND prorettype = 'trigger'::regtype});

my $version = sql(q{SELECT extversion FROM pg_extension WHERE extname = 'etlantic'});
my $meta = decode_json(slurp_file('META.json'));
is_deeply(
	[   $meta->{version},
		$meta->{provides}{etlantic}{version},
		slurp_file('debian/changelog') =~ /\Aetlantic \((.*?)\)/,
		slurp_file('CHANGELOG.md') =~ /^## (\S+)/m
	],
	[ ($version) x 4 ],
	'the packages and the changelog have its version');

sql('SELECT etl_watch(); ALTER TABLE t ADD a int; SELECT etl_unwatch()');
my $added_column = $empty =~ s/^pg_attribute\|\K(\d+)/$1 + 1/mer;
sql('DROP EXTENSION etlantic');
is(sql($catalogs), $added_column, 'DROP EXTENSION after etl_unwatch() leaves nothing in any catalog');

for my $start (q{etl_sink_publish('shop', '{public.t}')}, q{etl_origin_create('shop'), etl_feed_start()})
{
	sql("CREATE EXTENSION etlantic; SELECT etl_watch(); SELECT $start; SELECT etl_unwatch()");
	like(said('DROP EXTENSION etlantic'), qr/publication etl\w+ depends on extension/,
		"after $start, a drop names the publications");
	sql('DROP EXTENSION etlantic CASCADE');
	is(sql($catalogs), $added_column, 'and CASCADE takes them along');
}

sql(q{ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app, PUBLIC;
	  ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app;
	  ALTER DEFAULT PRIVILEGES GRANT ALL ON ROUTINES TO app;
	  ALTER DEFAULT PRIVILEGES REVOKE ALL ON ROUTINES FROM PUBLIC;
	  CREATE EXTENSION etlantic});
is(sql($privileges), $usual, 'default privileges neither add to its privileges nor take from them');

done_testing();
