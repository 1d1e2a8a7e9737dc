# A contract that an earlier release stored still takes proposals, though today's reader sees more in it.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node update_extension);
use Test::More;

sub check_release
{
	my ($release) = @_;
	my $node = release_node($release, 'main');

	$node->safe_psql(
		'postgres', q{
		CREATE EXTENSION etlantic CASCADE;
		SELECT etl_watch();
		CREATE TABLE ship (id int PRIMARY KEY, tug int REFERENCES ship, cargo json);
		SELECT etl_contract_register('{schema: [{name: ship, properties: [{name: id},
			{name: tug, relationships: [{to: ship.id}]}, {name: cargo, physicalType: json}]}]}')});
	install_current($node);
	update_extension($node, 'postgres');
	$node->safe_psql('postgres', 'ALTER TABLE ship ADD flag text');
	like($node->safe_psql('postgres', q{SELECT * FROM etl_schema_propose('ship')}),
		qr/name: flag/, 'the proposal has the new column');
	$node->stop;
	return;
}

for_each_release(\&check_release);
