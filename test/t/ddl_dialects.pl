# Each dialect's steps run in its engine, and values at the limits of each logical type survive them.
# Snowflake's and BigQuery's are only parsed. An engine that is absent is skipped, and ClickHouse
# runs only under "make clickhouse".
use strict;
use warnings;
use utf8;

use Encode qw(encode_utf8);
use EtlanticTest qw(start_node);
use IPC::Run qw(run start timeout);
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = start_node('main');
my $json = JSON::PP->new->utf8->canonical;
my $folder = PostgreSQL::Test::Utils::tempdir_short();
my ($cache) = grep { defined && -d "$_/engines" } $ENV{ETLANTIC_CACHE}, '/var/cache/etlantic',
  ($ENV{XDG_CACHE_HOME} // (getpwuid $<)[7] . '/.cache') . '/etlantic';
my $python = defined $cache ? "$cache/engines/bin/python" : '';

# A type, the fields inside it, a type that holds more, and values as text. Values that an engine
# writes differently, or whose limits its notes narrow, are given again under its name.
my $int = { type => 'int32' };
my $text = "it's \\ \"é\" 😀";
my @moments = ('0001-01-01 00:00:00.000001', '9999-12-31 23:59:59.999999');
my @recent = ('1900-01-01 00:00:00.000001', '2299-12-31 23:59:59.999999');
my @types = (
	{ type => 'any', values => ['x'] },
	{ type => 'null', values => [] },
	{ type => 'boolean', values => [qw(true false)], mysql => [ 1, 0 ] },
	{ type => 'int8', wider => 'int16', values => [ -128, 127 ] },
	{ type => 'int16', wider => 'int32', values => [ -32768, 32767 ] },
	{ type => 'int32', wider => 'int64', values => [ -2147483648, 2147483647 ] },
	{ type => 'int64', wider => 'int128', values => [qw(-9223372036854775808 9223372036854775807)] },
	{ type => 'int128', values => ['170141183460469231731687303715884105727'] },
	{ type => 'int256', values => [ '-5' . '7' x 76 ] },
	{ type => 'uint8', wider => 'int16', values => [ 0, 255 ] },
	{ type => 'uint32', wider => 'int64', values => [4294967295] },
	{ type => 'uint64', wider => 'decimal(20,0)', values => ['18446744073709551615'] },
	{ type => 'float16', wider => 'float64', values => ['1023.5'] },
	{ type => 'float32', wider => 'float64', values => ['-0.5'] },
	{   type => 'float64',
		values => ['1.7976931348623157e308'],
		duckdb => [qw(1.7976931348623157e+308 5e-324 nan -inf)]
	},
	{ type => 'decimal(12,2)', wider => 'decimal(20,2)', values => [qw(-9999999999.99 0.01)] },
	{ type => 'decimal(38,9)', values => [ '9' x 29 . '.' . '9' x 9 ] },
	{ type => 'decimal(5,-2)', values => [9999900] },
	{ type => 'decimal(2,5)', values => ['0.00099'], duckdb => ['.00099'] },
	{ type => 'decimal(200,100)', values => [ '9' x 100 . '.' . '9' x 100 ] },
	{   type => 'decimal',
		duckdb => [ '9' x 29 . '.' . '9' x 9 ],
		mysql => [ '9' x 49 . '.' . '9' x 16 ],
		values => [ '9' x 57 . '.' . '9' x 19 ]
	},
	{ type => 'string', values => [ '', $text, 'x' x 70_000 ] },
	{ type => 'string(3)', wider => 'string(9)', values => ['😀😀😀'] },
	{ type => 'char(300)', wider => 'string', values => [ 'é' x 300 ] },
	{ type => 'binary', values => [ '', 'b' x 70_000 ] },
	{ type => 'fixed_binary(2)', wider => 'binary', values => ['ab'] },
	{ type => 'bits(8)', wider => 'bits(9)', values => [ '', '00000001' ] },
	{ type => 'fixed_bits(100)', values => [ '01' x 50 ] },
	{ type => 'fixed_bits(8)', values => ['01000001'], mysql => ['A'] },
	{ type => 'date', values => [qw(0001-01-01 9999-12-31)], clickhouse => [qw(1900-01-01 2299-12-31)] },
	{ type => 'time(6)', values => [qw(00:00:00.000001 23:59:59.999999)] },
	{ type => 'timetz(6)', values => ['23:59:59.999999+14'] },
	{ type => 'timestamp(6)', values => \@moments, clickhouse => \@recent },
	{   type => 'timestamp(9)',
		values => ['2261-12-31 23:59:59.999999999'],
		mysql => \@moments
	},
	(   map {
			{ type => $_, values => \@moments, duckdb => [ map { "$_+00" } @moments ], clickhouse => \@recent }
		} 'timestamptz(6)', 'datetime(?)'),
	{ type => 'interval(6)', values => ['178000000 years 1 day 00:00:00.000001'] },
	{ type => 'interval(6) year to month', values => ['1 year 11 months'] },
	{ type => 'uuid', values => ['ffffffff-ffff-ffff-ffff-ffffffffffff'] },
	{ type => 'json', values => ['{"a": [1e400, null]}'] },
	{   type => q{enum('a', 'A', 'it''s \\')},
		wider => q{enum('first', 'a', 'A', 'it''s \\')},
		values => [ 'a', 'A', q{it's \\} ]
	},
	{ type => 'enum()', values => [] },
	{ type => 'opaque(inet)', values => ['::1/128'] },
	{ type => 'reference(tree)', values => ['{}'] },
	{ type => 'list', fields => [$int], values => [ '[]', '[2147483647]' ] },
	{ type => 'list', fields => [ { type => 'list', fields => [$int] } ], values => ['[[1]]'] },
	{ type => 'fixed_list(1)', fields => [$int], values => ['[7]'] },
	{   type => 'map',
		fields => [ { type => 'string' }, $int ],
		values => ['{"k": 1}'],
		duckdb => ['{k=1}'],
		clickhouse => ["{'k':1}"]
	},
	{   type => 'struct',
		fields => [ { name => 'a b', %$int } ],
		values => ['{"a b": 1}'],
		duckdb => ["{'a b': 1}"],
		clickhouse => ['(1)']
	},
	{ type => 'struct', values => ['{}'] },
	{   type => 'union',
		fields => [ { name => 'n', %$int }, { name => 's', type => 'string' } ],
		values => ['1']
	},
	{ type => 'range', fields => [$int], values => ['[1,2)'] },
	{ type => 'multirange', fields => [$int], values => ['{[1,2),[3,4)}'] });

# The versions of one type's table. Ids make the renames known.
sub versions_of
{
	my ($number, $type) = @_;
	my %base = map { $_ => $type->{$_} } grep { $type->{$_} } qw(type fields);
	my $id = { name => 'id', id => 1, nullable => \0, %$int };
	my %renamed = (%base, name => 'v', id => 2);
	my @columns = (
		[ +{ %base, name => 'old', id => 2, nullable => \1 } ],
		[ +{ %renamed, nullable => \0, comment => $text }, +{ %base, name => 'added', id => 3 } ],
		[ +{ %renamed, nullable => \1, type => $type->{wider} // $type->{type} } ]);

	return map {
		"'" . $json->encode({ subject => "s.t$number", scope => '0000000000000001', fields => [ $id, @$_ ] }) =~
		  s/'/''/gr . "'"
	} @columns;
}

my $name = qq{x"'`\\; --\nend};
my $setup = <<"SQL";
CREATE EXTENSION etlantic CASCADE;
CREATE TABLE versions (label text, n int, observation schema_observation);
CREATE SCHEMA s;
CREATE TABLE s.wild (id int PRIMARY KEY, "@{[ $name =~ s/"/""/gr ]}" text DEFAULT \$\$$name\$\$,
    n numeric(20,2) DEFAULT -123456789012345678.91, b boolean NOT NULL DEFAULT true, d date DEFAULT '2027-01-31',
    t timestamptz DEFAULT '2027-01-31 12:00+01', made timestamptz DEFAULT now(), today date DEFAULT current_date,
    u uuid DEFAULT gen_random_uuid(), tags int[] DEFAULT '{}', code varchar(5) UNIQUE, j jsonb DEFAULT '{}',
    r float8 DEFAULT random() CHECK (r < 1), g int GENERATED ALWAYS AS (id * 2) STORED, c text COLLATE "C");
CREATE INDEX ON s.wild (lower(code));
COMMENT ON TABLE s.wild IS \$\$$name\$\$;
COMMENT ON COLUMN s.wild.n IS \$\$$name\$\$;
INSERT INTO versions VALUES ('wild', 1, etl_schema_inspect('s.wild'));
ALTER TABLE s.wild RENAME "@{[ $name =~ s/"/""/gr ]}" TO plain;
ALTER TABLE s.wild ADD fresh int NOT NULL DEFAULT 7, ALTER d DROP DEFAULT, ALTER b SET DEFAULT false,
    ALTER n TYPE numeric(30,2), DROP r;
COMMENT ON TABLE s.wild IS 'other';
COMMENT ON COLUMN s.wild.n IS NULL;
ALTER TABLE s.wild RENAME TO tame;
INSERT INTO versions VALUES ('wild', 2, etl_schema_inspect('s.tame'));
CREATE TABLE s.keyed (k text NOT NULL);
INSERT INTO versions VALUES ('keyed', 1, etl_schema_inspect('s.keyed'));
ALTER TABLE s.keyed ADD PRIMARY KEY (k);
INSERT INTO versions VALUES ('keyed', 2, etl_schema_inspect('s.keyed')), ('keyed', 3, NULL);
SQL
$setup = encode_utf8($setup);
for my $number (0 .. $#types)
{
	my $n = 0;
	$setup .= "INSERT INTO versions VALUES ('t$number', @{[ ++$n ]}, $_);\n" for versions_of($number, $types[$number]);
}
$node->safe_psql('postgres', $setup);

# Gives the steps that lead to each version, by "label n".
sub steps_in
{
	my ($dialect) = @_;

	return $json->decode($node->safe_psql('postgres', <<"SQL"));
SELECT json_object_agg(v.label || ' ' || v.n,
                       ARRAY(SELECT sql FROM etl_schema_ddl(old.observation, v.observation, '$dialect') ORDER BY step))
FROM versions v LEFT JOIN versions old ON (old.label, old.n) = (v.label, v.n - 1)
SQL
}

# Gives pairs of a statement and, for a query, the rows that it has to give.
sub script_for
{
	my ($dialect, $is_run) = @_;
	my $steps = steps_in($dialect);
	my $as_text = $dialect eq 'mysql' ? 'CHAR' : $dialect eq 'duckdb' ? 'VARCHAR' : 'Nullable(String)';
	my $quote = sub { "'" . ($dialect eq 'duckdb' ? $_[0] : $_[0] =~ s/\\/\\\\/gr) =~ s/'/''/gr . "'" };
	my $to = sub { map { [$_] } grep { /^[^-]/m } @{ $steps->{ $_[0] } } };
	my $with_rows = sub { $is_run ? @_ : () };
	my $reading = sub { [ "SELECT CAST($_[0] AS $as_text) FROM s.$_[1] ORDER BY id", $_[2] ] };
	my @script;

	for my $number (0 .. $#types)
	{
		my $values = $types[$number]{$dialect} // $types[$number]{values};
		my @inserts = map { ["INSERT INTO s.t$number VALUES ($_, @{[ $quote->($values->[$_]) ]})"] } 0 .. $#$values;

		push @script, $to->("t$number 1"), $with_rows->(@inserts),
		  map { ($to->("t$number $_"), $with_rows->($reading->('v', "t$number", $values))) } 2, 3;
	}
	push @script, $to->('wild 1'), $with_rows->(['INSERT INTO s.wild (id) VALUES (1)']), $to->('wild 2'),
	  $with_rows->(
		['INSERT INTO s.tame (id) VALUES (2)'],
		$reading->('plain', 'tame', [ ($name) x 2 ]),
		$reading->('n', 'tame', [ ('-123456789012345678.91') x 2 ]),
		$reading->('fresh', 'tame', [ 7, 7 ]),
		$reading->('d', 'tame', [ '2027-01-31', undef ]),
		$reading->('CASE WHEN b THEN 1 ELSE 0 END', 'tame', [ 1, 0 ]),
		$reading->('EXTRACT(HOUR FROM t)', 'tame', [ 11, 11 ]));
	return (@script, map { $to->("keyed $_") } 1 .. 3);
}

sub check_engine
{
	my ($dialect, @command) = @_;
	my $is_run = $dialect !~ /snowflake|bigquery/;
	my @script = script_for($dialect, $is_run);
	my ($out, @problems);

	run(\@command, \$json->encode([ map { $_->[0] } @script ]), \$out, timeout(300)) or die "@command failed";
	my $results = $json->decode($out);
	for my $i (0 .. $#script)
	{
		my ($sql, $expected) = @{ $script[$i] };
		my ($got, $wanted) = map { join '|', map { $_ // 'NULL' } @{ $_ // [] } } $results->[$i]{rows}, $expected;

		push @problems, sprintf('%.300s => %.200s', $sql, $results->[$i]{error} // $got)
		  if $results->[$i]{error} || ($expected && $got ne $wanted);
	}
	is(encode_utf8(join "\n", @problems), '', "$dialect: all of @{[ scalar @script ]} statements");
	ok((grep { $_ eq $name } map { @{ $_->{rows} // [] } } @$results), "$dialect: a hostile text stays that text");
	return;
}

SKIP:
{
	skip 'DuckDB and sqlglot are absent; see test/scripts/install-engines', 6 if !-x $python;
	check_engine($_, $python, 'test/fixtures/engine.py', $_) for qw(duckdb snowflake bigquery);
}

SKIP:
{
	skip 'MariaDB or PyMySQL is absent', 2
	  if !-x '/usr/sbin/mariadbd' || !run([ '/usr/bin/python3', '-c', 'import pymysql' ], '2>', \my $unused);
	mkdir "$folder/mysql" or die "mkdir: $!";
	my $server = start(
		[   '/usr/sbin/mariadbd', '--no-defaults', "--datadir=$folder/mysql", "--socket=$folder/socket",
			qw(--skip-networking --skip-grant-tables --innodb-log-file-size=4M --innodb-flush-log-at-trx-commit=0
			  --debug-no-sync)
		],
		'>&', "$folder/mysql.log");
	for (1 .. 600) { last if -S "$folder/socket"; usleep(100_000) }
	my $survived = eval { check_engine('mysql', '/usr/bin/python3', 'test/fixtures/engine.py', 'mysql', "$folder/socket"); 1 };
	my $error = $@;
	$server->kill_kill(grace => 10);
	die $error if !$survived;
}

check_engine('clickhouse', 'node', 'test/fixtures/engine.js', $ENV{ETLANTIC_CHDB}, "$folder/clickhouse")
  if $ENV{ETLANTIC_CHDB};

like("@{ steps_in('snowflake')->{'wild 2'} }",
	qr/needs a rebuild: Snowflake cannot give b another default/, 'what an engine cannot alter is said');
like(steps_in('mysql')->{'wild 1'}[1], qr/^-- The default of r is left out: random\(\)$/m,
	'an expression that cannot be translated is left out, and said so');
is( $node->safe_psql('postgres', <<'SQL'), 'f|t', 'a wider type can lose digits in another engine');
SELECT string_agg(left(destroys_data::text, 1), '|' ORDER BY dialect DESC)
FROM unnest('{postgresql,duckdb}'::text[]) dialect,
     etl_schema_ddl('{"fields": [{"name": "a", "type": "decimal(30,20)"}]}'::schema_observation,
                    '{"fields": [{"name": "a", "type": "decimal"}]}'::schema_observation, dialect)
SQL

done_testing();
