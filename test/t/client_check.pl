# check --migration and check -- COMMAND in a scratch copy of the database.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file check_sarif @FORMATS);
use File::Basename qw(dirname);
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node(<<'SQL');
CREATE ROLE app LOGIN; CREATE ROLE reviewer LOGIN;
GRANT USAGE ON SCHEMA "Ext" TO PUBLIC; GRANT CREATE ON SCHEMA public TO app;
CREATE TABLE orders (id serial PRIMARY KEY, total numeric(10,2), note text);
CREATE VIEW notes AS SELECT note FROM orders;
CREATE TABLE m (a int, b int, c int NOT NULL, PRIMARY KEY (a, b));
CREATE TABLE schema_migrations (id serial, version text);
CREATE TABLE gone (a int, b int);
INSERT INTO orders VALUES (1, 1, 'x'); INSERT INTO schema_migrations (version) VALUES ('1');
ALTER TABLE m OWNER TO app;
CREATE FUNCTION as_owner(query text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN EXECUTE query; END';
CREATE EXTENSION postgres_fdw; CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw;
CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password 'hidden')
SQL
sql(q{DROP TABLE gone; SELECT etl_watch(profile => 'production'), etl_grant('reviewer', 'review')});

sub migration { my ($text) = @_; return (qw(schema check --migration), write_file('m.sql', $text)) }

sub status { my @arguments = @_; return (etlantic(@arguments))[0] }

sub lines
{
	my ($result) = @_;

	return join ', ', sort map { "$_->{line} $_->{kind}" } @{ $result->{changes} };
}

# Gives the errors of running SQL for real.
sub deploy { my ($text) = @_; return join '', ($node->psql('postgres', $text))[2] =~ /ERROR:.*/g }

my $state = q{SELECT (SELECT count(*) FROM pg_attribute), (SELECT last_value FROM orders_id_seq),
	(SELECT count(*) FROM etlantic.audit), (SELECT count(*) FROM etlantic.refusals),
	(SELECT count(*) FROM pg_roles), (SELECT count(*) FROM pg_database)};
my $before = sql($state);

my $release = <<'SQL';
BEGIN;
SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
ALTER TABLE orders ALTER total TYPE numeric(8,2);
ALTER TABLE orders ADD extra int;
COMMIT;
DO $$ BEGIN PERFORM setval('orders_id_seq', 99); END $$;
ALTER TABLE m RENAME c TO d;
SQL
my $result = etlantic_json(migration($release));
is(lines($result), '3 type_narrowed, 4 field_added, 7 field_renamed', 'each change has its line');
my @requests = map { $_->{request} } grep { $_->{refused} } @{ $result->{transactions} };
is(scalar @requests, 2, 'each transaction is judged by itself');
for my $format (@FORMATS)
{
	my ($status, $out) = etlantic(migration($release), '--format', $format, '--fail-on=never');
	like("$status $out", qr/^1 .*$requests[0].*$requests[1]/s, "$format: status 1, and both requests");
}
like((etlantic(migration($release)))[1], qr/half applied/, 'the danger of a late refusal is named');
my %apart_from_steps = (%$result, steps => undef);
is_deeply({ %{ etlantic_json(migration("\xef\xbb\xbf" . $release =~ s/\n/\r\n/gr)) }, steps => undef },
	\%apart_from_steps, 'a byte order mark and CRLF change nothing');
is_deeply(
	{ %{ etlantic_json(migration($release), '--scratch', $node->connstr('postgres')) }, steps => undef, release => undef },
	{ %apart_from_steps, release => undef }, 'nor does --scratch, but for the owners in the release');

my $index = <<'SQL';
CREATE UNIQUE INDEX CONCURRENTLY m_c ON m (c);
ALTER TABLE m ADD CONSTRAINT m_c UNIQUE USING INDEX m_c;
VACUUM m;
SQL
is(status(migration($index)), 0, 'what cannot run in a transaction is tried');
is(status(migration($index), '--single-transaction'), 2, 'unless the deploy would use one');

my @files = (write_file('1.sql', 'CREATE TABLE fresh (a int)'), write_file('2.sql', "\nDROP TABLE m"));
is(join(' ', map { "$_->{file}:$_->{line}" } @{ etlantic_json('check', '--migration', @files)->{changes} }),
	"$files[0]:1 $files[1]:2", 'several files run in their order');

for my $markers ([ '-- migrate:up', '-- migrate:down' ], [ '-- +goose Up', '-- +goose Down' ],
	[ '-- Up Migration', '-- Down Migration' ], [ '-- +migrate Up', '-- +migrate Down' ])
{
	my $text = "$markers->[0]\r\nALTER TABLE m ADD x int;\nALTER TABLE m RENAME c TO d\n"
	  . "$markers->[1]\nALTER TABLE m RENAME d TO c;";

	for my $place ([], ['--in-place'])
	{
		$result = etlantic_json(migration($text), @$place);
		is(lines($result) . ' in ' . @{ $result->{transactions} },
			'2 field_added, 3 field_renamed in 1', "only the part under $markers->[0] runs @$place");
	}
}

my $needs = q{DO $$ BEGIN ASSERT (%s); END $$};
for my $case (
	[ 0, "-- migrate:up transaction:false\n$index" ],
	[ 0, "-- +goose NO TRANSACTION\n-- +goose Up\n$index" ],
	[ 2, "-- +migrate Up\n$index", qr/m\.sql:2: .*inside a transaction block/ ],
	[ 1, "-- migrate:up\rDROP TABLE m;\r-- migrate:down\rCREATE TABLE m ();" ],
	[ 1, "-- Down migration\nDROP TABLE m" ],
	[ 1, 'CREATE TABLE gone (a int)' ],
	[ 0, 'BEGIN; DROP TABLE m; ROLLBACK' ],
	[ 2, 'BEGIN; DROP TABLE m', qr/ends inside a transaction/ ],
	[ 0, 'CREATE ROLE web; CREATE TABLE t (); ALTER TABLE t OWNER TO web' ],
	[ 2, 'GRANT SELECT ON m TO nobody_here', qr/role "nobody_here" does not exist/ ],
	[ 0, sprintf $needs, q{SELECT count(*) = 1 AND nextval('schema_migrations_id_seq') = 2 FROM schema_migrations} ],
	[ 0, sprintf $needs, 'SELECT count(*) = 0 FROM orders' ],
	[ 0, sprintf $needs, q{SELECT bytes > 0 FROM etlantic.copied_tables WHERE relation = 'orders'::regclass} ],
	[ 0, sprintf $needs, 'SELECT count(*) = 0 FROM pg_user_mappings' ],
	[ 2, 'ALTER TABLE orders ADD must int NOT NULL', qr/m\.sql:1: column "must" .* would contain null values/ ],
	[ 0, 'ALTER TABLE m ADD must int NOT NULL; ALTER TABLE orders ADD must int NOT NULL DEFAULT 1' ],
	[ 0, 'DELETE FROM orders; ALTER TABLE orders ADD must int NOT NULL' ],
	[ 0, 'TRUNCATE orders; ALTER TABLE orders ADD must int NOT NULL' ],
	[ 2, "SELECT 1;\n\\i other.sql", qr/m\.sql:2: psql's command \\i is not run/ ],
	[ 2, "SELECT 1 \\g |true", qr/is not run/ ],
	[ 2, q{SELECT as_owner('COPY (SELECT) TO PROGRAM ''true''')}, qr/42501/ ],
	[ 2, 'ALTER EVENT TRIGGER etlantic_start DISABLE', qr/42501/ ])
{
	my ($expected, $text, $message) = @$case;
	my ($status, undef, $err) = etlantic(migration($text));

	$message //= '';
	like("$status $err", qr/^$expected .*$message/s, "status of: $text" =~ s/[\r\n]/ /gr);
}
is(status(migration(sprintf $needs, 'SELECT count(*) = 1 FROM orders'), qw(--with-data orders --with-data m)),
	0, '--with-data brings rows');
is(status(migration(''), '--with-data=nothing.*'), 2, 'and must match');

for my $case (
	[ 1, 'UPDATE orders SET note = NULL' ], [ 1, 'INSERT INTO m SELECT id, id, id FROM orders' ],
	[ 0, 'UPDATE orders SET note = NULL WHERE id = 1' ], [ 0, 'UPDATE m SET b = 1' ],
	[ 0, q{DELETE FROM schema_migrations WHERE version = '2'} ])
{
	$result = etlantic_json(migration("BEGIN; ALTER TABLE m ADD x int; $case->[1]; COMMIT"));
	is(scalar(grep { $_->{hazard} eq 'work_under_lock' } @{ $result->{hazards} }),
		$case->[0], "the rows that the original has decide on the work of: $case->[1]");
}

my @psql = qw(schema check -- psql -Xq -v ON_ERROR_STOP=1);
my ($status, $out, $err) = etlantic('--format=json', @psql, '-f', write_file('m.sql', $release), '-c', 'SELECT 1');
is($status, 1, 'a command is checked') or diag $err;
is_deeply([ map { $_->{request} } @{ decode_json($out)->{transactions} } ], \@requests, 'with the same requests');
is(status(qw(check -- sh -c), 'url=$DATABASE_URL; unset PGHOST PGPORT PGPASSWORD; psql -Xqc "SELECT" "$url"'),
	0, 'DATABASE_URL leads to the copy');
like((etlantic(qw(check -- env -u PGPASSWORD psql -Xwc SELECT)))[2], qr/no password supplied/, 'TCP needs the password');
like((etlantic(qw(check -- true)))[2], qr/never connected to the copy/, 'a command must connect');
is(status('--scratch', $node->connstr('postgres'), @psql, '-c', 'DROP TABLE m'), 1, 'a command runs on --scratch too');
is(status(qw(check -- false)), 2, 'and succeed');
like((etlantic(@psql, '-c', 'ALTER EVENT TRIGGER etlantic_start DISABLE'))[2], qr/switched capture off/, 'and be seen');
my @strays = ('CREATE TABLE leak ()', 'TRUNCATE orders', 'DELETE FROM orders', 'CREATE ROLE leak', 'CREATE DATABASE leak');
($status, undef, $err) = etlantic(qw(schema check -- psql -X), $node->connstr('postgres'), map { ('-c', $_) } @strays);
like("$status $err", qr/^2 (?:.*in a read-only transaction){5}.*never connected/s, 'a command that strays can write nothing');
($status, undef, $err) = etlantic(@psql, $node->connstr('postgres'), '-c', 'BEGIN READ WRITE; CREATE TABLE leak ()');
like("$status $err", qr/^2 .*is not the copy/s, 'and if it insists, the real database refuses its DDL');
is(status(@psql, '-c', 'DISCARD ALL', '-c', 'TRUNCATE orders'), 0, 'in the copy it can write');
etlantic('--format=sarif', @psql, '-c', 'DROP TABLE m');
is(sql($state), $before, 'no check left a trace');
$node->append_conf('postgresql.conf', 'shared_preload_libraries = etlantic');
$node->restart;
is(status('--scratch', $node->connstr('postgres'), @psql, '-c', 'TRUNCATE orders'), 0, 'a command can write on a server that preloads the library');

like(deploy(q{SET ROLE app; SET etlantic_copy.id = 'x'; DROP TABLE m}), qr/refuses/,
	'an ordinary role cannot make a database a copy');

my $project = dirname($files[0]) . '/alembic';
mkdir $_ or die "$_: $!" for $project, "$project/versions";
write_file('alembic/env.py', <<'PYTHON');
import os, sqlalchemy
from alembic import context
with sqlalchemy.create_engine(os.environ["DATABASE_URL"]).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
PYTHON
write_file('alembic/versions/one.py',
	"from alembic import op\nrevision, down_revision = 'one', None\ndef upgrade(): op.drop_column('m', 'c')\n");
($status, $out, $err) = etlantic(qw(check -- /usr/bin/python3 -m alembic -c),
	write_file('alembic.ini', "[alembic]\nscript_location = $project\n"), qw(upgrade head));
like("$status $out", qr/^1 .*field_removed/s, 'Alembic is checked') or diag $err;

sql('GRANT pg_read_all_data TO app');
($status, $out) = etlantic(migration('DROP TABLE m'), '-U', 'app');
like("$status $out", qr/^1 .*lacks the right "read"/s, 'a role without rights can check, and is told the limit');
like((etlantic(migration('DROP TABLE orders'), '-U', 'app'))[2], qr/must be owner/, 'it has its own privileges there');

etlantic('approve', $requests[0], '-U', 'reviewer');
is(status(migration($release)), 1, 'one approval of two is not enough');
etlantic('approve', $requests[1]);
is(status(migration($release)), 0, 'both are');
is(deploy($release), '', 'and the deploy passes on them');

my $new_key = <<'SQL';
CREATE UNIQUE INDEX CONCURRENTLY m_new ON m (a, d);
ALTER TABLE m DROP CONSTRAINT m_pkey;
ALTER TABLE m ADD PRIMARY KEY USING INDEX m_new;
SQL
my @gated = grep { $_->{request} } @{ etlantic_json(migration($new_key))->{transactions} };
ok(scalar @gated, 'a migration that is not atomic is gated');
etlantic('approve', $_->{request}) for @gated;
is(deploy($new_key), '', 'and runs to its end once those requests are approved');

my $drop = 'ALTER TABLE orders DROP extra';
etlantic('approve', etlantic_json(migration($drop))->{request});
sql(q{SELECT etl_lineage_load('{"consumers": [{"name": "board",
	"reads": [{"subject": "public.orders", "fields": ["extra"]}]}]}', 'manual', 'bi')});
$result = etlantic_json(migration($drop));
is_deeply($result->{changes}[0]{consumers}, ['board'], 'the copy has the lineage');
ok($result->{refused}, 'and a consumer that is newer than an approval voids it');
my $newer = etlantic_json('approve', $result->{request})->{id};
is(status(migration($drop)), 0, 'an approval that is newer than the consumer counts');
sql("SELECT etl_schema_approval_revoke($newer)");

sql(q{SELECT etl_contract_register('{"type": "record", "name": "m", "fields": [{"name": "a", "type": "int"}]}',
	'avro', subject => 'public.m')});
is(etlantic_json(migration('ALTER TABLE m RENAME a TO z'))->{changes}[0]{verdict},
	'violated', 'the copy has the contracts');

sql(q{SELECT etl_schema_approve_window('app', '*', '1 hour')});
is(status(migration($drop)), 1, "another role's window does not count, even for a superuser");
sql(q{SELECT etl_schema_approve_window('postgres', 'public.orders', '1 hour')});
is(status(migration($drop)), 0, "the role's own does");

sql(q{SELECT etl_policy_set('team', '{"rules": [{"kind": "field_added", "action": "block_step"}]}');
	SELECT etl_watch(profile => 'team')});
ok(etlantic_json(migration('ALTER TABLE m ADD e int'))->{blocked}, 'the copy follows the policy');
like((etlantic(migration(''), '-U', 'app'))[2], qr/may not read the policy/, 'which the role must be able to read');

# The first step of the CI recipe, on a branch that adds two files.
my ($step) = slurp_file('docs/cli.md') =~ /run: \|\n((?: {10}.*\n)+)/;
my $repository = dirname(write_file('added.sql', 'ALTER TABLE m ADD e int'));
IPC::Run::run([ 'bash', '-eo', 'pipefail', '-c', <<"SHELL" ], \undef, '>&', \my $output);
cd '$repository' && git init -q -b main && mkdir migrations
commit() { git add migrations && git -c user.name=a -c user.email=a\@example.com commit -qm "\$1"; }
echo 'not SQL' > migrations/0.sql && commit old && git checkout -qb change
printf 'SELECT 1 -- no semicolon' > 'migrations/1 a.sql' && cp added.sql migrations/2.sql && commit new
BASE=main GITHUB_STEP_SUMMARY=summary
$step
SHELL
is($? >> 8, 1, 'the CI recipe fails a refused migration') or diag $output;
like(slurp_file("$repository/summary"), qr/blocks request/, 'and its summary has the request');

check_sarif();
done_testing();
