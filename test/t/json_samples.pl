# Public Avro, JSON Schema, Spark, Delta, Iceberg and Debezium files are read right.
use strict;
use warnings;

use EtlanticTest qw(start_node shared_path);
use Test::More;

my $samples = shared_path('samples');
plan skip_all => 'the public samples are absent' unless $samples && shared_path('samples/avro');

my $node = start_node();

sub query
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', $sql);
}

sub parsed
{
	my ($file, $object, $format) = @_;

	($format) = split m{/}, $file unless $format;
	$object = defined $object ? "'$object'" : 'NULL';
	return "etl_schema_parse(pg_read_binary_file('$samples/$file'), '$format', $object)";
}

sub commit
{
	my ($table, $version) = @_;

	return sprintf 'delta/%s/_delta_log/%020d.json', $table, $version;
}

sub changes
{
	my ($before, $after) = @_;

	return query("SELECT kind || ' ' || path FROM etl_changes(etl_schema_diff($before, $after))");
}

query(
	q{CREATE EXTENSION etlantic CASCADE;
	CREATE TYPE address AS (street text, zip int);
	CREATE TABLE orders (id bigint NOT NULL, customer text, amount numeric(12,2),
		placed_at timestamptz, paid boolean, tags text[], address address)});

# Each file's number of fields, and some of them.  "!" is NOT NULL.
my %expected = (
	'avro/Json.avsc' => [ 10, 'value union', 'value.map{} reference(Json)!' ],
	'avro/TestRecordWithLogicalTypes.avsc' => [ 10, 's string', 'ts timestamptz(3)!', 'bd decimal!' ],
	'avro/interop.avsc' =>
	  [ 25, 'fixedField fixed_binary(16)!', 'recordField.children[] reference(Node)!' ],
	'avro/logical_types.avsc' =>
	  [ 8, 'processed_timestamp int64!', 'is_processed boolean! = false' ],
	'avro/nested_logical_types_union_fixed.avsc' => [ 1, 'unionOfFixedDecimal decimal(28,15)' ],
	'avro/nested_records_different_namespace.avsc' => [ 2, 'nestedRecord.someField int32!' ],
	'avro/nested_with_arrays.avsc' => [ 15, 'Entries[].Identifier uuid!' ],
	'jsonschema/ColumnLineageDatasetFacet.json' =>
	  [ 28, 'columnLineage.fields{}.inputFields[].field string!' ],
	'jsonschema/OpenLineage.json' => [ 59, 'eventTime datetime(?)!', 'run struct', 'run.runId uuid!' ],
	'jsonschema/SchemaDatasetFacet.json' =>
	  [ 9, 'schema.fields[].fields[] reference(SchemaDatasetFacetFields)!' ],
	'jsonschema/avro-avsc.json' => [ 78, 'value.array[].array reference(avroSchema)!' ],
	'jsonschema/feed-1.json' => [ 46, 'items[].id union!', 'title string!' ],
	'jsonschema/orders_union-types.json' => [ 10, 'customer_id string(20)', 'vouchers[] int(?)!' ],
	'jsonschema/schema-draft-v4.json' => [ 60, 'not reference(#) = \'{}\'', 'minLength int(?) = 0' ],
	'spark/arrays-and-maps.json' => [ 13, 'sample[]{key} string!' ],
	'spark/cobrix-test17c.json' => [ 40, 'COMPANY.DEPT[].OFFICE[].FLOOR int32' ],
	'spark/cobrix-test24.json' => [ 390, 'NUM_STR_INT14 decimal(37,0)' ],
	'spark/cobrix-test5.json' => [ 17, 'Record_Id int64!' ],
	'spark/sales.json' => [ 15, 'dq_validations.dq_failure_details[].kwargs string' ],
	commit('collations', 0) => [ 4, 'unicode_col string' ],
	commit('column-mapping-id', 0) => [ 53, 'struct_of_arrays_maps_of_structs.ab{key} list!' ],
	commit('rename-column', 2) => [ 2, 'id int32' ],
	commit('rename-column', 3) => [ 2, 'newid int32' ],
	commit('type-widening', 0) => [ 13, 'byte_long int8' ],
	commit('type-widening', 1) => [ 13, 'date_timestamp_ntz date' ],
	commit('type-widening', 2) => [ 13, 'date_timestamp_ntz timestamp(6)' ],
	commit('type-widening-nested', 2) => [ 7, 'map{key} int64!' ],
	'iceberg/TableMetadataV1Valid.json' => [ 3, 'z int64!' ],
	'iceberg/TableMetadataV2Valid.json' => [ 3, 'y int64!' ],
	'iceberg/TableMetadataV3ValidMinimal.json' => [ 3, 'x int64! = 1' ],
	'iceberg/nested.metadata.json' => [ 11, 'attributes{} string', 'profile.verified boolean' ],
	'iceberg/v1-three-schemas.metadata.json' => [ 2, 'a int32!' ],
	'iceberg/v2-add-columns-in-struct.metadata.json' =>
	  [ 16, 'a.col_decimal decimal(16,2) = 12345.00', q{a.col_binary binary = '\x0102'} ],
	'iceberg/v2-rename-column.metadata.json' => [ 5, 'event_date date' ],
	'debezium/envelope.json' => [ 4, 'email string!' ],
	'debezium/mysql-all-types.wrapped.json' => [ 48, 'decimal_c decimal(8,4)', 'time_c time(6)' ],
	'debezium/serde-unnested-order-key-withschema.json' => [ 1, 'order_number int32!' ],
	'debezium/serde-unnested-order-val-withschema.json' => [ 5, 'order_date date!' ],
	'debezium/serde-with-array2.json' => [ 41, 'tableChanges[].table.columns[].name string!' ],
	'debezium/serde-with-schema_geom.json' => [ 8, 'g opaque(geometry)' ]);
my %objects = (
	'debezium/mysql-all-types.wrapped.json' => 'expected_binlog',
	'debezium/serde-with-array2.json' => 'envelope');

for my $file (sort keys %expected)
{
	my ($count, @some) = @{ $expected{$file} };
	my $observation = parsed($file, $objects{$file});
	my @fields = split /\n/, query(
		qq{SELECT concat(replace(path, '"', ''), ' ', logical_type,
			CASE WHEN NOT nullable THEN '!' END, ' = ' || default_value)
		FROM etl_schema_fields($observation)});
	my %has = map { $_ => 1 } @fields;

	is_deeply([ scalar @fields, grep { $has{$_} } @some ], [ $count, @some ], $file);
}

for my $pair ([qw(fastavro.avro avro)], [qw(fastavro.avsc avro)], [qw(spark.json spark)],
	[qw(delta.00000000000000000000.json delta)])
{
	my $observation = parsed("equivalent/orders.$pair->[0]", undef, $pair->[1]);

	is( query("SELECT etl_schema_fingerprint($observation)"),
		query(q{SELECT etl_schema_fingerprint(etl_schema_inspect('orders'))}),
		"$pair->[0] has the table's fingerprint");
}

my $pydantic = parsed('equivalent/orders.pydantic.schema.json', undef, 'jsonschema');
is( query(
		"SELECT path FROM etl_changes(etl_schema_diff(etl_schema_inspect('orders'), $pydantic))
		WHERE impact > 'informational'"),
	'amount',
	'Pydantic differs only in a decimal that may be a string');

my ($draft7, $draft2020) =
  map { 'SELECT path FROM etl_schema_fields(' . parsed("sarif/$_", undef, 'jsonschema') . ')' }
  qw(sarif-2.1.0.draft07.schema.json sarif-2.1.0.draft2020-12.schema.json);
is( query("SELECT count(*) FROM ($draft7 INTERSECT $draft2020) both_have"),
	query("SELECT count(*) FROM ($draft7) one"),
	'two drafts of one schema have the same fields');

is(changes(parsed(commit('rename-column', 2)), parsed(commit('rename-column', 3))),
	'field_renamed id', 'Delta: a partition column is renamed');
like(
	changes(parsed(commit('type-widening', 1)), parsed(commit('type-widening', 2))) . "\n",
	qr/\A(?:type_widened \w+\n){13}\z/,
	'Delta: every column is widened');
is( changes(map { parsed(commit('type-widening-nested', 2), $_) } 'unwidened', undef),
	join("\n", map { "type_widened $_" } 'struct.a', 'map{key}', 'map{}', 'array[]'),
	'Delta: nested types are widened');
is(changes(map { parsed('iceberg/v2-rename-column.metadata.json', $_) } 0, 1),
	'field_renamed date', 'Iceberg: a partition column is renamed');
is(changes(map { parsed('iceberg/v1-three-schemas.metadata.json', $_) } 0, 2),
	'field_replaced b', 'Iceberg: a column is dropped and added again');

unlike(
	query('SELECT ' . parsed('debezium/envelope.json', 'envelope')),
	qr/Kretchmar|noanswer/,
	'the payload reaches no observation');

done_testing();
