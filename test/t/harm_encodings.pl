# Names, comments and defaults that Unicode cannot express are recorded and judged like any other.
use strict;
use warnings;

use EtlanticTest qw(start_node problems error_of);
use Test::More;

my $node = start_node();
my %odd = (
	WIN1252 => "\xc3\x81",
	WIN1250 => "\x98\xe9",
	LATIN3 => "\xa5",
	EUC_JP => "\xa4\xa2\xa9\xa1",
	EUC_KR => "\xc9\xa1",
	SQL_ASCII => "\xe9\xff");

for my $encoding (sort keys %odd)
{
	my ($db, $odd) = (lc $encoding, $odd{$encoding});
	local $ENV{PGCLIENTENCODING} = $encoding;

	$node->safe_psql('postgres', "CREATE DATABASE $db TEMPLATE template0 ENCODING '$encoding'");
	$node->safe_psql($db, q{CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(profile => 'production')});
	is( error_of(
			$node, $db, qq{
			CREATE TABLE "t$odd" (id int, "c$odd" text DEFAULT 'd$odd');
			COMMENT ON TABLE "t$odd" IS 'about $odd';
			CREATE VIEW "v$odd" AS SELECT id FROM "t$odd";
			ALTER TABLE "t$odd" ALTER id SET NOT NULL}) =~ s/^.*(?:WARNING:  schema drift|DETAIL|HINT).*\n?//gmr,
		'',
		"$encoding: they are recorded");
	is( $node->safe_psql(
			$db, qq{SELECT path, default_value FROM etl_schema_fields(etl_schema('"t$odd"\@1')) WHERE position = 2}),
		qq{"c$odd"|'d$odd'::text},
		'they read back whole');
	like(error_of($node, $db, qq{ALTER TABLE "t$odd" DROP "c$odd"}), qr/field_removed/, 'a drop is refused');
	is(problems($node, $db), '', 'the monitor and the evidence find nothing wrong');
	is( $node->safe_psql(
			$db, qq{SELECT s::text::schema_observation = s FROM etl_schema('"t$odd"') s}),
		't',
		'the text form reads back');
}

# WIN1252 has the euro sign before the accented letters, and UTF8 after them.
for my $pair ([qw(UTF8 WIN1252)], [qw(WIN1252 UTF8)])
{
	my ($from, $to) = @$pair;
	my ($original, $copy) = map { lc "${_}_$from" } qw(original copy);
	my $dump = $node->basedir . "/$original.sql";
	local $ENV{PGCLIENTENCODING} = 'WIN1252';

	$node->safe_psql(
		'postgres', "CREATE DATABASE $original TEMPLATE template0 ENCODING '$from';
					 CREATE DATABASE $copy TEMPLATE template0 ENCODING '$to'");
	$node->safe_psql(
		$original, qq{
		CREATE EXTENSION etlantic CASCADE; SELECT etl_watch();
		CREATE TABLE "a\x80" (); CREATE TABLE "a\xe9" (); CREATE TABLE "a\x9c" (); CREATE TABLE "b c" ();
		CREATE TABLE "z\x80" (); CREATE TABLE "z\xe9" ();
		DROP TABLE "a\x9c"; SELECT etl_schema_acknowledge('public."a\x9c"');}
		  . join '', map { qq{ALTER TABLE "a\x80" ADD c$_ int;} } 1 .. 4);
	my $seal = $node->safe_psql($original, 'SELECT etl_history_seal()');
	is($node->safe_psql($original, q{SELECT count(*) FROM etl_history_prune('0')}),
		2, "$from: one subject is pruned, and one forgotten");
	$node->command_ok([ 'pg_dump', '-f', $dump, $original ], 'it is dumped');
	$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, $copy ], "and restored in $to");
	is($node->safe_psql($_, "SELECT code FROM etl_history_verify('$seal')"), '', "the seal holds in $_")
	  for $original, $copy;
}

done_testing();
