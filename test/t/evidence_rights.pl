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

# What stays with a name: a contract, an adapter, a sink, checkpoints, a closed gate and the last shape.
my $promise = q{SELECT etl_contract_register('{"apiVersion": "v3.1.0", "status": "%s", "schema": [{"name": "passed",
	"properties": [{"name": "id", "physicalType": "int4", "required": true,
					"quality": [{"name": "alice_rule", "type": "sql", "query": "id > 0"}]},
				   {"name": "alice_wage", "physicalType": "int4"}]}]}')};
my $kept = q{SELECT (SELECT count(*) FROM etlantic.contracts WHERE subject = 'public.passed'),
	(SELECT count(*) FROM etlantic.adapters WHERE subject = 'public.passed'),
	(SELECT count(*) FROM etlantic.sinks WHERE subject = 'public.passed'),
	(SELECT count(*) FROM etlantic.checkpoints WHERE subject = 'public.passed')};
my $everything = join '; ', 'BEGIN', $rows,
  (map { "SELECT * FROM all_calls('public.passed$_')" } '', '@contract', '@previous', '@baseline'),
  q{SELECT etl_policy_evaluate(etl_schema_diff(NULL, etl_schema('passed'))),
		   etl_schema_incompatibilities('passed', etl_schema('passed'), 'full_transitive')}, 'ROLLBACK';

# The names of her tables and the columns of the sink are in the catalogs for all to read.
my $hers = qr/alice_(wage|rule|x)/;

sub leaks { return [ heard('bob', $everything, $hers) ] }
sub request_in { my ($error) = @_; return $error =~ /request (\w+)/ ? $1 : die "no request in: $error\n" }

sql(q{SELECT etl_watch(profile => 'development')});
as('alice', 'CREATE TABLE passed (id int NOT NULL, alice_wage int, copied int)');
sql(join('', map { "ALTER TABLE passed ADD alice_x$_ int;" } 1 .. 3) . sprintf($promise, 'active') . q{;
	SELECT etl_history_prune('0', 'public.passed');
	SELECT etl_sink_add('passed', 'alice.alice_copy', '{"exclude": ["alice_wage", "alice_x1", "alice_x2", "alice_x3"]}');
	CREATE VIEW alice.alice_before AS TABLE passed;
	SELECT etl_adapter_register('passed', 'alice.alice_before');
	SELECT etl_policy_set('passing', '{"rules": [{"kind": ["subject_removed", "field_renamed"], "action": "quarantine"},
		{"impact": "breaking", "action": "require_approval"}]}');
	SELECT etl_watch(profile => 'passing')});
is(as('alice', $kept), '1|1|1|1', 'an owner sees what stays with its name');
as('alice', 'ALTER TABLE passed RENAME alice_x3 TO alice_x4; DROP TABLE passed CASCADE');
my $taking = 'CREATE TABLE passed (id int NOT NULL)';
my $refusal = error_of($node, $db, $taking, 'bob');
like($refusal, qr/refuses.*violates the contract.*data_destructive/s, 'the next table is held against the last');
unlike($refusal, qr/alice/, 'without a word of it');
isnt(request_in(error_of($node, $db, 'CREATE TABLE passed (id int NOT NULL, more int)', 'bob')),
	request_in($refusal), 'each shape is a request of its own');
is_deeply([ heard('bob', "BEGIN; $taking; TABLE etlantic.sinks; SELECT etl_schema_pending(), etl_schema_check('passed'); $rows", $hers) ],
	[], 'a dry run tells nothing either');
sql("SELECT etl_schema_approve('@{[ request_in($refusal) ]}')");
as('bob', $taking);
is(as('bob', $kept), '0|0|0|0', 'the next owner sees none of that');
is(sql($kept), '1|1|1|1', 'although it is all there');
is_deeply(leaks(), [], 'and no view or function tells of it');
is(as('bob', q{SELECT verdict, path FROM etl_schema_check('passed') WHERE basis = 'contract'}),
	'violated|', 'but a hidden contract is no pass');
$refusal = error_of($node, $db, 'ALTER TABLE passed ALTER id DROP NOT NULL', 'bob');
like($refusal, qr/violates the contract/, 'and still binds');
unlike($refusal, qr/alice/, 'without naming its rules');

sql(q{SELECT etl_schema_acknowledge('passed'), etl_watch(profile => 'development'); CALL etl_sink_sync()});
my $proposals = q{SELECT count(*) FROM etlantic.sink_proposals WHERE subject = 'public.passed' AND status = 'pending'};
is(sql($proposals) . as('bob', $proposals), '10', "a sink's proposal has the last shape, so it is hidden too");
as('bob', "DROP TABLE passed; $taking") for 1, 2;
sql(q{SELECT etl_sink_remove('alice.alice_copy'), etl_schema_acknowledge('passed');
	  SELECT etl_history_prune('0', 'public.passed')});
is_deeply(leaks(), [], 'nor after rebuilds and pruning');
is(as('bob', $kept), '0|0|0|1', 'of which it sees its own');
sql(sprintf $promise, 'active');
is(as('bob', q{SELECT revision, document ~ 'alice_wage' FROM etlantic.contracts WHERE subject = 'public.passed'}),
	'2|t', 'an admin shows the contract by registering it again');
as('bob', 'DROP TABLE passed');
sql(sprintf $promise, 'retired');
as('nobody', $taking);
is(as('nobody', $kept), '0|0|0|0', 'a contract that was retired in between is not the next owner\'s');
sql(q{DROP TABLE passed; SELECT etl_grant('bob', 'read', 'public.passed')});
as('bob', 'CREATE TABLE passed ()');
is(as('bob', q{SELECT path FROM etlantic.drift WHERE subject = 'public.passed' AND kind = 'field_removed'}),
	'id', 'an owner that may read the last shape gets the differences');

# Ownership and membership
as('alice', 'CREATE TABLE handed (a int); ALTER TABLE handed ADD b int');
sql('ALTER TABLE handed OWNER TO nobody');
as('nobody', 'ALTER TABLE handed ADD c int');
is(versions_for('nobody', 'public.handed'), '1234', "a new owner sees all of the table's history");
is(versions_for('alice', 'public.handed'), '12', 'the old one sees what it owned');
sql('CREATE ROLE member IN ROLE nobody; CREATE ROLE aloof NOINHERIT IN ROLE nobody');
is(versions_for('member', 'public.handed'), '1234', 'a member sees what its role does');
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
