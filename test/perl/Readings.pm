# What a database's views show, to be compared after an update or a restore.
package Readings;

use strict;
use warnings;

use Exporter qw(import);
use JSON::PP qw(decode_json);
use Test::More;

our @EXPORT_OK = qw(view_queries read_all same_readings);

# Gives a query for each view whose qualified name matches, by name, over the columns that it has now:
# a later release may add more. Each rule is a hash that says what may differ in the views that match
# its "views": some "columns", or the "rows" for which a condition is true.
sub view_queries
{
	my ($node, $database, $pattern, @rules) = @_;
	my $views = decode_json($node->safe_psql(
		$database, q{
		SELECT json_object_agg(oid::regclass, ARRAY(
			SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum))
		FROM pg_class c WHERE relkind = 'v'
			AND relnamespace::regnamespace::text IN ('etlantic', 'etlantic_redacted', 'dependents')}));
	my %queries;

	for my $view (grep { $_ =~ $pattern } keys %$views)
	{
		my @matching = grep { $view =~ $_->{views} } @rules;
		my %omitted = map { $_ => 1 } map { @{ $_->{columns} // [] } } @matching;
		my $columns = join ', ', grep { !$omitted{$_} } @{ $views->{$view} };
		my $omitted_rows = join ' OR ', 'false', map { $_->{rows} // () } @matching;

		$queries{$view} = "SELECT $columns FROM $view v WHERE ($omitted_rows) IS NOT TRUE";
	}
	return \%queries;
}

# Runs a hash of queries as a role, and gives each one's rows as JSON texts, by its name.
sub read_all
{
	my ($node, $database, $queries, $role) = @_;
	my %rows = map { $_ => [] } keys %$queries;
	my $script = join '', "SET TimeZone = 'UTC'; SET jit = off; BEGIN READ ONLY;\n",
	  map { "SELECT '$_', to_jsonb(r) FROM ($queries->{$_}) r;\n" } sort keys %$queries;

	for (split /\n/, $node->safe_psql($database, $script, extra_params => [ '-U', $role // 'postgres' ]))
	{
		my ($name, $row) = split /\|/, $_, 2;
		push @{ $rows{$name} }, $row;
	}
	return \%rows;
}

# Passes if two results of read_all have the same rows, and else shows the first that differ.
sub same_readings
{
	my ($got, $expected, $name) = @_;
	my $differences = '';

	for my $query (sort keys %$expected)
	{
		my %count;

		$count{$_}++ for @{ $got->{$query} };
		$count{$_}-- for @{ $expected->{$query} };
		my @lost = grep { $count{$_} < 0 } sort keys %count;
		my @new = grep { $count{$_} > 0 } sort keys %count;
		$differences .= sprintf "%s lost %d rows, such as %.900s\n", $query, scalar @lost, $lost[0] if @lost;
		$differences .= sprintf "%s has %d more rows, such as %.900s\n", $query, scalar @new, $new[0] if @new;
	}
	return is($differences, '', $name);
}

1;
