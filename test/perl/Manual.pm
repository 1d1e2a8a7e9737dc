# Runs the examples of a manual: today's, or that of an earlier release.
package Manual;

use strict;
use warnings;

use Cwd qw(getcwd);
use EtlanticTest qw(start_node);
use Exporter qw(import);
use File::Basename qw(basename);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

our @EXPORT_OK = qw(read_pages start_servers check_examples);

# An example runs at $node, or after a comment "-- At the source" at $source, until a comment
# "-- At the hub" or "-- At the destination".
my ($node, $source);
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

# Gives the path and text of README.md and of each page in docs/, under a folder.
sub read_pages
{
	my ($folder) = @_;
	return map { s/^\Q$folder\E\///r => slurp_file($_) } "$folder/README.md", glob "$folder/docs/*.md";
}

# Starts the two servers that check_examples uses from now on, and gives the first. Both have the
# extension in template1.
sub start_servers
{
	my ($name) = @_;

	($node, $source) = map { start_node($_, 'wal_retrieve_retry_interval = 50ms') } $name, "${name}_source";
	$_->safe_psql('template1', 'CREATE EXTENSION etlantic CASCADE') for $node, $source;

	# The files that examples read: one at the server, and one where psql runs.
	copy('test/data/columnar/rows.parquet', $node->data_dir . '/orders.parquet') or die "copy: $!";
	mkdir $node->basedir . '/target' or die "mkdir: $!";
	append_to_file($node->basedir . '/target/manifest.json',
		'{"metadata": {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"}, "nodes": {}}');
	return $node;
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

# Runs a page's examples in a new database, and checks the errors, messages and results that it shows.
sub check_examples
{
	my ($page, $text) = @_;
	my @examples = $text =~ /^```sql\n(.*?)^```/msg or return;
	my $database = lc basename($page, '.md') =~ tr/-/_/r;
	my $template = "@examples" =~ /CREATE EXTENSION/ ? 'template0' : 'template1';
	my $replicated = $replicated{$database};

	$_->safe_psql('postgres', "CREATE DATABASE $database TEMPLATE $template") for $node, $replicated ? $source : ();
	$source->safe_psql($database, $replicated->{source}) if $replicated;

	my $checkout = getcwd();
	chdir $node->basedir or die "chdir: $!";
	my (undef, $output, $messages) = $node->psql($database, script_of($database, @examples), on_error_stop => 0);
	chdir $checkout or die "chdir: $!";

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

1;
