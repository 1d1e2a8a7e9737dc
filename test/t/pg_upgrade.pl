# pg_upgrade from an older major version keeps the history. test/scripts/run-pg-upgrade sets it up.
use strict;
use warnings;

use EtlanticMove qw(live_a_life survived_ok);
use EtlanticTest qw(new_node);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(command_ok run_command);
use Test::More;

my $old_bindir = $ENV{ETLANTIC_OLD_BINDIR}
  or plan skip_all => '"make pg-upgrade" provides the older server';

my $new = new_node('new');
my $old = PostgreSQL::Test::Cluster->new('old', install_path => dirname($old_bindir));
$old->init(extra => [ '--username=postgres', '--encoding=UTF8', '--locale=C', '--data-checksums' ]);
$old->start;
$old->safe_psql('postgres', 'CREATE EXTENSION etlantic CASCADE');
my $life = live_a_life($old, 'postgres');
$old->stop;

run_command([ 'pg_checksums', '--enable', '--no-sync', $new->data_dir ]);
chdir $new->basedir or die "chdir: $!";
command_ok(
	[   'pg_upgrade', '--no-sync', '--username=postgres',
		'--old-bindir' => $old_bindir,
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-port' => $old->port,
		'--new-port' => $new->port,
		'--socketdir' => $new->host
	],
	'pg_upgrade succeeds');
$new->start;
survived_ok($new, 'postgres', $life, 'after pg_upgrade');

done_testing();
