# Public dbt manifests and OpenLineage events load, and agree with what they say of themselves.
use strict;
use warnings;

use EtlanticTest qw(start_node shared_path);
use File::Basename qw(basename);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $samples = shared_path('samples');
plan skip_all => 'the public samples are absent' unless $samples && -d "$samples/openlineage";

my $node = start_node();
$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE TABLE sample (document text);
CREATE FUNCTION impact(subject text, path text)
RETURNS TABLE (consumer text, consumer_path text, depth int) LANGUAGE sql AS $$
    SELECT consumer, consumer_path, depth
    FROM etl_schema_impact(jsonb_build_object('subject', subject, 'changes', jsonb_build_array(jsonb_build_object(
        'kind', CASE WHEN path IS NULL THEN 'subject_removed' ELSE 'field_removed' END, 'path', path)))::change_set)
    WHERE verdict = 'affected'
$$;
SQL

# Loads a file in place of the one before, and gives the codes of its warnings.
sub load
{
	my ($file, $format, $namespace) = @_;
	my $document = slurp_file($file) =~ s/'/''/gr;

	$namespace = defined $namespace ? "'$namespace'" : 'NULL';
	return $node->safe_psql('postgres', <<"SQL");
TRUNCATE sample;
INSERT INTO sample VALUES ('$document');
SELECT DISTINCT code FROM sample, etl_lineage_load(document, '$format', 'sample', $namespace) ORDER BY 1;
SQL
}

sub affected
{
	my ($subject, $path) = @_;

	return $node->safe_psql('postgres',
		"SELECT string_agg(consumer || '.' || consumer_path, ' ') FROM impact('$subject', '$path')");
}

# The number of a manifest's relations that have consumers, and of differences from its child_map.
my $COMPARE = <<'SQL';
WITH RECURSIVE manifest AS MATERIALIZED (SELECT document::jsonb AS m FROM sample),
relation AS MATERIALIZED (
    SELECT key AS id, format('%I.%I', value ->> 'schema', coalesce(value ->> 'alias', value ->> 'identifier')) AS subject
    FROM manifest, jsonb_each((m -> 'nodes') || (m -> 'sources'))
    WHERE value ->> 'resource_type' IN ('source', 'seed', 'model', 'snapshot')
      AND value #>> '{config,materialized}' IS DISTINCT FROM 'ephemeral'),
child AS MATERIALIZED (SELECT key AS parent, id FROM manifest, jsonb_each(m -> 'child_map'), jsonb_array_elements_text(value) id),
descendant (subject, id, depth) AS (
    SELECT subject, child.id, 1 FROM relation JOIN child ON parent = relation.id
    UNION SELECT subject, child.id, depth + 1 FROM descendant JOIN child ON parent = descendant.id),
expected AS (SELECT subject, id, min(depth) FROM descendant GROUP BY 1, 2),
actual AS (SELECT subject, consumer, depth FROM relation, impact(subject, NULL))
SELECT (SELECT count(DISTINCT subject) FROM expected),
       (SELECT count(*) FROM ((TABLE expected EXCEPT TABLE actual) UNION ALL (TABLE actual EXCEPT TABLE expected)) d)
SQL

for my $file (glob "$samples/dbt/manifest-*.json")
{
	my $name = basename($file);

	unlike(load($file, 'dbt'), qr/unsupported_version|no_relation/, "$name loads");
	like($node->safe_psql('postgres', $COMPARE), qr/^[1-9][0-9]*[|]0$/, "$name agrees with its child_map");
}

for my $file (glob "$samples/openlineage/*.json*")
{
	unlike(load($file, 'openlineage'), qr/unnamed/, basename($file) . ' loads');
}

load("$samples/openlineage/airflow.event.json", 'openlineage');
is(affected('gs://mock-bucket/test.csv', 'b'), 'bigquery://mock-project.test.upload.b', 'Airflow: one column');

load("$samples/openlineage/airflow.events.jsonl", 'openlineage');
is(affected('public.top_delivery_times', 'order_placed_on'), q{}, "another database's table is not ours");
load("$samples/openlineage/airflow.events.jsonl", 'openlineage', 'postgres://postgres:5432/food_delivery');
like(affected('public.top_delivery_times', 'order_placed_on'),
	qr/public[.]popular_orders_day_of_week[.]order_day_of_week/, 'unless the namespace says so');

load("$samples/openlineage/spark.events.jsonl", 'openlineage');
is( affected('hive://test-hadoop:9083/mydatabase.source_table', 'dt'),
	'clickhouse://localhost:8123/mydb.myschema.mytable.dt',
	'Spark: through a symlink');

load("$samples/openlineage/marquez-food-delivery.array.json", 'openlineage', 'food_delivery');
like(affected('public.orders', 'placed_on'), qr/public[.]delivery_7_days[.]order_placed_on/, 'Marquez: over two jobs');

done_testing();
