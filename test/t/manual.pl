# The manual's examples run and give what it shows, its links lead somewhere, and its reference and
# table of codes are complete.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use File::Basename qw(basename dirname);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my %pages = map { $_ => slurp_file($_) } 'README.md', glob 'docs/*.md';

# An example runs at $node, or after a comment "-- At the source" at $source, until a comment
# "-- At the hub" or "-- At the destination".
my ($node, $source) = map { start_node($_, 'wal_retrieve_retry_interval = 50ms') } 'manual', 'source';
my $PLACE = qr/^-- at (?:the|each) (source|hub|destination)\b.*/mi;

# What a page takes for granted at the source, and what becomes true at the other end.
my %replicated = (
	hub => {
		source => 'CREATE TABLE orders (); SELECT etl_watch(); CREATE ROLE courier LOGIN REPLICATION',
		outcome => q{SELECT count(*) = 1 FROM etlantic.hub_evidence WHERE detail ->> 'event' = 'feed_started'}
	},
	replication => {
		source => 'CREATE SCHEMA sales; CREATE TABLE sales.orders (id int PRIMARY KEY);
			INSERT INTO sales.orders VALUES (1); CREATE ROLE copier LOGIN REPLICATION IN ROLE pg_read_all_data',
		outcome => 'SELECT count(*) = 1 FROM sales.orders'
	});

sub anchors_of
{
	my ($text) = @_;
	return map { lc s/[^\w -]//gr =~ tr/ /-/r } $text =~ /^#+ (.*)/mg;
}

sub is_broken
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /#/, $link;
	my $path = $file eq '' ? $page : dirname($page) . "/$file";

	return !-e $path || defined $anchor && !grep { $_ eq $anchor } anchors_of(slurp_file($path));
}

# Output without its times and padding.
sub plain
{
	my ($text) = @_;
	return $text =~ s/\d{4}-\d\d-\d\d \d\d:[\d:.+-]+/TIME/gr =~ s/^-+\+[-+]*\n//mgr =~ s/^ +| +$//mgr =~ s/ +/ /gr;
}

# The examples as one script, in which every connection leads to one of our two servers.
sub script_of
{
	my ($database, @examples) = @_;
	my $script = join "\n", @examples;
	my $there = $source->connstr($database) =~ s/'//gr;
	my $here = $node->connstr($database) =~ s/'//gr;
	my $connections = () = $script =~ /\bCONNECTION '|etl_sink_subscribe\(/g;

	($script =~ s/'host=\S+ dbname=\w+/'$there/g || 0) == $connections
	  or die "$database: write each connection as 'host=... dbname=...'\n";
	$script =~ s/$PLACE/'\connect "' . (lc $1 eq 'source' ? $there : $here) . '"'/ge;
	return "\\pset format aligned\n\\pset tuples_only off\n$script";
}

sub check_examples
{
	my ($page) = @_;
	my $text = $pages{$page};
	my @examples = $text =~ /^```sql\n(.*?)^```/msg or return;
	my $database = lc basename($page, '.md') =~ tr/-/_/r;
	my $template = "@examples" =~ /CREATE EXTENSION/ ? 'template0' : 'template1';
	my $replicated = $replicated{$database};

	$_->safe_psql('postgres', "CREATE DATABASE $database TEMPLATE $template") for $node, $replicated ? $source : ();
	$source->safe_psql($database, $replicated->{source}) if $replicated;

	my (undef, $output, $messages) = $node->psql($database, script_of($database, @examples), on_error_stop => 0);
	is_deeply([ $messages =~ /(?:ERROR|error): +(.*)/g ], [ $text =~ /(?:^|-- )ERROR: +(.*)/mg ],
		"$page raises the errors that it shows, and no others") or diag($messages);
	ok(index($messages, $_) >= 0, "$page: $_") or diag($messages)
	  for $text =~ /-- WARNING: (?:\.\.\. )?(.*)/g, $text =~ /^((?:DETAIL|HINT):  .*)/mg;
	ok(index(plain("$output\n"), plain($_) . '(') >= 0, "$page gives the result that it shows")
	  or diag("$_\nis not in\n$output")
	  for grep { /\A.*\n-+\+/ } $text =~ /^```\w*\n(.*?)^```/msg;
	ok($node->poll_query_until($database, $replicated->{outcome}), "$page replicates") if $replicated;
	return;
}

for my $page (sort keys %pages)
{
	is_deeply([ grep { is_broken($page, $_) } $pages{$page} =~ /\]\(([\w\/.#-]+)\)/g ],
		[], "the links of $page lead somewhere");
	ok(index($pages{'README.md'}, "($page)") >= 0, "the README lists $page") if $page ne 'README.md';
}

$_->safe_psql('template1', 'CREATE EXTENSION etlantic CASCADE') for $node, $source;

my $reference = $node->safe_psql('template1', slurp_file('test/fixtures/reference.sql'));
is_deeply([ split /\n/, $pages{'docs/reference.md'} ], [ split /\n/, $reference ], 'the reference is up to date')
  or diag('docs/development.md has the command that prints it again.');
is( $node->safe_psql(
		'template1', q{
		SELECT o.identity
		FROM pg_extension e JOIN pg_depend d ON refobjid = e.oid AND deptype = 'e',
			pg_identify_object(classid, objid, 0) o
		WHERE extname = 'etlantic' AND obj_description(objid, classid::regclass::name) IS NULL
			AND (o.type = 'view' OR o.schema <> 'etlantic' AND o.type IN ('function', 'procedure'))}),
	'', 'every public function and view has a comment');

my %own_codes;
$own_codes{s/\W//gr} = 1 for slurp_file('src/model/errcodes.h') =~ /MAKE_SQLSTATE\((.*)\)/g;
like($pages{'docs/codes.md'}, qr/`$_`/, "code $_ is listed") for sort keys %own_codes;

# The files that examples read: one at the server, and one where psql runs.
copy('test/data/columnar/rows.parquet', $node->data_dir . '/orders.parquet') or die "copy: $!";
chdir $node->basedir or die "chdir: $!";
mkdir 'target' or die "mkdir: $!";
append_to_file('target/manifest.json',
	'{"metadata": {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"}, "nodes": {}}');
check_examples($_) for sort keys %pages;

done_testing();
