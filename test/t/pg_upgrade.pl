# pg_upgrade from an older major version keeps the history. test/scripts/run-pg-upgrade sets it up.
use strict;
use warnings;

use EtlanticMove qw(live_a_life pg_upgrade_ok survived_ok);
use EtlanticTest qw(new_node);
use File::Basename qw(dirname);
use Test::More;

my $old_bindir = $ENV{ETLANTIC_OLD_BINDIR}
  or plan skip_all => '"make pg-upgrade" provides the older server';

my $new = new_node('new');
my $old = PostgreSQL::Test::Cluster->new('old', install_path => dirname($old_bindir));
$old->init(extra => [ '--username=postgres', '--encoding=UTF8', '--locale=C' ]);
$old->start;
$old->safe_psql('postgres', 'CREATE EXTENSION etlantic CASCADE');
my $life = live_a_life($old, 'postgres');
pg_upgrade_ok($old, $new);
survived_ok($new, 'postgres', $life, 'after pg_upgrade');

done_testing();
