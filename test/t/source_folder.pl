# monitor --source with a folder of Delta, Iceberg and Parquet tables.
use strict;
use warnings;

use ColumnarFiles qw(parquet_file parquet_node);
use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file);
use File::Basename qw(dirname);
use File::Path qw(make_path remove_tree);
use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

watched_node('');
my $lake = dirname(write_file('other', '')) . '/lake';
my @monitor = ('monitor', '--source', $lake);
my $clock = time;

sub put
{
	my ($name, $contents) = @_;

	make_path(dirname("$lake/$name"));
	$clock++;
	utime $clock, $clock, write_file("lake/$name", $contents) or die $!;
	return;
}

sub parquet
{
	my @columns = @_;

	return 'PAR1' . parquet_file(scalar @columns, map { parquet_node("optional $_") } @columns);
}

sub delta
{
	my ($type) = @_;
	my $field = { name => 'n', type => $type, nullable => \1, metadata => {} };

	return encode_json({ metaData => { id => 'd', schemaString => encode_json({ type => 'struct', fields => [$field] }) } });
}

sub iceberg
{
	my ($name) = @_;
	my $field = { id => 1, name => $name, type => 'long', required => \0 };

	return encode_json({
		'format-version' => 2, 'table-uuid' => 'i', 'current-schema-id' => 0,
		schemas => [ { type => 'struct', 'schema-id' => 0, fields => [$field] } ] });
}

sub observe
{
	my @patterns = @_;

	return [ map { join ' ', $_->{subject} =~ s{^file://\Q$lake/}{}r, $_->{kind}, $_->{path} || () }
		  @{ etlantic_json(@monitor, @patterns)->{changes} } ];
}

sub outcome
{
	my ($source) = @_;

	return join ' ', etlantic('monitor', '--source', $source // $lake);
}

my $log = 'sales/orders/_delta_log/' . '0' x 19;
put("${log}0.json", delta('long'));
put('sales/orders/part-0.parquet', parquet('int32 ignored'));
put('sales/old/_delta_log/' . '0' x 19 . '9.checkpoint.parquet', slurp_file('test/data/delta/snappy.parquet'));
put('sales/items/metadata/v1.metadata.json', iceberg('sku'));
put('clicks/day=2/hour=1/a.parquet', parquet('int32 id', 'int32 fax'));
put('logs/part-7.parquet', parquet('int32 id'));
put("$_.parquet", parquet('int32 id')) for qw(rates_v2 sales/shops clicks/_temporary/9 .trash/x);
put('sales/notes.txt', '');
symlink $lake, "$lake/sales/loop" or die $!;
is_deeply(
	observe(),
	[ map { "$_ subject_added" } qw(clicks logs rates_v2.parquet sales/items sales/old sales/orders sales/shops.parquet) ],
	'each table is found, and nothing else');
is(outcome("file://$lake/"), "0 No changes.\n ", 'a second round finds nothing, under any spelling');

put("${log}1.json", delta('integer'));
put('sales/items/metadata/v2.metadata.json', iceberg('code'));
put('clicks/day=1/hour=1/a.parquet', parquet('int32 id'));
remove_tree("$lake/logs");
is_deeply(observe('sales/*'), [ 'sales/items field_renamed sku', 'sales/orders type_narrowed n' ],
	'changes are found, where the patterns match');
is_deeply(observe(), [ 'clicks field_removed fax', 'logs subject_removed' ],
	'the file that was written last counts, and a table can go');

put('clicks/day=3/a.parquet', 'PAR1 and no end');
put('logs/part-8.parquet', parquet('int32 id'));
like(outcome(), qr{^2 .*logs.*subject_added.*day=3/a.parquet" is not recorded}s, 'a damaged table stops no other');
remove_tree("$lake/clicks/day=3");

for my $folder (qw(sales sales/orders/_delta_log))
{
	chmod 0, "$lake/$folder" or die $!;
	like(outcome(), qr/^2  .*Permission denied/s, "$folder cannot be read: that is an error, and no change");
	chmod oct 700, "$lake/$folder" or die $!;
}
like(outcome("$lake/$_"), qr/^2 .*is one table/s, "$_ is no folder of tables") for qw(sales/orders clicks logs);
like(outcome('s3://bucket/lake'), qr/^2 .*--source takes/s, 'an object store must be mounted');
remove_tree($lake, { keep_root => 1 });
like(outcome(), qr/^2  .*holds no Delta/s, 'an empty folder removes nothing');
is(sql('SELECT count(*) FROM etl_history_verify()'), 0, 'the history is sound');

done_testing();
