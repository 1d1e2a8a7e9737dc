# Random DDL on tables that have rows, and then a plan back to a random earlier time.
# ETLANTIC_SEEDS, such as "1 2 3", makes a longer run.
use strict;
use warnings;

use EtlanticCommand qw(watched_node sql);
use Plans qw(schema_of run_plan);
use Test::More;

my ($ROUNDS, $STEPS) = (4, 8);

watched_node('CREATE ROLE ann; CREATE SCHEMA side');

# Every value is a number that all these types hold, and is unique in its column.
my %NAMES = (
	TABLE => '{t1|t2|t3|t4}',
	COLUMN => '{a|b|c|d|e}',
	VIEW => '{v1|v2|v3}',
	KEY => '{k1|k2|k3|k4}',
	TYPE => '{int|bigint|numeric(12)|text|varchar(20)}');

my @LINES = split /\n/, <<'SQL';
ALTER TABLE %TABLE RENAME %COLUMN TO %COLUMN
ALTER TABLE %TABLE RENAME TO %TABLE
ALTER TABLE t1 RENAME TO x; ALTER TABLE t2 RENAME TO t1; ALTER TABLE x RENAME TO t2
ALTER TABLE t2 RENAME a TO x; ALTER TABLE t2 RENAME b TO a; ALTER TABLE t2 RENAME x TO b
ALTER TABLE %TABLE SET SCHEMA {public|side}
ALTER TABLE %TABLE ADD %COLUMN %TYPE {|DEFAULT '7'}
ALTER TABLE %TABLE DROP %COLUMN CASCADE
ALTER TABLE %TABLE {ALTER a TYPE bigint USING a::bigint|ALTER b TYPE int USING b::int|ALTER %COLUMN TYPE %TYPE}
DROP VIEW v1 CASCADE; ALTER TABLE %TABLE ALTER %COLUMN TYPE %TYPE
ALTER TABLE %TABLE ALTER %COLUMN {SET DEFAULT '7'|DROP DEFAULT}
ALTER TABLE %TABLE ALTER id {SET|DROP} NOT NULL
ALTER TABLE %TABLE ADD CONSTRAINT %KEY {UNIQUE (id)|CHECK (%COLUMN::text <> '')|FOREIGN KEY (id) REFERENCES %TABLE (id)}
ALTER TABLE %TABLE {DROP CONSTRAINT %KEY CASCADE|RENAME CONSTRAINT %KEY TO %KEY}
CREATE INDEX %KEY ON %TABLE (%COLUMN) {|INCLUDE (%COLUMN)}
{DROP INDEX %KEY|ALTER INDEX %KEY RENAME TO %KEY}
CREATE VIEW %VIEW AS SELECT id, %COLUMN FROM {%TABLE|%VIEW}
{DROP VIEW %VIEW CASCADE|ALTER VIEW %VIEW RENAME TO %VIEW}
{GRANT SELECT {|(%COLUMN)} ON {%TABLE|%VIEW} TO ann|REVOKE SELECT ON {%TABLE|%VIEW} FROM ann}
COMMENT ON {TABLE %TABLE|COLUMN %TABLE.%COLUMN|VIEW %VIEW} IS {'one'|'two'|NULL}
{CREATE POLICY %KEY ON %TABLE USING (%COLUMN IS NULL)|DROP POLICY %KEY ON %TABLE}
CREATE TABLE %TABLE AS SELECT n AS id, n + 10 AS a, n + 20 AS b FROM generate_series(1, 3) n
DROP TABLE {t3|t4} CASCADE
SQL

sub draw
{
	my ($line) = @_;

	1 while $line =~ s/%([A-Z]+)/$NAMES{$1}/g;
	1 while $line =~ s/[{]([^{}]*)[}]/my @choices = split m{[|]}, $1, -1; $choices[rand @choices]/e;
	return $line;
}

# Runs the first of some statements from a random line that works.
sub random_step
{
	my $line = $LINES[ rand @LINES ];
	my $statements = join ', ', map { '$s$' . draw($line) . '$s$' } 1 .. 20;

	return sql(
		qq{SET search_path = public, side;
		DO \$do\$ DECLARE statement text; BEGIN
			FOREACH statement IN ARRAY ARRAY[$statements] LOOP
				BEGIN EXECUTE statement; RAISE LOG 'ran: %', statement; RETURN; EXCEPTION WHEN OTHERS THEN NULL; END;
			END LOOP;
		END \$do\$});
}

# Gives each column's name and values, by its table's OID and its number.
sub columns
{
	return {
		map { split /=/, $_, 2 } split /\n/,
		sql(q{SELECT format('%s.%s=%s.%s %s', attrelid, attnum, relname, attname,
			    (xpath('//v/text()', query_to_xml(format('SELECT %I::text AS v FROM %s ORDER BY id',
			                                             attname, c.oid::regclass), false, false, '')))::text)
			FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
			WHERE relkind = 'r' AND relname ~ '^t\d$' AND attnum > 0 AND NOT attisdropped})
	};
}

sub moment { return { time => sql('SELECT clock_timestamp()'), dump => schema_of(), columns => columns() } }

sub run_round
{
	my ($label, $single) = @_;
	my @moments;

	for (1 .. $STEPS)
	{
		push @moments, moment();
		random_step() for 1 .. 3;
	}
	my ($then, $now) = ($moments[ rand @moments ], columns());
	my ($errors, $script) =
	  run_plan('--to', "\@$then->{time}", '--allow-data-loss', $single ? '--single-transaction' : ());
	my @survivors = grep { $now->{$_} } sort keys %{ $then->{columns} };
	my $after = columns();

	is($errors, '', "$label: the plan runs") or diag $script;
	is(schema_of(), $then->{dump}, "$label: the schema is as it was") or diag $script;
	is_deeply([ @{$after}{@survivors} ], [ @{ $then->{columns} }{@survivors} ],
		"$label: " . @survivors . ' columns have their names and values')
	  or diag $script;
	return;
}

for my $seed (split ' ', $ENV{ETLANTIC_SEEDS} // '1 2')
{
	srand $seed;
	sql('SET search_path = public, side; DROP TABLE IF EXISTS t1, t2, t3, t4 CASCADE');
	sql("CREATE TABLE t$_ AS SELECT n AS id, n + ${_}10 AS a, n + ${_}20 AS b, n + ${_}30 AS c
		FROM generate_series(1, 3) n") for 1 .. 3;
	sql('CREATE VIEW v1 AS SELECT id, a FROM t1; CREATE VIEW v2 AS SELECT id, a FROM v1');
	run_round("seed $seed, round $_", $_ % 2) for 1 .. $ROUNDS;
}

done_testing();
