# Delta checkpoints are read, and the command finds the current schema in a table's folder.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file);
use EtlanticTest qw(shared_path);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use IO::Compress::Gzip qw(gzip);
use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

watched_node('');
sql(<<'SQL');
CREATE FUNCTION outcome(document bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN etl_schema_digest(etl_schema_parse(document, 'delta'));
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$
SQL
my $root = dirname(write_file('empty', ''));

sub sample { my ($name) = @_; return slurp_file("test/data/delta/$name") }
sub bytea { my ($name) = @_; return "'\\x" . unpack('H*', sample($name)) . "'::bytea" }
sub outcome { my ($name) = @_; return sql('SELECT outcome(' . bytea($name) . ')') }

my $digest = outcome('commit.json');
like($digest, qr/^\S*[0-9a-f]{64}$/, 'the commit is read');
is(outcome("$_.parquet"), $digest, "$_: a checkpoint gives what its commit gave")
  for qw(snappy gzip lz4 zstd plain);
like(outcome('brotli.parquet'), qr/^0A000 .* compression/, 'another codec is refused');
like(outcome('files_only.parquet'), qr/^22023 .* no "metaData"/, 'so is a part without the action');
like(outcome('two_actions.parquet'), qr/^22023 .* more than one/, 'and one with two');
for my $name (qw(snappy lz4 zstd))
{
	is( sql(
			'SELECT DISTINCT o FROM (SELECT ' . bytea("$name.parquet") . q{) f (file),
				generate_series(0, length(file) - 1, 3) n, outcome(set_byte(file, n, n * 37 % 256)) o
			WHERE o ~ '^\w{5} ' AND o !~ '^(22023|54000|0A000)'}),
		'', "$name: a damaged byte gives no internal error");
}

# Makes a table's folder from the names and contents of the files in one folder of it.
my $tables = 0;

sub table
{
	my ($folder, %files) = @_;

	make_path("$root/" . ++$tables . "/$folder");
	write_file("$tables/$folder/$_", $files{$_}) for keys %files;
	return "$root/$tables";
}

sub delta
{
	my (%files) = @_;

	return table('_delta_log', map { (s/^(\d+)/sprintf '%020d', $1/er => $files{$_}) } keys %files);
}

sub fields
{
	my ($operand) = @_;
	my ($status, undef, $error) = etlantic('inspect', $operand);

	return $error if $status != 0;
	return join ' ', map { $_->{name} =~ s/[^ -~]/?/gr } @{ etlantic_json('inspect', $operand)->{fields} };
}

sub commit
{
	my ($name) = @_;
	my $schema = encode_json({ type => 'struct', fields => [ { name => $name, type => 'long' } ] });

	return qq({"commitInfo": {}}\n) . encode_json({ metaData => { schemaString => $schema } });
}

my ($whole, $files) = map { sample("$_.parquet") } qw(snappy files_only);
my $append = qq({"add": {"partitionValues": {"metaData": "1"}}}\n);
my $stored = 'id day r?gion';
my $uuid = '80a083e8-7026-4e79-81be-64bd76c43a11';

sub part { my ($part, $of) = @_; return sprintf '9.checkpoint.%010d.%010d.parquet', $part, $of }

is(fields(delta('9.checkpoint.parquet' => $whole, '9.json' => $append, '10.json' => $append)),
	$stored, 'a classic checkpoint stands for the commits that are gone');
is(fields(delta('9.checkpoint.parquet' => $whole, '10.json' => commit('new'), '11.json' => $append)),
	'new', 'a later commit wins');
is(fields(delta('0.json' => commit('old'), '9.checkpoint.parquet' => $whole)),
	$stored, 'an earlier one does not');
is(fields(delta(part(1, 3) => $files, part(2, 3) => $whole, part(3, 3) => $files)),
	$stored, 'the action is found among the parts of a checkpoint');
is(fields(delta('8.json' => commit('old'), '9.json' => $append, part(1, 2) => 'PAR1')),
	'old', 'a checkpoint that is still being written is passed over');
is(fields(delta("9.checkpoint.$uuid.parquet" => $whole)), $stored, 'a V2 checkpoint in Parquet');
is(fields(delta("9.checkpoint.$uuid.json" => commit('v2'))), 'v2', 'and one in JSON');
like(fields(delta('0.json' => commit('old'), '2.json' => $append)),
	qr/a commit is missing/, 'a gap in the log may hide a schema');
like(fields(delta('9.checkpoint.parquet' => substr $whole, 0, 900)),
	qr/invalid parquet file.*In the checkpoint/s, 'a damaged checkpoint is named');
is(fields(delta('0.json' => commit('old'), '1.json' => commit('new')) . '#0'),
	'old', 'an earlier schema can be picked');
is(fields('delta:test/data/delta/zstd.parquet'), $stored, 'a checkpoint is an operand itself');
is(fields(delta('9.checkpoint.parquet' => $whole) . '/_delta_log/' . '0' x 19 . '9.checkpoint.parquet'),
	$stored, 'and its name tells the format');

sub metadata
{
	my ($name) = @_;

	return qq({"type": "struct", "fields": [{"id": 1, "name": "$name", "required": true, "type": "int"}]});
}

gzip(\metadata('packed'), \my $packed);
is(fields(write_file('metadata.json', $packed)), 'packed', 'gzip is told from its contents');
is(fields(table('metadata', 'v9.metadata.json' => metadata('old'), 'v10.gz.metadata.json' => $packed)),
	'packed', 'the Iceberg metadata with the highest number is current');
like(fields(table('metadata', map { ("00001-$_.metadata.json" => metadata($_)) } qw(a b))),
	qr/only the catalog/, 'two with that number are not guessed between');
like(fields(table('data')), qr/no Delta or Iceberg table/, 'any other folder is refused');

SKIP:
{
	my $cleaned = shared_path('faults/delta-after-log-cleanup');

	skip 'the sample is absent', 1 unless $cleaned;
	is(fields($cleaned), 'id total note', 'a table that deltalake wrote and cleaned up');
}

done_testing();
