# The shared cases of capture give their changes on a server without the extension too.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic sql);
use EtlanticTest qw(shared_path start_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $path = shared_path('cases/capture.txt') or plan skip_all => 'the shared cases are absent';

# The catalogs show neither a USING clause, nor whether a partition that is gone had rows.
my %seen_as = (
	'public.rod | field_replaced | len | conditionally_compatible' => [],
	'public.log | partition_removed | * | compatible' =>
	  ['public.log | partition_removed | * | conditionally_compatible']);

watched_node('CREATE ROLE reader');
my $source = start_node('source');
$source->safe_psql('postgres', 'CREATE ROLE reader LOGIN');

sub observe
{
	my (undef, undef, $err) =
	  etlantic('monitor', '--source', $source->connstr('postgres') . ' user=reader', '--source-name=far://');

	unlike($err, qr/^etlantic: (?:error|warning: (?!schema drift))/m, 'a round reads everything');
	return;
}

# The cases have no name in common, so one round serves them all.
my (undef, @cases) = split /^## /m, slurp_file($path);
my (@changes, @later, @expected);
for my $case (@cases)
{
	my ($setup, $rest) = split /^-- when\n/m, $case =~ s/^.*\n//r;
	my ($change, @then) = split /^-- then /m, $rest;

	$source->safe_psql('postgres', $setup);
	push @later, $1 if $change =~ s/^(DROP INDEX .*)$//m;
	push @changes, $change;
	push @expected, map { @{ $seen_as{$_} // [$_] } } grep { $_ ne 'nothing' } map { s/\s+$//r } @then;
}
observe();
my $start = sql('SELECT now()');
for my $round (\@changes, \@later)
{
	$source->safe_psql('postgres', $_) for @$round;
	observe();
}

my @seen = split /\n/, sql(qq{
	SELECT concat_ws(' | ', substr(subject, 7), kind, coalesce(path, ''), impact) FROM etlantic.changes
	WHERE observed_at > '$start' AND subject ~ '^far://\\w+\\.'});
my %is_table = map { $_ => 1 } join('', @cases) =~ /(?:TABLE|VIEW|INTO) (?:\w+\.)?"?(\w+)/g;
@seen = grep { /^\w+\."?(\w+)"? / && $is_table{$1} } @seen;
for my $line (@expected)
{
	my $pattern = quotemeta($line) =~ s/\\\*/.*/r;
	my ($index) = grep { $seen[$_] =~ /^$pattern$/ } 0 .. $#seen;

	ok(defined $index && splice(@seen, $index, 1), $line);
}
is_deeply([ grep { !/informational$/ } @seen ], [], 'no table has any other change');

done_testing();
