# Servers that start with an earlier release, as test/scripts/releases.txt lists them, and are then
# given the checkout's. Each has an installation of its own. test/scripts/stage.sh builds the releases
# for any test that uses this module.
package EtlanticRelease;

use strict;
use warnings;

use EtlanticTest qw(new_node);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Find qw(find);
use File::Spec;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(for_each_release release_folder release_node install_current update_extension
  run_program eventually $UPDATE);
our $UPDATE = 'ALTER EXTENSION etlantic UPDATE';

my $CHECKOUT = File::Spec->rel2abs(dirname(__FILE__) . '/../..');

# By a node's name: the root of its installation, and the folder of the files that it has installed.
my %installations;

# The folder that has a release's README.md and docs/.
sub release_folder
{
	my ($release) = @_;
	return "$ENV{ETLANTIC_RELEASES}/$release";
}

# Calls a function with each release's version, and ends the test. It skips the whole test if a
# release could not be built for want of git or of its commit.
sub for_each_release
{
	my ($test) = @_;
	my @releases = slurp_file("$CHECKOUT/test/scripts/releases.txt") =~ /^(\d\S*)/mg;

	plan skip_all => '"make test" builds the earlier releases' if !$ENV{ETLANTIC_RELEASES};
	for my $reason (grep { -e } map { release_folder($_) . '/unavailable' } @releases)
	{
		plan skip_all => slurp_file($reason) =~ s/\n//r;
	}
	for my $release (@releases)
	{
		note("from release $release");
		$test->($release);
	}
	return done_testing();
}

# Starts a server that has a release installed. Any further arguments are lines for postgresql.conf.
sub release_node
{
	my ($release, $name, @settings) = @_;
	my $root = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
	my $files = release_folder($release) . '/installed';

	local $ENV{PG_CONFIG} = readlink "$ENV{ETLANTIC_RELEASES}/pg_config";
	system_or_bail('cp', '-R', "$files/.", $root);
	IPC::Run::run([ "$CHECKOUT/test/scripts/stage-server", $root ], '>', \my $bindir)
	  or die "cannot stage a server in $root\n";

	my $node = new_node("${name}_$release" =~ tr/./_/r, { install_path => dirname($bindir) }, @settings);
	$installations{ $node->name } = { root => $root, files => $files };
	$node->start;
	return $node;
}

# Replaces a server's release by the checkout, as a package manager does: the old files are unlinked,
# so a process that has loaded the old library keeps it. The server is not restarted.
sub install_current
{
	my ($node) = @_;
	my $installation = $installations{ $node->name };
	my ($root, $old) = @$installation{qw(root files)};
	my $unlink = sub { return !-f || unlink($root . substr $_, length $old) || die "unlink $_: $!" };

	find({ wanted => $unlink, no_chdir => 1 }, $old);
	$installation->{files} = release_folder('current') . '/installed';
	system_or_bail('cp', '-R', "$installation->{files}/.", $root);
	return;
}

# Updates the extension in a database, and passes if that brings it to the newest version.
sub update_extension
{
	my ($node, $database) = @_;
	my $behind = q{SELECT installed_version <> default_version FROM pg_available_extensions
		WHERE name = 'etlantic'};

	return is($node->safe_psql($database, "$behind; $UPDATE; $behind"),
		"t\nf", "database $database of " . $node->name . ' is updated');
}

# Runs a program of a server's own installation, such as pg_dump or the etlantic command, connected
# to one of its databases. Gives the exit status, the output and the messages.
sub run_program
{
	my ($node, $database, $program, @arguments) = @_;

	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, $database);
	IPC::Run::run([ $node->installed_command($program), @arguments ], \undef, \my $output, \my $messages);
	die "$program @arguments died of signal $?" if $? & 127;
	return ($? >> 8, $output, $messages);
}

# Runs some SQL until it gives this text and no error, for up to a minute, and passes if it does.
# Otherwise the test ends, because what follows would only wait as long again.
sub eventually
{
	my ($node, $database, $sql, $expected, $name) = @_;
	my $deadline = time + 60;
	my $actual;

	do
	{
		usleep(50_000) if defined $actual;
		my (undef, $output, $errors) = $node->psql($database, "SET client_min_messages = error; $sql");
		$actual = $output . $errors;
	} while ($actual ne $expected && time < $deadline);
	return is($actual, $expected, $name) || die "stopped at: $name\n";
}

1;
