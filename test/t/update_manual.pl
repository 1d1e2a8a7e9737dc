# The examples in the manual of each earlier release still run, and give what it shows. The functions
# and views of its reference, and the commands and options of its client, are still there.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release release_folder release_node run_program);
use Manual qw(check_examples read_pages start_servers);
use Test::More;

# Where the present release differs on purpose: by release and page, pairs of the text that the page
# shows and the text that it would show now. Each needs a sentence in docs/updating.md.
my $REFUSAL = 'refuses this change to public.orders (request def92b2473b626e7ef6b5f40259f4653)';
my %DIFFERENCES = ('0.1.0' => { 'docs/policy.md' => [ $REFUSAL => "$REFUSAL: field_removed note: string (breaking)" ] });

# What a program can name: each function with its arguments and result, and each view with its columns.
my $INTERFACE = q{
	SELECT format('%s(%s) gives %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
	FROM pg_proc WHERE proname LIKE 'etl\_%'
	UNION ALL
	SELECT format('%s has %s', c.oid::regclass, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum))
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
	WHERE relkind = 'v' AND relnamespace::regnamespace::text LIKE 'etlantic%' GROUP BY c.oid
	ORDER BY 1};

# A pattern for a line of $INTERFACE that allows more at the end of each list, and defaults for more arguments.
sub extended
{
	my ($line) = @_;
	my ($call, $result) = $line =~ /^(.*)\) gives (.*?)\)?$/ or return qr/^\Q$line\E(?:, .*)?$/m;

	return qr/^\Q$call\E(?:(?:, )?(?:OUT \S+ .*|.* DEFAULT .*))?\) gives \Q$result\E(?:, .*)?\)?$/m;
}

# Each command of a server's etlantic, with each option that its help names.
sub options_of
{
	my ($node) = @_;
	my $help = sub { return (run_program($node, 'postgres', 'etlantic', @_, '--help'))[1] };
	my ($commands) = $help->() =~ /^Commands:\n(.*?)^$/ms;
	my %options;

	for my $command ($commands =~ /^  (\w+(?: \w+)?)  /mg)
	{
		$options{"$command $_"} = 1 for $help->(split / /, $command) =~ /\s(--?[a-zA-Z][\w-]*)/g;
	}
	return \%options;
}

sub check_release
{
	my ($release) = @_;
	my %pages = read_pages(release_folder($release));
	my $node = start_servers("manual_$release" =~ tr/./_/r);

	for my $page (sort keys %{ $DIFFERENCES{$release} })
	{
		my %now = @{ $DIFFERENCES{$release}{$page} };
		ok($pages{$page} =~ s/\Q$_\E/$now{$_}/g, "$page of $release shows $_") for sort keys %now;
	}
	cmp_ok(scalar(grep { /^```sql$/m } values %pages), '>', 10, "the manual of $release has examples");
	check_examples($_, $pages{$_}) for sort keys %pages;

	my $earlier = release_node($release, 'interface');
	my @promised = split /\n/, $earlier->safe_psql('postgres', "CREATE EXTENSION etlantic CASCADE; $INTERFACE");
	my $present = $node->safe_psql('template1', $INTERFACE);
	is(join("\n", grep { $present !~ extended($_) } @promised),
		'', "the functions and views of $release keep their arguments and columns");

	my ($then, $now) = map { options_of($_) } $earlier, $node;
	ok($then->{'schema check --against'}, 'the options are listed');
	is(join("\n", grep { !$now->{$_} } sort keys %$then), '', "the commands of $release keep their options");
	$earlier->stop;
	return;
}

for_each_release(\&check_release);
