# Replicated tables whose names, keys or changes could stop a sink needlessly.
use strict;
use warnings;

use ReplicationTest qw(start_pair subscribe sql await equal paused decide);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');

sql($source, q{
	CREATE TYPE stage AS ENUM ('open');
	CREATE TABLE invoice (id int CONSTRAINT by_id PRIMARY KEY, status stage, next stage);
	CREATE TABLE invoice_status (id int PRIMARY KEY); CREATE TABLE invoice_pkey (id int PRIMARY KEY);
	INSERT INTO invoice_status VALUES (1); INSERT INTO invoice_pkey VALUES (2);
	SELECT etl_sink_publish('p', '{public.*}')});
sql($destination, q{SELECT etl_watch(profile => 'production')});
subscribe('p');
equal("public.invoice_$_", "the name invoice_$_ goes to the table") for qw(status pkey);
sql($source, q{CREATE TABLE invoice_next (id int PRIMARY KEY); INSERT INTO invoice_next VALUES (3)});
equal('public.invoice_next', 'also to one that comes later');
sql($source, q{ALTER TYPE stage ADD VALUE 'paid'; INSERT INTO invoice VALUES (1, 'paid', 'paid')});
equal('public.invoice', 'and the renamed enum follows its source');

sql($destination, 'CREATE VIEW ids AS SELECT id FROM invoice; CREATE MATERIALIZED VIEW frozen AS TABLE ids');
sql($source, 'ALTER TABLE invoice ALTER id TYPE bigint; INSERT INTO invoice VALUES (1e12)');
await($destination, 'SELECT max(id), (SELECT pg_typeof(id) FROM frozen) FROM ids', '1000000000000|bigint',
	'the stream makes views again');

SKIP:
{
	skip 'temporal keys need PostgreSQL 18', 2 if sql($source, 'SHOW server_version_num') < 180_000;
	sql($source, q{
		CREATE TABLE booking (room int4range, during daterange, guest text, PRIMARY KEY (room, during WITHOUT OVERLAPS));
		INSERT INTO booking VALUES ('[1,2)', '[2020-01-01,2020-02-01)', 'a'), ('[1,2)', '[2020-02-01,2020-03-01)', 'b')});
	equal('public.booking', 'a table with a temporal key is copied');
	sql($source, q{DELETE FROM booking WHERE guest = 'a'; UPDATE booking SET during = '[2020-01-15,2020-03-01)'});
	equal('public.booking', 'and its rows are found');
}

done_testing();
