# Arrow and Parquet files that are old, huge, cut short or damaged.
use strict;
use warnings;

use ColumnarFiles qw(parquet_file parquet_footer parquet_node arrow_stream);
use EtlanticTest qw(start_node);
use Cwd qw(getcwd);
use Test::More;

my $node = start_node();
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION etlantic CASCADE;
	CREATE FUNCTION outcome(document bytea, format text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		o schema_observation;
	BEGIN
		o := etl_schema_parse(document, format);
		RETURN (SELECT CASE WHEN count(*) > 99 THEN count(*) || ' fields' ELSE string_agg(
					concat(path, ' ', logical_type, CASE WHEN NOT nullable THEN '!' END), ', ') END
				FROM etl_schema_fields(o));
	EXCEPTION WHEN invalid_parameter_value OR program_limit_exceeded THEN
		RETURN 'error: ' || SQLERRM;
	END $$});

sub bytea { my ($bytes) = @_; return "'\\x" . unpack('H*', $bytes) . "'::bytea" }

sub outcome
{
	my ($format, $bytes) = @_;

	return $node->safe_psql('postgres', 'SELECT outcome(' . bytea($bytes) . ", '$format')");
}

# One top-level field.  A node is a declaration, or an array of it and its other facts.
sub column
{
	my @nodes = @_;

	return parquet_file(1, map { parquet_node(ref $_ ? @$_ : $_) } @nodes);
}

sub group { my ($declaration, $count) = @_; return [ $declaration, children => $count // 1 ] }

my $list = group('optional group a LIST');
my @columns = (
	[ 'a list!, a[] int32!', 'repeated int32 a' ],
	[ 'a list!, a[] struct!, a[].b int32', group('repeated group a'), 'optional int32 b' ],
	[ 'a list, a[] int32!', $list, 'repeated int32 element' ],
	[ 'a list, a[] struct!, a[].b int32!, a[].c int64',
		$list, group('repeated group e', 2), 'required int32 b', 'optional int64 c' ],
	[ 'a list, a[] list!, a[][] int32!', $list, group('repeated group e LIST'), 'repeated int32 b' ],
	[ 'a list, a[] struct!, a[].b int32', $list, group('repeated group array'), 'optional int32 b' ],
	[ 'a list, a[] struct!, a[].b int32', $list, group('repeated group a_tuple'), 'optional int32 b' ],
	[ 'a list, a[] int32', $list, group('repeated group bag'), 'optional int32 b' ],
	[ 'a map, a{key} string!, a{} int32', group('optional group a MAP_KEY_VALUE'),
		group('repeated group map', 2), 'optional binary k UTF8', 'optional int32 v' ],
	[ 'a list, a[] int32!', group('optional group a MAP'), group('repeated group e'), 'required int32 k' ],
	[ 'a datetime(?)', 'optional int96 a' ],
	[ 'a timestamptz(3)', 'optional int64 a TIMESTAMP_MILLIS' ],
	[ 'a uint16', 'optional int32 a UINT_16' ],
	[ 'a string', 'optional binary a ENUM' ],
	[ 'a opaque(bson)', 'optional binary a BSON' ],
	[ 'a interval(3)', [ 'optional fixed a INTERVAL', length => 12 ] ],
	[ 'a decimal(7,2)', [ 'optional binary a DECIMAL', precision => 7, scale => 2 ] ],
	[ 'a binary', 'optional binary a DATE' ],
	[ 'a int64', 'optional int64 a UINT_16' ],
	[ 'a int32', [ 'optional int32 a DECIMAL', precision => 10 ] ],
	[ 'a decimal(4,0)', [ 'optional fixed a DECIMAL', precision => 4, length => 2 ] ],
	[ 'a fixed_binary(2)', [ 'optional fixed a DECIMAL', precision => 5, length => 2 ] ],
	[ 'a int32', [ 'optional int32 a', logical => "\x7c\x11\x1c\x2c\0\0\0" ] ],
	[ 'a time(6)', [ 'optional int64 a', logical => "\x7c\x11\x1c\x2c\0\0\0" ] ],
	[ 'a binary', [ 'optional binary a', logical => "\x0c\x7e\0" ] ],
	[ 'a string', [ 'optional binary a UTF8', logical => "\x0c\x7e\0" ] ],
	[ 'a opaque(geometry(srid:5))', [ 'optional binary a', logical => "\x0c\x22\x18\x06srid:5\0" ] ],
	[ 'a opaque(geography(OGC:CRS84, karney))', [ 'optional binary a', logical => "\x0c\x24\x25\x08\0" ] ],
	[ 'a json', [ 'optional group a', children => 1, logical => "\x0c\x20\0" ], 'required binary value' ]);
for my $case (@columns)
{
	my ($expected, @nodes) = @$case;

	is(outcome('parquet', column(@nodes)), $expected, "parquet: $expected");
}

my @ids = map { 'etl_schema_parse(' . bytea(column([ 'optional int32 a', id => $_ ])) . ", 'parquet')" } 0, 7;
is( $node->safe_psql(
		'postgres', "SELECT before, after, impact FROM etl_changes(etl_schema_diff($ids[0], $ids[1]))"),
	'0|7|informational',
	'a field id is kept, but files do not share a scope');

# An unknown field that holds a map, a list of booleans, a double and a UUID.
is( outcome(
		'parquet',
		parquet_footer(
			join '', "\x29\x2c", parquet_node('required group root', children => 1),
			parquet_node('required int32 a'), "\xfc\x1b\x01\x58\x02\x01x\x19\x21\x01\x02\x17",
			'8' x 8, "\x1d", 'u' x 16, "\0\0")),
	'a int32!', 'unknown Thrift fields are skipped');

is(outcome('arrow', arrow_stream(depth => 1, fan => 2)), 'f struct, f.f string, f.f string',
	'fields may share their bytes');
is(outcome('arrow', arrow_stream(kind => 99)), 'f opaque(arrow type 99)', 'a later type is opaque');

my $wide = 50_000;
my %widest = (
	arrow => arrow_stream(width => $wide),
	parquet => parquet_file($wide, map { parquet_node("optional int32 c$_") } 1 .. $wide),
	polars => 'Schema({' . join(', ', map { "'c$_': Int8" } 1 .. $wide) . '})',
	pandas => '{"fields": [' . join(',', map { qq({"name": $_, "type": "any"}) } 1 .. $wide) . ']}');
is(outcome($_, $widest{$_}), "$wide fields", "$_: $wide fields") for sort keys %widest;

my $nest = sub { column((group('optional group g')) x $_[0], 'optional int32 a') };
is(outcome('arrow', arrow_stream(depth => 199)), '200 fields', 'arrow: the deepest schema');
is(outcome('parquet', $nest->(199)), '200 fields', 'parquet: the deepest schema');

my @refusals = (
	[ arrow => arrow_stream(depth => 60, fan => 2), 'too large once its shared parts' ],
	[ arrow => arrow_stream(width => 9000, name => 'n' x 9000), 'too large once its shared parts' ],
	[ arrow => arrow_stream(depth => 200), 'more than 200 levels' ],
	[ arrow => arrow_stream(depth => 20_000), 'more than 200 levels' ],
	[ arrow => arrow_stream(version => 2), 'older than version 4' ],
	[ arrow => arrow_stream(name => "\xff"), 'at byte 112: a string is not UTF-8' ],
	[ arrow => arrow_stream(name => "a\0b"), 'holds the character U+0000' ],
	[ arrow => arrow_stream(kind => 0), 'a field has no type' ],
	[ parquet => $nest->(20_000), 'more than 200 levels' ],
	[ parquet => column($list, 'optional int32 b'), 'at field a: a LIST or MAP must hold' ],
	[ parquet => column('optional fixed a'), 'at field a: the size of FIXED_LEN_BYTE_ARRAY' ],
	[ parquet => column(group('optional group a', 2**30)), 'the schema ends inside a group' ],
	[ parquet => column('optional int32 a', 'optional int32 b'), 'belongs to no group' ],
	[ parquet => parquet_footer("\0"), 'the footer has no schema' ],
	[ parquet => parquet_footer(join '', ("\x09\x04\x1c", parquet_node('required group r')) x 2), 'a second schema' ],
	[ parquet => parquet_footer("\x1c" x 20_000), 'nested too deeply' ],
	[ parquet => parquet_footer("\x19\xf1\xff\xff\xff\xff\x07"), 'ends inside a value' ]);
like(outcome($_->[0], $_->[1]), qr/^error: .*\Q$_->[2]\E/, "$_->[0]: $_->[2]") for @refusals;

# Any error of another class, or a crash, ends the query and so the test.
my $folder = getcwd() . '/test/data/columnar';
for my $name (qw(types.arrow types.arrows polars.arrow types.parquet rows.parquet polars.parquet))
{
	my $format = $name =~ /parquet/ ? 'parquet' : 'arrow';
	my $file = "pg_read_binary_file('$folder/$name') file";
	my $spare = $name eq 'types.arrows' ? 8 : 0;    # the marker that ends a stream
	my $byte = '(random() * (length(file) - 1))::int, (random() * 255)::int';

	is( $node->safe_psql(
			'postgres', qq{
			SELECT count(*) FILTER (WHERE outcome(substr(file, 1, n), '$format') NOT LIKE 'error: %'
									AND n < length(file) - $spare)
			FROM $file, generate_series(0, length(file)) n}),
		0,
		"$name: every truncation is refused");
	is( $node->safe_psql(
			'postgres', qq{
			SELECT FROM setseed(0.25);
			SELECT count(DISTINCT outcome LIKE 'error: %')
			FROM (SELECT outcome(set_byte(set_byte(file, $byte), $byte), '$format')
				  FROM $file, generate_series(1, 3000)) damaged}),
		2,
		"$name: a damaged copy is read, or refused cleanly");
}

done_testing();
