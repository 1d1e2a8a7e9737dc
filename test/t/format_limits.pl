# The JSON and YAML readers take what is within their limits, refuse the rest, and keep no memory.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $node = start_node();

# Each format's document, with "@" for its fields, and a field, with "#" for its number.
$node->safe_psql(
	'postgres', <<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE TABLE formats (format text, frame text, field text);
INSERT INTO formats VALUES
('avro', '{"type": "record", "name": "r", "fields": [@]}', '{"name": "é#", "type": "int"}'),
('jsonschema', '{"properties": {@}}', '"é#": {"type": "string"}'),
('spark', '{"type": "struct", "fields": [@]}', '{"name": "é#", "type": "long"}'),
('delta', '{"metaData": {"schemaString": "{\"type\": \"struct\", \"fields\": [@]}"}}',
	'{\"name\": \"é#\", \"type\": \"long\"}'),
('iceberg', '{"type": "struct", "fields": [@]}',
	'{"id": #, "name": "é#", "required": true, "type": "int"}'),
('debezium', '{"type": "struct", "fields": [@]}', '{"field": "é#", "type": "int8"}'),
('odcs', 'schema: [{name: t, properties: [@]}]', '{name: é#, physicalType: int}'),
('dbt', '{"nodes": {"model.p.m": {"resource_type": "model", "name": "m", "columns": {@}}}}',
	'"é#": {"data_type": "int"}'),
('information_schema', '[@]', '{"column_name": "é#", "data_type": "int"}');

CREATE FUNCTION document(f formats, fields int, last text DEFAULT NULL) RETURNS text
LANGUAGE sql AS $$
	SELECT replace(f.frame, '@', concat_ws(', ', string_agg(replace(f.field, '#', n::text), ', '),
		CASE WHEN f.field LIKE '"%' THEN '"last": ' || last ELSE last END))
	FROM generate_series(1, fields) n $$;

CREATE FUNCTION outcome(document text, format text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN count(*) FROM etl_schema_fields(etl_schema_parse(document, format));
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

CREATE FUNCTION megabytes(item text) RETURNS int LANGUAGE sql AS $$
	SELECT substring(pg_read_file('/proc/self/status') FROM item || ':\s*(\d+)')::int / 1024 $$;
SQL

sub query
{
	my ($sql, $database) = @_;

	return $node->safe_psql($database // 'postgres', "SET client_encoding = UTF8; $sql");
}

sub is_for_each_format
{
	my ($document, $outcome, $name) = @_;

	is( query(
			"SELECT format, o FROM formats f, outcome($document, format) o WHERE o !~ '$outcome'"),
		'', $name);
	return;
}

is_for_each_format('document(f, 50000)', '^50000$', '50,000 fields are read');
is_for_each_format(q{U&'\FEFF' || E'\r\n' || document(f, 3) || E'\r\n\r\n'},
	'^3$', 'a byte order mark and CRLF change nothing');
is_for_each_format('left(document(f, 3), -1)', '^22023 .* line \d+, column \d+',
	'a truncated document is refused');
is_for_each_format(
	q{document(f, 1, repeat('[', 100000))},
	'^54000 .* column \d+: nested more than 1000', 'a deep document is refused');

for my $case ([ '{},', 2_000_000, 'objects' ], [ '0,', 10_000_000, 'values' ])
{
	my ($value, $limit, $noun) = @$case;

	# Without a quoted key, the text of a contract is read as YAML.
	for my $format (qw(avro odcs))
	{
		my ($outcome, $peak) = split /\n/, query(
			"SELECT outcome('[' || repeat('$value', $limit + 1) || '0]', '$format');
			SELECT megabytes('VmHWM')");

		like($outcome, qr/^54000 .* column \d+: more than $limit $noun/,
			"$format: too many $noun are refused");
	  SKIP:
		{
			skip 'the sanitizers hold on to freed memory', 1 if $ENV{ETLANTIC_BUILD};
			cmp_ok($peak, '<', 200, 'before their tree is built');
		}
	}
}

# In a run, each format builds over 10 MB of trees for each outcome.
my $runs = q{SELECT count(outcome(d, format)) FROM formats f, unnest(ARRAY[document(f, 300),
	left(document(f, 300), -1), document(f, 300, '1')]) d,
	generate_series(1, 60); SELECT megabytes('RssAnon');};
my (undef, $first, undef, $last) = split /\n/, query($runs x 2);
cmp_ok($last - $first, '<', 5, 'neither a success nor an error keeps memory');

# The text takes 200 MB.  A tree of all of it would take 2 GB.
my $manifest = $node->basedir . '/manifest.json';
my $columns = join ',', map { qq("c$_": {"data_type": "int", "meta": {}, "description": "@{[ 'x' x 150 ]}"}) } 1 .. 100;
open my $file, '>', $manifest or die "$manifest: $!";
print {$file} $_ == 1 ? '{"nodes": {' : ',',
  qq("model.p.m$_": {"resource_type": "model", "name": "m$_", "columns": {$columns}})
  for 1 .. 10_000;
print {$file} '}}';
close $file or die "$manifest: $!";
cmp_ok(-s $manifest, '>', 200_000_000, 'the manifest is large');
my ($fields, $peak) = split /\n/, query(
	"SELECT count(*) FROM etl_schema_fields(etl_schema_parse(pg_read_binary_file('$manifest'), 'dbt', 'm9999'));
	SELECT megabytes('VmHWM')");
is($fields, 100, 'one of its models is read');
cmp_ok($peak, '<', 700, 'without a tree of the others');
unlink $manifest;

query(q{CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0});
query('CREATE EXTENSION etlantic CASCADE', 'latin');
my $digests = query(
	q{SELECT string_agg(format('SELECT etl_schema_digest(etl_schema_parse(%L, %L));',
		document(f, 2), format), ' ') FROM formats f});
is(query($digests, 'latin'), query($digests), 'the database\'s encoding changes no digest');

done_testing();
