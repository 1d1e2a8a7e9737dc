# Who may stop capture in a copy of a watched database.
use strict;
use warnings;

use EtlanticMove qw(pg_upgrade_ok);
use EtlanticTest qw(new_node start_node error_of);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

# pg_upgrade has to be told where the old server's programs are.
my ($bindir) = grep { -x "$_/postgres" } split /:/, $ENV{PATH};
my $node = start_node('main', { install_path => dirname($bindir) });
my $drop = 'ALTER TABLE t DROP a';

sub sql { my ($database, $text) = @_; return $node->safe_psql($database, "SET client_min_messages = error; $text") }

sub stays_enforced
{
	my ($server, $database, $role, $name) = @_;

	like(error_of($server, $database, 'SELECT etl_unwatch()', $role), qr/permission denied/, $name);
	return like(error_of($server, $database, $drop, 'app'), qr/refuses/, 'and the policy holds');
}

sql('postgres', 'CREATE ROLE app LOGIN CREATEDB; CREATE ROLE tenant LOGIN; CREATE ROLE other LOGIN CREATEDB;
	CREATE DATABASE shop OWNER app');
sql('shop', q{CREATE EXTENSION etlantic; CREATE TABLE t (id int, a int); ALTER TABLE t OWNER TO app;
	SELECT etl_watch(profile => 'production')});
sql('postgres', "CREATE DATABASE $_ TEMPLATE shop OWNER app") for qw(test kept monitored);
sql('postgres', 'CREATE DATABASE rented TEMPLATE shop OWNER tenant');

stays_enforced($node, 'test', 'other', "only a copy's owner can stop capture");
is(error_of($node, 'test', "SELECT etl_unwatch(); SELECT etl_unwatch(); $drop", 'app'), '', 'which takes one call');
is(sql('test', q{SELECT actor FROM etlantic.audit WHERE event = 'unwatch'; SELECT * FROM etl_history_verify()}),
	'app', 'and is on record');
stays_enforced($node, 'rented', 'tenant', 'it needs CREATEDB');
stays_enforced($node, 'shop', 'app', 'not in the template');
sql('kept', 'SELECT etl_watch()');
stays_enforced($node, 'kept', 'app', 'nor after etl_watch() in the copy');
sql('monitored', 'SELECT etl_schema_monitor()');
stays_enforced($node, 'monitored', 'app', 'or the monitor');

sql('postgres', 'CREATE DATABASE restored OWNER app');
sql('restored', (run_command([ 'pg_dump', $node->connstr('shop') ]))[0]);
stays_enforced($node, 'restored', 'app', 'nor in a restored dump');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$standby->promote;
stays_enforced($standby, 'shop', 'app', 'nor on a promoted standby');
$standby->stop;

sql('postgres', 'CREATE DATABASE replacement TEMPLATE kept OWNER app; DROP DATABASE kept');
stays_enforced($node, 'replacement', 'app', 'nor in a copy that has replaced its template');

sql('postgres', 'CREATE DATABASE fresh TEMPLATE shop OWNER app');
my $upgraded = new_node('upgraded');
pg_upgrade_ok($node, $upgraded);
stays_enforced($upgraded, $_, 'app', "nor in $_ after pg_upgrade") for qw(shop fresh);
$upgraded->command_like([qw(pg_dump -U app shop)], qr/^setting_log\t/m, "where the owner's dump still has the settings");

done_testing();
