# monitor: reconciling, delivering notifications, and observing a server without the extension.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql sql_rows write_file);
use EtlanticTest qw(start_node);
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node('CREATE TABLE orders (a int, b int, c int, d int, e int)');
sql(q{SELECT etl_policy_set('loud', '{"default": "notify"}'); SELECT etl_watch(profile => 'loud')});

sql(q{ALTER EVENT TRIGGER etlantic_start DISABLE; ALTER TABLE orders DROP a;
	ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS});
my ($status, $out, $err) = etlantic(qw(schema monitor --format=json));
is($status, 1, 'a missed breaking change fails');
is(decode_json($out)->{changes}[0]{path}, 'a', 'and is listed');
is(sql(q{SELECT mode FROM etlantic.history WHERE version = 2}), 'monitor', 'and recorded');

my $cursor = write_file('cursor', "0\r\n");
my $inbox = write_file('inbox', '');
is((etlantic('monitor', '--cursor', $cursor, '--exec', 'exit 3'))[0], 2, 'a failed delivery');
etlantic('monitor', '--cursor', $cursor, '--exec', "cat >> '$inbox'") for 1 .. 2;
is_deeply(
	[ map { decode_json($_) } split /\n/, slurp_file($inbox) ],
	sql_rows('SELECT * FROM etlantic.notifications ORDER BY id'),
	'is made up for, and each notification arrives once');

sub follow
{
	my ($every) = @_;

	$out = '';
	return IPC::Run::start(
		[ qw(etlantic monitor --format=json --every), $every, '--cursor', $cursor ],
		\undef, \$out, \$err, IPC::Run::timeout(30));
}

my $monitor = follow('1 hour');
sql('ALTER TABLE orders DROP b');
$monitor->pump until $out =~ /"version":3.*\n/;
sql('ALTER TABLE orders DROP c');
$monitor->pump until $out =~ /"version":4.*\n/;
$monitor->signal('TERM');
ok($monitor->finish, 'notifications do not wait for a round, and a signal ends it cleanly');

$monitor = follow('50ms');
sql('ALTER TABLE orders DROP d');
$monitor->pump until $out =~ /"version":5.*\n/;
$node->restart;
sql('ALTER TABLE orders DROP e');
$monitor->pump until $out =~ /"version":6.*\n/;
$monitor->signal('INT');
ok($monitor->finish, 'it outlasts a restart');

my $source = start_node('source');
$source->safe_psql('postgres', <<'SQL');
CREATE ROLE reader LOGIN;
CREATE TABLE invoices (id int NOT NULL, amount numeric(10,2));
CREATE TABLE "Old one" (id int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF "Old one" DEFAULT;
SQL
my @source = ('monitor', '--source', $source->connstr('postgres') . ' user=reader password=hunter2');
my $prefix = 'postgresql://localhost:' . $source->port . '/postgres/';

sub observe
{
	my @more = @_;

	return [ map { "$_->{subject} $_->{kind}" } @{ etlantic_json(@source, @more)->{changes} } ];
}

is_deeply(
	observe(),
	[ map { "$prefix$_ subject_added" } 'public', 'public."Old one"', 'public.invoices' ],
	'the objects of the source become subjects');
is_deeply(observe(), [], 'once');
$source->safe_psql('postgres', 'ALTER TABLE invoices ALTER amount TYPE numeric(5,2); DROP TABLE "Old one"');
is_deeply(
	observe(),
	[ qq{${prefix}public."Old one" subject_removed}, "${prefix}public.invoices type_narrowed" ],
	'a change and a dropped table are drift');
is_deeply(
	observe(qw(--source-name rds://billing public.inv*)),
	['rds://billing/public.invoices subject_added'],
	'a source can have a name, and patterns');

IPC::Run::run(['pg_dump'], \undef, \my $dump) or die 'pg_dump failed';
unlike($dump . slurp_file($node->logfile), qr/hunter2/, 'the password is in no table and no log');

done_testing();
