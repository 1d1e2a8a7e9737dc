# Releases: one approval for all the transactions of a checked migration, and for nothing else.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql sql_rows write_file check_sarif @FORMATS);
use JSON::PP qw(decode_json encode_json);
use Test::More;

my $node = watched_node(<<'SQL');
CREATE ROLE app LOGIN; CREATE ROLE reviewer LOGIN; CREATE ROLE narrow LOGIN; CREATE ROLE stranger LOGIN;
GRANT USAGE ON SCHEMA "Ext" TO PUBLIC; GRANT CREATE ON SCHEMA public TO app; GRANT pg_read_all_data TO app;
SET ROLE app;
SELECT format('CREATE TABLE %s (id int, a int, b int, c text); INSERT INTO %1$s VALUES (1, 1, 1, ''x'')', name)
FROM unnest('{one, two, merged, moved, forged, cycle, shown, other, large, twice, split, placed, base, early}'::text[]) name \gexec
INSERT INTO large SELECT n, 1, 1, repeat('x', 1000) FROM generate_series(1, 70000) n;
RESET ROLE
SQL
sql(q{SELECT etl_watch(profile => 'production'), etl_grant('reviewer', 'review'), etl_grant('narrow', 'review', 'public.one')});

sub migration { my ($text) = @_; return (qw(schema check -U app --migration), write_file('m.sql', $text)) }

# Gives the errors and warnings of running SQL as a role.
sub as_role
{
	my ($role, $text) = @_;
	my (undef, undef, $messages) =
	  $node->psql('postgres', qq{SET search_path = public, "Ext"; SET client_min_messages = warning; $text},
		extra_params => [ '-U', $role ]);

	return $messages;
}

sub deploy { my ($text) = @_; return as_role('app', $text) }

sub approve { my ($id) = @_; return (etlantic(qw(schema approve -U reviewer), $id))[1] }

# Checks, submits and approves a migration, and gives the release's id.
sub approved
{
	my ($text) = @_;
	my $id = etlantic_json(migration($text), '--submit')->{release};

	approve($id);
	return $id;
}

sub status_of { my ($id) = @_; return sql("SELECT status FROM etlantic.requests WHERE request = '$id'") }

my $REFUSED = qr/ERROR: +policy "production" refuses/;

# What the copy knows of the original.
ok(etlantic_json(migration('ALTER TABLE one ADD x int; ALTER TABLE one DROP x'))->{refused},
	'nothing is an undo in the copy');
my $replace = 'BEGIN; DROP TABLE %1$s; CREATE TABLE %1$s (id int, a int, b int, c text); COMMIT;';
like(encode_json(etlantic_json(migration(sprintf $replace, 'one'))->{changes}),
	qr/data_destructive/, 'a table that has rows has them in the copy');
ok(etlantic_json(migration('GRANT SELECT ON one TO PUBLIC'))->{refused}, 'and is not new there');

# Hazards.
my $hazardous = "SET lock_timeout = '1s';\nBEGIN;\nCREATE INDEX ON one (a);\nALTER TABLE large ALTER a TYPE bigint;\nCOMMIT;";
my $result = etlantic_json(migration($hazardous));
is( join(', ', map { "$_->{line} $_->{hazard} $_->{subject}" } @{ $result->{hazards} }),
	'3 index_build public.one, 4 table_rewrite public.large',
	'each hazard has its line');
cmp_ok($result->{hazards}[1]{bytes}, '>', 64 << 20, 'and the size of the original');
like((etlantic(migration($hazardous), '--format', $_))[1], qr/\A(?=.*index.{1,2}build).*CONCURRENTLY/s, "$_ has them, with advice")
  for @FORMATS;

# Several transactions on one approval.
my @statements = (
	'ALTER TABLE one DROP a;', 'ALTER TABLE two ALTER b SET DEFAULT 1;', 'CREATE TABLE three (id int);',
	'CREATE UNIQUE INDEX CONCURRENTLY ON two (id);', 'ALTER TABLE two RENAME c TO d;', 'ALTER TABLE one DROP b;');
my $release = join "\n", @statements;
my $id = etlantic_json(migration($release))->{release};
is(status_of($id), '', 'a check stores nothing');
like((etlantic(migration($release), '--submit'))[1], qr/Release $id was submitted/, '--submit does, under the same id');
is(sql("SELECT status, requested_by FROM etlantic.requests WHERE request = '$id'"), 'waiting|app', 'it waits');
like(deploy($statements[0]), $REFUSED, 'and lets nothing pass yet');
like((etlantic(qw(schema requests -U reviewer)))[1], qr/$id, a release.*field_renamed.*a refused transaction/s,
	'requests lists releases and refusals');
like(as_role($_, "SELECT etl_schema_approve('$id')"), qr/permission denied/, "$_ may not approve it") for qw(app narrow);
like(approve($id), qr/public.one .*field_removed.*field_renamed.*Approval \d+ lets/s, 'approve prints what it approves');
like((etlantic(qw(schema approve -U reviewer), 'f' x 32, '--expires=1 ms'))[2], qr/warning.*no refusal or release/,
	'and warns of an id that it does not know');
is(status_of($id), 'approved', 'it is approved');
ok(!etlantic_json(migration($release))->{refused}, 'the check then passes, also for a role that sees no grants');
like(deploy($_), $REFUSED, "not on that approval: $_")
  for 'ALTER TABLE one DROP c', 'ALTER TABLE one DROP b', 'ALTER TABLE one DROP a, DROP c',
  'ALTER TABLE one DROP a, ADD z int', "BEGIN; $statements[0] ALTER TABLE other DROP a; COMMIT";
is(deploy("BEGIN; $statements[0] ROLLBACK; $release"), '', 'the release passes, also after a rollback');
is(sql('SELECT count(*) FROM etlantic.drift'), 0, 'and leaves no open drift');
is(status_of($id), 'used', 'its approval is used');

$release = 'ALTER TABLE merged RENAME a TO x; ALTER TABLE merged DROP x; ALTER TABLE merged ADD n int;
	ALTER TABLE merged DROP b; ALTER TABLE merged RENAME n TO b;
	ALTER TABLE moved RENAME TO arrived; ALTER TABLE arrived ADD z int;';
$id = approved($release);
is(deploy("BEGIN; $release COMMIT") . status_of($id), 'used', 'a deploy may join the transactions');

approved('ALTER TABLE cycle RENAME a TO x; ALTER TABLE cycle RENAME x TO a; ALTER TABLE cycle DROP c');
is(deploy('ALTER TABLE cycle RENAME a TO x; ALTER TABLE cycle RENAME x TO a'), '', 'a subject may return to a state');
like(deploy('ALTER TABLE cycle RENAME a TO x'), qr/$REFUSED.*has no unused step/s, 'but each step passes once');

# However often it was approved, it passes once.
$release = 'ALTER TABLE twice RENAME a TO x; ALTER TABLE twice RENAME x TO a';
my $result_of_twice = etlantic_json(migration($release), '--submit');
approve($_) for @$result_of_twice{qw(release release request)};
is(deploy($release) . status_of($result_of_twice->{release}), 'used', 'a deploy uses up all approvals of its release');
like(deploy($release), $REFUSED, 'and those of its transactions');

$id = etlantic_json(migration('ALTER TABLE twice DROP a'), '--submit')->{release};
etlantic(qw(schema approve -U reviewer --risks compatibility_breaking), $id);
like(deploy('ALTER TABLE twice DROP a'), qr/approved, but not for: data_destructive/, 'an approval may be for some risks');
etlantic(qw(schema approve -U reviewer --risks data_destructive), $id);
is(deploy('ALTER TABLE twice DROP a'), '', 'and another for the rest');

$id = approved('BEGIN; ALTER TABLE twice DROP b; ALTER TABLE split DROP b; COMMIT');
is(deploy('ALTER TABLE split DROP b; ALTER TABLE twice DROP b') . status_of($id), 'used', 'a deploy may split subjects apart');
approved('ALTER TABLE split ALTER a TYPE smallint');
like(deploy('ALTER TABLE split ALTER a TYPE smallint USING 0'), $REFUSED, 'other values are another change');

sql('SET allow_in_place_tablespaces = on; CREATE TABLESPACE fast LOCATION \'\'; GRANT CREATE ON TABLESPACE fast TO app;
	ALTER TABLE placed SET TABLESPACE fast');
$release = 'ALTER TABLE placed DROP a; CREATE INDEX ON placed (b) TABLESPACE fast; ALTER TABLE placed DROP c';
$id = approved($release);
is(deploy($release) . status_of($id), 'used', 'the copy has the tablespaces');
ok(etlantic_json(migration('CREATE TABLE unheard_of ()'), '--submit')->{submitted}, 'a role may submit what it can create');

# Consumers.
$release = 'ALTER TABLE shown DROP c CASCADE; ALTER TABLE shown DROP a;';
$id = approved($release);
deploy('CREATE VIEW late AS SELECT a FROM shown');
like(deploy($release), qr/$REFUSED.*shown.*is void, because public.late/s, 'a release with a new consumer does not start');
$release = 'ALTER TABLE shown DROP c; ALTER TABLE shown DROP a CASCADE;';
$id = approved($release);
like(sql("SELECT consumers FROM etlantic.requests WHERE request = '$id'"), qr/public.late/, 'a new one lists it');
is(deploy($release), '', 'and passes');

# An approval may come before the submission, which then cannot widen it.
$release = 'ALTER TABLE early DROP a CASCADE';
approve(etlantic_json(migration($release))->{release});
sql(q{SELECT etl_lineage_load('consumers: [{name: later, reads: [public.early]}]', 'manual', 'later')});
etlantic(migration($release), '--submit');
like(deploy($release), qr/is void, because/, 'a consumer that is newer than such an approval voids it');
$release = 'ALTER TABLE early DROP b; ALTER TABLE early DROP c';
approve(etlantic_json(migration($release))->{release});
etlantic(migration($release), '--submit');
is(deploy($release), '', 'an older one does not');

# Consumers that the submitter may not see: another role's view, and a board that reads that.
sql(q{CREATE VIEW theirs AS SELECT a FROM base});
my $board = q{SELECT etl_lineage_load('{"consumers": [{"name": "%1$s",
	"reads": [{"subject": "public.theirs", "fields": ["a"]}]}]}', 'manual', '%1$s')};
sql(sprintf $board, 'secret_board');
$release = 'ALTER TABLE base DROP a CASCADE';
$id = approved($release);
like(sql("SELECT consumers FROM etlantic.requests WHERE request = '$id'"),
	qr/\A(?!.*secret).*hidden.*public.theirs/, "an owner submits what takes others' views along, and learns no name");
my @as_superuser = (qw(schema check --migration), write_file('m.sql', $release));
$result = etlantic_json(@as_superuser);
is($result->{release}, $id, 'the id does not depend on who checks');
ok(!$result->{refused}, 'and the copy does not take a hidden consumer for a new one');
sql(sprintf $board, 'secret_report');
ok(etlantic_json(@as_superuser)->{refused}, 'unless there is one more');
like(deploy($release), qr/\A(?!.*secret).*is void/s, 'which voids the release');
is(approved($release) . deploy($release), $id, 'until it is submitted and approved again');

# A release is untrusted input.
$result = etlantic_json(migration('ALTER TABLE forged DROP a'));
my $steps = $result->{steps};
my $submit = sub { my ($role) = @_; return as_role($role, 'SELECT etl_schema_submit($j$' . encode_json($steps) . '$j$)') };
like($submit->('stranger'), qr/permission denied/, 'a role that may not read a subject may not submit');
delete $steps->[0]{changes};
is($submit->('app'), '', 'a step may leave out its changes');
is(sql("SELECT changes -> 0 ->> 'kind' FROM etlantic.requests WHERE request = '$result->{release}'"),
	'field_removed', 'the states tell them, and give the same id');
$steps->[0]{after} = $steps->[0]{before};
like((etlantic(qw(schema submit -U app), write_file('r.json', encode_json($result))))[2],
	qr/not those of the release/, 'other states have another id');
$submit->('app');
approve(sql('SELECT request FROM etlantic.requests ORDER BY requested_at DESC LIMIT 1'));
like(deploy(sprintf $replace, 'forged'), $REFUSED, 'what is not listed does not pass, though the states fit');
like(as_role('app', "SELECT etl_schema_submit('$_')"), qr/ERROR: +invalid/, "$_ is no release")
  for '[]', '{}', '[1]', '[{"subject": "public.one", "before": "{}"}]', '[{"subject": "public.one", "changes": "x"}]';

# Another database, and the early refusal.
$node->safe_psql('postgres', 'CREATE DATABASE staging');
$node->safe_psql('staging', q{CREATE EXTENSION etlantic CASCADE; CREATE TABLE large (id int, a int, b int, c text);
	ALTER TABLE large OWNER TO app; SELECT etl_watch(profile => 'production')});
sql(q{SELECT etl_policy_set('strict', '{"rules": [{"hazard": "table_rewrite", "min_bytes": 1000000, "action": "require_approval"}]}');
	SELECT etl_watch(profile => 'strict')});
$release = 'ALTER TABLE large ALTER a TYPE smallint; ALTER TABLE large ALTER b TYPE smallint;';
my $file = write_file('r.json', (etlantic(migration($release), qw(-d staging --format json)))[1]);
($id) = (etlantic(qw(schema submit -U app), $file))[1] =~ /approve (\w+)/;
like(deploy($release), qr/stopped before its work/, 'a rewrite is refused early');
like(approve($id), qr/hazard .*table_rewrite/, 'a release from another database lists it');
like(deploy('BEGIN; ALTER TABLE other ADD z int; ALTER TABLE large ALTER a TYPE smallint; COMMIT'),
	qr/refuses/, 'it does not pass beside another change');
is(deploy('ALTER TABLE large ALTER a TYPE smallint;'), '', 'its statement starts, alone');
is(deploy('BEGIN; ALTER TABLE large ALTER b TYPE smallint; COMMIT') . status_of($id), 'used', 'or in a block');

is(sql('SELECT count(*) FROM etl_history_verify()'), 0, 'the history verifies');
check_sarif();
done_testing();
