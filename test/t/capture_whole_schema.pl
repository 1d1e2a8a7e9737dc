# Random DDL over all kinds of object, with pg_dump as the judge: there is a new version exactly when
# the dump changes. ETLANTIC_SEEDS, such as "1 2 3", and ETLANTIC_STEPS make a longer run.
use strict;
use warnings;

use EtlanticTest qw(start_node problems);
use List::Util qw(shuffle);
use PostgreSQL::Test::Utils;
use Test::More;

my $STEPS = $ENV{ETLANTIC_STEPS} // 120;

# How many statements are drawn from a line, of which the first that works is kept.
my $ATTEMPTS = 25;

my %NAMES = (
	TABLE => '{t1|t2|t3|t4|whole|%PART}',
	PART => '{w1|w2|w3}',
	BOUND => '{DEFAULT|FOR VALUES {IN ({1|2|3})|FROM ({0|10}) TO ({10|20})}}',
	VIEW => '{v1|v2}',
	RELATION => '{%TABLE|%TABLE|%VIEW|m1|remote}',
	COLUMN => '{id|a|b|c|d}',
	INDEX => '{i1|i2|i3}',
	KEY => '{k1|k2|k3}',
	TYPE => '{int|bigint|text|varchar(9)|mood|mood[]|pair|amount|label|span|citext}',
	COLLATION => '{"C"|"default"|c1|c2}',
	FUNCTION => '{f1|f2}',
	SEQUENCE => '{q1|q2|t1_id_seq|t2_id_seq}',
	SCHEMA => '{public|s1|s2}',
	ROLE => '{ann|bob|cy|postgres}',
	GRANTEE => '{%ROLE|PUBLIC}',
	BUILTIN => '{SELECT ON pg_largeobject|SELECT (rolname) ON pg_authid|EXECUTE ON FUNCTION {pg_ls_dir|md5}(text)'
	  . '|USAGE ON TYPE money|CREATE ON SCHEMA pg_catalog}',
	COMMENT => q{{'one'|'two'|NULL}},
	GRANTABLE => '{FUNCTION %FUNCTION|SEQUENCE %SEQUENCE|TYPE {mood|pair|amount|span}|SCHEMA %SCHEMA'
	  . '|LANGUAGE script|FOREIGN SERVER far|FOREIGN DATA WRAPPER wrapper}',
	OBJECT => '{FUNCTION %FUNCTION|AGGREGATE total(int)|SEQUENCE %SEQUENCE|TYPE {mood|pair|amount|span}'
	  . '|SCHEMA {s1|s2}|PUBLICATION {b1|b2}|COLLATION {c1|c2}|OPERATOR {===|!==} (int, int)'
	  . '|OPERATOR {CLASS|FAMILY} by_size USING btree|CONVERSION latin|LANGUAGE script|SERVER far'
	  . '|TEXT SEARCH {CONFIGURATION words|DICTIONARY stems}|FOREIGN DATA WRAPPER wrapper}');

my @lines = grep { /^[^#]/ } split /\n/, slurp_file('test/fixtures/random_ddl.txt');
my $node = start_node('main', 'allow_in_place_tablespaces = on', 'search_path = \'public, s1, s2, s3\'');

# Gives one of the statements that a line stands for.
sub draw
{
	my ($line) = @_;

	1 while $line =~ s/%([A-Z]+)/$NAMES{$1}/g;
	1 while $line =~ s/[{]([^{}]*)[}]/my @choices = split m{[|]}, $1, -1; $choices[rand @choices]/e;
	return $line =~ s/^!//r;
}

# Gives SQL that tries statements drawn from a line until one works, and then names it in a notice.
sub attempts
{
	my ($line) = @_;
	my $statements = join ', ', map { '$s$' . draw($line) . '$s$' } 1 .. $ATTEMPTS;

	return qq{
		DO \$do\$ DECLARE statement text; BEGIN
			FOREACH statement IN ARRAY ARRAY[$statements] LOOP BEGIN
				EXECUTE statement;
				RAISE NOTICE 'ran: %', statement;
				RETURN;
			EXCEPTION
				WHEN internal_error THEN RAISE WARNING 'internal error in %: %', statement, SQLERRM;
				WHEN OTHERS THEN NULL;
			END; END LOOP;
		END \$do\$;};
}

# Gives the dump of a database's schema, without comment lines and psql's random keys.
sub schema_of
{
	my ($database) = @_;
	my ($dump, $errors) = run_command([ 'pg_dump', '--schema-only', '-d', $node->connstr($database) ]);

	BAIL_OUT($errors) if $dump eq '';
	return $dump =~ s/^(?:--|\\).*\n//mgr;
}

# The order of grants and options shows in a dump, and means nothing.
sub words_of { my ($dump) = @_; return join ' ', sort $dump =~ /\w+|[^\w\s]/g }

# Runs one transaction. Gives its statements, how many versions there then are, and any faults.
sub run_step
{
	my ($database, @chosen) = @_;
	my (undef, $output, $errors) = $node->psql($database,
		join('', 'BEGIN;', map { attempts($_) } @chosen)
		  . q{COMMIT;
			  SELECT 'marked', subject, failure FROM etlantic.markers;
			  SELECT 'missed', subject, kind, before, after FROM etl.etl_schema_monitor();
			  SELECT count(*) FROM etlantic.history});
	my @faults = split /\n(?=marked|missed|\d+\z)/, $output;
	my $versions = pop @faults;

	@faults = grep { !/^missed/ } @faults if $chosen[0] =~ /^!/;
	push @faults, $errors =~ /(ERROR: .*|internal error.*|etlantic could not.*)/g;
	return (join('; ', $errors =~ /ran: (.*)/g), $versions, @faults);
}

sub create_database
{
	my ($database) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql(
		$database, q{
		CREATE SCHEMA etl;
		CREATE EXTENSION etlantic SCHEMA etl CASCADE;
		CREATE FUNCTION on_call() RETURNS language_handler LANGUAGE c AS 'plpgsql', 'plpgsql_call_handler';
		CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';}
		  . join('', map { attempts($_) } (grep { /^CREATE/ } @lines) x 3)
		  . 'SELECT etl.etl_watch()');
	return;
}

sub run_seed
{
	my ($seed) = @_;
	my $database = "seed_$seed";
	my @single = grep { !/^!/ } @lines;
	my (@faults, @queue);
	my ($changed, $unchanged) = (0, 0);

	srand $seed;
	create_database($database);
	my $dump = schema_of($database);
	my $versions = $node->safe_psql($database, 'SELECT count(*) FROM etlantic.history');

	for my $step (1 .. $STEPS)
	{
		@queue = shuffle @lines if !@queue;
		my @chosen = shift @queue;

		# Some transactions have several statements, which may undo each other.
		push @chosen, map { $single[ rand @single ] } 1 .. 3 if $chosen[0] !~ /^!/ && rand() < 0.2;
		my ($ran, $versions_now, @found) = run_step($database, @chosen);
		my $dump_now = $ran ne '' ? schema_of($database) : $dump;

		if ($dump_now eq $dump)
		{
			$unchanged++;
			push @found, 'a version, but the same dump' if $versions_now != $versions;
		}
		elsif ($versions_now > $versions) { $changed++ }
		elsif (words_of($dump_now) ne words_of($dump)) { push @found, 'another dump, but no version' }
		note "$step: $ran";
		push @faults, map { "step $step, $ran: $_" } @found;
		($dump, $versions) = ($dump_now, $versions_now);
	}
	is(join("\n", @faults), '', "seed $seed: versions follow the dump");
	ok($changed > $STEPS / 3 && $unchanged > 0, "seed $seed: $changed steps changed it, and $unchanged did not");
	return $database;
}

sub check_restore
{
	my ($database) = @_;
	my $file = $node->basedir . "/$database.sql";

	$node->safe_psql('postgres', "CREATE DATABASE restored_$database");
	system_or_bail('pg_dump', '--file', $file, '-d', $node->connstr($database));
	my (undef, undef, $errors) = $node->psql("restored_$database", "\\i $file", on_error_stop => 0);

	# The server lets DDL reach states that pg_dump cannot make again.
	local $TODO = 'the restored schema is not the dumped one'
	  if words_of(schema_of($database)) ne words_of(schema_of("restored_$database"));
	local $ENV{PGOPTIONS} = '-c search_path=etl';

	# A restore really does put a table's inherited columns first.
	my @drift = grep { !/field_reordered/ } split /\n/, problems($node, "restored_$database");
	is(join("\n", @drift), '', "$database: a restore shows no drift")
	  or diag $errors,
	  $node->safe_psql("restored_$database", 'SELECT subject, before, after FROM etl_schema_monitor()');
	return;
}

$node->safe_psql('postgres', q{CREATE ROLE ann; CREATE ROLE bob; CREATE TABLESPACE elsewhere LOCATION ''});
check_restore(run_seed($_)) for split ' ', $ENV{ETLANTIC_SEEDS} // '1';

done_testing();
