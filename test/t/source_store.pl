# --store keeps the history in a folder, with no other server.
use strict;
use warnings;

use EtlanticCommand qw(etlantic write_file);
use EtlanticTest qw(start_node);
use Fcntl qw(:flock);
use File::Basename qw(dirname);
use IPC::Run ();
use Test::More;

my $source = start_node('source');
$source->safe_psql('postgres', 'CREATE TABLE orders (id int, fax text, note text)');

my $parent = dirname(write_file('other', ''));
my $folder = "$parent/a store's " . 'long ' x 25;
my @source = ('monitor', '--source', $source->connstr('postgres'), '--source-name=rds://shop', 'public.orders');
my @store = ('--store', $folder);
my $orders = 'rds://shop/public.orders';

sub outcome
{
	my @arguments = @_;

	return join ' ', etlantic(@arguments);
}

sub in_store
{
	my ($sql, $store) = @_;

	return outcome('psql', '--store', $store // $folder, qw(-- -XAtc), $sql);
}

sub await_stop
{
	my ($store) = @_;

	open my $lock, '<', "$store/server.lock" or die $!;
	flock $lock, LOCK_EX or die $!;
	close $lock or die $!;
	return;
}

like(outcome('history', @store), qr/^2 .*is no store/s, 'reading makes no store');
like(outcome(@source, '--store', $parent), qr/^2 .*new or empty folder/s, 'nor is a folder in use made one');
like(outcome(@source, @store, '--dbname=x'), qr/^2 .*takes the place of --dbname/s, 'there is one database');

{
	local @ENV{qw(PGHOST PGPORT PGOPTIONS)} = ($source->host, $source->port, '-c default_transaction_read_only=on');
	like(outcome(@source, @store), qr/^0 .*subject_added/s, 'the first round makes it, whatever the PG* variables say');
}
ok(!-e "$folder/data/postmaster.pid", 'its server has stopped when the command returns');
is((stat $folder)[2] & oct 77, 0, 'it is private');

$source->safe_psql('postgres', 'ALTER TABLE orders DROP fax');
like(outcome(@source, @store), qr/^1 .*field_removed/s, 'the next round compares with it');
like(in_store("SELECT etl_schema_gate('$orders')"), qr/^1 .*gate of \S+ is closed/s, 'psql reaches it');
await_stop($folder);

my ($in, $out, $err) = ('', '', '');
$source->safe_psql('postgres', 'ALTER TABLE orders DROP note');
my $monitor = IPC::Run::start([ 'etlantic', @source, @store, '--every=1h' ], \$in, \$out, \$err);
$monitor->pump until $out =~ /field_removed/ || $err ne '';
is((etlantic('acknowledge', $orders, @store))[0], 0, 'commands share it with a running monitor');
ok(-e "$folder/data/postmaster.pid", 'and leave the server to that');
$monitor->signal('KILL');
$monitor->finish;
await_stop($folder);
ok(!-e "$folder/data/postmaster.pid", 'a killed command\'s server is stopped');

# Nothing watches this server's end, so the next command finds it as after a power cut.
in_store("\\! kill -QUIT \$(head -1 \"$folder/data/postmaster.pid\")");
await_stop($folder);
rename $folder, "$parent/moved" or die $!;
is(in_store("SELECT count(*) FROM etlantic.history, etl_schema_gate('$orders') WHERE subject = '$orders'", "$parent/moved"),
	"0 3\n ", 'the history outlasts a crash and a move');
is((etlantic('verify', '--store', "$parent/moved"))[0], 0, 'and is sound');
await_stop("$parent/moved");

done_testing();
