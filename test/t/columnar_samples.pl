# Public Arrow and Parquet files, and one table as each library writes it, are read right.
use strict;
use warnings;

use EtlanticTest qw(start_node shared_path);
use Test::More;

my $samples = shared_path('samples');
plan skip_all => 'the public samples are absent' unless shared_path('samples/arrow-ipc');

my $node = start_node();
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION etlantic CASCADE;
	CREATE TYPE address AS (street text, zip int);
	CREATE TABLE orders (id bigint NOT NULL, customer text, amount numeric(12,2),
						 placed_at timestamptz, paid boolean, tags text[], address address)});

sub query { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub parsed
{
	my ($file, $format) = @_;

	$format //= $file =~ s/[-\/].*//r;
	return "etl_schema_parse(pg_read_binary_file('$samples/$file'), '$format')";
}

sub summary
{
	my ($observation) = @_;

	return query(
		"SELECT string_agg(concat(path, ' ', logical_type, CASE WHEN NOT nullable THEN '!' END), ', ')
		 FROM etl_schema_fields($observation)");
}

# As pyarrow 25 reads them, but that it takes INT96 for nanoseconds without a zone.
my %fields = (
	'arrow-ipc/generated_datetime.arrow_file' =>
	  'f0 date, f1 date, f2 time(0), f3 time(3), f4 time(6), f5 time(9), f6 timestamp(0), '
	  . 'f7 timestamp(3), f8 timestamp(6), f9 timestamp(9), f10 timestamp(3), f11 timestamptz(0), '
	  . 'f12 timestamptz(3), f13 timestamptz(6), f14 timestamptz(9)',
	'arrow-ipc/generated_duplicate_fieldnames.arrow_file' =>
	  'ints int8, ints int32, struct struct, struct."" int32, struct."" string',
	'arrow-ipc/generated_extension.arrow_file' => 'uuids uuid, dict_exts string',
	'arrow-ipc/generated_map_non_canonical.arrow_file' =>
	  'map_other_names map, map_other_names{key} string!, map_other_names{} int32',
	'arrow-ipc/generated_nested_dictionary.stream' =>
	  'list_dict list, list_dict[] string, struct_dict struct, struct_dict.str_dict_a string, '
	  . 'struct_dict.str_dict_b string',
	'arrow-ipc/generated_primitive_no_batches.stream' => join(', ',
		'bool_nullable boolean, bool_nonnullable boolean!',
		map { "${_}_nullable $_, ${_}_nonnullable $_!" }
		  qw(int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64)),
	'arrow-ipc/generated_union.stream' =>
	  'sparse_1 union, sparse_1.f1 int32, sparse_1.f2 string, dense_1 union, dense_1.f1 int16, '
	  . 'dense_1.f2 binary, sparse_2 union!, sparse_2.f1 float32!, sparse_2.f2 boolean, '
	  . 'dense_2 union!, dense_2.f1 uint8!, dense_2.f2 uint16, dense_2.f3 null',
	'arrow-ipc/legacy-0.14.1-generated_nested.stream' =>
	  'list_nullable list, list_nullable[] int32, fixedsizelist_nullable fixed_list(4), '
	  . 'fixedsizelist_nullable[] int32, struct_nullable struct, struct_nullable.f1 int32, '
	  . 'struct_nullable.f2 string',
	'parquet/alltypes_plain.parquet' =>
	  'id int32, bool_col boolean, tinyint_col int32, smallint_col int32, int_col int32, '
	  . 'bigint_col int64, float_col float32, double_col float64, date_string_col binary, '
	  . 'string_col binary, timestamp_col datetime(?)',
	'parquet/fixed_length_decimal_legacy.parquet' => 'value decimal(13,2)',
	'parquet/list_columns.parquet' =>
	  'int64_list list, int64_list[] int64, utf8_list list, utf8_list[] string',
	'parquet/nested_maps.snappy.parquet' =>
	  'a map, a{key} string!, a{} map, a{}{key} int32!, a{}{} boolean!, b int32!, c float64!',
	'parquet/nullable.impala.parquet' => join(', ',
		'id int64, int_array list, int_array[] int32',
		map({ qq("int_array_Array"$_) } ' list', '[] list', '[][] int32'),
		'int_map map, int_map{key} string!, int_map{} int32',
		map({ qq("int_Map_Array"$_) } ' list', '[] map', '[]{key} string!', '[]{} int32'),
		map { "nested_struct$_" } ' struct', '."A" int32', '.b list', '.b[] int32', '."C" struct',
		'."C".d list', '."C".d[] list', '."C".d[][] struct', '."C".d[][]."E" int32',
		'."C".d[][]."F" string', '.g map', '.g{key} string!', '.g{} struct', '.g{}."H" struct',
		'.g{}."H".i list', '.g{}."H".i[] float64'),
	'parquet/old_list_structure.parquet' => 'a list!, a[] list!, a[][] int32!',
	'parquet/repeated_no_annotation.parquet' => join(', ',
		'id int32!',
		map { qq("phoneNumbers"$_) } ' struct', '.phone list!', '.phone[] struct!',
		'.phone[].number int64!', '.phone[].kind string'),
	'parquet/unknown-logical-type.parquet' =>
	  '"column with known type" string, "column with unknown type" binary');

for my $file (sort keys %fields)
{
	is(summary(parsed($file)), $fields{$file}, $file);
	next unless $file =~ m{^arrow-ipc/(generated_\w+)};
	is(query('SELECT ' . parsed("arrow-json/$1.json") . ' = ' . parsed($file)),
		't', "$file has the digest of its JSON");
}

my $table = "etl_schema_inspect('orders')";
my $fingerprint = query("SELECT etl_schema_fingerprint($table)");
my %exact = (
	'pyarrow.arrow' => 'arrow', 'pyarrow.arrows' => 'arrow', 'pyarrow.schema-message.bin' => 'arrow',
	'pyarrow.parquet' => 'parquet', 'spark.json' => 'spark', 'fastavro.avsc' => 'avro',
	'delta.00000000000000000000.json' => 'delta');
is(query('SELECT etl_schema_fingerprint(' . parsed("equivalent/orders.$_", $exact{$_}) . ')'),
	$fingerprint, "orders.$_ has the table's fingerprint")
  for sort keys %exact;

my @loose = (
	[ 'polars.arrow', 'arrow' ], [ 'polars.parquet', 'parquet' ],
	map({ [ "polars.$_", 'polars' ] } qw(arrow parquet schema-repr.txt schema-strings.json serialize.json)),
	[ 'pandas.table-schema-arrow-dtypes.json', 'pandas' ]);
for my $case (@loose)
{
	my $other = parsed("equivalent/orders.$case->[0]", $case->[1]);

	is(summary($other), summary($table) =~ s/!//r, "@$case: the table's types");
	is( query(
			"SELECT etl_overall_impact(etl_schema_diff($table, $other)),
					etl_overall_impact(etl_schema_diff($other, $table))"),
		'informational|informational', "@$case: only informational changes");
}

my $numpy = 'id int(?), customer string, amount any, placed_at timestamptz(?), paid any, tags any, address any';
is(summary(parsed('equivalent/orders.pandas.table-schema.json', 'pandas')), $numpy, 'default dtypes');
is(summary(parsed('equivalent/orders.pandas.table-schema-with-index.json', 'pandas')),
	"index int(?)!, $numpy", 'the index is a key');

done_testing();
