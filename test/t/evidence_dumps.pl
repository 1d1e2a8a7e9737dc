# Dumps and restores, into a second server whose OIDs are all different.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Evidence qw(fill_evidence);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

my $source = start_node('source');
my $target = start_node('target');
my $folder = $source->basedir;
my $db = watched_database(
	$source, 'shop', q{
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE DOMAIN code AS varchar(5) CHECK (VALUE IN ('a', 'b'));
	CREATE TABLE t (gone int, id serial PRIMARY KEY, m mood DEFAULT 'sad', c code, name varchar(9),
		at timestamptz DEFAULT '2027-01-01 00:00+02', CHECK (id BETWEEN 1 AND 9 AND name IN ('x', 'y')));
	CREATE TABLE "Odd = name" (id int REFERENCES t, twice int GENERATED ALWAYS AS (id * 2) STORED);
	CREATE VIEW v AS SELECT id, m FROM t WHERE name IN ('x', 'y');
	CREATE VIEW w AS WITH few AS (SELECT id, name FROM t WHERE id BETWEEN 1 AND 5 AND m = 'sad')
		SELECT name NOT IN ('x', 'z') AS rare, count(*) FROM few JOIN v USING (id)
		WHERE EXISTS (SELECT FROM t WHERE t.name IN ('y', 'z')) GROUP BY 1;
	CREATE MATERIALIZED VIEW mv AS SELECT id FROM t});

fill_evidence($source, $db, $_) for 'alice', 'bob';
$source->safe_psql(
	$db, q{
	SELECT etl_watch(profile => 'development'), etl_key_rotate();
	SET client_min_messages = error;
	ALTER TABLE t DROP gone;
	ALTER ROLE alice RENAME TO "Alice, ""née"" = x";
	DROP OWNED BY bob CASCADE; DROP ROLE bob; CREATE ROLE bob LOGIN;
	CREATE ROLE backup LOGIN BYPASSRLS IN ROLE pg_read_all_data;
	CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
	-- Only in this cluster can the monitor tell a role's new name from another role.
	SELECT etl_schema_monitor();
	BEGIN; ALTER TABLE t ADD late int; PREPARE TRANSACTION 'late'; COMMIT PREPARED 'late'});
$target->safe_psql('postgres',
	'CREATE ROLE bob; CREATE ROLE backup; CREATE ROLE reader; CREATE ROLE "Alice, ""née"" = x"');

my $seal = $source->safe_psql($db, 'SELECT etl_history_seal()');
my $history = q{SELECT * FROM etlantic.history ORDER BY id;
	SELECT to_jsonb(a) - 'last_occurred_at' FROM etlantic.audit a ORDER BY id;
	SELECT * FROM etlantic.changes ORDER BY 1, 2, 5, 6; SELECT * FROM etlantic.grants ORDER BY 1, 2, 3};
my $seen = 'SELECT count(*) FROM etlantic.history';

sub quietly
{
	my ($name, @command) = @_;
	my (undef, $errors) = run_command(\@command);

	return is($errors, '', $name);
}

sub dump_to
{
	my ($file, @options) = @_;

	return quietly("pg_dump @options", 'pg_dump', '-f', "$folder/$file", @options, $source->connstr($db));
}

sub load
{
	my ($database, $file) = @_;

	$target->safe_psql('postgres', "CREATE DATABASE $database");
	return quietly("restore of $file", 'psql', '-Xq', '-f', "$folder/$file", $target->connstr($database));
}

sub restore
{
	my ($database, @options) = @_;

	return quietly("pg_restore @options", 'pg_restore', '-d', $target->connstr($database), @options,
		"$folder/directory");
}

sub same_history
{
	my ($copy) = @_;

	return is_deeply(
		[ split /\n/, $target->safe_psql($copy, $history) ],
		[ split /\n/, $source->safe_psql($db, $history) ],
		"$copy: same history, and no false drift");
}

sub check_copy
{
	my ($copy) = @_;

	$target->safe_psql($copy, 'SELECT etl_schema_monitor()');
	same_history($copy);
	is(problems($target, $copy), '', "$copy: it verifies");
	is($target->safe_psql($copy, "SELECT * FROM etl_history_verify('$seal')"), '', "$copy: the seal holds");
	is($target->safe_psql($copy, 'SELECT item FROM etl_status() WHERE NOT ok'), '', "$copy: all is ok");
	is( $target->safe_psql(
			$copy, q{SET client_min_messages = error; ALTER TABLE t RENAME c TO d;
					 ALTER TABLE "Odd = name" RENAME TO odd;
					 SELECT kind FROM etlantic.changes WHERE subject LIKE 'public.%' AND impact = 'breaking'
					 ORDER BY observed_at;
					 ALTER TABLE odd RENAME TO "Odd = name"}),
		"field_removed\nfield_renamed\nsubject_renamed", "$copy: a rename is still a rename");
	return;
}

# These two dumps hold a prepared transaction's version that is not chained yet.
dump_to('plain.sql');
dump_to('directory', '-Fd', '-j2');
$source->safe_psql($db, 'SELECT etl_schema_monitor()');

load('plain', 'plain.sql');
is($target->safe_psql('plain', qq{SET ROLE "Alice, ""née"" = x"; $seen}),
	$source->safe_psql($db, qq{SET ROLE "Alice, ""née"" = x"; $seen}), 'a renamed role keeps its rights');
is($target->safe_psql('plain', "SET ROLE bob; $seen; SELECT etlantic.holds('read', 'bob.x')"),
	"0\nf", "a new role does not get a dropped one's");
check_copy('plain');

# Alice has another name and OID here, and only her other rows can tell who she is.
for my $case (
	[ 'reader', 'version = 2', 'one of her versions' ],
	[ 'reader', q{id = (SELECT min(id) FROM etlantic.version_log WHERE owner::text ~ ':alice=')}, 'the first' ],
	[ 'postgres', 'true', 'all of them' ])
{
	my ($role, $rows, $name) = @$case;

	is( $target->safe_psql(
			'plain', qq{BEGIN; SET session_replication_role = replica;
			UPDATE etlantic.version_log SET owner = regexp_replace(owner::text, ':alice=.*', ':alice=$role')::etlantic.role
			WHERE $rows;
			SELECT DISTINCT code FROM etl_history_verify(); ROLLBACK}),
		'bad_role', "after a restore, verification notices who was given $name");
}
$target->safe_psql('plain', "ALTER EVENT TRIGGER etlantic_start $_") for 'DISABLE', 'ENABLE ALWAYS';
is($target->safe_psql('plain', 'SELECT item FROM etl_status() WHERE NOT ok'),
	'capture', 'a gap in capture still shows');

$target->safe_psql('postgres', 'CREATE DATABASE parallel');
restore('parallel', '-j3');
check_copy('parallel');
restore('parallel', '--clean');
check_copy('parallel');

# The library is loaded by then, and sees every table made.
restore('parallel', '--clean', '--single-transaction');
check_copy('parallel');

# Copies without the history
dump_to('bare.sql', '--schema-only');
load('bare', 'bare.sql');
is(error_of($target, 'bare', 'DROP TABLE t CASCADE') =~ s/.*(NOTICE|DETAIL|drop cascades).*\n?//gr,
	'', 'bare: DDL is undisturbed');
is($target->safe_psql('bare', "$seen; SELECT ok FROM etl_status() WHERE item = 'capture'"), "0\nf", 'bare: it is inert');
like(error_of($target, 'bare', 'SELECT etl_watch(); CREATE TABLE t ()'),
	qr/WARNING.*lacks the policy.*"development"/s, 'bare: starting anew says what was lost');
is($target->safe_psql('bare', q{SELECT mode FROM etlantic.history WHERE subject = 'public.t'}),
	'ddl', 'bare: until etl_watch()');

# Copies without the key
my ($key) = $source->safe_psql($db, 'SELECT secret FROM etlantic.signing_keys LIMIT 1') =~ /([0-9a-f]{64})/;
like(slurp_file("$folder/plain.sql"), qr/$key/, "a superuser's dump has the key");
dump_to('keyless.sql', '-U', 'backup');
unlike(slurp_file("$folder/keyless.sql"), qr/$key/, "another role's has not");
dump_to('unlisted.sql', '--exclude-table-data=etlantic.backup_keys');
for my $copy ('keyless', 'unlisted')
{
	load($copy, "$copy.sql");
	same_history($copy);
	like(error_of($target, $copy, 'CREATE TABLE fresh ()'), qr/WARNING.*no key.*etl_watch/s,
		"$copy: DDL passes, and says what to do");
	$target->safe_psql($copy, 'SELECT etl_watch()');
	is( $target->safe_psql(
			$copy, q{SELECT DISTINCT code FROM etl_history_verify();
					 SELECT count(*) FROM etl_history_verify() WHERE subject = 'public.fresh';
					 SELECT version FROM etlantic.subjects WHERE subject = 'public.fresh'}),
		"unverifiable\n0\n1", "$copy: old rows are unverifiable, and new ones verify");
}

done_testing();
