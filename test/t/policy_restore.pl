# Restoring a dump into a watched database, and installing extensions, needs no approval.
use strict;
use warnings;

use EtlanticTest qw(error_of problems start_node);
use Test::More;

my $node = start_node();
my $dump = $node->basedir . '/dump';

$node->safe_psql(
	'postgres', q{
	CREATE ROLE app; CREATE ROLE reader;
	CREATE EXTENSION citext;
	CREATE SCHEMA shop AUTHORIZATION app;
	GRANT USAGE ON SCHEMA shop TO PUBLIC;
	GRANT CREATE ON SCHEMA public TO PUBLIC;
	SET ROLE app;
	CREATE TYPE shop.state AS ENUM ('open');
	CREATE SEQUENCE shop.ticket;
	CREATE TABLE shop.orders (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, buyer citext, state shop.state);
	CREATE TABLE notes (id int REFERENCES shop.orders);
	CREATE TABLE visits (day date) PARTITION BY RANGE (day);
	CREATE TABLE old_visits PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
	CREATE TABLE visits_now PARTITION OF visits DEFAULT;
	INSERT INTO shop.orders (buyer) VALUES ('ann');
	INSERT INTO visits VALUES ('2019-01-01'), ('2021-01-01');
	CREATE FUNCTION shop.me() RETURNS text STABLE SECURITY DEFINER RETURN session_user::text;
	CREATE FUNCTION shop.keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
	CREATE TRIGGER keep BEFORE UPDATE ON shop.orders EXECUTE FUNCTION shop.keep();
	ALTER TABLE shop.orders ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON shop.orders USING (buyer = shop.me());
	CREATE POLICY open ON shop.orders USING (state = 'open');
	CREATE VIEW shop.buyers AS SELECT id, buyer FROM shop.orders GROUP BY id;
	CREATE MATERIALIZED VIEW shop.counts AS SELECT count(*) FROM shop.orders;
	GRANT SELECT ON ALL TABLES IN SCHEMA shop, public TO PUBLIC, reader;
	GRANT USAGE ON ALL SEQUENCES IN SCHEMA shop TO PUBLIC;
	REVOKE EXECUTE ON FUNCTION shop.me FROM PUBLIC;
	ALTER DEFAULT PRIVILEGES IN SCHEMA shop, public GRANT SELECT ON TABLES TO PUBLIC;
	ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO PUBLIC});
$node->command_ok([ 'pg_dump', "--format=$_", "--file=$dump.$_", 'postgres' ], "a $_ dump") for qw(plain custom);

my %RESTORES = (
	script => [ qw(psql -X -q -v ON_ERROR_STOP=1 -f), "$dump.plain" ],
	archive => [ qw(pg_restore --exit-on-error), "$dump.custom" ],
	at_once => [ qw(pg_restore --single-transaction), "$dump.custom" ],
	parallel => [ qw(pg_restore --exit-on-error --jobs=2), "$dump.custom" ]);

for my $database (sort keys %RESTORES)
{
	my ($program, @arguments) = @{ $RESTORES{$database} };

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, q{CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(profile => 'production')});
	$node->command_ok([ $program, "--dbname=$database", @arguments ], "$database: the restore passes");
	$node->safe_psql($database, 'SELECT FROM etl_schema_monitor()') if $database eq 'parallel';
	is($node->safe_psql($database, q{SELECT subject FROM etlantic.decisions WHERE rule = 'undo'}), '', '... not as an undo');
	is(problems($node, $database), '', '... and all of it is recorded');
}

unlike(error_of($node, 'script', q{CREATE EXTENSION hstore VERSION '1.4'; ALTER EXTENSION hstore UPDATE}),
	qr/ERROR/, 'an extension is created and updated');
done_testing();
