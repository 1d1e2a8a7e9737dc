# What only a destination holds stays until a person decides, and generated values are the source's.
use strict;
use warnings;
use utf8;

use Encode qw(encode_utf8);
use ReplicationTest qw(start_pair subscribe sql await equal paused decide);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');

# The destination has the locale C, in which only ASCII letters have a case.
$source->safe_psql('template1', $_) for 'DROP DATABASE postgres',
  q{CREATE DATABASE postgres TEMPLATE template0 LOCALE 'C.utf8'};
sql($source, encode_utf8(q{
	CREATE EXTENSION etlantic CASCADE; SELECT etl_watch();
	CREATE TABLE events (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
	CREATE TABLE y1 PARTITION OF events FOR VALUES IN (1); CREATE TABLE y2 PARTITION OF events FOR VALUES IN (2);
	CREATE TABLE y3 PARTITION OF events FOR VALUES IN (3); CREATE TABLE y4 PARTITION OF events FOR VALUES IN (4);
	INSERT INTO events SELECT i, 1 + i % 4 FROM generate_series(1, 8) i;
	CREATE FUNCTION taxed(int) RETURNS int IMMUTABLE RETURN $1 * 2;
	CREATE TABLE item (id int PRIMARY KEY, name text, body json, old int DEFAULT 7,
		gross int GENERATED ALWAYS AS (taxed(id)) STORED, secret int GENERATED ALWAYS AS (taxed(id)) STORED,
		low text GENERATED ALWAYS AS (lower(name) || 'COLLATE "default"' || upper(body->>'k')) STORED,
		word bool GENERATED ALWAYS AS (name ~ '^\w+$') STORED,
		words tsvector GENERATED ALWAYS AS (to_tsvector('simple', name)) STORED);
	INSERT INTO item VALUES (1, 'ÉCOLE', '{"k":  "é"}');
	CREATE TABLE doc (id int PRIMARY KEY, body json); INSERT INTO doc VALUES (1, '{"b":1,  "a":2}');
	SELECT etl_sink_publish('p', '{public.*}')}));
sql($destination, q{CREATE ROLE reviewer SUPERUSER LOGIN});
subscribe('p', '{"exclude": ["secret"], "auto_resync": true}');

sub proposal
{
	my ($table, $columns) = @_;
	return "SELECT $columns FROM etlantic.sink_proposals WHERE sink = 'public.$table' ORDER BY id DESC LIMIT 1";
}

sub as_reviewer
{
	my ($call, $table) = @_;
	return $destination->safe_psql('postgres',
		"SELECT etl_sink_$call(proposal) FROM etlantic.sinks WHERE sink = 'public.$table'",
		extra_params => [ '-U', 'reviewer' ]);
}

equal('public.item', 'a copied row is computed in the locale of the source', 'id, low, word');
sql($source, encode_utf8(q{INSERT INTO item VALUES (2, 'ÄRGER', '{"k": "ü"}')}));
equal('public.item', 'and so is a streamed one', 'id, low, word');
is(sql($destination, q{SELECT options->'uncomputed' FROM etlantic.sinks WHERE sink = 'public.item'}),
	'["gross", "secret", "words"]', 'what cannot be computed alike is left out, and listed');

sql($source, q{ALTER TABLE item RENAME secret TO hidden});
sql($source, q{ALTER TABLE item ALTER hidden DROP EXPRESSION; ALTER TABLE item ALTER gross DROP EXPRESSION;
	UPDATE item SET gross = 99 WHERE id = 1});
equal('public.item', 'a generated column that becomes ordinary arrives', 'id, gross, low');
is(sql($destination, q{SELECT count(*) FROM pg_attribute WHERE attrelid = 'item'::regclass AND attname IN ('secret', 'hidden')}),
	0, 'unless it was excluded');
is(sql($destination, proposal('item', 'status, decided_by')), 'resynced|', 'nobody decided that resync');

sql($source, q{ALTER TABLE doc ALTER body TYPE jsonb});
equal('public.doc', 'json becomes jsonb');

sql($source, q{ALTER TABLE item DROP old});
paused('public.item', 'field_removed old', 'a dropped column pauses');
as_reviewer('apply', 'item');
sql($source, q{ALTER TABLE item ADD luck float8 DEFAULT random()});
paused('public.item', 'a resync would lose the values of column old', 'a kept column stops auto_resync');

sql($source, 'DROP TABLE y1');
paused('public.events', 'would lose the rows of a partition', 'so does a dropped partition');
as_reviewer('reject', 'events');
sql($source, 'ALTER TABLE events ADD luck float8 DEFAULT random()');
paused('public.events', 'would lose the rows that were kept', 'and so do its kept rows, later');
is(sql($destination, 'SELECT count(*) FROM events'), 8, 'they are all there');
as_reviewer('resync', 'events');
equal('public.events', 'until a person resyncs');
is(sql($destination, proposal('events', 'status, decided_by')), 'resynced|reviewer', 'who is named, and not the sync');

subscribe('p', '{"exclude": ["secret"], "on_partition_drop": "delete", "on_rename": "follow", "on_column_drop": "drop"}');
sql($source, 'DROP TABLE y2');
equal('public.events', 'on_partition_drop can delete the rows');
sql($source, 'ALTER TABLE events RENAME luck TO fate');
equal('public.events', 'on_rename can follow');
sql($source, 'ALTER TABLE events DROP fate; UPDATE events SET id = -id');
await($destination, 'SELECT min(e::text) FROM events e', '(-2,3)', 'on_column_drop can drop');

subscribe('p', '{"exclude": ["secret"], "on_partition_drop": "keep"}');
sql($source, 'DROP TABLE y3; INSERT INTO events VALUES (9, 4)');
await($destination, 'SELECT count(*) FROM events', 5, 'on_partition_drop can keep them');
is(sql($destination, proposal('events', 'status, decided_by')), 'auto_applied|', 'in the name of nobody');
sql($source, 'ALTER TABLE events ADD luck float8 DEFAULT random()');
paused('public.events', 'would lose the rows that were kept', 'and then they are safe too');

done_testing();
