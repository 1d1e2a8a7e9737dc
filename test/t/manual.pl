# The manual's SQL runs, and its reference and table of codes are complete.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use File::Basename qw(basename dirname);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('manual');
my @pages = ('README.md', glob 'docs/*.md');

# An example that needs another server or a user's file is not run here.
my $NEEDS_MORE = qr/CREATE SUBSCRIPTION|etl_sink_subscribe|pg_read_binary_file|host=/;

for my $page (@pages)
{
	my $text = slurp_file($page);
	my @examples = grep { !/$NEEDS_MORE/ } $text =~ /^```sql\n(.*?)^```/msg;
	my $database = basename($page, '.md');

	is(join(' ', grep { !-e dirname($page) . "/$_" } $text =~ /\]\(([\w\/.-]+)(?:#[\w-]+)?\)/g),
		'', "the links of $page lead somewhere");
	next if !@examples;

	$node->safe_psql('postgres', qq{CREATE DATABASE "$database"});
	$node->safe_psql($database, 'CREATE EXTENSION etlantic CASCADE') if "@examples" !~ /CREATE EXTENSION/;
	my (undef, undef, $messages) = $node->psql($database, join("\n", @examples), on_error_stop => 0);
	is_deeply([ $messages =~ /ERROR: +(.*)/g ], [ $text =~ /(?:^|-- )ERROR: +(.*)/mg ],
		"$page raises the errors that it shows, and no others") or diag($messages);
}

$node->safe_psql('postgres', 'CREATE EXTENSION etlantic CASCADE');
my $reference = slurp_file('docs/reference.md');
for (split /\n/, $node->safe_psql('postgres', slurp_file('test/fixtures/reference.sql')))
{
	next if !/^\| `/;
	ok(index($reference, "$_\n") >= 0 && !/\|  \|$/, "the reference has, with a comment: $_");
}

my %own_codes;
$own_codes{s/\W//gr} = 1 for slurp_file('src/model/errcodes.h') =~ /MAKE_SQLSTATE\((.*)\)/g;
like(slurp_file('docs/codes.md'), qr/`$_`/, "code $_ is listed") for sort keys %own_codes;

done_testing();
