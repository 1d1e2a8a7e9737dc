# monitor --source with a schema registry, which test/fixtures/registry.py plays.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file);
use IPC::Run ();
use JSON::PP qw(encode_json);
use MIME::Base64 qw(encode_base64);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node('');
local $ENV{no_proxy} = '*';

my %subjects;
my $state = write_file('registry.json', '');
my @registries;

sub start_registry
{
	my @tls = @_;
	my ($in, $port, $err) = ('', '');
	my $registry =
	  IPC::Run::start([ '/usr/bin/python3', 'test/fixtures/registry.py', $state, @tls ], \$in, \$port, \$err);

	$registry->pump until $port =~ /\n/;
	push @registries, $registry;
	return '127.0.0.1:' . ($port + 0);
}

sub serve
{
	my %behavior = @_;

	write_file('registry.json', encode_json({ subjects => \%subjects, %behavior }));
	write_file('registry.json.log', '');
	return;
}

sub references
{
	my %subject_of = @_;

	return (references => [ map { { name => $_, subject => $subject_of{$_}, version => 1 } } keys %subject_of ]);
}

sub avro
{
	my ($name, $types, @rest) = @_;
	my @fields = map { { name => $_, type => $types->{$_} } } sort keys %$types;

	return { schema => encode_json({ type => 'record', name => $name, fields => \@fields }), @rest };
}

sub json_schema
{
	my ($schema, @rest) = @_;

	return { schemaType => 'JSON', schema => encode_json($schema), @rest };
}

sub proto
{
	my ($text, @rest) = @_;

	return { schemaType => 'PROTOBUF', schema => qq{syntax = "proto3"; $text}, @rest };
}

sub fields
{
	my ($subject) = @_;

	return sql(qq{SELECT string_agg(path || ' ' || logical_type, ', ' ORDER BY path)
		FROM etl_schema_fields(etl_schema('kafka://$subject')) WHERE logical_type NOT IN ('struct', 'union')});
}

my $address = start_registry();
my @monitor = ('monitor', '--source', "http://$address", '--source-name', 'kafka://');

sub observe
{
	my @patterns = @_;

	return [ map { join ' ', $_->{subject} =~ s{^kafka://}{}r, $_->{kind}, $_->{path} || () }
		  @{ etlantic_json(@monitor, @patterns)->{changes} } ];
}

# Gives the status, the output and the messages of a round as one text.
sub outcome
{
	my @arguments = @_;

	return join ' ', etlantic(@arguments ? @arguments : @monitor);
}

my $quiet = "0 No changes.\n ";

%subjects = (
	orders => [ avro('Order', { fax => 'string' }), avro('Order', { id => 'int' }) ],
	"a/b \x{fc}?" => [ { schema => '"string"' } ],
	money => [ avro('shop.Money', { cents => 'long' }, deleted => 1) ],
	paid => [ avro('shop.Paid', { sum => 'Money' }, references('shop.Money' => 'money')) ],
	repaid => [ avro('shop.Repaid', { sum => 'shop.Money' }, references('shop.Money' => 'money')) ],
	events =>
	  [ { schema => '["shop.Paid", "shop.Repaid"]', references('shop.Paid' => 'paid', 'shop.Repaid' => 'repaid') } ]);
serve();
is_deeply(
	observe(),
	[ map { "$_ subject_added" } "a/b \x{fc}?", qw(events orders paid repaid) ],
	'the subjects of every page are recorded');
is(fields('orders'), 'id int32', 'from their latest version');
is(fields('events'), 'value."Paid".sum.cents int64, value."Repaid".sum.cents int64',
	'with references of references, also to what is soft-deleted');
serve(no_pages => 1);
is(outcome(), $quiet, 'a registry that has no pages works too');

push @{ $subjects{orders} }, avro('Order', { id => 'string' }), avro('Order', { id => 'bytes' }, deleted => 1),
  avro('Order', { id => 'long' });
serve();
is_deeply(observe('p*'), [], 'patterns choose the subjects');
is_deeply(observe(), [ ('orders type_changed id') x 2 ], 'a version between two rounds is not missed');
is(sql(q{SELECT mode, context::jsonb #> '{source_revision, monitor, version}' FROM etlantic.history
		WHERE subject = 'kafka://orders' AND version = 3}), 'registry|5', 'the history has its number');
is(outcome(), $quiet, 'and it is recorded once');

my $zip = { type => 'object', properties => { zip => { '$ref' => '#/definitions/zip' } } };
$subjects{':.eu:place'} = [ json_schema({ %$zip, definitions => { zip => { type => 'string' } } }) ];
$subjects{':.eu:buyer'} = [
	json_schema(
		{ '$id' => 'urn:buyer', type => 'object', properties => { home => { '$ref' => 'common/place.json' } } },
		references('common/place.json' => 'place')) ];
$subjects{':.eu:cart'} = [
	json_schema(
		{
			type => 'object',
			properties => { buyer => { '$ref' => 'buyer.json' }, to => { '$ref' => 'buyer.json#/properties/home' } }
		},
		references('buyer.json' => 'buyer')) ];
$subjects{coin} = [ proto('package bank; message Coin { int32 cents = 1; }') ];
$subjects{purse} =
  [ proto('import "bank/coin.proto"; message Purse { bank.Coin coin = 1; }', references('bank/coin.proto' => 'coin')) ];
serve();
observe();
is(fields(':.eu:cart'), 'buyer.home.zip string, to.zip string', 'JSON Schema has references, within a context');
is(fields('purse'), '"Purse".coin.cents int32', 'Protobuf has imports');
push @{ $subjects{coin} }, proto('package bank; message Coin { int32 pence = 1; }');
serve();
is_deeply(observe(), ['coin field_renamed "Coin".cents'], 'and knows a field by its number');
delete @subjects{qw(coin purse)};

sql(q{SELECT etl_schema_record('kafka://own', etl_schema_parse('"int"', 'avro'), '{"mode": "registry"}')});
serve(unlisted => 'paid');
is_deeply(observe(), [ 'coin subject_removed', 'purse subject_removed' ],
	'a deleted subject is removed; one that the list missed, or that a pipeline recorded, is not');
$subjects{coin} = [ avro('Coin', { cents => 'int' }) ];
serve();
is_deeply(observe(), ['coin subject_added'], 'it can return');

my $latest = '/subjects/orders/versions/latest';
serve(failures => {
	'/subjects' => { status => 429, times => 1, headers => { 'Retry-After' => '1' } },
	$latest => { status => 503, times => 2 } });
is(outcome(), $quiet, 'a failure that passes is outlasted');
serve(failures => { $latest => { status => 503 } });
like(outcome(), qr/^2 .*status 503/s, 'one that lasts is an error');
is(scalar(() = slurp_file("$state.log") =~ /^\Q$latest\E$/mg), 4, 'after three retries');
for my $case (
	[ { status => 404 }, qr/status 404/, 'a 404 that is not the registry\'s' ],
	[ { status => 403, body => { message => 'Forbidden' } }, qr/403: Forbidden/, 'a subject that may not be read' ],
	[ { status => 200, body => { version => 1 } }, qr/is not a schema registry's/, 'an answer without a schema' ],
	[ { status => 302, headers => { Location => '/subjects' } }, qr/Redirects are not followed/, 'a redirect' ])
{
	serve(failures => { $latest => $case->[0] });
	like(outcome(), qr/^2  .*$case->[1]/s, "$case->[2] is an error, and no change");
}
for my $case (
	[ { schema => '{"type": "nope"}' }, qr/unknown type/ ],
	[ { schema => '', schemaType => 'XML' }, qr/"XML" is unknown/ ],
	[ avro('R', {}, references(x => 'lost')), qr/lacks version 1 of the referenced subject "lost"/ ],
	[ proto('', references('../x.proto' => 'coin')), qr/"\.\.\/x.proto" is no relative path/ ])
{
	local $subjects{bad} = [ $case->[0] ];
	push @{ $subjects{orders} }, avro('Order', { id => 'long', 'f' . @{ $subjects{orders} } => 'int' });
	serve();
	like(outcome(), qr/^2 .*field_added.*$case->[1].*Version 1 of "bad"/s, 'a bad schema is named, and stops no other');
}

serve(headers => { Authorization => 'Basic ' . encode_base64('key:hunter2/@', '') });
like(outcome(), qr/^2 .*status 401.*ETLANTIC_REGISTRY_LOGIN/s, 'a registry can ask for credentials');
{
	local $ENV{ETLANTIC_REGISTRY_LOGIN} = 'key:hunter2/@';
	is(outcome(), $quiet, 'they come from the environment');
}
is(etlantic_json('monitor', '--source', "http://key:hunter2%2F%40\@$address", 'coin')->{changes}[0]{subject},
	"http://$address/coin", 'or from the URL, and are no part of a name');
like(outcome('monitor', '--source', "http://$address/hunter2\@$address"), qr/^2 (?!.*hunter2).*not valid/s,
	'a malformed URL is not shown');
unlike(slurp_file($node->logfile), qr/hunter2/, 'the server never sees them');

my ($certificate, $key) = map { write_file($_, '') } 'cert.pem', 'key.pem';
IPC::Run::run(
	[
		qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry),
		qw(-addext subjectAltName=IP:127.0.0.1 -out), $certificate, '-keyout', $key
	],
	\undef, \my $out, \my $err) or die 'openssl failed';
$monitor[2] = 'https://' . start_registry($certificate, $key);
serve(headers => { Authorization => 'Bearer t', 'target-sr-cluster' => 'c', 'Confluent-Identity-Pool-Id' => 'p' });
like(outcome(), qr/^2 .*certificate/s, 'an unknown certificate is refused');
local @ENV{ map { "ETLANTIC_REGISTRY_$_" } qw(CA CERT KEY TOKEN CLUSTER POOL) } =
  ($certificate, $certificate, $key, qw(t c p));
is(outcome(), $quiet, 'TLS works with an authority, a client\'s certificate and a token');
is(sql('SELECT count(*) FROM etl_history_verify()'), 0, 'the history is sound');

$_->kill_kill for @registries;
done_testing();
