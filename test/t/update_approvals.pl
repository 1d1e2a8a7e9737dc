# An approval that an earlier release gave still counts, although more of its transaction is gated now.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node update_extension);
use EtlanticTest qw(error_of);
use Test::More;

my $SETUP = q{
	CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE people (id int, mood mood);
	CREATE SCHEMA old; CREATE TABLE old.log (n int); CREATE FUNCTION old.one() RETURNS int RETURN 1;
	CREATE TABLE items (id int, code text, fax text);
	CREATE TABLE stock (id int, code text, fax text);
	CREATE TABLE carts (id int);
	CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(profile => 'production')};

my @APPROVED = (
	'DROP TYPE mood CASCADE',
	'DROP SCHEMA old CASCADE',
	'ALTER TABLE items DROP fax, DROP code, ADD code text',
	'ALTER TABLE carts RENAME TO baskets; GRANT SELECT ON baskets TO PUBLIC');

sub approve
{
	my ($node, $change) = @_;
	my ($call) = error_of($node, 'postgres', "BEGIN; $change; COMMIT") =~ /(SELECT etl_schema_approve\S+)/;

	return $node->safe_psql('postgres', $call);
}

for_each_release(
	sub {
		my ($release) = @_;
		my $node = release_node($release, 'approvals');

		$node->safe_psql('postgres', $SETUP);
		approve($node, $_) for @APPROVED;
		$node->stop;
		install_current($node);
		$node->start;
		update_extension($node, 'postgres');

		unlike(error_of($node, 'postgres', "BEGIN; $_; COMMIT"), qr/ERROR/, "$_ passes") for @APPROVED;
		is($node->safe_psql('postgres', 'SELECT DISTINCT status FROM etlantic.approvals'), 'used', '... once');

		approve($node, 'ALTER TABLE stock DROP fax');
		like(error_of($node, 'postgres', 'ALTER TABLE stock DROP fax, DROP code, ADD code text'),
			qr/ERROR: .*refuses/, 'a later approval covers only what it was given for');
		$node->stop;
		return;
	});
