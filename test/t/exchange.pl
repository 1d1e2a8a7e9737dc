# Bundles: export and import, their guards, and what the importing database makes of them.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $node = start_node('main');

sub query
{
	my ($database, $sql) = @_;
	return $node->safe_psql($database, "SET client_min_messages = error;\n$sql");
}

sub fails
{
	my ($database, $sql, $pattern, $name) = @_;
	my (undef, undef, $messages) = $node->psql($database, "\\set VERBOSITY verbose\n$sql");

	return like($messages, $pattern, $name);
}

# A literal of the bundle, its position, its rows, and whether there is more.
sub export
{
	my ($database, $arguments) = @_;
	my ($bundle, @rest) =
	  split /[|]/, query($database, 'SELECT * FROM etl_history_export(' . ($arguments // q{}) . ')');

	return ("'$bundle'::bytea", @rest);
}

sub load
{
	my ($arguments) = @_;
	return query('hub', "SELECT added, known FROM etl_history_import($arguments)");
}

sub problems
{
	return query('hub', q{SELECT string_agg(code, ',' ORDER BY code) FROM etl_history_verify()});
}

query('postgres', "CREATE DATABASE $_") for qw(production hub);
query('postgres',
	"CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0; CREATE ROLE ann; CREATE ROLE bob");
query($_, 'CREATE EXTENSION etlantic CASCADE') for qw(production hub latin);
query(
	'production', q{
	CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2), note text);
	CREATE TABLE "odd ""name""" (a int);
	SELECT etl_watch(profile => 'production');});

fails('production', 'SELECT etl_history_export()', qr/has no origin/, 'export needs an origin');
fails('production', q{SELECT etl_origin_create('a b')}, qr/invalid origin name/, 'a bad name');
my $token = query('production', q{SELECT etl_origin_create('production')});
is(query('production', q{SELECT etl_origin_create('production')}), $token, 'the token is stable');

my $drop = 'ALTER TABLE orders DROP note';
my ($request) = ($node->psql('production', $drop))[2] =~ /\b([0-9a-f]{32})\b/;
query('production', "SELECT etl_schema_approve('$request')");

my ($first, $position, $rows) = export('production');
fails('hub', "SELECT etl_history_import($first)", qr/not known here/, 'an unknown origin');
fails('hub', q{SELECT etl_origin_add('production')}, qr/not the token/, 'a bad token');
query('hub', "SELECT etl_origin_add(E'$token\\r\\n')");
fails('hub', "SELECT etl_origin_add('production:v1:" . 'a' x 64 . "')",
	qr/another token/, 'a name is not taken over');
is(load($first), "$rows|0", 'every row is imported');
is(load($first), "0|$rows", 'and only once');
is(query('hub', 'SELECT position FROM etlantic.origins'), $position, 'both ends agree on the position');

query(
	'hub', q{
	CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2), note text);
	SELECT etl_watch(profile => 'production');});
is(query('hub', q{SELECT count(*) FROM etlantic.hub_evidence WHERE evidence = 'approval_log'}),
	1, 'the approval was imported');
fails('hub', $drop, qr/YE001.*$request/s, 'and does not act here');

query('production', "$drop; ALTER TABLE orders ADD placed date");
my ($second, $middle) = export('production', "'$position', 'open sesame'");
query('production', q{SELECT etl_schema_acknowledge('orders@2', note => 'seen')});
my ($third, $end) = export('production', "'$middle'");
unlike($second, qr/${\ unpack('H*', 'orders')}/, 'an encrypted bundle shows no name');
fails('hub', "SELECT etl_history_import($second)", qr/pass its passphrase/, 'no passphrase');
fails('hub', "SELECT etl_history_import($second, 'x')", qr/Wrong key/, 'a wrong passphrase');
fails('hub', "SELECT etl_history_import($third)", qr/YE023.*'\Q$position\E'/s, 'a gap');
fails('hub', "SELECT etl_history_import($_)", qr/YE021/, 'a changed or cut bundle')
  for "set_byte($third, 200, get_byte($third, 200) # 1)", "substr($third, 1, length($third) - 1)";
fails('hub', "SELECT etl_history_import('$_')", qr/not a bundle/, 'no bundle') for q{}, 'hello';
fails('production', "SELECT etl_history_export('$_')", qr/22023/, "no position: $_")
  for 'other', 'production;x', 'production;audit=1';
load($_) for "$second, 'open sesame'", $third;

for my $view (qw(history changes drift))
{
	my $columns = query('production',
		    q{SELECT string_agg(quote_ident(attname), ',') FROM pg_attribute }
		  . "WHERE attrelid = 'etlantic.$view'::regclass");

	is( query('hub', "SELECT $columns FROM etlantic.hub_$view ORDER BY 1, 2"),
		query('production', "SELECT $columns FROM etlantic.$view ORDER BY 1, 2"),
		"hub_$view equals $view at the origin");
}
is( query('hub', q{SELECT etl_schema_digest(etl_origin_schema('production', 'public.orders', 2))}),
	query('production', q{SELECT etl_schema_digest(etl_schema('orders@2'))}),
	'a schema arrives whole');
is(query('hub', 'SELECT subject, version, baseline, gate_open FROM etlantic.subjects ORDER BY 1'),
	"public|1|1|t\npublic.orders|1|1|t", 'local history is untouched');
is(problems(), q{}, 'the hub verifies');

# A copy that goes its own way under the same name.
query('postgres', 'CREATE DATABASE copy TEMPLATE production');
query('production', 'ALTER TABLE orders ADD a int');
query('copy', 'ALTER TABLE orders ADD b int');
my ($fourth, $last) = export('production', "'$end'");
load($fourth);
fails('hub', 'SELECT etl_history_import(' . (export('copy', "'$end'"))[0] . ')',
	qr/YE022/, 'the hub finds a fork');
fails('copy', "SELECT etl_history_export('$last')", qr/YE022/, 'and so does the copy');

query('hub', "SELECT etl_origin_add('" . query('copy', q{SELECT etl_origin_create('copy')}) . "')");
my ($since, $more, $count) = (q{}, 't', 0);
while ($more eq 't')
{
	(my $bundle, $since, undef, $more) = export('copy', "'$since', max_bytes => 4000");
	load($bundle);
	last if ++$count > 20;
}
ok($count > 2 && $more eq 'f', 'small bundles take turns');
is( query(
		'hub', q{SELECT origin, subject, difference, c.kind, c.path FROM etlantic.hub_differences,
		etl_changes(etl_schema_diff(etl_origin_schema(reference, subject),
		                            etl_origin_schema(origin, subject))) c
		WHERE reference = 'production' ORDER BY path}),
	"copy|public.orders|different|field_removed|a\ncopy|public.orders|different|field_added|b",
	'under its own name the copy is compared');

is( query(
		'production', qq{BEGIN; SELECT etl_history_export('$last') IS NULL;
		SELECT etl_schema_acknowledge('orders') IS NULL;
		SELECT position ~ 'review=1[.]' FROM etl_history_export('$last'); ROLLBACK}),
	"f\nf\nt",
	'rows that may yet roll back are not exported');

query('latin', q{CREATE TABLE U&"caf\00e9" (U&"\00fc" int); SELECT etl_watch()});
query('hub', "SELECT etl_origin_add('" . query('latin', q{SELECT etl_origin_create('latin')}) . "')");
load((export('latin'))[0]);
is( query(
		'hub', q{SELECT path = U&'"\00fc"'
		FROM etl_schema_fields(etl_origin_schema('latin', U&'public."caf\00e9"'))}),
	't',
	'names cross encodings');

query('hub', q{SELECT etl_grant('ann', 'read', 'origin://copy'), etl_grant('bob', 'admin', 'public.*')});
is(query('hub', 'SET ROLE ann; SELECT DISTINCT origin FROM etlantic.hub_history'),
	'copy', 'a grant shows one origin');
for my $relation (qw(imported_rows imported_shapes import_log origin_keys origins hub_differences))
{
	is(query('hub', "SET ROLE bob; SELECT count(*) FROM etlantic.$relation"),
		0, "rights on local names show nothing in $relation");
}
is(query('hub', 'SET ROLE ann; SELECT secret FROM etlantic.origin_keys'),
	'redacted', 'the secret is hidden');
fails('hub', "SET ROLE bob; SELECT $_", qr/42501/, 'denied: ' . substr($_, 0, 18))
  for "etl_history_import($first)", 'etl_history_export()', "etl_origin_add('$token')",
  q{etl_origin_create('x')}, q{etl_origin_remove('copy')}, q{etl_origin_retry('copy')},
  q{etl_origin_schema('copy', 'public.orders')}, 'etl_feed_start()', 'etl_feed_sync()';
like(query('hub', q{SELECT string_agg(DISTINCT event, ',') FROM etlantic.audit}),
	qr/history_imported,origin_added/, 'imports are audited');

my $dump = $node->basedir . '/hub.sql';
$node->command_ok([ 'pg_dump', '--file', $dump, 'hub' ], 'the hub is dumped');
query('postgres', 'CREATE DATABASE restored');
query('restored', "\\i $dump");
is( query(
		'restored',
		'SELECT * FROM etl_history_verify(); SELECT count(DISTINCT origin) FROM etlantic.hub_history'),
	3,
	'and verifies when restored');

my $tamper = 'SET session_replication_role = replica;';
query(
	'hub', qq{$tamper
	UPDATE etlantic.imported_rows SET content = content || '{"actor": "bob"}'
	WHERE (origin, evidence, id) = ('copy', 'version_log', 1);
	DELETE FROM etlantic.imported_rows WHERE origin = 'copy' AND subject = 'public.orders' AND version = 4});
is(problems(), 'bad_signature,import_incomplete', 'changed and removed rows are found at the hub');
query('hub', q{SELECT etl_origin_remove('copy'), etl_origin_remove('latin')});
is(problems(), q{}, 'removing an origin leaves the rest sound');
is( query(
		'hub', 'SELECT count(*) FROM etlantic.imported_shapes
		WHERE digest NOT IN (SELECT digest FROM etlantic.imported_rows WHERE digest IS NOT NULL)'),
	0,
	'and none of its shapes');

query('copy', "$tamper UPDATE etlantic.version_log SET application = 'x' WHERE id = 1");
fails('copy', 'SELECT etl_history_export()', qr/YE021/, 'a forged row is not exported');

done_testing();
