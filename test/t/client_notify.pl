# monitor --notify, with a real SMTP server and an HTTP receiver, through outages and restarts.
use strict;
use warnings;

use Digest::SHA qw(hmac_sha256);
use Encode qw(encode_utf8);
use EtlanticCommand qw(watched_node etlantic sql write_file);
use EtlanticTest qw(error_of);
use File::Basename qw(dirname);
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use MIME::Base64 qw(encode_base64);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep);

my $odd = "<!channel> & caf\x{e9}\r\n.\r\nBcc: x\@example.com";
my $node = watched_node(encode_utf8(<<"SQL"));
CREATE SCHEMA sales; CREATE ROLE analyst;
CREATE TABLE sales.orders (a int, b int, c int, d int, e int, f int, g int, total int, net int);
CREATE VIEW nets AS SELECT net FROM sales.orders; ALTER VIEW nets OWNER TO analyst;
CREATE TABLE "$odd" (a int);
SQL
sql(<<'SQL');
SELECT etl_policy_set('loud', '{"default": "notify"}'); SELECT etl_watch(profile => 'loud');
SELECT etl_lineage_load('{"consumers": [{"name": "revenue", "owner": "finance",
	"reads": [{"subject": "sales.orders", "fields": ["a", "total"]}]}]}', 'manual', 'bi');
ALTER TABLE sales.orders ADD before_the_routes int;
SQL

my $folder = dirname(write_file('routes.json', ''));
my @receivers;

sub start_receivers
{
	my @tls = @_;
	my ($in, $ports, $err) = ('', '');

	push @receivers,
	  IPC::Run::start([ '/usr/bin/python3', 'test/fixtures/receivers.py', $folder, @tls ], \$in, \$ports, \$err);
	$receivers[-1]->pump until $ports =~ /\n/;
	return map { "127.0.0.1:$_" } split ' ', $ports;
}

my ($http, $smtp) = start_receivers();
my $key = 'a key of thirty-two bytes, about';
local $ENV{no_proxy} = '*';
local $ENV{SECRET} = 'whsec_' . encode_base64($key, '');

sub hook
{
	my ($name, @rest) = @_;
	return { name => $name, webhook => "http://$http/$name/hunter2", secret => { env => 'SECRET' }, @rest };
}

my %mail = (name => 'mail', smtp => "smtp://$smtp/test", from => 'db@example.com', to => [ 'mail@example.com', 'b@example.com' ]);
my $routes = write_file(
	'routes.json',
	"\xef\xbb\xbf" . encode_json(
		{   routes => [
				hook('all'), \%mail,
				{ name => 'chat', slack => "http://$http/chat" },
				hook('sales', subjects => 'sales.*', impact => 'Breaking'),
				hook('refusals', events => ['schema_refused']),
				hook('finance', owners => 'finance'),
				hook('analyst', owners => [ 'nobody', 'analyst' ]) ] }) . "\r\n\r\n");

sub received
{
	my ($name) = @_;
	return map { decode_json($_) } -e "$folder/$name.log" ? slurp_file("$folder/$name.log") =~ /.*\n/g : ();
}

sub ids
{
	my ($name) = @_;
	return join ' ', map { ($_->{headers}{'webhook-id'} // $_->{headers}{'message-id'}) =~ /etl_(\d+)_/ } received($name);
}

sub send_waiting { return etlantic(qw(monitor --notify), $routes) }

is((send_waiting())[0], 0, 'the first run succeeds');
is(ids('all'), '', 'and sends nothing from the past');
sql(encode_utf8(qq{ALTER TABLE sales.orders DROP a; ALTER TABLE sales.orders ADD more int; ALTER TABLE "$odd" DROP a;
	SELECT etl_watch(profile => 'production')}));
error_of($node, 'postgres', "ALTER TABLE sales.orders DROP $_ CASCADE") for qw(total net);
send_waiting() for 1 .. 2;
is(ids($_), '2 3 4 5 6 7', "$_ gets each notification once, in order") for qw(all mail);
is(ids('sales'), '2 5 ' . sql(q{SELECT max(id) FROM etlantic.notifications WHERE subject ~ 'orders'}), 'subjects and impact filter');
is(ids('refusals'), '5 6 7', 'so do events');
is(ids('finance'), '2 5', 'and the owners of loaded consumers');
like(ids('analyst'), qr/^[67]$/, 'and of views');

my ($first) = received('all');
my %headers = %{ $first->{headers} };
is( $headers{'webhook-signature'},
	'v1,' . encode_base64(hmac_sha256("$headers{'webhook-id'}.$headers{'webhook-timestamp'}.$first->{body}", $key), ''),
	'a webhook is signed');
is_deeply(
	[ @{ decode_json($first->{body}) }{qw(subject database delivery_id consumers)} ],
	[ 'sales.orders', 'postgres', $headers{'webhook-id'}, [ { name => 'revenue', owner => 'finance' } ] ],
	'and names the consumers');
my $chat = JSON::PP->new->decode((received('chat'))[2]{body});
like($chat->{text}, qr/&lt;!channel&gt; &amp; caf\x{e9}/, 'a name stays text in Slack');
my (undef, undef, $letter, $refusal) = received('mail');
is_deeply($letter->{to}, $mail{to}, 'an e-mail has its recipients');
like($letter->{headers}{subject}, qr/^schema_drift: public."<!channel> & caf\x{e9}.*Bcc: .* in postgres/, 'and a name in its subject');
ok(!$letter->{headers}{bcc}, 'which adds no header');
like($refusal->{body}, qr/field_removed total.*Affects: revenue [(]finance[)].*Request: \w{32}/s, 'a refusal says whom it affects');

# Outages.
sql(q{SELECT etl_watch(profile => 'loud')});
write_file("$_.down", '') for qw(all mail);
sql('ALTER TABLE sales.orders DROP b');
my ($status, $out, $err) = send_waiting();
is($status, 2, 'a route that keeps failing is an error');
like($err, qr/notification 8 did not reach the route "all": .*status 503/, 'that names it');
unlike($err, qr/hunter2/, 'but not its URL');
like(ids('sales'), qr/ 8$/, 'the others have the notification');

sub await
{
	my ($name, $pattern) = @_;

	for (1 .. 3000)
	{
		last if ids($name) =~ $pattern;
		sleep 0.02;
	}
	return ids($name);
}

sub follow
{
	my ($every) = @_;
	return IPC::Run::start([ qw(etlantic monitor --every), $every, '--notify', $routes ], \undef, \$out, \$err);
}

write_file('mail.hang', '');
my $monitor = follow('1 hour');
sql('ALTER TABLE sales.orders DROP c');
like(await(sales => qr/ 9$/), qr/ 8 9$/, 'neither a failing nor a hanging receiver holds up another route');
unlink "$folder/all.down";
like(await(all => qr/ 9$/), qr/ 7 8 9$/, 'a receiver that is back gets what it missed');
my $locker = $node->background_psql('postgres');
$locker->query_safe('BEGIN; LOCK etlantic.notification_log');
sql('NOTIFY etlantic');
$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or die 'no wait';
$monitor->signal('TERM');
ok($monitor->finish, 'a signal ends the monitor while an attempt hangs and a query waits');
unlike($err, qr/"mail": .*time/i, 'and that attempt ends with it');
$locker->quit;

unlink "$folder/mail.hang", "$folder/mail.down";
sql('ALTER TABLE sales.orders DROP d');
$monitor = follow('50ms');
like(await(mail => qr/ 10$/), qr/ 7( 8)+ 9 10$/, 'a restart of the monitor loses nothing');
$node->stop;
$node->backup_fs_cold('before');
$node->start;
sql('ALTER TABLE sales.orders DROP e; ALTER TABLE sales.orders DROP f');
like(await(all => qr/ 12$/), qr/ 9 10 11 12$/, 'nor does one of the database');
$monitor->signal('TERM');
$monitor->finish;

$monitor = IPC::Run::start([ qw(etlantic serve --listen 0 --notify), $routes ], \undef, \$out, \$err);
sql('ALTER TABLE sales.orders DROP more');
like(await(all => qr/ 13$/), qr/ 12 13$/, 'serve sends them too');
$node->restart;
sql('ALTER TABLE sales.orders DROP before_the_routes');
like(await(all => qr/ 14$/), qr/ 13 14$/, 'also after a restart of the database');
$monitor->signal('TERM');
ok($monitor->finish, 'and ends cleanly');

my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup($node, 'before');
$restored->start;
$restored->safe_psql('postgres', 'SET client_min_messages = error; ALTER TABLE sales.orders DROP g');
etlantic(qw(monitor --notify), $routes, '--dbname', $restored->connstr('postgres'));
like(decode_json((received('all'))[-1]{body})->{message}, qr/field_removed g/, 'an id that a restore gives out again is sent');

# TLS.
my @pem = map { "$folder/$_.pem" } qw(certificate key);
IPC::Run::run(
	[   qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail),
		qw(-addext subjectAltName=IP:127.0.0.1 -out), $pem[0], '-keyout', $pem[1] ],
	\undef, \$out, \$err) or die 'openssl failed';
my %secure = (%mail, smtp => 'smtps://' . (start_receivers(@pem))[1]);
$routes = write_file(
	'tls.json',
	encode_json(
		{   state => "$folder/elsewhere",
			routes => [
				+{ %secure, name => 'untrusted', to => 'untrusted@example.com' },
				+{ %secure, name => 'trusted', to => 'trusted@example.com', ca_file => $pem[0] } ] }));
send_waiting();
sql('ALTER TABLE sales.orders DROP g');
like((send_waiting())[2], qr/"untrusted": .*certificate/, 'a certificate is checked');
is(ids('trusted') . '|' . ids('untrusted'), '15|', 'against the authority that a route names');
ok(-e "$folder/elsewhere", 'the state can be kept elsewhere');

for (
	[ '{"routes": []}', 'list of 1 to' ],
	[ qq({"routes":\n[}), 'not JSON at line 2' ],
	[ [ {} ], 'route 1 .* with "webhook"' ],
	[ [ hook('a', subject => 'x') ], 'unknown key "subject"' ],
	[ [ hook('a'), hook('a') ], 'route 2 .* name "a" of an earlier' ],
	[ [ hook('a', events => 'refused') ], 'unknown event "refused"' ],
	[ [ hook('a', impact => 'high') ], '"impact" must be' ],
	[ [ hook('a', owners => []) ], '"owners" must be a text, or a list' ],
	[ [ hook('a', secret => 'whsec_c2hvcnQ=') ], '24 to 64 bytes' ],
	[ [ hook('a', secret => 'QUFB' x 100) ], '24 to 64 bytes' ],
	[ [ hook('a', secret => { env => 'UNSET_SECRET' }) ], 'UNSET_SECRET, which is not set' ],
	[ [ hook('a', webhook => "file://$folder/out") ], 'must be a URL that starts with https' ],
	[ [ +{ %mail, to => "a\@example.com\nBcc: b" } ], 'no plain address' ])
{
	my ($content, $cause) = @$_;

	$routes = write_file('bad.json', ref $content ? encode_json({ routes => $content }) : $content);
	($status, undef, $err) = send_waiting();
	like("$status $err", qr/^2 .*$cause/s, "a bad file: $cause");
}

$_->kill_kill for @receivers;
done_testing();
