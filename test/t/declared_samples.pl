# Public ODCS contracts and dbt artifacts are read right.
use strict;
use warnings;

use EtlanticTest qw(start_node shared_path);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $samples = shared_path('samples');
plan skip_all => 'the public samples are absent' unless $samples && shared_path('samples/odcs');

my $node = start_node();
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION etlantic CASCADE;
	CREATE FUNCTION summary(o schema_observation) RETURNS text LANGUAGE sql AS $$
		SELECT concat(o::jsonb ->> 'subject', ': ', string_agg(
			concat(path, ' ', logical_type, CASE WHEN NOT nullable THEN '!' END), ', '))
		FROM etl_schema_fields(o) $$});

sub parsed
{
	my ($file, $object) = @_;
	my ($format) = split m{/}, $file;

	return "etl_schema_parse(pg_read_binary_file('$samples/$file'), '$format', $object)";
}

my @facts = (
	[ 'odcs/all-data-types-v3.0.2.odcs.yaml', 'transactions_tbl',
		'account_id string(11)', 'txn_timestamp datetime(?)', 'txn_timestamp_tz timestamptz(?)',
		'amount float64', 'latest_txns list', 'customer_details json' ],
	[ 'odcs/all-schema-types-v3.0.2.odcs.yaml', 'AnotherObject', 'x[].zip string(15)' ],
	[ 'odcs/full-example-v3.1.0.odcs.yaml', 'tbl',
		'pp_access_views.tbl_1: txn_ref_dt date, rcvr_id string(18)!, rcvr_cntry_code string(2)' ],
	[ 'odcs/postgres-case-sensitive-v3.0.0.odcs.yaml', 'My_Table2',
		'public."My_Table2": "Field_one" string(?)!' ],
	[ 'odcs/postgres-composite-pk-v3.1.0.odcs.yaml', 'orders', 'note string!' ],
	[ 'odcs/postgres-physical-name-v3.0.0.odcs.yaml', 'my_table', '"FIELD_TWO" int32' ],
	[ 'odcs/postgres-v3.0.0.odcs.yaml', 'my_table', 'field_three timestamptz(?)' ],
	[ 'odcs/postgresql-adventureworks-v3.0.0.odcs.yaml', 'department',
		'departmentid int32!, name any, groupname any, modifieddate datetime(?)' ],
	[ 'odcs/postgresql-adventureworks-v3.0.0.odcs.yaml', 'employee', 'jobtitle string(50)' ],
	[ 'dbt/manifest-v10-postgres-model-versions.json', 'customers', 'public.customers_v2:' ],
	[ 'dbt/manifest-v12-dbt1.12.json', 'customers.v3', 'main_marts.customers_v3:' ],
	[ 'dbt/manifest-v12-dbt2.0.json', 'customers.v1', 'customer_id int64!' ],
	[ 'dbt/catalog-v1-dbt1.12.json', 'metricflow_time_spine',
		'main.metricflow_time_spine: date_day date' ]);

for my $fact (@facts)
{
	my ($file, $object, @parts) = @$fact;
	my $summary = $node->safe_psql('postgres', 'SELECT summary(' . parsed($file, "'$object'") . ')');

	like($summary, qr/\Q$_\E/, "$file: $_") for @parts;
}

is( $node->safe_psql(
		'postgres',
		'SELECT '
		  . parsed('odcs/postgres-composite-pk-v3.1.0.odcs.yaml', 'NULL')
		  . q{::jsonb #> '{constraints,0,expression,fields}'}),
	'["product_id", "order_id", "note"]',
	'key columns go by position, and those without one last');

# Each table of each artifact has the columns that Perl finds in it.
for my $path (glob "$samples/dbt/*.json")
{
	my $file = substr $path, length "$samples/";
	my $artifact = decode_json(slurp_file($path));
	my %tables = (%{ $artifact->{nodes} }, %{ $artifact->{sources} });
	my @ids = sort grep { /^(?:model|seed|snapshot|source)\./ } keys %tables;
	my $read = parsed($file, 'id');
	my $list = join ',', @ids;

	is( $node->safe_psql(
			'postgres',
			"SELECT (SELECT count(*) FROM etl_schema_fields($read)) FROM unnest('{$list}'::text[]) id"),
		join("\n", map { scalar keys %{ $tables{$_}{columns} } } @ids),
		"$file: columns of " . @ids . ' tables');
}

done_testing();
