# Rules on hazards, the refusal that comes before the work, and etlantic.dry_run.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Test::More;

my $node = start_node('main', 'autovacuum = off', 'allow_in_place_tablespaces = on');

# Both large tables have just over 64 MB.  Each row that counted() converts or checks adds to "rows".
my $db = watched_database($node, 'shop', <<'SQL');
CREATE SEQUENCE rows;
CREATE FUNCTION counted(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN PERFORM nextval('public.rows'); RETURN n; END $$;
CREATE TABLE small (id int PRIMARY KEY, n int, old int, older int);
INSERT INTO small VALUES (1, 1, 1, 1);
CREATE UNLOGGED TABLE big (id int NOT NULL, n int CHECK (n > 0), m int, pad text) WITH (fillfactor = 10);
INSERT INTO big SELECT n, n, n, repeat('x', 500) FROM generate_series(1, 8300) n;
CREATE TABLE parted (id int NOT NULL, n int, m int, pad text) PARTITION BY RANGE (id);
CREATE UNLOGGED TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (4000) WITH (fillfactor = 10);
CREATE UNLOGGED TABLE parted_2 PARTITION OF parted FOR VALUES FROM (4000) TO (9000) WITH (fillfactor = 10);
INSERT INTO parted TABLE big;
CREATE TABLE empty (LIKE big) PARTITION BY RANGE (id);
SELECT nextval('rows');
CREATE TABLESPACE other LOCATION '';
SQL

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }
sub errors { my ($text) = @_; return error_of($node, $db, $text) }
sub request_of { my ($text) = @_; return errors($text) =~ /\(request (\w+)\)/ ? $1 : 'none' }
sub approve { my ($request) = @_; return sql("SELECT etl_schema_approve('$request')") }

sub use_rules
{
	my ($rules) = @_;
	return sql(qq{SELECT etl_policy_set('own', '{"rules": [$rules]}'); SELECT etl_watch(profile => 'own')});
}

sub pending_request
{
	my ($text) = @_;
	return sql("BEGIN; SET LOCAL etlantic.dry_run = on; $text;
	            SELECT DISTINCT request FROM etl_schema_pending() WHERE request IS NOT NULL; ROLLBACK");
}

# Checks that a statement is refused before it reads a row, and gives the request.
sub refused_early
{
	my ($text) = @_;
	my $rows = sql('SELECT last_value FROM rows');
	my $error = errors($text);

	like($error, qr/\A[^\n]*ERROR:  policy .* stopped before its work/s, "refused early: $text");
	is(sql('SELECT last_value FROM rows'), $rows, '... with no row read') if $text =~ /counted/;
	return $error =~ /\(request (\w+)\)/ ? $1 : 'none';
}

subtest 'rules' => sub {
	like(errors(qq{SELECT etl_policy_set('bad', '{"rules": [{$_->[0]}]}')}), $_->[1], "rejected: $_->[0]")
	  for [ '"hazard": "slow", "action": "warn"', qr/table_rewrite/ ],
	  [ '"min_bytes": -1, "action": "warn"', qr/expected an integer/ ],
	  [ '"hazard": "index_build", "impact": "breaking", "action": "warn"', qr/impact/ ],
	  [ '"kind": "hazard", "action": "warn"', qr/by the key "hazard"/ ],
	  [ '"new": true, "action": "warn"', qr/applies to hazards/ ],
	  [ '"min_bytes": 0, "action": "adapt"', qr/no adapter/ ];

	use_rules('{"impact": "breaking", "action": "require_approval"}');
	my $drop = request_of('ALTER TABLE small DROP old');
	use_rules('{"action": "require_approval"}');
	my $index = 'CREATE INDEX brief ON small (n); DROP INDEX brief';
	is(errors("BEGIN; $index; COMMIT"), '', 'a rule without a condition on hazards matches none');

	use_rules('{"hazard": "index_build", "action": "require_approval"}, {"min_bytes": 0, "action": "warn"},
	           {"impact": "breaking", "action": "require_approval"}');
	is(request_of('ALTER TABLE small DROP old'), $drop, 'a request without a gated hazard keeps its id');
	my $commit = "BEGIN; $index; COMMIT";
	like(
		errors($commit),
		qr/\): hazard index_build\n.*The table \(\d+ bytes\) gets an index built, under ShareLock/s,
		'a hazard is refused though the shape is the same');
	my $request = request_of($commit);
	is(pending_request($index), $request, 'a dry run shows its request');
	is(sql("SELECT count(*) FROM etlantic.refusals WHERE request = '$request'"), 2, 'its refusals are stored');
	sql('INSERT INTO small SELECT n, n FROM generate_series(2, 2000) n');
	is(request_of("BEGIN; $index; $index; COMMIT"), $request, 'the id depends on no size');
	is(errors("BEGIN; SAVEPOINT s; $index; ROLLBACK TO s; COMMIT"), '', 'what is rolled back is not judged');
	approve($request);
	like(errors($commit), qr/\A[^\n]*NOTICE:  lock_without_timeout: public.small.*lock_timeout = /s,
		'an approval lets it pass, with advice on what only warns');
	is( sql(q{SELECT kind, after, state FROM etlantic.changes WHERE subject = 'public.small'}),
		'hazard|index_build|accepted',
		'the version has the gated hazard');
	is(request_of($commit), $request, 'the approval is used up');
	is(errors('CREATE INDEX CONCURRENTLY ON small (n); REINDEX TABLE small; VACUUM FULL small'),
		'', 'concurrent builds and maintenance pass');

	use_rules('{"hazard": "lock_without_timeout", "subject": "public.small", "action": "block_step"}');
	my $refers = 'CREATE TABLE child (id int REFERENCES small)';
	like(errors($refers), qr/change to public.small .*hazard lock_without_timeout/, 'a lock alone can be refused');
	is(errors("SET lock_timeout = '5s'; $refers; DROP TABLE child"), '', '... and passes with a timeout');
};

subtest 'a refusal for a hazard comes before the work' => sub {
	use_rules('{"hazard": ["table_rewrite", "validation_scan", "index_build"], "min_bytes": 67108864,
	            "action": "require_approval"}');
	for my $text (
		'ALTER TABLE big ALTER n TYPE bigint USING counted(n)',
		'ALTER TABLE parted ALTER n TYPE bigint USING counted(n)',
		'CREATE INDEX ON big (counted(n))',
		'ALTER TABLE big ADD CHECK (counted(n) > 0)',
		'ALTER TABLE big ADD x float DEFAULT random()',
		'ALTER TABLE big ALTER m SET NOT NULL',
		'ALTER TABLE big ADD PRIMARY KEY (m)',
		'ALTER TABLE big ADD FOREIGN KEY (m) REFERENCES small NOT VALID, ADD UNIQUE (id)',
		'ALTER TABLE big SET LOGGED',
		'ALTER TABLE big SET TABLESPACE other',
		'ALTER TABLE empty ATTACH PARTITION big FOR VALUES FROM (0) TO (9000)',
		'CREATE INDEX ON parted (n)')
	{
		is(refused_early("BEGIN; $text"), pending_request($text), '... under the id of its commit');
	}
	refused_early('ALTER TABLE big ADD FOREIGN KEY (m) REFERENCES small');
	is(errors("BEGIN; $_; ROLLBACK"), '', "not refused: $_")
	  for 'ALTER TABLE big ADD x int NOT NULL DEFAULT 1', 'ALTER TABLE big ALTER pad TYPE varchar',
	  'ALTER TABLE big ADD x int REFERENCES small', 'CREATE INDEX ON parted_1 (n)',
	  'ALTER TABLE big ADD CHECK (m > 0) NOT VALID';

	my $check = 'ALTER TABLE big ADD CHECK (m IS NOT NULL)';
	approve(refused_early($check));
	is(errors($check), '', 'one approval lets it start and commit');
	is(errors('ALTER TABLE big ALTER m SET NOT NULL'), '', 'a proven NOT NULL needs none');
};

subtest 'a refusal for a change comes before the work' => sub {
	use_rules('{"impact": "breaking", "action": "require_approval"}');
	my $retype = 'ALTER TABLE big ALTER m TYPE text';
	my $whole = "BEGIN; $retype; ALTER TABLE small DROP old; COMMIT";
	my $filenode = sql(q{SELECT pg_relation_filenode('big')});
	my $first = refused_early($whole);

	is(refused_early($retype), $first, 'alone or in a block, it has one id');
	is(errors('BEGIN; ALTER TABLE big DROP pad; CREATE INDEX ON big (n); ROLLBACK'),
		'', 'a change that the work is not for is left to the commit');
	my $approval = approve($first);
	my $error = errors($whole);
	unlike($error, qr/before its work/, 'an approval lets it start');
	my ($second) = $error =~ /\(request (\w+)\)/;
	isnt($second // $first, $first, '... and the commit is judged whole');
	sql("SELECT etl_schema_approval_revoke($approval)");

	approve(request_of('ALTER TABLE small DROP older'));
	refused_early($whole);
	is(sql(q{SELECT pg_relation_filenode('big')}), $filenode, 'nothing was rewritten');
	approve($second);
	like(errors($retype), qr/\(request $first\)/, 'the approval of the whole lets no part commit');
	is(errors($whole), '', 'the approval of a request that contains it lets it start');

	$whole = 'ALTER TABLE big ALTER m TYPE int USING m::int; ALTER TABLE small DROP n';
	approve(pending_request($whole));
	is(errors("BEGIN; $whole; COMMIT"), '', 'so does an approval after a dry run');
};

subtest 'dry runs' => sub {
	my $retype = 'ALTER TABLE big ALTER m TYPE text';
	like(errors("BEGIN; $_; $retype; COMMIT"), qr/\A[^\n]*ERROR:  a dry run cannot commit/, "$_ defers, and forbids")
	  for 'SET LOCAL etlantic.dry_run = on', 'SELECT etlantic.forbid_commit()';
	like(errors("BEGIN; SET LOCAL etlantic.dry_run = on; CREATE TABLE a (); $_; COMMIT"), qr/a dry run cannot commit/, "also after $_")
	  for 'RESET ALL', 'SAVEPOINT s; SET etlantic.dry_run = off; RELEASE s', 'SET LOCAL etlantic.dry_run = off; SAVEPOINT s; ROLLBACK TO s';
	is(errors("BEGIN; CREATE TABLE b (); SAVEPOINT s; SET LOCAL etlantic.dry_run = on; $retype; $_ ROLLBACK TO s; DROP TABLE b; COMMIT"),
		'', 'a savepoint can hold one')
	  for '', 'RESET ALL;';
	is(errors('SET etlantic.dry_run = on; BEGIN; SET LOCAL etlantic.dry_run = off; CREATE TABLE c (); COMMIT'),
		'', 'a transaction that starts by switching it off is none');
	is(errors('BEGIN; SET LOCAL etlantic.dry_run = on; CREATE TABLE a (); ROLLBACK; CREATE TABLE a ()'),
		'', 'it ends with the transaction');
};

subtest 'production' => sub {
	sql(q{SELECT etl_watch(profile => 'production')});
	is(errors('BEGIN; ALTER TABLE small ADD x int; UPDATE small SET x = 1; CREATE INDEX ON small (x); COMMIT'),
		'', 'it says nothing of a small table');
	like(
		errors(q{SET lock_timeout = '5s'; CREATE INDEX by_n ON big (n)}),
		qr/\A[^\n]*NOTICE:  index_build: public.big \(65 MB\).*CREATE INDEX CONCURRENTLY by_n ON public.big/s,
		'it advises on a large one');

	# These sizes stand in for a gigabyte of rows.
	sql(q{CREATE TABLE fresh (n int); CREATE ROLE other SUPERUSER; ALTER TABLE small ADD wide int;
	      SET session_replication_role = replica;
	      CREATE TABLE etlantic.copied_tables (relation oid PRIMARY KEY, bytes bigint);
	      INSERT INTO etlantic.copied_tables
	      VALUES ('small'::regclass, 2 ^ 30), ('fresh'::regclass, 2 ^ 30), ('big'::regclass, 2 ^ 30 - 1)});
	refused_early('CREATE INDEX ON small (x)');
	unlike(errors('CREATE INDEX ON big (m)'), qr/ERROR/, 'just under 1 GB passes');
	is(errors('CREATE INDEX ON fresh (n)'), '', 'a new table passes');
	refused_early('SET ROLE other; CREATE INDEX ON fresh (n)');

	my $widen = 'ALTER TABLE big ALTER n TYPE bigint';
	my $back = 'BEGIN; ALTER TABLE big ALTER n TYPE int; ALTER TABLE big DROP later; COMMIT';
	sql("BEGIN; $widen; ALTER TABLE big ADD later int; COMMIT");
	unlike(errors("BEGIN; ALTER TABLE big ALTER n TYPE int; ROLLBACK"), qr/ERROR/, 'what may become an undo starts');
	sql(q{UPDATE etlantic.copied_tables SET bytes = 2 ^ 30});
	like(errors($back), qr/ERROR.*hazard table_rewrite/s, 'an undo does not excuse a gated hazard');
	sql('SET session_replication_role = replica; DROP TABLE etlantic.copied_tables');
};

is(problems($node, $db), '', 'the history is whole');
done_testing;
