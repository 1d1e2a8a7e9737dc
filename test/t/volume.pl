# Many tables in one transaction, and many transactions in one connection. "make soak" has more.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my ($tables, $transactions) = $ENV{ETLANTIC_SOAK} ? (20_000, 100_000) : (1_000, 2_000);
my $node = start_node('volume', 'max_locks_per_transaction = 10', 'max_wal_size = 4GB');

sub sql
{
	my ($query) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error; $query", timeout => 1800);
}

sql(<<"SQL");
CREATE TYPE mood AS ENUM ('calm');
DO \$\$ BEGIN
	FOR n IN 1..$tables LOOP
		EXECUTE format('CREATE TABLE t%s (m mood, c%1\$s int)', n);
		COMMIT;
	END LOOP;
END \$\$;
CREATE EXTENSION etlantic CASCADE;
SELECT etl_watch();
ALTER TYPE mood ADD VALUE 'cross';
SQL
is(sql(q{SELECT count(*) FROM etlantic.changes WHERE kind = 'enum_changed'}),
	$tables, "one transaction changes $tables tables");

# Each change gives a new shape, and none makes the table or the caches larger.
sub changes
{
	my ($first, $last) = @_;
	return qq{SELECT format('ALTER TABLE t1 ALTER c1 SET DEFAULT %s', n)
		FROM generate_series($first, $last) n \\gexec
		SELECT sum(total_bytes) FROM pg_backend_memory_contexts;\n};
}

my $half = $transactions / 2;
my ($early, $late) = split /\n/, sql(changes(1, $half) . changes($half + 1, $transactions));
cmp_ok($late - $early, '<', 1024 * 1024, "memory is flat over $transactions transactions");
is(sql(q{SELECT version FROM etlantic.subjects WHERE subject = 'public.t1'}),
	$transactions + 2, 'each was recorded');
is(sql('SELECT * FROM etl_history_verify()'), '', 'the history verifies');

done_testing();
