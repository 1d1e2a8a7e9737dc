# Replicated sinks between databases of different encodings, and statements on a source as a whole.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(run_log);
use ReplicationTest qw(start_pair conninfo sql error);
use Test::More;

local $ENV{LC_ALL} = 'C';
local $ENV{LOCPATH} = PostgreSQL::Test::Utils::tempdir();
my $has_pounds = eval { run_log([ qw(localedef -i en_GB -f ISO-8859-1), "$ENV{LOCPATH}/pounds" ]) };

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');

sub in_shop
{
	my ($node, $query) = @_;
	return $node->safe_psql('shop', "SET client_encoding = UTF8; $query");
}

sub create_shop
{
	my ($node, $encoding) = @_;

	sql($node, "CREATE DATABASE shop TEMPLATE template0 LOCALE 'C' ENCODING $encoding");
	return in_shop($node, 'CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()');
}

create_shop($source, 'UTF8');
create_shop($destination, 'LATIN1');
in_shop($source, q{
	CREATE TABLE café (id int PRIMARY KEY, clé text, privé text); INSERT INTO café VALUES (1, 'crème', 'x');
	SELECT etl_sink_publish('p', '{public.*}')});
in_shop($destination, sprintf q{
	SELECT etl_sink_subscribe('p', '%s dbname=shop', '{"exclude": ["privé"], "rename": {"clé": "goût"}}')},
	conninfo());
in_shop($destination, 'CALL etl_sink_sync()');
is(in_shop($destination, 'SELECT goût FROM café'), 'crème', "a backfill does not depend on its caller's encoding");

in_shop($source, q{ALTER TABLE café ADD bière text DEFAULT 'légère'; INSERT INTO café VALUES (2, 'brûlée', 'y')});
ok($destination->poll_query_until('shop', 'SELECT count(*) = 2 FROM U&"caf\00e9"'), 'a row follows');
is(in_shop($destination, 'TABLE café ORDER BY id'),
	"1|crème|légère\n2|brûlée|légère", 'names, defaults and rows are converted in the stream too');

SKIP:
{
	skip 'no locale can be built', 1 unless $has_pounds;
	sql($_, 'ALTER DATABASE shop SET lc_monetary = pounds') for $source, $destination;
	in_shop($source, 'CREATE TABLE prices (price money PRIMARY KEY); INSERT INTO prices VALUES (1.5)');
	is(in_shop($destination, 'CALL etl_sink_sync(); TABLE prices'), '£1.50', 'money is copied in any locale');
}

my $guard_alone = q{
	SELECT array_agg(backend_type) = '{etlantic WAL guard}' FROM pg_stat_activity WHERE datname = 'shop'};

$destination->stop;
ok($source->poll_query_until('postgres', $guard_alone), 'only the guard stays connected');
is(error($source, 'CREATE DATABASE copy TEMPLATE shop'), '', 'it makes way for a copy of its database');
ok($source->poll_query_until('postgres', $guard_alone), 'and comes back');
is(error($source, 'DROP DATABASE shop'), '', 'it lets the database be dropped');
is(sql($source, 'SELECT count(*) FROM pg_replication_slots'), 0, 'with its slots');

done_testing();
