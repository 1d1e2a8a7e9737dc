# What verification and seals find, who can reach the key, and what may remove the history.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Evidence qw(fill_evidence evidence_tables);
use Test::More;

my $node = start_node();
my $db = watched_database($node, 'shop', 'CREATE TABLE t (a int); CREATE TABLE u ()');

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }

# The codes that verification gives after an edit, which is then undone.
sub found_after
{
	my ($edit, $seal) = @_;

	return sql(
		qq{BEGIN; SET session_replication_role = replica; $edit;
		   SELECT string_agg(DISTINCT code, ' ')
		   FROM etl_history_verify(nullif('@{[ $seal // '' ]}', '')); ROLLBACK});
}

fill_evidence($node, $db, 'alice');
sql('ALTER TABLE t ADD b int; ALTER TABLE t ADD c int');
is(problems($node, $db), '', 'the history verifies');

# Tries each edit of each column of the first and the last row, and lists those that went unnoticed.
my ($tried, @unnoticed) = split /\n/, sql(
	q{
	SET session_replication_role = replica;
	CREATE TEMP TABLE edits AS
	SELECT DISTINCT c.relname, a.attname, edit, pick, NULL::boolean AS found
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid, unnest('{min,max}'::text[]) AS pick,
		 unnest(ARRAY[CASE WHEN NOT attnotnull THEN 'NULL' END, CASE atttypid::regtype::text
			WHEN 'text' THEN $$coalesce(%1$I || ' ', '')$$
			WHEN 'bytea' THEN $$coalesce(%1$I || '\x00'::bytea, '')$$
			WHEN 'boolean' THEN 'NOT coalesce(%1$I, true)'
			WHEN 'timestamp with time zone' THEN $$coalesce(%1$I + '1 microsecond', now())$$
			WHEN 'text[]' THEN $$CASE WHEN %1$I IS NULL THEN '{}' ELSE %1$I || NULL::text END$$
			WHEN 'jsonb' THEN 'jsonb_build_array(%1$I)'
			WHEN 'pg_lsn' THEN '%1$I + 1'
			WHEN 'etlantic.role' THEN $$'0000000000000000:mallory'$$
			ELSE $$coalesce(%1$I + 1000, '0')$$ END,
			CASE WHEN atttypid = 'text[]'::regtype THEN 'ARRAY[%1$I]'
				 WHEN atttypid = 'etlantic.role'::regtype
				 THEN $$regexp_replace(%1$I::text, '=.*', '=pg_monitor')::etlantic.role$$ END]) AS edit
	WHERE c.relnamespace = 'etlantic'::regnamespace AND c.relkind = 'r' AND c.relname LIKE '%\_log'
	  AND a.attnum > 0 AND edit IS NOT NULL;
	DO $$
	DECLARE
		e record;
		changed bigint;
		noticed boolean;
	BEGIN
		FOR e IN SELECT ctid, *, format(edit, attname) AS value FROM edits LOOP
			BEGIN
				EXECUTE format('UPDATE etlantic.%1$I SET %2$I = %3$s
								WHERE id = (SELECT %4$s(id) FROM etlantic.%1$I)
								  AND %2$I::text IS DISTINCT FROM (%3$s)::text',
							   e.relname, e.attname, e.value, e.pick);
				GET DIAGNOSTICS changed = ROW_COUNT;
				noticed := EXISTS (SELECT FROM etl_history_verify() WHERE evidence = e.relname);
				RAISE SQLSTATE 'UNDO0';
			EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
				UPDATE edits SET found = noticed WHERE ctid = e.ctid AND changed > 0;
			END;
		END LOOP;
	END $$;
	SELECT count(found) FROM edits;
	SELECT relname, attname, edit FROM edits WHERE NOT found});
cmp_ok($tried, '>', 400, 'hundreds of edits were tried');
is_deeply(\@unnoticed, [], 'an edit of any signed column is found');

my $seal = sql('SELECT etl_history_seal()');
my $of_t = q{etlantic.version_log WHERE subject = 'public.t'};

cmp_ok(length $seal, '<', 400, 'a seal is short');
for my $case (
	[ "DELETE FROM $of_t AND version = 1", 'version_missing', 'a first version' ],
	[ "DELETE FROM $of_t AND version = 2", 'version_missing', 'a middle version' ],
	[ 'DELETE FROM etlantic.audit_log WHERE id = 1', 'bad_signature', 'a first event' ],
	[ 'DELETE FROM etlantic.audit_log WHERE id = 3', 'bad_signature', 'a middle event' ],
	[ q{UPDATE etlantic.grant_log SET grantee = replace(grantee::text, '=alice', '=postgres')::etlantic.role},
		'bad_role', 'who has a grant' ],
	[ q{UPDATE etlantic.grant_log SET grantee = replace(grantee::text, '=alice', '')::etlantic.role},
		'bad_role', 'whether anyone has' ],
	[ 'DELETE FROM etlantic.shapes', 'shape_missing', 'the shapes' ],
	[ q{UPDATE etlantic.shapes SET content = content || '\x00'::bytea}, 'bad_shape', "a shape's content" ],
	[ 'DELETE FROM etlantic.signing_keys', 'unverifiable', 'the key' ])
{
	is(found_after($case->[0]), $case->[1], "tampering with $case->[2] is found");
}
is(found_after("DELETE FROM $of_t AND version = 3"), '', 'a removed tail needs a seal');
is(found_after("DELETE FROM $of_t AND version = 3", $seal), 'seal_broken', 'which finds it');
is(found_after(q{DELETE FROM etlantic.version_log WHERE subject = 'public.u'}, $seal),
	'seal_broken', 'and a removed subject');
for my $table (grep { sql("SELECT count(*) FROM etlantic.$_") } evidence_tables($node, $db))
{
	like(found_after("DELETE FROM etlantic.$table WHERE id = (SELECT max(id) FROM etlantic.$table)", $seal),
		qr/seal_broken/, "and the last row of $table");
}
like(error_of($node, $db, "SELECT etl_history_verify('$_')"), qr/not a seal/, 'a damaged seal is an error')
  for '', substr($seal, 0, -1), $seal =~ s/=\d/=/r;
is(found_after('', " $seal\r\n"), '', 'a seal may come with the line end of its file');

# With the key, a copy can be given another past, signed as well as the true one.
sql('CREATE DATABASE forged TEMPLATE shop');
$node->safe_psql(
	'forged', qq{SET session_replication_role = replica; DELETE FROM $of_t AND version = 3;
				 UPDATE pg_attribute SET attname = 'd' WHERE attrelid = 't'::regclass AND attname = 'c';
				 SELECT etl_schema_monitor()});
is(problems($node, 'forged'), '', 'a rewrite with the key verifies');
is($node->safe_psql('forged', "SELECT code FROM etl_history_verify('$seal')"),
	'seal_broken', 'but not against the seal');

# An open transaction has rows with lower ids than some that are sealed.
my @writers = map { $node->background_psql($db) } 0 .. 2;
my $schema = q{etl_schema_parse('{"type": "record", "name": "r", "fields": []}', 'avro')};
$writers[$_]->query_safe("BEGIN; SELECT etl_schema_record('s3://$_', $schema)") for 0 .. 2;
sql('ALTER TABLE t ADD d int');
my $busy_seal = sql('SELECT etl_history_seal()');
$writers[0]->query_safe('ROLLBACK');
$writers[1]->query_safe("SELECT etl_schema_record('s3://3', $schema); COMMIT");
$writers[2]->query_safe(q{PREPARE TRANSACTION 'late'});
$_->quit for @writers;
is(sql('SELECT etl_key_rotate()'), 2, 'the key can be rotated');
sql(q{ALTER TABLE t ADD e int; COMMIT PREPARED 'late'; CREATE TABLE a ()});
is(found_after('', $_), '', 'a seal stays good as the history grows') for $seal, $busy_seal;
is(sql("SELECT string_agg(key_id::text, '' ORDER BY version) FROM $of_t"), '11112',
	'new rows have the new key');

# The key
my ($key) = sql('SELECT secret FROM etlantic.signing_keys WHERE key_id = 1') =~ /([0-9a-f]{64})/;
sql(q{CREATE ROLE backup LOGIN BYPASSRLS IN ROLE pg_read_all_data, pg_write_all_data; ANALYZE;
	  CREATE FUNCTION show(anyelement) RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT $1::text'});
for my $form ('secret', 'k', 'to_jsonb(k)', 'ARRAY[secret]', "format('%s', secret)", 'show(secret)',
	"encode(record_send(k), 'escape')")
{
	like(sql("SET SESSION AUTHORIZATION backup; SELECT $form FROM etlantic.signing_keys k LIMIT 1"),
		qr/redacted/, "pg_read_all_data gets no key from $form");
}
like(error_of($node, $db, "SELECT 'v1:$key'::etlantic.secret", 'backup'),
	qr/only a superuser/, 'nor can it make one to compare with');
is( sql(q{SELECT num_nonnulls(most_common_vals, histogram_bounds) FROM pg_stats
		  WHERE tablename = 'signing_keys' AND attname = 'secret'}),
	0, 'statistics hold no key');
is($node->safe_psql($db, 'COPY etlantic.signing_keys (secret) TO STDOUT', replication => 'database'),
	"redacted\nredacted", "even a superuser's table sync gets none");

for my $write ('DELETE FROM %s', 'UPDATE %s SET id = 0', 'INSERT INTO %s (id) VALUES (0)')
{
	like(error_of($node, $db, sprintf($write, 'etlantic.audit_log'), 'backup'),
		qr/append-only/, "pg_write_all_data cannot $write");
}
like(error_of($node, $db, $_), qr/append-only/, "nor can a superuser $_ by a slip")
  for 'DELETE FROM etlantic.version_log', 'TRUNCATE etlantic.version_log';

# Dropping.  The database's owner also owns the schema public.
my $objects = q{SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_proc),
	(SELECT count(*) FROM pg_type), (SELECT count(*) FROM pg_namespace), (SELECT count(*) FROM pg_cast),
	(SELECT count(*) FROM pg_event_trigger), (SELECT count(*) FROM pg_depend)};
sql('CREATE ROLE owner LOGIN; CREATE DATABASE owned OWNER owner');
$db = 'owned';
sql('ALTER SCHEMA public OWNER TO owner; SET ROLE owner; CREATE TABLE t ()');
my $before = sql($objects);
sql('CREATE EXTENSION etlantic; SELECT etl_watch()');
for my $drop ('DROP SCHEMA public CASCADE', 'DROP OWNED BY owner CASCADE',
	'DO $$ BEGIN DROP SCHEMA public CASCADE; END $$')
{
	like(error_of($node, $db, $drop, $_), qr/would drop etlantic's schema history/, "$_ cannot $drop")
	  for 'owner', 'postgres';
}
like(error_of($node, $db, $_, 'owner'), qr/must be owner|cannot drop/, "owner cannot $_")
  for 'DROP EXTENSION etlantic', 'DROP OWNED BY owner', 'DROP TYPE change_set CASCADE';
is(sql('SELECT count(*) FROM etl_status() WHERE NOT ok'), 0, 'capture is still on');
is(error_of($node, $db, 'BEGIN; ALTER TABLE t ADD a int; DROP EXTENSION etlantic; COMMIT; ALTER TABLE t DROP a'),
	'', 'DROP EXTENSION works while watching');
is(sql($objects), $before, 'and leaves nothing behind');

done_testing();
