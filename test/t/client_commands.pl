# Each command in each format: its JSON is the SQL result, and its exit status follows the drift.
use strict;
use warnings;

use EtlanticCommand
  qw(watched_node etlantic etlantic_json sql sql_rows write_file check_sarif @FORMATS);
use EtlanticTest qw(shared_path);
use File::Basename qw(basename dirname);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node(<<'SQL');
CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2), note text DEFAULT 'none');
CREATE TABLE quiet (id serial);
CREATE TABLE parts (id int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parts DEFAULT
SQL
my $folder = dirname(write_file('marker', '')) . '/schema';
my $contract = write_file('contract.yaml', <<'YAML');
apiVersion: v3.0.0
kind: DataContract
version: 1.0.0
schema:
  - name: quiet
    properties:
      - name: id
  - name: orders
    properties:
      - name: id
        description: not the total
      - name: total
        physicalType: numeric(10,2)
YAML
my $avro = write_file('orders.json',
	'{"type": "record", "name": "o", "fields": [{"name": "id", "type": "long"}]}');

etlantic(qw(schema inspect --all --out), $folder);
is_deeply(
	{ map { (basename($_) => slurp_file($_)) } glob "$folder/*" },
	{ map { ($_->{file} => $_->{document}) } @{ sql_rows('SELECT * FROM etl_schema_snapshot()') } },
	'the files are those of etl_schema_snapshot()');
is(scalar(() = slurp_file("$folder/public.orders.json") =~ /^ {4}\{".*\},?$/gm),
	5, 'each of three fields, a key and an owner takes one line');
is_deeply([ etlantic(qw(schema check --against), $folder) ], [ 0, "No changes.\n", '' ], 'no drift');

sql(<<'SQL');
SELECT etl_lineage_load('consumers: [{name: revenue, reads: [{subject: public.orders, fields: [total]}]}]',
                        'manual', 'bi');
ALTER TABLE orders DROP total;
SQL

my $diff = q{etl_schema_diff('orders@1', 'orders')};
my $documents = join ',', map { 'convert_to($d$' . slurp_file($_) . q{$d$, 'UTF8')} } glob "$folder/*";
my $files = join ',', glob "$folder/*";
sub value_of { my ($expression) = @_; return decode_json(sql("SELECT $expression")) }

# A command, its exit status, what each page for people says, and the SQL result.
for my $case (
	[ 'schema inspect orders', 0, qr/PRIMARY KEY \(id\)/, value_of(q{etl_schema('orders')}) ],
	[
		"schema inspect $avro", 0,
		qr/int64/, value_of(q{etl_schema_parse('} . slurp_file($avro) . q{', 'avro')})
	],
	[ 'schema inspect --all quiet', 0, qr/int32/, [ value_of(q{etl_schema_inspect('quiet')}) ] ],
	[
		"schema inspect --all --out $folder.2", 0,
		qr/: 5\./, sql_rows('SELECT * FROM etl_schema_snapshot()')
	],
	[
		'schema diff orders@1 orders', 1,
		qr/revenue/, sql_rows("SELECT 'public.orders' AS subject, * FROM etl_changes($diff)")
	],
	[
		'schema impact orders@1 orders', 1,
		qr/critical/, sql_rows(q{SELECT * FROM etl_schema_impact('orders@1', 'orders')})
	],
	[
		'schema check orders', 1, qr/field_removed/,
		sql_rows(q{SELECT 'public.orders' AS subject, * FROM etl_schema_check('orders')})
	],
	[
		"schema check --against $folder", 1, qr/field_removed/,
		sql_rows("SELECT * FROM etl_schema_compare('{$files}', ARRAY[$documents])")
	],
	[ "schema check --contract $contract --schema public", 1, qr/violated/ ],
	[ 'schema history orders', 0, qr/total/, sql_rows(q{SELECT * FROM etl_schema_history('{orders}')}) ],
	[ 'schema propose orders', 0, qr/CREATE VIEW/, value_of(q{etl_schema_propose('orders')}) ],
	[ 'schema monitor', 0, qr/No changes/, { changes => [], notifications => [] } ],
	[ 'status', 0, qr/development/, sql_rows('SELECT * FROM etl_status()') ],
	[ 'verify', 0, qr/sound/, [] ],
	[ 'seal', 0, qr/[0-9a-f]{32}/ ],
	[ 'schema acknowledge quiet', 0, qr/acknowledged: 1/, { versions => 1 } ],
	[ 'schema approve 0123456789abcdef0123456789abcdef', 0, qr/commit once/ ],
	[ 'sink sync', 0, qr/No sinks/, { sinks => [], proposals => [] } ])
{
	my ($command, $expected, $says, $result) = @$case;

	for my $format (@FORMATS)
	{
		my ($status, $out, $err) = etlantic(split(' ', $command), "--format=$format");

		$err =~ s/^.*has no refusal or release 0123.*\n//;    # releases.pl tests that warning
		is("$status $err", "$expected ", "$command as $format: status, and no message");
		if ($format eq 'json') { is_deeply(decode_json($out), $result, 'it is the SQL result') if $result }
		elsif ($format ne 'sarif') { like($out, $says, 'it says what matters') }
	}
}
is(etlantic_json('seal')->{seal}, sql('SELECT etl_history_seal()'), 'seal gives the SQL result');
is_deeply(
	etlantic_json(qw(approve 0123456789abcdef0123456789abcdef --note why)),
	sql_rows(q{SELECT *, NULL AS changes FROM etlantic.approvals WHERE note = 'why'})->[0],
	'approve gives its row');
is(sql('SELECT count(*) FROM etlantic.contracts'), 0, '--contract stored nothing');

sub place_in_sarif
{
	my @arguments = @_;
	my (undef, $out) = etlantic(@arguments, '--format=sarif');
	my ($result) = grep { $_->{level} eq 'error' } @{ decode_json($out)->{runs}[0]{results} };
	my $place = $result->{locations}[0]{physicalLocation};

	return join ' ', basename($place->{artifactLocation}{uri}), $place->{region}{startLine},
	  map { $_->{logicalLocations}[0]{fullyQualifiedName} } @{ $result->{relatedLocations} };
}
is(place_in_sarif(qw(check --schema public --contract), $contract),
	'contract.yaml 12 revenue', 'SARIF has the line in the contract, and the consumer');
is(place_in_sarif(qw(check --against), $folder), 'public.orders.json 7 revenue', 'or in the snapshot');

is((etlantic(qw(check --fail-on never)))[0], 0, '--fail-on never passes');
is_deeply(etlantic_json(qw(acknowledge orders --note seen)), { versions => 1 }, 'acknowledge');
is((etlantic('check'))[0], 0, 'acknowledged drift passes');
sql('ALTER TABLE quiet DROP id');
sql('CREATE TABLE felled (id int, a int); CREATE VIEW leaf AS SELECT a FROM felled');
sql("ALTER TABLE felled $_") for 'RENAME a TO b', 'DROP b CASCADE', 'ADD c int';
for my $pair ([ 2, 3 ], [ 1, 4 ], [ 2, 'latest' ])
{
	my @references = map { "felled\@$_" } @$pair;
	my ($code, $page) = etlantic('impact', @references);

	like("$code $page", qr/^1 .*critical +affected +public.leaf .*: 1 of/s, "impact @references names a view that was dropped");
}
is_deeply([ map { (etlantic('impact', @$_))[0] } [qw(felled@2 felled)], [qw(felled@3 felled)] ], [ 1, 0 ],
	'up to the live schema too, but not from a later version');
sql('DROP TABLE felled');
is((etlantic(qw(impact quiet@1 quiet)))[0], 0, 'a break that reaches nobody passes impact');

sql('DROP TABLE quiet; CREATE TABLE fresh ()');
is_deeply(
	[ map { "$_->{subject} $_->{kind}" } @{ etlantic_json(qw(check --against), $folder) } ],
	[ 'public.fresh subject_added', 'public.orders field_removed', 'public.quiet subject_removed' ],
	'a snapshot shows subjects that came and went');
is((etlantic(qw(check --against), $folder, $_->[0]))[0], $_->[1], "the status for only $_->[0]")
  for [ 'quiet', 1 ], [ 'parts', 0 ], [ 'misspelt.*', 2 ];
etlantic(qw(inspect --all orders --out), $folder);
ok(-e "$folder/public.quiet.json", 'a file outside the patterns stays');
write_file('schema/package.json', '{"name": "mine"}');
etlantic(qw(inspect --all --out), $folder);
is(join(' ', sort map { basename($_) =~ s/-[0-9a-f]{12}//r } glob "$folder/*"),
	'Ext.json package.json public.fresh.json public.json public.orders.json public.parts.json',
	'the file of a subject that is gone is removed, and no other');
like((etlantic(qw(check --against), $folder))[2], qr/package\.json/, 'a bad file is named');
unlink "$folder/package.json";
write_file('schema/public.orders.json',
	"\xef\xbb\xbf" . slurp_file("$folder/public.orders.json") =~ s/\n/\r\n/gr);

sql('CREATE DATABASE other');
$node->safe_psql('other', <<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE SCHEMA "Ext";
CREATE TABLE part (id int);
CREATE TABLE parts (id int) PARTITION BY LIST (id);
ALTER TABLE parts ATTACH PARTITION part DEFAULT;
CREATE TABLE orders (id int PRIMARY KEY, note text DEFAULT 'none');
CREATE TABLE fresh ()
SQL
is((etlantic(qw(check -d other --fail-on informational --against), $folder))[0],
	0, 'the files fit an unwatched database that was built another way, also with CRLF');

sql(q{CREATE TABLE source (a int, b int, c int); SELECT etl_watch()});
sql(join ';', map { "SELECT etl_sink_add('source', 'public.$_$_')" } qw(a b c));
sql('ALTER TABLE source DROP c');
my $pending = etlantic_json(qw(sink sync))->{proposals};
is_deeply($pending, sql_rows('SELECT * FROM etlantic.sink_proposals ORDER BY id'), 'sink sync');
is((etlantic(qw(sink list), "--format=$_"))[0], 0, "sink list as $_") for @FORMATS;
for my $verb (qw(apply reject resync))
{
	my $id = shift(@$pending)->{id};
	my $shadow = $verb eq 'resync' ? ", 'public.cc__etl_shadow' AS shadow" : '';

	is_deeply(
		etlantic_json('sink', $verb, $id),
		sql_rows("SELECT * $shadow FROM etlantic.sink_proposals WHERE id = $id")->[0], "sink $verb");
}
is_deeply(
	etlantic_json(qw(sink swap public.cc --allow-empty)),
	sql_rows(q{SELECT * FROM etlantic.sinks WHERE sink = 'public.cc'})->[0], 'sink swap');
is(sql(q{SELECT string_agg(status, ' ' ORDER BY id) FROM etlantic.sink_proposals}),
	'applied rejected resynced', 'each decision took effect');

for my $format (grep { $_ ne 'json' } @FORMATS)
{
	sql("ALTER TABLE source ADD $format int; CALL etl_sink_sync(); ALTER TABLE source DROP $format");
	my %ids = map { ($_->{sink} => $_->{id}) } @{ etlantic_json(qw(sink sync))->{proposals} };

	is((etlantic('sink', @$_, "--format=$format"))[0], 0, "sink $_->[0] as $format")
	  for [ 'apply', $ids{'public.aa'}, '--drop-columns' ], [ 'reject', $ids{'public.bb'} ],
	  [ 'resync', $ids{'public.cc'} ], [qw(swap public.cc --allow-empty)];
}

for my $case (
	[ qr/unknown command/, 'nonsense' ],
	[ qr/too few/, qw(diff orders) ],
	[ qr/does not take --every/, qw(check --every 1s) ],
	[ qr/--format must be/, qw(status --format xml) ],
	[ qr/no subject .* matches "odrers"/, qw(check orders odrers) ],
	[ qr/could not open/, qw(inspect ./absent.avsc) ],
	[ qr/cannot tell the format/, 'inspect', write_file('odd.json', '{}') ],
	[ qr/is not valid JSON/, 'inspect', write_file('cut.json', '{"type": ') ],
	[ qr/is empty/, 'inspect', write_file('blank.json', "\r\n") ],
	[ qr/read as avro\.$/m, 'inspect', write_file('cut.avsc', '{"type": ') ],
	[ qr/PATH#OBJECT/, 'inspect', write_file('two.yaml', 'schema: [{name: a}, {name: b}]') ],
	[ qr/does not have the extension/, qw(status -d template1) ],
	[ qr/no valid connection/, qw(status -d postgresql://me:hunter2%zz@/postgres) ],
	[ qr/no valid connection/, qw(monitor --source postgresql://me:a@hunter2@/postgres) ],
	[ qr/no valid connection/, qw(status -d postgres-ql://me:hunter2@/postgres) ],
	[ qr/holds a password/, qw(check postgresql://me:hunter2@/postgres) ],
	[ qr/unknown option --sorce;/, qw(monitor --sorce=postgresql://me:hunter2@/postgres) ])
{
	my ($message, @arguments) = @$case;
	my ($status, $out, $err) = etlantic(@arguments);

	is($status, 2, "@arguments is an error");
	like($err, $message, 'that says why');
	unlike($out . $err, qr/hunter2/, 'and holds no password');
}
like((etlantic(qw(schema check --help)))[1], qr/Examples:\n  etlantic schema check/, '--help');

# A file's format is told from its contents, and a data file is read from its schema's part.
for my $pair (
	[qw(avro avro/*.avsc)], [qw(parquet parquet/*.parquet)], [qw(arrow arrow-ipc/*)],
	[qw(spark spark/*.json)], [qw(iceberg iceberg/*.json)], [qw(debezium debezium/*.json)])
{
	my ($format, $pattern) = @$pair;
	my $samples = shared_path('samples') or last;
	my ($file) = grep { -f } glob "$samples/$pattern";

	is_deeply(
		etlantic_json('inspect', $file),
		value_of("etl_schema_parse(pg_read_binary_file('$file'), '$format')"), "a $format file");
}

check_sarif();
done_testing();
