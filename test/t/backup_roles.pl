# A backup job that needs no superuser keeps working once its database is watched. Its copy enforces
# the same policy, and has all that the role may read and nothing more.
use strict;
use warnings;

use EtlanticTest qw(start_node error_of);
use Evidence qw(fill_evidence);
use IPC::Run;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node();
my $folder = $node->basedir;

sub sql { my ($database, $text) = @_; return $node->safe_psql($database, "SET client_min_messages = error; $text") }

# Passes if the program succeeds without a word.
sub quietly
{
	my ($name, @command) = @_;
	my $succeeded = IPC::Run::run(\@command, '>', \my $output, '2>', \my $errors);

	return is(($succeeded ? '' : 'failed: ') . $errors, '', $name);
}

sub dump_as
{
	my ($role, $file, @options) = @_;

	return quietly("$role: pg_dump @options",
		'pg_dump', '-U', $role, '-f', "$folder/$file", @options, $node->connstr('shop'));
}

# Makes a database of that name from a role's dump.
sub copy_as
{
	my ($role, $copy, @options) = @_;
	my @restore = (grep { /^-F/ } @options) ? qw(pg_restore -j2) : qw(psql -Xq -1 -v ON_ERROR_STOP=1 -f);

	dump_as($role, $copy, @options);
	sql('postgres', "CREATE DATABASE $copy OWNER app");
	return quietly("$copy: it restores", @restore, "$folder/$copy", '-d', $node->connstr($copy));
}

# A hash of each of our tables but the keys'. The catalogs list them, so later ones are covered.
# A marker with an OID means nothing in a copy, and is not restored.
sub contents
{
	my ($database) = @_;

	return [
		split /\n/,
		sql($database, q{
			SELECT format('SELECT %L, count(*), md5(string_agg(r::text, %L ORDER BY r::text)) FROM etlantic.%1$I r %3$s',
						  tablename, '', CASE tablename WHEN 'markers' THEN 'WHERE object IS NULL' END)
			FROM pg_tables WHERE schemaname = 'etlantic' AND tablename !~ '_keys$' ORDER BY 1 \gexec})
	];
}

sub given_to
{
	my ($role) = @_;

	return sql('shop', "SET ROLE $role; SET bytea_output = escape; SELECT etlantic.backup(false), etlantic.backup(true)");
}

sql('postgres', q{
	CREATE ROLE app LOGIN; CREATE ROLE reviewer LOGIN; CREATE ROLE stranger LOGIN; CREATE ROLE reporter LOGIN;
	CREATE ROLE backup LOGIN IN ROLE pg_read_all_data; CREATE ROLE assistant LOGIN IN ROLE pg_read_all_data;
	CREATE DATABASE shop OWNER app});
sql('shop', 'CREATE EXTENSION etlantic; SELECT etl_watch()');
fill_evidence($node, 'shop', 'alice');
sql('shop', q{
	SELECT etl_watch(profile => 'development'), etl_origin_create('shop');
	CREATE TABLE c (id int, ssn text, "Tab	and \ ""quote""" text DEFAULT E'line\nbreak {NULL}');
	CREATE TABLE own (id int); CREATE TABLE handed (id int);
	ALTER TABLE c OWNER TO app; ALTER TABLE own OWNER TO reporter; ALTER TABLE handed OWNER TO reporter;
	ALTER TABLE own ADD a int; ALTER TABLE handed ADD a int;
	ALTER TABLE handed OWNER TO app; ALTER TABLE handed DROP a;
	GRANT USAGE ON SCHEMA alice TO app, reporter;
	GRANT SELECT ON ALL TABLES IN SCHEMA public, alice TO app, reporter;
	SELECT etl_schema_acknowledge('handed'), etl_grant('reviewer', 'review'), etl_grant('assistant', 'redacted'),
		etl_grant('stranger', 'review', 'x.*'), etl_revoke('stranger', 'review'), etl_classify('*', 'alice_total'),
		etl_policy_set('production', etl_policy('production') || '{"separate_approver": true}');
	SELECT etl_watch(profile => 'production', environment => 'live');
	BEGIN; ALTER TABLE own ADD late int; PREPARE TRANSACTION 'late'; COMMIT PREPARED 'late'});

my $configuration = q{SELECT etl_policy(); SELECT * FROM etlantic.grants ORDER BY 1, 2, 3;
	TABLE etlantic.classifications; SELECT detail FROM etl_status() WHERE item IN ('policy', 'environment')};
my @secrets = split /\n/,
  sql('shop', 'SELECT secret FROM etlantic.signing_keys UNION ALL SELECT secret FROM etlantic.origin_keys');
my $secret = join '|', map { /([0-9a-f]{64})/ } @secrets;
my $whole = contents('shop');

sub check_enforced
{
	my ($copy) = @_;
	my $drop = 'ALTER TABLE c DROP ssn';

	is(sql($copy, $configuration), sql('shop', $configuration), "$copy: same policy, settings and grants");
	is(sql($copy, q{SELECT ok FROM etl_status() WHERE item = 'key'}), 'f', "$copy: the status misses the key");
	like(error_of($node, $copy, $drop, 'app'), qr/ERROR.*no key/s, "$copy: nothing slips meanwhile");
	is(sql($copy, q{BEGIN READ ONLY; SELECT subject, kind, path FROM etl_schema_monitor()
				   WHERE subject IN (SELECT subject FROM etlantic.history)}),
		'public.own|field_added|late', "$copy: the monitor finds only what waited to be recorded");

	sql($copy, 'SELECT etl_watch()');
	is(sql($copy, 'SELECT * FROM etl_schema_monitor(); SELECT item FROM etl_status() WHERE NOT ok'),
		'', "$copy: etl_watch() mends it");
	is(sql($copy, q{SELECT * FROM etlantic.drift WHERE subject LIKE 'public.%'}), '', "$copy: no false drift");
	is(sql($copy, 'SELECT DISTINCT code FROM etl_history_verify()'),
		'unverifiable', "$copy: old rows are called unverifiable, and none forged");

	my ($approval) = error_of($node, $copy, $drop, 'app') =~ /(SELECT etl_schema_approve[(].*?[)]);/;
	is(error_of($node, $copy, $approval // 'not refused', 'reviewer'), '', "$copy: the reviewer can approve");
	unlike(error_of($node, $copy, $drop, 'app'), qr/ERROR/, "$copy: and then it commits");
	return;
}

for my $job (
	[qw(app plain)], [qw(backup custom -Fc)], [qw(app parallel -Fd -j2)],
	[qw(backup inserts --inserts)], [qw(app named --column-inserts --rows-per-insert=7)],
	[qw(backup secured --enable-row-security)])
{
	copy_as(@$job);
	is_deeply(contents($job->[1]), $whole, "$job->[1]: every table is whole");
}
check_enforced($_) for qw(plain custom);
unlike(slurp_file("$folder/$_"), qr/$secret/, "$_: it has no key") for qw(plain inserts);
is(sql('shop', 'SET ROLE backup; SELECT count(*) FROM etlantic.version_log'), 0, 'the tables keep their row security');

# A role that can read every table, but has no right to the history
copy_as('reporter', 'partial');
is(sql('partial', 'SELECT subject, version FROM etlantic.history ORDER BY 1, 2'),
	sql('shop', q{SET ROLE reporter; SELECT subject, version FROM etlantic.history
				  WHERE subject <> 'public.handed' ORDER BY 1, 2}),
	'another role gets what it sees, but for a subject whose latest version it does not');
unlike(given_to('reporter'), qr/alice_(?:old|board|run)|alice knows|$secret/, "and nothing of another's history");
check_enforced('partial');

# A key from anything but etl_watch() would leave some subjects without a history to judge by.
copy_as('reporter', 'unbased', '--inserts');
like(error_of($node, 'unbased', "SELECT $_"), qr/no key/, "$_ makes no key")
  for q{etl_grant('stranger', 'read')}, 'etl_key_rotate()';
error_of($node, 'unbased', 'SELECT etl_schema_monitor()');
like(error_of($node, 'unbased', $_, 'app'), qr/ERROR/, "so $_ does not slip")
  for 'ALTER TABLE c DROP ssn', 'DROP TABLE c', 'ALTER TABLE c RENAME TO d';
is(error_of($node, 'unbased', 'SELECT etl_unwatch(); DROP TABLE c'), '', 'a superuser can stop capture there');

is(given_to($_), '', "$_ gets nothing") for qw(stranger assistant);
dump_as('assistant', 'masked');
dump_as('alice', 'own_schema', qw(-t alice.* -t etlantic.*));
like(slurp_file("$folder/own_schema"), qr/^version_log\t/m, 'a dump of some tables has its own history');
unlike(slurp_file("$folder/own_schema"), qr/^(?:grant|policy|setting)_log\t|public[.]c\b/m, 'and no more');

# A job that leaves out the data of our schema still saves the policy.
my $rules = 'TABLE etlantic.grant_log; SELECT profile, revision FROM etlantic.policies';
for my $role (qw(postgres app))
{
	copy_as($role, "lean_$role", '--exclude-table-data=etlantic.*');
	is(sql("lean_$role", 'SELECT count(*) FROM etlantic.history'), 0, "a lean dump by $role has no history");
	is(sql("lean_$role", $rules), sql('shop', $rules), '... but the grants and policies');
	sql("lean_$role", 'SELECT etl_watch()');
	like(error_of($node, "lean_$role", 'ALTER TABLE c DROP ssn', 'app'), qr/ERROR: .*refuses/, '... which are in force');
}

# Superusers
dump_as('postgres', 'keyless', '--exclude-table-data=etlantic.backup_keys');
unlike(slurp_file("$folder/keyless"), qr/$secret/, 'a superuser can leave the keys out');
dump_as('postgres', 'schema', '--schema-only');
dump_as('postgres', 'data', qw(--data-only --disable-triggers));
sql('postgres', 'CREATE DATABASE halves');
quietly("restore of $_", qw(psql -Xq -f), "$folder/$_", $node->connstr('halves')) for qw(schema data);
my $seal = sql('shop', 'SELECT etl_history_seal()');
is(sql('halves', "SELECT * FROM etl_history_verify('$seal')"), '', 'schema and data restore apart, and the seal holds');

# Only a superuser restores, and only into our tables.
my $insert = 'INSERT INTO etlantic.backup_rows VALUES';
my $row = q{('former_partitions', '{subject}', '{public.x}')};
sql('shop', 'CREATE ROLE writer LOGIN IN ROLE pg_write_all_data, pg_read_all_data');
like(error_of($node, 'shop', "$insert $row", $_), qr/permission denied|append-only/, "$_ cannot restore a row")
  for qw(app writer);
like(error_of($node, 'shop', "$insert $_->[0]"), $_->[1], "$_->[0] is refused")
  for [ q{('pg_authid', '{}', '{}')}, qr/etlantic lacks/ ], [ q{('backup_rows', '{}', '{}')}, qr/etlantic lacks/ ],
  [ q{('history', '{}', '{}')}, qr/etlantic lacks/ ], [ q{('shapes', '{ctid}', '{x}')}, qr/column "ctid"/ ],
  [ q{('shapes', '{digest}', '{}')}, qr/each value/ ], [ q{('shapes', '{NULL}', '{x}')}, qr/each value/ ],
  [ q{('shapes', '{digest}', '{x}')}, qr/column "content"/ ], [ q{('shapes', NULL, '{}')}, qr/needs a table/ ];
like(error_of($node, 'shop', "BEGIN; ALTER TABLE etlantic.backup_rows DISABLE TRIGGER restore; $insert $row"),
	qr/restore_needs_triggers/, 'no row stays where anyone could read it');
is( sql('shop', qq{BEGIN; ALTER TABLE etlantic.former_partitions ADD later text DEFAULT 'its default'; $insert $row;
		SELECT later FROM etlantic.former_partitions WHERE subject = 'public.x'; ROLLBACK}),
	'its default', 'a column that the dump lacks gets its default');
is(error_of($node, 'shop', 'SELECT etlantic.backup(false) LIMIT 1', $_), '', "$_ can stop early") for qw(app reporter);

# A long history needs neither memory nor a temporary file.
sql('shop', q{
	INSERT INTO etlantic.former_partitions SELECT 'public.own' FROM generate_series(1, 40000);
	GRANT SELECT ON pg_backend_memory_contexts TO app, reporter;
	GRANT EXECUTE ON FUNCTION pg_get_backend_memory_contexts TO app, reporter});
my $dumped = sql('shop', q{SELECT extcondition[array_position(extconfig, 'etlantic.backup_rows'::regclass::oid)]
	FROM pg_extension WHERE extname = 'etlantic'});
my $used = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
for my $role (qw(app reporter))
{
	my ($early, $late) = split /\n/, sql('shop', qq{SET temp_file_limit = 0; SET work_mem = 64; SET ROLE $role; BEGIN;
		DECLARE dump NO SCROLL CURSOR FOR
			SELECT * FROM (SELECT * FROM etlantic.backup_rows $dumped) r WHERE table_name = 'former_partitions';
		MOVE 100 IN dump; $used; MOVE 39000 IN dump; $used; COMMIT});

	cmp_ok($late - $early, '<', 200_000, "$role: memory does not grow with the rows");
}

# The first sample fills caches of its own.
my (undef, $early, $late) = split /\n/, sql('shop', qq{
	CREATE TEMP TABLE samples (bytes numeric);
	CREATE FUNCTION pg_temp.sample() RETURNS bool LANGUAGE sql AS 'INSERT INTO samples $used RETURNING true';
	INSERT INTO etlantic.backup_rows SELECT 'former_partitions', '{subject}', '{public.own}'
	FROM (SELECT generate_series(1, 40000) AS n) numbers
	WHERE CASE WHEN n IN (1, 100, 40000) THEN pg_temp.sample() ELSE true END;
	SELECT bytes FROM samples});
cmp_ok($late - $early, '<', 200_000, 'nor does it in a restore');

# A publisher has a table of that name, and so can send whatever it likes.
my $publisher = start_node('publisher');
my $connection = $publisher->connstr('postgres') =~ s/'//gr;
$publisher->safe_psql('postgres', qq{CREATE SCHEMA etlantic CREATE TABLE backup_rows (table_name text, columns text[], texts text[]);
	CREATE PUBLICATION everything FOR ALL TABLES; $insert $row});
sql('shop', "CREATE SUBSCRIPTION everything CONNECTION '$connection' PUBLICATION everything");
$node->wait_for_subscription_sync($publisher, 'everything', 'shop');
$publisher->safe_psql('postgres', "$insert $row");
$publisher->wait_for_catchup('everything');
is(sql('shop', q{TABLE etlantic.backup_rows; SELECT * FROM etlantic.former_partitions WHERE subject = 'public.x' LIMIT 1}),
	'', 'a subscription restores nothing, and does not stall');

done_testing();
