# What each role sees of the history. The tables, views and functions come from the catalogs, so
# those that are added later are covered too.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Evidence qw(fill_evidence);
use Test::More;

my $node = start_node();
my $db = watched_database(
	$node, 'shop', q{
	GRANT CREATE ON SCHEMA public TO PUBLIC;
	ALTER DATABASE shop SET search_path = public;

	-- Every row that the caller can get, and every row that a cheap filter is shown on the way.
	CREATE FUNCTION peek(text) RETURNS boolean COST 0.00001 LANGUAGE plpgsql
		AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$;
	CREATE FUNCTION all_rows() RETURNS SETOF text LANGUAGE plpgsql AS $$
	DECLARE
		relation regclass;
	BEGIN
		SET LOCAL bytea_output = escape;
		FOR relation IN SELECT oid FROM pg_class WHERE relnamespace = 'etlantic'::regnamespace
						AND relkind IN ('r', 'v', 'm', 'p') AND has_table_privilege(oid, 'SELECT') LOOP
			RETURN QUERY EXECUTE format('SELECT %L || r::text FROM %1$s r WHERE peek(r::text)', relation);
		END LOOP;
		RETURN QUERY SELECT s::text FROM pg_stats s WHERE schemaname = 'etlantic';
	END $$;

	-- The result or the error of each function, called with this text wherever it takes one.
	CREATE FUNCTION all_calls(argument text) RETURNS SETOF text LANGUAGE plpgsql AS $$
	DECLARE
		call text;
		result text;
		detail text;
		hint text;
	BEGIN
		FOR call IN
			SELECT format('%s.%I(%s)', pronamespace::regnamespace, proname, (
				SELECT string_agg(format('%L::%s', CASE type WHEN 'text'::regtype THEN argument
					WHEN 'int'::regtype THEN '1' WHEN 'bigint'::regtype THEN '1' END, type), ', ' ORDER BY n)
				FROM unnest(proargtypes::oid[]::regtype[]) WITH ORDINALITY a (type, n)
				WHERE n <= pronargs - pronargdefaults))
			FROM pg_proc p JOIN pg_depend d ON d.objid = p.oid AND d.classid = 'pg_proc'::regclass
			JOIN pg_extension e ON e.oid = d.refobjid AND extname = 'etlantic' AND proname <> 'forbid_commit'
		LOOP
			BEGIN
				EXECUTE format('SELECT string_agg(r::text, '' '') FROM (SELECT %s) r', call) INTO result;
				RAISE SQLSTATE 'UNDO0';
			EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
				RETURN NEXT result;
			WHEN OTHERS THEN
				GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
				RETURN NEXT concat_ws(' ', SQLERRM, detail, hint);
			END;
		END LOOP;
	END $$});

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }
sub as { my ($role, $text) = @_; return sql("SET SESSION AUTHORIZATION $role; $text") }

# The lines of output and of messages that match.
sub heard
{
	my ($role, $text, $pattern) = @_;
	my ($status, $output, $errors) = $node->psql($db, $text, extra_params => [ '-U', $role ]);

	die "$text failed: $errors\n" if $status;
	return grep { /$pattern/ } split /\n/, "$output\n$errors";
}

sub versions_for
{
	my ($role, $subject) = @_;

	return as($role,
		"SELECT string_agg(version::text, '' ORDER BY version) FROM etlantic.history WHERE subject = '$subject'");
}

fill_evidence($node, $db, $_) for 'alice', 'bob';
sql(q{CREATE ROLE nobody LOGIN; CREATE ROLE reads_tables LOGIN IN ROLE pg_read_all_data;
	  BEGIN; SET LOCAL ROLE alice; ALTER TABLE alice.alice_orders RENAME alice_new TO alice_newer;
	  PREPARE TRANSACTION 'late'; COMMIT PREPARED 'late'; ANALYZE});
my $request = sql(q{SELECT request FROM etlantic.refusals WHERE actor = 'alice'});
my $rows = 'SELECT * FROM all_rows()';

my %seen = map { /^(etlantic\.\w+)/ ? ($1 => 1) : () } heard('alice', $rows, qr/alice/);
cmp_ok(scalar keys %seen, '>', 25, 'alice sees her own in most tables and views');
for my $role ('bob', 'nobody', 'reads_tables')
{
	is_deeply([ heard($role, $rows, qr/alice/) ], [], "$role sees nothing of hers in any");
}
for my $argument ('alice.alice_orders', 'alice.alice_orders@1', 'alice.alice_items',
	'alice.alice_items@contract', 'alice.alice_items_copy', 'kafka://alice', '*', $request)
{
	my $calls = "BEGIN; SELECT * FROM all_calls('$argument'); ROLLBACK";

	# Live schemas are no secret: anyone can read the catalogs.
	my $secret = qr/alice_(total|old|a|b|board|run)\b|alice knows|for alice/;

	ok(heard('alice', $calls, $secret), "functions tell alice of $argument") if $argument =~ /alice/;
	is_deeply([ heard($_, $calls, $secret) ], [], "and tell $_ nothing of $argument") for 'bob', 'nobody';
}

# Bob's commit records what alice's prepared transaction left, and what was busy.
sql(q{SELECT etl_watch(profile => 'development'); CREATE TYPE mood AS ENUM ('sad');
	  CREATE VIEW alice.alice_moods AS SELECT NULL::mood FROM alice.alice_orders});
my $locker = $node->background_psql($db);
for my $step ([ 'sad', 'blue', 'enum_changed' ], [ 'blue', 'sad', '' ])
{
	my ($old, $new, $drift) = @$step;

	$locker->query_safe('BEGIN; LOCK alice.alice_orders');
	sql("ALTER TYPE mood RENAME VALUE '$old' TO '$new'");
	$locker->query_safe('COMMIT');
	is_deeply([ heard('bob', "CREATE TABLE bob.$new (); $rows", qr/alice/) ],
		[], "bob hears nothing of another's change to $new");
	is(sql(q{SELECT kind FROM etlantic.drift WHERE subject = 'alice.alice_moods'}),
		$drift, 'which his commit recorded');
}
$locker->quit;

# A name passes from one role to another.
sql(q{SELECT etl_watch(profile => 'strict')});
as('alice', 'CREATE TABLE shared (id int, alice_pay int)');
like(error_of($node, $db, 'ALTER TABLE shared DROP alice_pay', 'alice'), qr/refuses/, 'a refusal');
ok(heard('alice', $rows, qr/notifications.*alice_pay/), 'is announced to the owner');
as('alice', 'DROP TABLE shared');
is_deeply([ heard('bob', "BEGIN; CREATE TABLE shared (); $rows; ROLLBACK", qr/alice/) ],
	[], "taking a name gives nothing of its last owner's");
as('bob', 'CREATE TABLE shared (id int, alice_pay int)');
is(versions_for('alice', 'public.shared') . ' ' . versions_for('bob', 'public.shared'),
	'12 3', 'each sees the versions of its own table');
is(as('bob', q{SELECT count(*) FROM etlantic.refusals WHERE subject = 'public.shared'}), 0, 'and its refusals');
like(error_of($node, $db, q{SELECT etl_schema('shared@1')}, 'bob'), qr/permission denied/, 'also by reference');

# Ownership and membership
as('alice', 'CREATE TABLE handed (a int); ALTER TABLE handed ADD b int');
sql('ALTER TABLE handed OWNER TO nobody');
as('nobody', 'ALTER TABLE handed ADD c int');
is(versions_for('nobody', 'public.handed'), '123', "a new owner sees all of the table's history");
is(versions_for('alice', 'public.handed'), '12', 'the old one sees what it owned');
sql('CREATE ROLE member IN ROLE nobody; CREATE ROLE aloof NOINHERIT IN ROLE nobody');
is(versions_for('member', 'public.handed'), '123', 'a member sees what its role does');
is(versions_for('aloof', 'public.handed'), '', 'if it inherits');

# Grants
my $schemas = q{SELECT string_agg(DISTINCT substring(subject FROM '^\w+'), ' ') FROM etlantic.subjects};
sql('CREATE ROLE analyst LOGIN');
as('alice', q{SELECT etl_grant('analyst', 'read', 'alice.*_orders')});
is(as('analyst', 'SELECT subject FROM etlantic.subjects'), 'alice.alice_orders', 'a grant covers its pattern');
like(error_of($node, $db, "SELECT etl_grant('analyst', 'read', '$_')", 'alice'),
	qr/permission denied/, "an admin of alice.* cannot grant $_")
  for '*', 'alice*', 'bob.*';
like(error_of($node, $db, "SELECT $_", 'analyst'), qr/permission denied/, "read does not allow $_")
  for q{etl_schema_acknowledge('alice.alice_orders')}, q{etl_grant('analyst', 'admin', 'alice.*_orders')},
  'etl_history_seal()', 'etl_history_verify()', 'etl_unwatch()', 'etl_watch()', 'etl_key_rotate()';
sql(q{SELECT etl_grant('analyst', 'review', 'bob.*'); ALTER ROLE analyst RENAME TO scientist;
	  CREATE ROLE analyst});
is(as('scientist', $schemas), 'alice bob', 'grants follow a rename');
is(as('analyst', $schemas), '', 'and do not stay with the name');
sql(q{SELECT etl_revoke('scientist', 'read')});
is(as('scientist', $schemas), 'bob', 'a right can be revoked');

sql(q{SET client_min_messages = error; DROP ROLE scientist; CREATE ROLE scientist LOGIN;
	  DROP OWNED BY alice CASCADE; DROP ROLE alice; CREATE ROLE alice LOGIN});
is_deeply([ heard($_, $rows, qr/^etlantic/) ], [], "a new $_ gets nothing of the dropped one's")
  for 'alice', 'scientist';
is(sql(q{SELECT actor FROM etlantic.history WHERE subject = 'public.handed' AND version = 1}),
	'alice', 'the history keeps the name');
is(problems($node, $db), '', 'and verifies');

done_testing();
