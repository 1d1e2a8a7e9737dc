# Whatever interrupts a capture, the history equals what committed. "make soak" runs it for longer.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;
use Time::HiRes qw(sleep);

my $kills = $ENV{ETLANTIC_SOAK} ? 200 : 4;
my $node = start_node('faults', 'restart_after_crash = on');

sub sql
{
	my ($query) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error; $query");
}

sub is_sound
{
	my ($name) = @_;
	return is( sql(
			'SELECT m::text FROM etl_schema_monitor() m
			 UNION ALL SELECT v::text FROM etl_history_verify() v'), '', $name);
}

sql('CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()');

# A full disk: the file of the table of shapes, which is still empty, takes no more bytes.
my $file = $node->data_dir . '/' . sql(q{SELECT pg_relation_filepath('etlantic.shapes')});
$node->stop;
rename $file, "$file.kept" or die "rename: $!";
symlink '/dev/full', $file or die "symlink: $!";
$node->start;

my ($status, undef, $messages) = $node->psql('postgres', 'CREATE TABLE cramped (n int)');
is($status, 0, 'development lets a change through when the disk is full');
like($messages, qr/could not record.*No space left/s, '... with a warning that names the cause');
sql(q{SELECT etl_policy_set('development', '{"production": true}')});
(undef, undef, $messages) = $node->psql('postgres', 'CREATE TABLE refused (n int)');
like($messages, qr/ERROR:.*could not record.*No space left/s, 'production refuses it');

$node->stop;
rename "$file.kept", $file or die "rename: $!";
$node->start;
is(sql('SELECT subject, kind FROM etl_schema_monitor()'),
	'public.cramped|subject_added', 'with space again, the monitor records what committed');
is_sound('nothing else is amiss');

# An error and a timeout, while the capture is held up by a prepared transaction's lock.
sql(q{BEGIN; LOCK etlantic.version_log; PREPARE TRANSACTION 'holder'});
(undef, undef, $messages) = $node->psql('postgres', 'ALTER TABLE cramped ADD a int');
like($messages, qr/ERROR:.*because of a lock/, 'a capture gives up');
(undef, undef, $messages) = $node->psql(
	'postgres', q{SET statement_timeout = 200;
	DO $$ BEGIN ALTER TABLE cramped ADD b int; COMMIT; END $$});
like($messages, qr/statement timeout/, 'a capture can time out');
sql(q{ROLLBACK PREPARED 'holder'});
is(sql(q{SELECT string_agg(path, ',') FROM etl_schema_fields(etl_schema_inspect('cramped'))}),
	'n', 'neither change committed');
is_sound('neither left a trace');

# Crashes. Each transaction writes what it did to a ledger, which commits with it or not at all.
sql(<<'SQL');
CREATE TABLE ledger (subject text, kind text, path text);
CREATE SEQUENCE names;
CREATE PROCEDURE change(n int) LANGUAGE plpgsql AS $$
DECLARE
	target text := 'public.t' || n;
	fresh text := 'c' || nextval('names');
	old text;
BEGIN
	PERFORM pg_advisory_xact_lock(n);
	SELECT attname INTO old FROM pg_attribute
	WHERE attrelid = to_regclass(target) AND attnum > 1 AND NOT attisdropped LIMIT 1;
	IF to_regclass(target) IS NULL THEN
		EXECUTE format('CREATE TABLE %s (id int)', target);
		INSERT INTO ledger VALUES (target, 'subject_added', NULL);
	ELSIF old IS NULL AND random() < 0.2 THEN
		EXECUTE format('DROP TABLE %s', target);
		INSERT INTO ledger VALUES (target, 'subject_removed', NULL);
	ELSIF old IS NULL OR random() < 0.3 THEN
		EXECUTE format('ALTER TABLE %s ADD %I text', target, fresh);
		INSERT INTO ledger VALUES (target, 'field_added', fresh);
	ELSIF random() < 0.3 THEN
		EXECUTE format('ALTER TABLE %s RENAME %I TO %I', target, old, fresh);
		INSERT INTO ledger VALUES (target, 'field_renamed', old);
	ELSE
		EXECUTE format('ALTER TABLE %s DROP %I', target, old);
		INSERT INTO ledger VALUES (target, 'field_removed', old);
	END IF;
END $$;
SQL
my $script = $node->basedir . '/change.sql';
append_to_file($script, "\\set n random(1, 30)\nCALL change(:n);\n");

my $unequal = <<'SQL';
WITH recorded AS (SELECT subject, kind, path FROM etlantic.changes WHERE subject ~ '^public\.t\d')
(TABLE recorded EXCEPT ALL TABLE ledger) UNION ALL (TABLE ledger EXCEPT ALL TABLE recorded)
SQL
my $clients = q{FROM pg_stat_activity WHERE query LIKE 'CALL change%'};
srand 7;
for my $round (1 .. $kills)
{
	my $load = IPC::Run::start(
		[   'pgbench', '-n', '-c', 8, '-T', 600, "--random-seed=$round", '-f', $script,
			$node->connstr('postgres')
		],
		'>', \my $ignored, '2>&1');
	$node->poll_query_until('postgres', "SELECT count(*) = 8 $clients") or die 'no load';
	sleep rand 0.2;

	# The postmaster then ends every other process, and recovers from the log.
	kill 'KILL', sql("SELECT min(pid) $clients");
	$load->finish;
	$node->poll_query_until('postgres', "SELECT count(*) = 0 $clients") or die 'no recovery';
	next if $round % 20 != 0 && $round != $kills;
	is(sql($unequal), '', "after $round kills, the history is what committed");
	is_sound('... and it verifies');
}
cmp_ok(sql('SELECT count(*) FROM ledger'), '>', $kills, 'the kills met real work');
note sql(q{SELECT count(*) || ' transactions committed' FROM ledger});

done_testing();
