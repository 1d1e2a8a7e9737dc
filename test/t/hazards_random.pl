# The hazards of random ALTER TABLE statements, against what the server says at debug1 that it does.
# The statements are seeded; set ETLANTIC_SEED for others.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database);
use List::Util qw(uniq);
use Test::More;

my $seed = $ENV{ETLANTIC_SEED} // 17;
srand $seed;
note "seed $seed";

my $node = start_node();
my $COLUMNS = 'id int NOT NULL, a int, b varchar(8), c numeric(6, 1), d int CHECK (d IS NOT NULL), e timestamp';
my $db = watched_database($node, 'random', <<"SQL");
CREATE TABLE known (id int PRIMARY KEY);
INSERT INTO known SELECT generate_series(1, 20);
CREATE TABLE plain ($COLUMNS);
CREATE TABLE indexed ($COLUMNS, PRIMARY KEY (id), UNIQUE (b), FOREIGN KEY (a) REFERENCES known, CHECK (b <> ''));
CREATE INDEX ON indexed (e);
CREATE TABLE parted ($COLUMNS) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (10) TO (30);
CREATE INDEX ON parted (b);
INSERT INTO plain SELECT n, n, n, n, n, now() + n * interval '1 day' FROM generate_series(1, 20) n;
INSERT INTO indexed TABLE plain;
INSERT INTO parted TABLE plain;
ALTER TABLE plain ADD CONSTRAINT later CHECK (a > 0) NOT VALID;
ALTER TABLE indexed ADD CONSTRAINT later FOREIGN KEY (d) REFERENCES known NOT VALID;
SQL

sub pick { my @choices = @_; return $choices[ rand @choices ] }

sub subcommand
{
	my ($n) = @_;
	my $column = pick(qw(a b c d e));
	return pick(
		'ALTER ' . pick(qw(a d)) . ' TYPE ' . pick(qw(int bigint numeric)),
		'ALTER b TYPE ' . pick('varchar(4)', 'varchar(20)', 'text', 'text COLLATE "POSIX"', q{text USING b || 'x'}),
		'ALTER c TYPE ' . pick('numeric(9, 1)', 'numeric(9, 2)', 'numeric'),
		'ALTER e TYPE ' . pick('timestamptz', 'timestamp(0)', 'date'),
		"ADD n$n int " . pick('', 'DEFAULT 1', 'NOT NULL DEFAULT 1', 'DEFAULT random()', 'UNIQUE', "CHECK (n$n > 0)"),
		"ADD n$n int " . pick('REFERENCES known', 'DEFAULT 1 REFERENCES known', 'GENERATED ALWAYS AS (id) STORED'),
		"ALTER $column " . pick('SET NOT NULL', 'SET NOT NULL', 'DROP NOT NULL', 'SET STATISTICS 5'),
		"ADD CHECK ($column IS NOT NULL)" . pick('', ' NOT VALID'),
		'ADD FOREIGN KEY (' . pick(qw(id a d)) . ') REFERENCES known' . pick('', ' NOT VALID'),
		'ADD ' . pick("UNIQUE (id, $column)", "PRIMARY KEY (id, $column)", 'EXCLUDE (id WITH =)'),
		pick("DROP $column", 'VALIDATE CONSTRAINT later', 'SET (fillfactor = 70)'));
}

# Gives the hazards that the server's messages amount to.  TOAST tables are no users' tables.
sub hazards_in
{
	my ($messages) = @_;
	return 'table_rewrite' if $messages =~ /rewriting table/;
	return join ',', $messages =~ /verifying table|validating foreign key/ ? 'validation_scan' : (),
	  $messages =~ /building index "[^"]*" on table "(?!pg_toast)/ ? 'index_build' : ();
}

my @statements = map {
	'ALTER TABLE ' . pick(qw(plain indexed parted)) . ' ' . join ', ', map { subcommand($_) } 0 .. pick(0, 0, 1, 2)
} 1 .. 600;

# The lock makes every scan a hazard, also that of VALIDATE CONSTRAINT.
my $script = join '', "SET timezone = 'UTC';\n", map {
	"\\warn ==\n\\echo ==\nBEGIN; LOCK plain, indexed, parted; SET LOCAL client_min_messages = debug1; $_;
	 SELECT string_agg(hazard, ',') FROM etl_schema_hazards() WHERE hazard !~ 'lock'; ROLLBACK;\n"
} @statements;
my (undef, $out, $errors) = $node->psql($db, $script, on_error_stop => 0);
my (undef, @reported) = split /^==$/m, $out, -1;
my (undef, @messages) = split /^==$/m, $errors, -1;
is(scalar @reported, scalar @statements, 'every statement was tried');

my (@differences, %seen);
for my $i (grep { $messages[$_] !~ /ERROR/ } keys @statements)
{
	my ($got, $expected) = ($reported[$i] =~ s/\s//gr, hazards_in($messages[$i]));
	$seen{$expected}++;
	push @differences, "$statements[$i]: got '$got', not '$expected'" if $got ne $expected;
}
is(join("\n", uniq @differences), '', 'the hazards are what the server says it did');
cmp_ok($seen{$_} // 0, '>=', 5, "'$_' came up")
  for '', 'table_rewrite', 'validation_scan', 'index_build', 'validation_scan,index_build';

done_testing;
