# Writes, schema changes and decisions in a seeded order, while either server is killed at random.
use strict;
use warnings;

use IPC::Run qw(start);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReplicationTest qw(start_pair subscribe sql await rows_query);
use Test::More;
use Time::HiRes qw(usleep);

srand($ENV{ETLANTIC_SEED} // 1);
my $ROUNDS = $ENV{ETLANTIC_ROUNDS} // 30;
my ($source, $destination) =
  start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 100ms');

# "steady" never changes, and "held" never needs a resync, which would hide a lost row.
# Neither does "keyless", which would take a row twice without an error.
my @tables = qw(steady held rebuilt keyless);
sql($source, q{
	CREATE TABLE steady (id int PRIMARY KEY, secret text DEFAULT 's', hits int NOT NULL DEFAULT 0);
	CREATE TABLE rebuilt (LIKE steady INCLUDING ALL);
	CREATE TABLE keyless (LIKE steady INCLUDING DEFAULTS); ALTER TABLE keyless REPLICA IDENTITY FULL;
	CREATE TABLE held (LIKE steady INCLUDING ALL) PARTITION BY HASH (id);
	CREATE TABLE held0 PARTITION OF held FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE held1 PARTITION OF held FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE SEQUENCE ids;
	CREATE PROCEDURE write(name text) LANGUAGE plpgsql AS $$
	DECLARE n int := nextval('ids');
	BEGIN
		EXECUTE format('INSERT INTO %I (id) VALUES ($1)', name) USING n;
		EXECUTE format('UPDATE %I SET hits = hits + 1 WHERE id BETWEEN $1 - 14 AND $1 - 10', name) USING n;
		EXECUTE format('DELETE FROM %I WHERE id = $1 - 30 AND id %% 5 = 0', name) USING n;
	END $$;
	CREATE PROCEDURE keep_writing() LANGUAGE plpgsql AS $$
	BEGIN
		LOOP
			CALL write('steady'); COMMIT; CALL write('held'); COMMIT; CALL write('rebuilt'); COMMIT;
			IF currval('ids') % 2 = 0 THEN CALL write('keyless'); CALL write('steady'); END IF;
			PERFORM pg_sleep(0.002); COMMIT;
		END LOOP;
	END $$;
	SELECT etl_sink_publish('all_of_it', '{public.*}')});
subscribe('all_of_it', '{"exclude": ["secret"]}');

my $writer;

sub start_writer
{
	$writer = start([ 'psql', '-Xq', '-d', $source->connstr('postgres'), '-c', 'CALL keep_writing()' ],
		'>&', '/dev/null');
	return $source->poll_query_until('postgres',
		q{SELECT count(*) = 1 FROM pg_stat_activity WHERE query = 'CALL keep_writing()'});
}

sub crash
{
	my ($node) = @_;

	$node->stop('immediate');
	$node->start;
	return if $node != $source;
	$writer->kill_kill;
	return start_writer();
}

my %columns = (held => [], rebuilt => []);

sub some_change
{
	my ($table, $n) = @_;
	my $list = $columns{$table};
	my $choice = @$list ? int rand($table eq 'held' ? 5 : 8) : 0;
	my $column = $list->[0];

	if ($choice == 0 || $choice == 5)
	{
		push @$list, "c$n";
		return "ADD c$n int DEFAULT " . ($choice == 0 ? $n : 'random() * 100');
	}
	return "ALTER $column TYPE bigint" if $choice == 1;
	return "ALTER $column TYPE smallint" if $choice == 2;
	return 'DROP ' . shift @$list if $choice == 3;
	return "RENAME $column TO " . ($list->[0] = "c$n") if $choice == 4;
	return "ALTER $column TYPE int USING id % 100" if $choice == 6;
	return 'DROP CONSTRAINT rebuilt_pkey, ADD PRIMARY KEY ' . (rand() < 0.5 ? '(id)' : '(id, hits)');
}

my $decide = q{
	SELECT FROM (SELECT CASE WHEN needs_resync THEN etl_sink_resync(id) ELSE etl_sink_apply(id, id % 2 = 0)::text END
				 FROM etlantic.sink_proposals JOIN etlantic.sinks s ON s.proposal = id
				 WHERE s.status = 'paused' AND s.reason !~ 'refused a row' OFFSET 0) decided;};

start_writer();
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'the backfill ends among writes');
for my $round (1 .. $ROUNDS)
{
	my $table = rand() < 0.6 ? 'held' : 'rebuilt';
	my $changes = join '',
	  map { "ALTER TABLE $table " . some_change($table, $round * 10 + $_) . "; CALL write('$table');" }
	  0 .. int rand 2;

	sql($source, "BEGIN; LOCK $table; CALL write('$table'); $changes COMMIT");
	if ($round % 12 == 5)
	{
		push @tables, "new$round";
		sql($source, "CREATE TABLE new$round (id int PRIMARY KEY, hits int);
			INSERT INTO new$round SELECT -generate_series(1, 20000)");
	}
	sql($destination, 'ALTER TABLE keyless ADD CONSTRAINT refuse CHECK (false) NOT VALID') if $round % 10 == 3;
	sql($destination, 'ALTER TABLE keyless DROP CONSTRAINT IF EXISTS refuse') if $round % 10 == 6 || $round == $ROUNDS;
	usleep(rand 250_000);
	$destination->psql('postgres', $decide) if rand() < 0.7;
	usleep(rand 400_000);
	crash(rand() < 0.5 ? $source : $destination) if rand() < 0.4;
}
sql($source, q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'CALL keep_writing()'});
$writer->kill_kill;

# One decision at a time, because each can uncover the next.
for my $table (@tables)
{
	my $query = rows_query($table) =~ s/ secret,//r;

	sql($source, "CALL write('$table')");
	await($destination, "$decide $query", sql($source, $query), "$table equals its source");
}
await($destination, 'SELECT state FROM etlantic.sink_streams', 'flowing', 'one stream is left');
ok($source->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_replication_slots'), 'and one slot');
is( sql($destination, q{
		SELECT string_agg(DISTINCT sink || ' ' || status, ', ') FROM etlantic.sink_proposals
		WHERE needs_resync OR (sink, status) = ('public.held', 'applied')}) =~ s/, public.rebuilt \w+//gr,
	'public.held applied', 'no other table was copied twice');
my $trouble = qr/duplicate key|conflict detected|missing replicated|passed its barrier/;
is_deeply([ grep { /$trouble/ } split /\n/, slurp_file($destination->logfile) ],
	[], 'no row was missed, came twice, or came before its column');
is(sql($destination, 'SELECT count(*) FROM etl_history_verify()'), 0, 'the evidence verifies');

done_testing();
