# Random pairs of schemas get the answers of python3-avro and python3-jsonschema, from registry
# compatibility and from the diff alike.
use strict;
use warnings;

use EtlanticCommand qw(watched_node sql);
use File::Basename qw(dirname);
use IPC::Run qw(run);
use Test::More;

my $seed = $ENV{ETLANTIC_SEED} // 1;
my $count = $ENV{ETLANTIC_PAIRS} // 500;
my $node = watched_node('CREATE SCHEMA kept');

for my $format (qw(avro jsonschema))
{
	my $lines;
	run([ '/usr/bin/python3', dirname(__FILE__) . '/../fixtures/random_schemas.py', $format, $seed, $count ],
		'>', \$lines)
	  or BAIL_OUT('could not make the pairs');
	my $pairs = join ',', split /\n/, $lines;
	sql(<<"SQL");
CREATE TABLE kept.$format AS
    SELECT 'pair://$format/' || n AS subject, pair, (pair ->> 'readable')::bool AS readable,
        etl_schema_parse(pair ->> 'old', '$format') AS old, etl_schema_parse(pair ->> 'new', '$format') AS new
    FROM json_array_elements('[$pairs]') WITH ORDINALITY AS pairs (pair, n);
SELECT count(etl_schema_record(subject, old)) FROM kept.$format;
CREATE TABLE kept.${format}_answers AS
    SELECT pair, readable, etl_schema_compatible(subject, new, 'backward') AS compatible,
        coalesce(etl_overall_impact(etl_schema_diff(old, new))::text, 'informational') AS impact,
        EXISTS (SELECT FROM etl_changes(etl_schema_diff(old, new))
                WHERE kind IN ('field_removed', 'field_renamed') OR before LIKE 'struct%') AS loses_fields
    FROM kept.$format
SQL
	my $find = sub {
		my ($condition) = @_;
		return sql("SELECT impact, pair FROM kept.${format}_answers WHERE $condition ORDER BY length(pair::text) LIMIT 5");
	};
	is($find->('compatible AND NOT readable'), '', "$format: what is called compatible is readable");
	is($find->('readable AND NOT compatible'), '', 'avro: what is readable is called compatible') if $format eq 'avro';
	is($find->(q{NOT compatible AND impact IN ('informational', 'compatible')}),
		'', "$format: the diff never passes what is not compatible");
	is($find->(q{compatible AND impact IN ('unknown', 'breaking') AND NOT loses_fields}),
		'', "$format: the diff refuses a compatible change only for a field that is gone");
	is(sql("SELECT avg(compatible::int) BETWEEN 0.2 AND 0.8 FROM kept.${format}_answers"),
		't', "$format: both answers are common");
}

done_testing();
