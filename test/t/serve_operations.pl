# Every operation gives the same through the command and through HTTP, and nothing to a stranger.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql);
use EtlanticServe;
use EtlanticTest qw(error_of);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node(q{GRANT USAGE ON SCHEMA "Ext" TO PUBLIC});
sql(slurp_file('test/report/scene.sql'));
sql(<<'SQL');
CREATE ROLE stranger LOGIN PASSWORD 'a'; CREATE ROLE assistant LOGIN PASSWORD 'b';
SELECT etl_grant('assistant', 'redacted'), etl_classify('public.orders', 'total');
CREATE SCHEMA dw;
CREATE TABLE s1 (id int PRIMARY KEY, a int); CREATE TABLE s2 (LIKE s1 INCLUDING ALL); CREATE TABLE s3 (LIKE s1 INCLUDING ALL);
SELECT etl_sink_add('s' || n, 'dw.s' || n) FROM generate_series(1, 3) n;
ALTER TABLE s1 RENAME a TO b; ALTER TABLE s2 RENAME a TO b; ALTER TABLE s3 RENAME a TO b;
CALL etl_sink_sync();
SELECT etl_sink_add('s1', 'duckdb://dw/s1');
SQL
error_of($node, 'postgres', 'ALTER TABLE orders DROP status');
my $request = sql(q{SELECT request FROM etlantic.requests WHERE status = 'waiting'});
my %proposal = map { split /\|/ } split /\n/, sql('SELECT sink, proposal FROM etlantic.sinks');

# The command changes a copy, so that each call that writes can be made once through each.
$node->backup('base');
my $twin = PostgreSQL::Test::Cluster->new('twin');
$twin->init_from_backup($node, 'base');
$twin->start;
for my $server ($node, $twin)
{
	unlink $server->data_dir . '/pg_hba.conf';
	$server->append_conf('pg_hba.conf', "local all postgres,ana trust\nlocal all all scram-sha-256");
	$server->reload;
}
my $server = EtlanticServe->start;
my $paths = $server->request(undef, '/openapi.json')->{json}{paths};

my %sides = (baseline => 'orders@1', candidate => 'orders');
my %orders = (subject => 'public.orders');
my $avro = '{"type": "record", "name": "r", "fields": [{"name": "a", "type": "int"}]}';
my $event = {
	eventType => 'COMPLETE', run => { runId => '1' }, job => { namespace => 'air', name => 'load' },
	inputs => [ { namespace => 'postgres://localhost:' . $node->port, name => 'postgres.public.orders' } ] };

# An operation, its parameters, and what its result must match.
my @calls = (
	[ session => {}, '"role":"postgres"' ],
	[ status => {}, '"item":"capture"' ],
	[ verify => {}, '^\[\]$' ],
	[ seal => {}, '"seal":"' ],
	[ subjects => { search => 'ORDER', kind => 'table' }, '^\[\{[^{]*"public.orders"[^{]*$' ],
	[ fields => { search => 'promo' }, '"promo_code"' ],
	[ inspect => { reference => 'orders@1' }, '"customer_id"' ],
	[ export => { reference => 'orders', as => 'duckdb' }, 'CREATE TABLE' ],
	[ history => { subjects => [ 'orders', 'customers' ], limit => 2, offset => 1 }, '"country".*"promo_code"' ],
	[ timeline => \%orders, 'type_narrowed.*Nothing reads' ],
	[ changes => { %orders, version => 4 }, 'type_narrowed' ],
	[ impacts => \%orders, 'board_report' ],
	[ decisions => \%orders, 'tell-owners' ],
	[ reviews => \%orders, 'Nothing reads' ],
	[ notifications => { after => 1, limit => 1 }, '^\[\{[^{]*"id":2,[^{]*$' ],
	[ diff => \%sides, 'type_narrowed' ],
	[ database_diff => { baseline => '*@' . sql(q{SELECT max(observed_at) FROM etlantic.history WHERE subject ~ 'orders'}) }, 'dw.s1' ],
	[ impact => \%sides, 'daily_revenue' ],
	[ plan => \%sides, 'ALTER TABLE' ],
	[ check => \%orders, 'violated' ],
	[ drift => \%orders, 'type_narrowed' ],
	[ drift_by_subject => { limit => 1 }, 'type_narrowed.*board_report' ],
	[ requests => {}, $request ],
	[ refusals => { request => $request }, 'keep-data' ],
	[ approvals => {}, 'Moved to addresses' ],
	[ propose => { subject => 'orders' }, '"contract"' ],
	[ sinks => {}, '"paused"' ],
	[ sink_proposals => {}, 'RENAME' ],
	[ origins => {}, '^\[\]$' ],
	[ hub_drift => {}, '^\[\]$' ],
	[ hub_differences => { reference => 'elsewhere' }, '^\[\]$' ],
	[ acknowledge => { reference => 'orders', note => "caf\x{e9} 'x'; --" }, '"versions":1' ],
	[ approve => { request => $request, risks => [qw(compatibility_breaking data_destructive)] }, 'field_removed.*"unused"' ],
	[ revoke => { id => 2 }, '"revoked":true' ],
	[ proposal_add => { subject => 'orders', proposal => { migration => 'SELECT 1' } }, '"id":1' ],
	[ proposals => { status => 'pending' }, 'SELECT 1' ],
	[ proposal_decide => { id => 1, accept => JSON::PP::false }, '"rejected"' ],
	[ sink_ran => { id => $proposal{'duckdb://dw/s1'}, number => 1 }, 'duckdb' ],
	[ sink_apply => { id => $proposal{'dw.s1'} }, '"applied"' ],
	[ sink_reject => { id => $proposal{'dw.s2'} }, '"rejected"' ],
	[ sink_resync => { id => $proposal{'dw.s3'} }, 'etl_shadow' ],
	[ sink_swap => { sink => 'dw.s3', allow_empty => JSON::PP::true }, '"live"' ],
	[ sink_recopy => { sink => 'dw.s1' }, '"resyncing"' ],
	[ sink_verify => { sink => 'dw.s2' }, '^42809$' ],
	[ sink_repair => { sink => 'dw.s2' }, '^42809$' ],
	[ record => { subject => 'kafka://r', document => $avro, format => 'avro', context => { run => 'r1' } }, '"version":1' ],
	[ gate => { subject => 'kafka://r' }, '"open":true' ],
	[ gate => { subject => 'dw.s1__etl_nothing' }, '^42704$' ],
	[ report => { run => 'r1' }, 'kafka://r' ],
	[ lineage => { event => $event, namespace => $event->{inputs}[0]{namespace} }, '^\[\]$' ]);
my %called = map { ("/api/v1/$_->[0]" => 1) } @calls;
is_deeply([ grep { m{^/api/} && !$called{$_} } sort keys %$paths ], [], 'the list has every operation');

# These two give a result, or the SQLSTATE of an error.
sub over_http
{
	my ($caller, $name, $parameters) = @_;
	my $path = "/api/v1/$name";
	my %query = %$parameters;
	my $body = $name eq 'lineage' ? delete $query{event} : $paths->{$path}{post} ? {%query} : undef;

	%query = () if $body && $name ne 'lineage';
	my $response = $server->request($caller, "$path?" . $server->{client}->www_form_urlencode(\%query), $body);
	my $described = ($paths->{$path}{post} // $paths->{$path}{get})->{responses}{200}{content}{'application/json'};

	return $response->{json}{error}{sqlstate} if $response->{status} != 200;
	die "$name does not fit its description"
	  if ref $response->{json} ne { array => 'ARRAY', object => 'HASH' }->{ $described->{schema}{type} };
	return $response->{json};
}

sub by_command
{
	my ($connection, $name, $parameters) = @_;
	my @words;

	while (my ($key, $value) = each %$parameters)
	{
		push @words, map { "$key=" . (ref eq 'HASH' ? JSON::PP->new->encode($_) : $_) } ref $value eq 'ARRAY' ? @$value : $value;
	}
	utf8::encode($_) for @words;
	my ($status, $out, $err) = etlantic('call', $name, @words, '--dbname', $connection);
	return $status == 0 ? decode_json($out) : ($err =~ /\[(\w{5})\]/)[0] // $err;
}

# What two servers give for the same call differs only in times and positions.
sub timeless
{
	my ($result) = @_;

	return $result unless ref $result;
	return JSON::PP->new->canonical->encode($result) =~ s{\d{4}-\d\d-\d\d[T ][\d:.+]+|"[\dA-F]+/[\dA-F]+"}{}gr;
}

my @leaks;
for (@calls)
{
	my ($name, $parameters, $expected) = @$_;
	my $writes = $paths->{"/api/v1/$name"}{post};
	my $refused = timeless(over_http('stranger:a', $name, $parameters));
	my $masked = timeless(over_http('assistant:b', $name, $parameters));
	my $result = timeless(over_http($server->{token}, $name, $parameters));
	my $where = ($writes ? $twin : $node)->connstr('postgres');

	is(timeless(by_command("$where user=stranger password=a", $name, $parameters)), $refused, "$name: the same to a stranger");
	like($result, qr/$expected/, "$name: the result");
	is(timeless(by_command($where, $name, $parameters)), $result, "$name: the same through the command");
	push @leaks, "stranger $name: $refused" if $refused =~ /customer_id|daily_revenue|keep-data|dw\.s|kafka/;
	push @leaks, "assistant $name: $masked" if $masked =~ /\btotal\b/;
	push @leaks, "$name: $refused, $masked" if $writes && $name ne 'lineage' && grep { !/^42/ } $refused, $masked;
}
is_deeply(\@leaks, [], 'a role without the right reads nothing and changes nothing');
like(timeless(over_http('assistant:b', drift => {})), qr/field_renamed/, 'a role that reads masked gets the masked rows');
is(sql(q{SELECT subject FROM etlantic.lineage WHERE consumer = 'air/load'}), 'public.orders', 'an event becomes lineage');
like(sql(q{SELECT note FROM etlantic.reviews WHERE note ~ 'caf'}), qr/^caf\xc3\xa9 'x'; --$/, 'a note stays text');
is(over_http($server->{token}, gate => { subject => 'kafka://misspelt' }), '55000', 'a gate that cannot be judged is not open');

is_deeply(etlantic_json(@{ $_->[0] }), over_http($server->{token}, $_->[1], $_->[2] // {}), "the command @{ $_->[0] } is its operation")
  for [ ['status'], 'status' ], [ ['requests'], 'requests' ], [ [qw(history orders)], history => { subjects => 'orders' } ],
  [ [qw(diff orders@1 orders)], diff => \%sides ], [ [qw(impact orders@1 orders)], impact => \%sides ];

# OpenLineage's clients send their key as a bearer token, and a run's end need not repeat its inputs.
sql(q{CREATE ROLE pipeline LOGIN PASSWORD 'c'; SELECT etl_grant('pipeline', 'record')});
$event->{job}{name} = 'mailing';
$server->request(undef, '/api/v1/lineage', { %$event, %$_ }, Authorization => 'Bearer pipeline:c')
  for { eventType => 'START' }, { inputs => [] };
is(sql(q{SELECT subject FROM etlantic.lineage WHERE consumer = 'air/mailing'}), 'public.orders', "a run's end does not undo its start");

ok($server->stop, 'the server ends cleanly');
done_testing();
