# Servers and sample files for the TAP tests.
package EtlanticTest;

use strict;
use warnings;

use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(new_node start_node shared_path watched_database problems error_of cached_program engines_python);

my $SETTINGS = dirname(__FILE__) . '/../scripts/server.conf';

# A cluster that is not started yet: UTF8, C locale, superuser "postgres", ready to be a primary or
# a publisher. Any arguments after the name are more lines for postgresql.conf, but for a first
# one that is a hash of PostgreSQL::Test::Cluster's parameters.
sub new_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name // 'main', ref $settings[0] ? %{ shift @settings } : ());

	# Every client that the test starts from now on needs this.
	$ENV{PGUSER} = 'postgres';    ## no critic (RequireLocalizedPunctuationVars)
	$node->init(
		allows_streaming => 'logical',
		extra => [ '--username=postgres', '--encoding=UTF8', '--locale=C' ]);

	# allows_streaming shrinks these two, to sizes that suit only tiny tests.
	$node->append_conf('postgresql.conf', $_)
	  for 'shared_buffers = 32MB', 'max_connections = 40', slurp_file($SETTINGS), @settings;
	return $node;
}

# As new_node, and started. The test creates the extension itself.
sub start_node
{
	my @arguments = @_;
	my $node = new_node(@arguments);

	$node->start;
	return $node;
}

# The path of a public sample file or folder, or undef where it is absent.
sub shared_path
{
	my ($relative) = @_;
	my $root = $ENV{ETLANTIC_SHARED};

	return defined $root && -e "$root/$relative" ? "$root/$relative" : undef;
}

# Creates a database with the extension, runs some SQL in it, starts watching, and gives its name.
sub watched_database
{
	my ($node, $name, $setup) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $name");
	$node->safe_psql($name, $_) for 'CREATE EXTENSION etlantic CASCADE', $setup, 'SELECT etl_watch()';
	return $name;
}

# A line for each marker, missed change and problem in the evidence. It records nothing.
sub problems
{
	my ($node, $database) = @_;

	return $node->safe_psql(
		$database, q{
		BEGIN READ ONLY;
		SELECT 'marked', subject, failure FROM etlantic.markers;
		SELECT 'missed', subject, kind, path FROM etl_schema_monitor();
		SELECT code, evidence, subject, version FROM etl_history_verify()});
}

# What some SQL writes to standard error, warnings included, when a role runs it.
sub error_of
{
	my ($node, $database, $sql, $role) = @_;
	my (undef, undef, $errors) =
	  $node->psql($database, $sql, extra_params => [ '-U', $role // 'postgres' ]);

	return $errors;
}

# A program that test/scripts/install-engines put in the cache, or undef where it is absent.
sub cached_program
{
	my ($path) = @_;
	my ($program) = grep { -x } map { "$_/$path" } grep { defined } $ENV{ETLANTIC_CACHE},
	  '/var/cache/etlantic', ($ENV{XDG_CACHE_HOME} // (getpwuid $<)[7] . '/.cache') . '/etlantic';
	return $program;
}

sub engines_python { return cached_program('engines/bin/python') }

1;
