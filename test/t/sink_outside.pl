# A sink in another engine follows its source by "sink sync --exec", on real DuckDB where it is there.
use strict;
use warnings;

use EtlanticTest qw(start_node engines_python);
use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Test::More;

my $python = engines_python();
plan skip_all => 'DuckDB is not installed; run test/scripts/install-engines' unless $python;

my $node = start_node('main', 'client_min_messages = error');
my $folder = PostgreSQL::Test::Utils::tempdir_short();
my $client = "$python test/fixtures/duckdb_client.py $folder/warehouse.db";
my $sink = 'duckdb://dw/orders';

sub sql { return $node->safe_psql('postgres', shift) }
sub error { return ($node->psql('postgres', shift))[2] }
sub gate { return error(sprintf q{SELECT etl_schema_gate('%s')}, shift // $sink) }
sub standing { return sql("SELECT status, reason FROM etlantic.sinks WHERE sink = '$sink'") }
sub decide { return error("SELECT etl_sink_$_[0] FROM etlantic.sinks WHERE sink = '$sink'") }

sub latest
{
	return sql("SELECT $_[0] FROM etlantic.sink_proposals WHERE sink = '$sink' ORDER BY id DESC LIMIT 1");
}

sub duck
{
	my ($query) = @_;
	run([ 'sh', '-c', $client ], '<', \$query, '>', \my $out, '2>', \my $errors);
	return "$out$errors" =~ s/\n$//r;
}

# Gives the command's exit status and its standard error.
sub etlantic
{
	my @arguments = @_;
	run([ 'etlantic', 'sink', @arguments, '-d', $node->connstr('postgres') ], '>', \my $out, '2>', \my $errors);
	return ($? >> 8, $errors);
}

sub sync { return etlantic('sync', '--exec', shift // $client, 'duckdb://*') }

sql(q{
	CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(); CREATE TYPE state AS ENUM ('open');
	CREATE TABLE orders (id int PRIMARY KEY, total numeric(8,2) NOT NULL, state state, card text, note text);
	INSERT INTO orders VALUES (1, 9.5, 'open', '4111', 'first')});
sql(qq{SELECT etl_sink_add('orders', '$sink', '{"exclude": ["card"]}')});
like(gate(), qr/is behind.*is due/s, 'the gate is closed until the table is made');
is((sync())[0], 0, 'the command makes it');
is(gate() . standing(), 'live|', 'and the gate opens');
duck(q{INSERT INTO dw.orders VALUES (1, 9.5, 'open', 'first')});

sql(q{ALTER TYPE state ADD VALUE 'paid'});
sql(q{BEGIN; ALTER TABLE orders ALTER total TYPE numeric(12,2), ADD "it's; $(x)" text NOT NULL DEFAULT 'o''ld';
	ALTER TABLE orders ALTER "it's; $(x)" SET DEFAULT 'new'; COMMIT});
like(gate(), qr/is behind/, 'a safe change closes the gate until it has run');
sync();
duck(q{INSERT INTO dw.orders (id, total, state) VALUES (2, 1234567890.12, 'paid')});
is(duck('FROM dw.orders ORDER BY id'), "1|9.50|open|first|o'ld\n2|1234567890.12|paid|None|new",
	'safe changes arrive by themselves, and old rows get what they got at the source');
is(latest('status, decided_by'), 'auto_applied|', 'in the name of nobody');

sql(q{ALTER TABLE orders RENAME "it's; $(x)" TO tag; ALTER TABLE orders DROP note});
sync();
like(standing(), qr/^paused.*field_renamed/, 'a rename pauses');
decide('apply(proposal)');
is(latest('status') . '|' . (standing() =~ s/\|.*//r), 'due|behind', 'applying makes its DDL due');
sync();
decide('apply(proposal)');
is(standing(), 'live|', 'a decision that needs no DDL takes effect at once');
is(duck('SELECT note, tag FROM dw.orders WHERE id = 1'), "first|o'ld", 'the values are kept');

sql(q{ALTER TABLE orders ADD note int DEFAULT 5; CALL etl_sink_sync()});
decide('apply(proposal)');
my ($status, $errors) = sync('false');
is("$status " . latest('status'), '2 due', 'a command that fails leaves the proposal due');
like(standing(), qr/^behind.*statement 1 failed: child process exited with exit code 1/, 'with the cause');
sync('kill -KILL $$');
like(standing(), qr/^behind.*terminated by signal 9/, 'so does one that is killed');
sync("$client; kill -KILL \$PPID");
like(standing(), qr/^behind.*statement 1 was started, and may or may not have run/, 'and so does our own death');
$node->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory'});
($status, $errors) = sync();
like($errors, qr/running statement 1 of proposal \d+ again: .*may or may not have run.*is still due/s,
	'a second run is told of, and this engine refuses it');
is(sql(q{SELECT count(*) FROM etlantic.audit WHERE event = 'sink_statement_repeated'}), 3, 'each is audited');
like((etlantic('ran', latest('id'), 2))[1], qr/is not the one that is due/, 'no statement can be skipped');
etlantic('ran', latest('id'), 1);
is_deeply([ (sync("tee -a $folder/log | $client"))[0], slurp_file("$folder/log") ],
	[ 0, qq{ALTER TABLE "dw"."orders" ADD COLUMN "note" INTEGER DEFAULT 5;\n} ], 'then only the rest runs');
is(duck(q{SELECT COLUMNS('note.*') FROM dw.orders WHERE id = 1}) . '|' . latest('status, decided_by'),
	'first|5|applied|postgres', 'and nothing was lost');

sql(q{ALTER TABLE orders RENAME total TO amount; CALL etl_sink_sync()});
is(decide('reject(proposal)') . standing(), 'live|', 'a rejection keeps the old shape');
is(sql(q{SELECT sink_column, computed FROM etlantic.sink_columns WHERE source_column = 'amount'}),
	'total|f', 'and tells the job so');

sql(q{ALTER TABLE orders ADD luck float8 DEFAULT random(); CALL etl_sink_sync()});
like(standing(), qr/old rows would be null in column luck, because the sink is outside/, 'nothing is backfilled');
decide('reject(proposal)');

sql(q{ALTER TABLE orders ALTER id TYPE bigint; CALL etl_sink_sync()});
like(decide('apply(proposal)'), qr/DuckDB cannot change the type of the key column/, 'some changes need a resync');
decide('resync(proposal)');
like(error("SELECT etl_sink_swap('$sink')"), qr/is due/, 'no shadow is swapped in before it is made');
sync();
decide('resync(proposal)');
sql(q{ALTER TABLE orders ADD late int});
is((sync())[0] . gate("${sink}__etl_shadow"), '0', 'the shadow can be made again, and follows');
like(gate(), qr/is resyncing/, 'while the sink waits');
duck(q{INSERT INTO dw.orders__etl_shadow (id, total, late) VALUES (5000000000, 1, 2)});
sql("SELECT etl_sink_swap('$sink')");
like((sync("$client && etlantic sink sync --exec false -d '@{[ $node->connstr('postgres') ]}'; true"))[1],
	qr/another command is running the DDL/, 'two commands never run the same DDL');
is(duck('FROM dw.orders') . '|' . duck('SELECT count(*) FROM duckdb_tables()') . gate(),
	'5000000000|1.00|None|new|5|2|1', 'the swap leaves only the new table');
is(sql(q{SELECT string_agg(DISTINCT status, ' ') FROM etlantic.sink_proposals}),
	'applied auto_applied rejected resynced', 'by way of all four paths');

sql(qq{SELECT etl_sink_add('orders', '$_://dw/orders', '{"on_column_drop": "drop", "on_rename": "follow"}')})
  for qw(postgresql mysql clickhouse snowflake bigquery);
sql('CREATE SCHEMA dw; ALTER TABLE orders DROP late; ALTER TABLE orders RENAME tag TO label');
etlantic('sync', '--exec', "psql -Xq -v ON_ERROR_STOP=1 -d '@{[ $node->connstr('postgres') ]}'", 'postgresql://*');
is(sql(q{INSERT INTO dw.orders (id, amount, state) VALUES (1, 2, 'paid') RETURNING to_jsonb(orders) - 'card' - 'luck'}),
	'{"id": 1, "note": 5, "label": "new", "state": "paid", "amount": 2.00}', 'options decide for another PostgreSQL');
etlantic('sync', '--exec', qq{{ echo "\$ETLANTIC_SINK"; cat; } >>$folder/others});
like(slurp_file("$folder/others"), qr{^$_://dw/orders\nALTER TABLE .dw.\..orders. RENAME COLUMN .tag. TO .label.;$}mi,
	"and for $_") for qw(mysql clickhouse snowflake bigquery);

like(error(q{SELECT etl_sink_add('orders', 'oracle://dw/orders')}), qr/dialect "oracle"/, 'an unknown dialect');
like(error(q{SELECT etl_sink_add('orders', 'duckdb://orders')}), qr{DIALECT://SCHEMA/TABLE}, 'a name without a schema');
is(sql('SELECT count(*) FROM etl_history_verify()'), 0, 'all of it is signed');

done_testing();
