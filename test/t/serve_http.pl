# The HTTP server: who gets in, other sites, limits, outages, TLS and malformed requests.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic sql write_file);
use EtlanticServe;
use IO::Socket::INET;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

local $SIG{PIPE} = 'IGNORE';
my $node = watched_node(q{GRANT USAGE ON SCHEMA "Ext" TO PUBLIC; CREATE TABLE orders (a int);
	CREATE ROLE ann LOGIN PASSWORD 'right:one'; CREATE ROLE bob LOGIN PASSWORD 'b';
	CREATE ROLE busy LOGIN PASSWORD 'c' CONNECTION LIMIT 0});
sql(q{SELECT etl_grant('ann', 'review')});

# The command's own password must open nothing to a caller.
local $ENV{PGPASSWORD} = 'right:one';
my $server = EtlanticServe->start;
my ($ann, $session) = ('ann:right:one', '/api/v1/session');

sub status { my @request = @_; return $server->request(@request)->{status} }

sub outcome
{
	my @request = @_;
	my $response = $server->request(@request);

	return "$response->{status} @{ $response->{json}{error} }{qw(sqlstate message)}";
}

sub login
{
	my ($role, $password) = @_;
	return $server->request(undef, '/login', { role => $role, password => $password });
}

sub open_socket { return IO::Socket::INET->new("127.0.0.1:$server->{port}") // die "connect: $!" }

# Sends bytes on a connection of their own, and gives all that comes back.
sub raw
{
	my ($bytes) = @_;
	my $socket = open_socket();
	local $/ = undef;

	print {$socket} $bytes;
	$socket->shutdown(1);
	return <$socket> // '';
}

is(status($_, $session), 401, "a server that trusts everyone admits no '$_'") for $ann, 'postgres:x', 'postgres:', ':x';
is(login('postgres', 'x')->{status}, 401, 'nor does it give a session');
is($server->request($server->{token}, $session)->{json}{role}, 'postgres', "the printed token is the command's role");

unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local all postgres trust\nlocal all all scram-sha-256");
$node->append_conf('postgresql.conf', 'log_connections = on');
$node->restart;
is($server->request($ann, $session)->{json}{role}, 'ann', 'a password that was checked admits its role');
is(status($_, $session), 401, "but '$_' does not") for 'ann:wrong', 'ann:', 'postgres:right:one', 'nobody:x', '0' x 64, '';
like($server->request(undef, $session)->{headers}{'www-authenticate'}, qr/^Basic/, 'a call without a login is asked for one');
is(status('busy:c', $session), 503, 'a database that is full has not refused the password');

my $token = login('ann', 'right:one')->{json}{token};
is($server->request($token, $session)->{json}{role}, 'ann', "a session is its role's");
$node->stop;
like(outcome($token, $session), qr/^503 08/, 'without the database a call fails');
is(status(undef, '/healthz'), 503, 'and so does the check of health');
$node->start;
is(status($token, $session) . status(undef, '/healthz'), '200200', 'the session outlasts a restart');
$server->request($token, '/logout', '');
is(status($token, $session), 401, 'but not a logout');
$token = login('bob', 'b')->{json}{token};
sql(q{ALTER ROLE bob PASSWORD 'new'; SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'bob'});
is(status($token, $session), 401, 'nor a new password');
my @tokens = map { login('ann', 'right:one')->{json}{token} } 0 .. 20;
is(join(' ', map { status($_, $session) } @tokens[ 0, 1, 20 ]), '401 200 200', 'a role has at most 20 sessions');

is(join('', map { status("bob:guess$_", $session) } 1 .. 11), '401' x 10 . '429', 'guessing is stopped');
is(login('bob', 'new')->{status} . status($ann, $session), '429200', 'for that role alone, whatever the password');

# Sends one request on many connections at once, and gives the statuses in rising order.
sub at_once
{
	my ($count, $request) = @_;
	my @sockets = map { open_socket() } 1 .. $count;

	print {$_} "$request\r\n\r\n" for @sockets;
	return join '', sort map { (readline($_) =~ /^HTTP\S+ (\d+)/)[0] } @sockets;
}

sub reload_with
{
	my ($setting, $value) = @_;

	sql("ALTER SYSTEM SET $setting = $value");
	$node->reload;
	$node->poll_query_until('postgres', "SELECT setting = '$value' FROM pg_settings WHERE name = '$setting'") or die 'no reload';
	return;
}

is(at_once(40, "GET $session HTTP/1.0\r\nAuthorization: Bearer eve:guess"), '401' x 10 . '429' x 30, 'guesses at the same time count too');

# While each new connection takes a second, all of these checks overlap.
reload_with(pre_auth_delay => 1);
my $log_start = -s $node->logfile;
is(at_once(40, 'GET /healthz HTTP/1.0'), '200' x 40, 'many may check the health at once');
cmp_ok(scalar(() = substr(slurp_file($node->logfile), $log_start) =~ /connection received/g), '<', 20, "without using up the database's connections");
reload_with(pre_auth_delay => 0);

# Other sites.
my $acknowledge = '/api/v1/acknowledge';
my $call = { reference => 'orders' };
is(status($ann, $acknowledge, $call, Origin => $server->{url}), 200, "the app's own request passes");
is(status($ann, $acknowledge, $call, Origin => $_), 403, "one from $_ does not") for 'https://example.com', 'http://127.0.0.1:1', 'null';
is(status($ann, $session, undef, 'Sec-Fetch-Site' => 'same-site'), 403, 'nor does a link to the API');
is(status($ann, $acknowledge, $call, 'Content-Type' => 'text/plain'), 415, 'nor a form');
is(status($ann, "$acknowledge?reference=orders"), 405, 'GET changes nothing');
like(raw("GET / HTTP/1.1\r\nHost: $_->[0]\r\n\r\n"), qr/^HTTP\S+ $_->[1]/, "the name $_->[0] gives $_->[1]")
  for [ 'example.com', 421 ], [ 'localhost.example.com:1', 421 ], [ 'localhost:1', 200 ], [ '[::1]:1', 200 ];
like($server->request(undef, '/')->{headers}{'content-security-policy'}, qr/default-src 'self'/, 'the app loads only its own files');

# Bad requests.
for (
	[ '/api/v1/nothing', undef, '404 42883' ],
	[ '/../../etc/passwd', undef, '404' ],
	[ '/api/v1/inspect?reference=missing', undef, '404 42704 .*missing' ],
	[ '/api/v1/inspect', undef, '400 22023 inspect needs the parameter "reference"' ],
	[ '/api/v1/subjects?serach=x', undef, '400 22023 .*no parameter "serach"' ],
	[ '/api/v1/subjects?search=a&search=b', undef, '400 22023 .*twice' ],
	[ '/api/v1/subjects?search=a%00b', undef, '400 22021' ],
	[ '/api/v1/subjects?%ff=a', undef, '400 22021' ],
	[ '/api/v1/subjects?offset=x', undef, '400 22P02' ],
	(map { [ "/api/v1/subjects?limit=$_", undef, '400 22023 .*from 1 to 1000' ] } 0, -1, 1001, 'x'),
	[ "$acknowledge?state=resolved", $call, '400 22023 .*in its body' ],
	[ $acknowledge, { reference => [] }, '400 22023 .*must be a text' ],
	[ $acknowledge, { reference => "orders\0\@1" }, '400 22023 .*must be a text' ],
	(map { [ $acknowledge, $_, '400 22P02' ] } '{', '[]', '{} x', "{}\0", qq{{"note": "\xff"}}, '{"a":' . '[' x 1000),
	(map { [ '/api/v1/proposal_add', qq{{"subject": "orders", "proposal": {"migration": "x", "n": $_}}}, '400 22023 .*64 bits' ] } '9' x 30, '-' . '9' x 30),
	[ '/api/v1/sink_apply', { id => 99 }, '404' ])
{
	my ($path, $body, $expected) = @$_;

	like(outcome($ann, $path, $body), qr/^$expected/, "$path: $expected");
}
is(status($ann, $acknowledge, qq{\xef\xbb\xbf{"reference": "orders"}}), 200, 'a body may have a byte order mark');
is(status($ann, '/api/v1/history?' . 'subjects=a&' x 999 . 'limit=1'), 200, 'a URL may have 1,000 parameters');
is(join(' ', map { status($ann, $session, undef, Padding => 'x' x $_) } 65_000, 65_300, 65_600), '200 200 431', 'headers have a limit, and an answer up to it');
like(raw("POST $acknowledge HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"), qr/^HTTP\S+ 413/, 'a body has a limit');
my $chunks = 9;
like(outcome($ann, $acknowledge, sub { $chunks-- > 0 ? ' ' x 1e6 : undef }), qr/^413 54000/, 'also in chunks');

my @held = map { open_socket() } 1 .. 210;
like(raw("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"), qr/^HTTP\S+ 503.*more than 200 connections/s, 'and so have connections');
for my $socket (@held)
{
	$socket->shutdown(1);
	$socket->read(my $rest, 1);
}

srand(20);
my $body = '{"reference": "orders", "note": "\u00e9", "link": null}';
my $headers = "HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer $server->{token}\r\n";
my @seeds = (
	"GET /api/v1/history?subjects=orders&subjects=%22a%22.*&limit=2 $headers\r\n",
	"POST $acknowledge ${headers}Content-Type: application/json\r\nContent-Length: @{[ length $body ]}\r\n\r\n$body",
	"POST /api/v1/lineage ${headers}Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
	"GET $session HTTP/1.1\r\nHost: [::1]:1\r\nOrigin: http://[::1]:1\r\nAuthorization: Basic YW5uOnJpZ2h0Om9uZQ==\r\n\r\n");
my @pieces = (qw(% %00 %ff & = " \\ [ ] { } : @ / * -1), "\0", "\xff", "\r\n", ' ', 'A' x 7000, '');
my %statuses;
for (1 .. ($ENV{ETLANTIC_SOAK} ? 100_000 : 1500))
{
	my $bytes = $seeds[ rand @seeds ];

	substr($bytes, rand length $bytes, rand 3, $pieces[ rand @pieces ]) for 0 .. rand 2;
	$statuses{ (raw($bytes) =~ /^HTTP\S+ (\d+)/)[0] // 'none' }++;
}
ok($statuses{200} && $statuses{400} && !$statuses{500}, 'malformed requests get no internal error') or diag explain \%statuses;
like($server->request(undef, '/metrics')->{content}, qr/^etlantic_http_responses_total\{status="421"\} \d+\n.*^etlantic_database_up 1$/ms,
	'and the server goes on, and counts them');

# A call that waits for a lock does not keep the server from ending.
my $locker = $node->background_psql('postgres');
$locker->query_safe('BEGIN; LOCK etlantic.version_log');
my $waiting = open_socket();
print {$waiting} "GET /api/v1/subjects $headers\r\n";
$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or die 'no wait';
ok($server->stop, 'a signal ends the server');
$locker->quit;
unlike($server->{out} . $server->{err}, qr/right:one|guess/, 'and it has shown no password');

# Beyond this machine.
for ([ [qw(--listen 0.0.0.0:0)], 'unencrypted' ], [ [qw(--listen x)], 'takes PORT' ], [ [qw(--tls-key x)], 'need each other' ],
	[ [qw(--origin http://example.com)], 'with https://' ])
{
	my ($status, undef, $err) = etlantic('serve', @{ $_->[0] });

	like("$status $err", qr/^2 .*$_->[1]/, "@{ $_->[0] } is refused");
}
$server = EtlanticServe->start(qw(--origin https://schema.example.com:443/));
is($server->{token}, undef, 'behind a proxy there is no token');
like(raw("GET / HTTP/1.1\r\nHost: schema.example.com\r\nOrigin: https://schema.example.com\r\n\r\n"), qr/^HTTP\S+ 200/, "and the proxy's name is ours");
$server->stop;

my @pem = map { write_file("$_.pem", '') } qw(certificate key);
my ($out, $err);
IPC::Run::run(
	[   qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=serve),
		qw(-addext subjectAltName=IP:127.0.0.1 -out), $pem[0], '-keyout', $pem[1] ],
	\undef, \$out, \$err) or die 'openssl failed';
$server = EtlanticServe->start('--tls-cert', $pem[0], '--tls-key', $pem[1]);
IPC::Run::run(
	[ qw(openssl s_client -quiet -verify_return_error -CAfile), $pem[0], '-connect', "127.0.0.1:$server->{port}" ],
	\("GET $session HTTP/1.0\r\nAuthorization: " . EtlanticServe::authorization($ann) . "\r\n\r\n"), \$out, \$err);
like($out, qr/"role":"ann"/, 'it speaks TLS');
$server->stop;
like((etlantic(qw(serve --listen 0 --tls-cert), $pem[1], '--tls-key', $pem[0]))[2], qr/pair of PEM files/, 'and names a bad pair');

done_testing();
