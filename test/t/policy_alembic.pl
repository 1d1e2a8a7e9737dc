# A real Alembic migration is refused, approved, and then succeeds.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $PYTHON = '/usr/bin/python3';
my $node = start_node('main');
my $project = $node->basedir . '/migrations';

sub alembic
{
	my @arguments = @_;
	my $output;
	my $succeeded = IPC::Run::run([ $PYTHON, '-m', 'alembic', '-c', "$project.ini", @arguments ], '>&', \$output);

	return ($succeeded, $output);
}

sub revision
{
	my ($id, $parent, @steps) = @_;

	return append_to_file("$project/versions/$id.py",
		"import sqlalchemy as sa\nfrom alembic import op\n\nrevision, down_revision = '$id', $parent\n\n\n"
		  . "def upgrade():\n" . join(q{}, map { "    op.$_\n" } @steps));
}

sub query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

query(<<'SQL');
\i test/sql/policy.sql
ALTER ROLE dev LOGIN;
ALTER ROLE reviewer LOGIN;
SELECT etl_policy_set('production', etl_policy() || '{"separate_approver": true}');
SQL

alembic('init', $project);
my $url = 'postgresql://dev@/postgres?host=' . $node->host . '&port=' . $node->port;
my $settings = slurp_file("$project.ini") =~ s/^sqlalchemy[.]url = .*$/sqlalchemy.url = $url/mr;
unlink "$project.ini";
append_to_file("$project.ini", $settings);
revision('one', 'None',
	q{create_table('account', sa.Column('id', sa.Integer, primary_key=True), sa.Column('name', sa.Text), sa.Column('fax', sa.Text))});
revision('two', q{'one'}, q{drop_column('account', 'fax')}, q{alter_column('account', 'name', new_column_name='title')},
	q{add_column('account', sa.Column('email', sa.Text))});

my ($succeeded, $output) = alembic('upgrade', 'one');
ok($succeeded, 'a harmless migration passes') or diag($output);
($succeeded, $output) = alembic('upgrade', 'head');
ok(!$succeeded, 'a breaking one fails');
like($output, qr/field_renamed name.*rule "breaking"/, 'Alembic shows the change and the rule');
is(query('SELECT version_num FROM alembic_version'), 'one', 'and stays at its revision');
is(query('SELECT subject, actor FROM etlantic.refusals'), 'public.account|dev', 'the refusal is on record');

my ($call) = $output =~ /(SELECT etl_schema_approve[(].*?[)]);/;
$node->safe_psql('postgres', $call, extra_params => [ '-U', 'reviewer' ]);
($succeeded, $output) = alembic('upgrade', 'head');
ok($succeeded, 'after the call that the error gave, it succeeds') or diag($output);
is( query(q{SELECT version_num, actor, approved_by FROM alembic_version, etlantic.decisions WHERE approval IS NOT NULL}),
	'two|dev|reviewer', 'and the decision names both people');

done_testing();
