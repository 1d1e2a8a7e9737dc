# Random DDL, writes, decisions and restarts at both ends.  Whenever a sink is live, etl_sink_verify
# finds only rows that a person kept.  ETLANTIC_SEED, and ETLANTIC_STEPS or ETLANTIC_SOAK, make other runs.
use strict;
use warnings;

use ReplicationTest qw(start_pair subscribe sql error await rows_query);
use Test::More;

my $SEED = $ENV{ETLANTIC_SEED} // 1;
my $STEPS = $ENV{ETLANTIC_STEPS} // ($ENV{ETLANTIC_SOAK} ? 1500 : 50);
my @TABLES = qw(a b keyless parted);
note "seed $SEED";
srand $SEED;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 500ms');
sql($source, q{
	CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (id int PRIMARY KEY, n int);
	CREATE TABLE keyless (id int, n int); ALTER TABLE keyless REPLICA IDENTITY FULL;
	CREATE TABLE parted (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
	CREATE TABLE first_part PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (0);
	CREATE TABLE rest PARTITION OF parted DEFAULT;
	SELECT etl_sink_publish('p', '{public.*}')});
subscribe('p');
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'all tables are live');

my %columns = map { $_ => [] } @TABLES;    # besides id and n
my ($serial, $verified, $kept_rows, @faults) = (0, 0, 0);

sub pick { my @choices = @_; return $choices[ rand @choices ] }

sub write_rows
{
	my ($table) = @_;
	my ($first, $some) = (++$serial * 10, 'id % 5 = ' . int rand 5);
	my $column = pick('n', @{ $columns{$table} });

	return "INSERT INTO $table (id, n) SELECT i * (i % 2 * 2 - 1), i FROM generate_series($first, $first + 7) i;"
	  . pick("UPDATE $table SET $column = $serial WHERE $some;", "DELETE FROM $table WHERE $some AND id % 3 = 0;");
}

sub change_shape
{
	my ($table) = @_;
	my $columns = $columns{$table};
	my $new = 'c' . ++$serial;
	my $old = @$columns > rand 3 ? splice @$columns, rand @$columns, 1 : undef;
	my ($action, @left) = @{
		defined $old
		? pick(["DROP $old"], [ "RENAME $old TO $new", $new ], [ "ALTER $old TYPE bigint", $old ],
			[ "ALTER $old TYPE int", $old ], [ "ALTER $old TYPE int USING $old + 1", $old ])
		: pick(map { [ "ADD $new int $_", $new ] } '', "DEFAULT $serial", 'DEFAULT random() * 100')
	};

	push @$columns, @left;
	return "ALTER TABLE $table $action;";
}

sub lose_rows
{
	return pick(('TRUNCATE ' . pick(@TABLES) . ';') x 2,
		'ALTER TABLE a DROP CONSTRAINT a_pkey; DELETE FROM a WHERE id % 4 = 0; ALTER TABLE a ADD PRIMARY KEY (id);',
		'CREATE TABLE new_b (LIKE b INCLUDING ALL); INSERT INTO new_b SELECT * FROM b WHERE id % 4 <> 0;'
		  . 'DROP TABLE b; ALTER TABLE new_b RENAME TO b;',
		'DROP TABLE first_part; CREATE TABLE first_part PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (0);');
}

sub transaction
{
	my %saved = map { $_ => [ @{ $columns{$_} } ] } @TABLES;
	my $statements = join '', map { pick((\&write_rows) x 7, (\&change_shape) x 3, \&lose_rows)->(pick(@TABLES)) } 0 .. rand 4;
	my $commits = rand() < 0.9;

	%columns = %saved if !$commits;
	note $statements;
	return sql($source, "BEGIN; $statements" . ($commits ? 'COMMIT' : 'ROLLBACK'));
}

# It draws the same random numbers whatever is pending, so that a seed always gives the same source.
sub decide
{
	my %choices = map { ("public.$_" => pick('apply(%d)', 'apply(%d, true)', 'reject(%d)', 'resync(%d)')) } @TABLES;

	for (split /\n/, sql($destination, q{SELECT sink, proposal FROM etlantic.sinks WHERE status = 'paused'}))
	{
		my ($sink, $id) = split /\|/;
		next if !$id;
		my $call = sprintf $choices{$sink}, $id;
		my $error = error($destination, "SELECT etl_sink_$call");

		note "$sink: $call $error";
		$kept_rows = 1 if $sink eq 'public.parted' && $call =~ /reject/ && !$error;
	}
	return;
}

sub restart
{
	my $node = pick($source, $destination);
	my $mode = pick('fast', 'immediate');

	note $node->name . " stops: $mode";
	$node->stop($mode);
	return $node->start;
}

# These may fail, as the sink can be in any state.
sub meddle
{
	my $table = pick(@TABLES);
	my $statement = pick("DELETE FROM $table WHERE id % 7 = 0", "UPDATE $table SET n = -1 WHERE id % 7 = 1",
		"ALTER TABLE $table ALTER n TYPE int USING n + 1", "INSERT INTO b (id) VALUES (-2)",
		"SELECT etl_sink_recopy('$table')", "SELECT etl_sink_repair('$table')", "SELECT etl_sink_repair('$table', true)");

	note "$statement " . error($destination, $statement);
	return;
}

# A sink may pause for a change that was on its way when it was asked.
sub verify_live_sinks
{
	for my $sink (split /\n/, sql($destination, q{SELECT sink FROM etlantic.sinks WHERE status = 'live'}))
	{
		my $kept = $kept_rows && $sink eq 'public.parted' ? q{difference = 'extra' AND last_key[1]::int < 0} : 'false';
		my (undef, $ranges, $error) =
		  $destination->psql('postgres', "SELECT * FROM etl_sink_verify('$sink') WHERE NOT ($kept)");

		$verified++ if !$error;
		push @faults, "$sink: $ranges$error"
		  if $ranges ne '' || ($error && $error !~ /is paused or being copied|changed its shape/);
	}
	return;
}

for my $step (1 .. $STEPS)
{
	pick((\&transaction) x 11, (\&decide) x 6, (\&meddle) x 2, \&restart)->();
	verify_live_sinks() if $step % 3 == 0;
	last if @faults;
}
is(join("\n", @faults), '', 'no live sink differed from its source');
cmp_ok($verified, '>', 0, "sinks were verified $verified times");

await($destination, q{
	SELECT DISTINCT status FROM etlantic.sinks,
		LATERAL (SELECT etl_sink_recopy(sink) WHERE status = 'paused' OR reason LIKE 'its rows differ%'
				 UNION ALL SELECT NULL OFFSET 0) _},
	'live', 'in the end, every sink can be made live');
verify_live_sinks();
is(join("\n", @faults), '', 'and none differs');
for my $table (@TABLES)
{
	my $query = rows_query("$table WHERE id > 0", 'id, n');

	is(sql($destination, $query), sql($source, $query), "a plain checksum of $table agrees");
}

done_testing();
