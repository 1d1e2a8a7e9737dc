# pg_upgrade takes a database from an older major version with an earlier release to a newer one that
# has only the present release, where it is then updated. test/scripts/run-pg-upgrade sets it up.
use strict;
use warnings;

use EtlanticMove qw(pg_upgrade_ok);
use EtlanticRelease qw(for_each_release release_node update_extension);
use EtlanticTest qw(error_of new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Readings qw(read_all same_readings view_queries);
use Test::More;

local $ENV{ETLANTIC_RELEASES} = $ENV{ETLANTIC_OLD_RELEASES}
  or plan skip_all => '"make pg-upgrade" provides the older server';

sub check_release
{
	my ($release) = @_;
	my $old = release_node($release, 'old');
	my $new = new_node($old->name . '_upgraded');

	$old->safe_psql('postgres', slurp_file('test/fixtures/history.sql'));
	my $seal = $old->safe_psql('postgres', 'SELECT etl_history_seal()');
	my $filled = $old->safe_psql('postgres', 'SELECT quote_literal(clock_timestamp())');

	# The upgraded database is another one, so its approvals are void. Its server may print a view's query
	# in another way, which the update records as an informational change. The update also takes a baseline of
	# what the earlier release did not record.
	my $views = view_queries(
		$old, 'postgres', qr/^etlantic\./,
		{ views => qr/approvals/, columns => ['status'] },
		{ views => qr/\.(?:history|versions)$/, rows => "observed_at > $filled" },
		{ views => qr/\.decisions$/, rows => "decided_at > $filled" },
		{ views => qr/\.fields$/, rows => "valid_from > $filled" },
		{   views => qr/\.subjects$/,
			rows => "version = 1 AND observed_at > $filled",
			columns => [qw(version baseline observed_at)]
		},
		{ views => qr/\.sinks$/, columns => ['source_version'] },
		{   views => qr/\.(?:subjects|history|versions|changes|decisions)$/,
			rows => q{subject IN ('public.revenue', 'public.tiers', 'public.items_before', 'hr.notes')}
		});
	my $readings = read_all($old, 'postgres', $views);

	pg_upgrade_ok($old, $new);
	update_extension($new, 'postgres');
	same_readings(read_all($new, 'postgres', $views), $readings, 'the views read as before');
	is($new->safe_psql('postgres', q{SELECT * FROM etl_schema_monitor();
			SELECT * FROM etlantic.history WHERE mode = 'monitor' AND impact <> 'informational'}),
		'', 'there is no drift');
	like(error_of($new, 'postgres', 'ALTER TABLE customers RENAME tier TO rank'),
		qr/ERROR: .*refuses.*field_renamed/s, 'a rename is seen, and the policy holds');
	is($new->safe_psql('postgres', "ALTER TABLE stock ADD later int; SELECT * FROM etl_history_verify('$seal')"),
		'', 'old and new rows verify');
	$new->stop;
	return;
}

for_each_release(\&check_release);
