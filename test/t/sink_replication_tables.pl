# Replicated tables that are partitioned, or have no primary key.
use strict;
use warnings;

use ReplicationTest qw(start_pair subscribe sql await equal paused decide);
use Test::More;

my ($source, $destination) = start_pair();

sql($source, q{
	CREATE ROLE app; CREATE SCHEMA aside; GRANT ALL ON SCHEMA public, aside TO app; SET ROLE app;
	CREATE TABLE log (v int, note text, old text DEFAULT 'o'); ALTER TABLE log REPLICA IDENTITY FULL;
	INSERT INTO log SELECT i % 3 FROM generate_series(1, 9) i;
	CREATE TABLE coded (id int PRIMARY KEY, code text NOT NULL, v int); CREATE UNIQUE INDEX code ON coded (code);
	ALTER TABLE coded REPLICA IDENTITY USING INDEX code; INSERT INTO coded VALUES (1, 'a'), (2, 'b');
	CREATE TABLE docs (body json); ALTER TABLE docs REPLICA IDENTITY FULL;
	CREATE TABLE events (id int, year int, v int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
	CREATE TABLE y1 PARTITION OF events FOR VALUES IN (1);
	CREATE TABLE y2 PARTITION OF events FOR VALUES IN (2) PARTITION BY HASH (id);
	CREATE TABLE y2a (v int, year int NOT NULL, id int NOT NULL);
	ALTER TABLE y2 ATTACH PARTITION y2a FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	INSERT INTO events SELECT i, 1 + i % 2 FROM generate_series(1, 10) i;
	CREATE TABLE heap (v int) PARTITION BY LIST (v); CREATE TABLE h1 PARTITION OF heap DEFAULT;
	ALTER TABLE heap REPLICA IDENTITY FULL; INSERT INTO heap VALUES (1), (1);
	CREATE TABLE half (id int) PARTITION BY LIST (id); CREATE TABLE half1 PARTITION OF half (id NOT NULL) DEFAULT;
	ALTER TABLE half ALTER id SET NOT NULL; ALTER TABLE ONLY half ADD PRIMARY KEY (id);
	RESET ROLE;
	SELECT etl_sink_publish('p', '{public.*}')});
subscribe('p');
await($destination, q{SELECT string_agg(sink, ' ') FROM etlantic.sinks WHERE status = 'live'},
	'public.coded public.events public.log', 'they go live, and a partition is no sink');

sql($source, q{
	UPDATE log SET note = 'one' WHERE ctid = '(0,1)'; DELETE FROM log WHERE ctid = '(0,2)';
	ALTER TABLE log ADD n int DEFAULT 4; UPDATE log SET n = 5 WHERE v = 0;
	UPDATE coded SET id = 9, v = 1 WHERE id = 1; UPDATE coded SET code = 'c' WHERE id = 2; DELETE FROM coded WHERE id = 9});
equal('public.log', 'equal rows are changed one at a time');
equal('public.coded', 'an index can identify rows');
paused('public.docs', 'column body has no equality', 'a row that could not be found is not promised');

sql($source, 'ALTER TABLE log DROP old; DELETE FROM log WHERE v = 1');
paused('public.log', 'field_removed old', 'a keyless table pauses as any other');
like(decide($_, 'public.log'), qr/found by all their values/, "$_ cannot keep the column") for 'apply', 'reject';
decide('apply', 'public.log', ', drop_columns => true');
equal('public.log', 'but can drop it');
sql($destination, 'ALTER TABLE log ADD loaded date DEFAULT now()');
sql($source, 'DELETE FROM log WHERE v = 2');
paused('public.log', 'does not fill column loaded', 'a column of its own would hide rows');
sql($destination, 'ALTER TABLE log DROP loaded');
decide('resync', 'public.log');
equal('public.log', 'and a resync mends that');

paused('public.half', 'half1 needs', "a key that only the root has is none");
paused('public.heap', 'h1 needs REPLICA IDENTITY FULL', 'each partition needs an identity');
sql($source, 'UPDATE heap SET v = 2; ALTER TABLE h1 REPLICA IDENTITY FULL');
equal('public.heap', 'and then the table joins');
sql($source, q{DELETE FROM heap WHERE ctid = (SELECT min(ctid) FROM heap)});
equal('public.heap', 'and follows');
sql($source, 'CREATE TABLE h7 PARTITION OF heap FOR VALUES IN (7); INSERT INTO heap VALUES (7); DELETE FROM h7');
paused('public.heap', 'h7 needs', "a new partition without one harms none of the source's statements");

sql($source, q{
	SET ROLE app; BEGIN;
	CREATE TABLE y3 PARTITION OF events FOR VALUES IN (3); INSERT INTO y3 VALUES (11, 3);
	UPDATE events SET year = 3 WHERE id < 4; UPDATE y2a SET v = id; DELETE FROM events WHERE id = 10;
	ALTER TABLE events ADD w int DEFAULT 6; INSERT INTO events VALUES (12, 2, 0, 0);
	COMMIT;
	CREATE TABLE aside.y4 (LIKE events); ALTER TABLE events ATTACH PARTITION aside.y4 FOR VALUES IN (4);
	TRUNCATE aside.y4; ALTER TABLE events DETACH PARTITION aside.y4; VACUUM FULL events});
equal('public.events', 'rows move among partitions, which come and go while empty');
sql($source, 'TRUNCATE events; INSERT INTO events SELECT i, 1 + i % 3 FROM generate_series(1, 9) i');
equal('public.events', 'the whole table is truncated');
is(sql($destination, q{SELECT status FROM etlantic.sink_proposals WHERE sink = 'public.events'}),
	'auto_applied', 'all with one proposal');

my %moves = (
	'TRUNCATE y2' => 'truncated',
	'INSERT INTO aside.y4 VALUES (1, 4); ALTER TABLE events ATTACH PARTITION aside.y4 FOR VALUES IN (4)' => 'attached',
	'ALTER TABLE events DETACH PARTITION aside.y4 CONCURRENTLY' => 'detached');
for my $move (sort { $b cmp $a } keys %moves)
{
	sql($source, "SET ROLE app; $move");
	paused('public.events', $moves{$move}, "a partition that is $moves{$move} with its rows pauses the table");
	decide('resync', 'public.events');
	equal('public.events', 'until a resync');
}
for my $switch ('DISABLE', 'ENABLE')
{
	sql($source, qq{
		SET session_replication_role = replica; ALTER TABLE y3 $switch TRIGGER ALL;
		TRUNCATE y3; INSERT INTO y3 VALUES (30, 3)});
	paused('public.events', 'truncated', "$switch TRIGGER ALL hides no truncation");
	decide('resync', 'public.events');
	equal('public.events', 'and a resync follows it');
}
is(sql($source, q{
	BEGIN; TRUNCATE y3;
	SELECT count(*) FROM pg_locks WHERE relation = 'events'::regclass AND pid = pg_backend_pid();
	ROLLBACK}), 0, 'truncating a partition takes no lock on its root');
sql($source, 'CREATE TABLE aside.kept AS TABLE y1; DROP TABLE y1; INSERT INTO events VALUES (20, 3)');
paused('public.events', 'dropped', 'as does one that is dropped');
is(decide('reject', 'public.events'), '', 'which can be rejected');
await($destination, 'SELECT count(*), sum(id) FROM events',
	sql($source, 'SELECT count(*), sum(id) FROM (TABLE events UNION ALL TABLE aside.kept) s'), 'so that the sink keeps its rows');

# Before version 16, its owner's triggers would run as the superuser who subscribed.
sql($destination, q{
	CREATE ROLE squatter; GRANT CREATE ON SCHEMA public TO squatter;
	SET ROLE squatter; CREATE TABLE waiting (id int PRIMARY KEY)});
sql($source, 'CREATE TABLE waiting (id int PRIMARY KEY); INSERT INTO waiting VALUES (1)');
if (sql($destination, 'SHOW server_version_num') < 160_000)
{
	await($destination, q{SELECT status, error LIKE '%"squatter", as a superuser%' FROM etlantic.sink_proposals
		WHERE sink = 'public.waiting'}, 'pending|t', "an ordinary role's table is not taken on unasked");
	decide('resync', 'public.waiting');
}
equal('public.waiting', 'a table that was there before can be a sink');

sql($destination, q{SELECT etl_sink_unsubscribe('p')});
is(sql($source, q{SELECT etl_sink_unpublish('p'); SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'etlantic%'}),
	"\n0", 'unpublishing leaves nothing on the partitions');

done_testing();
