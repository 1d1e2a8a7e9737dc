# The manual's shell step records, gates and reports; and runs and audit events are kept like other evidence.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file);
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node(q{CREATE ROLE loader LOGIN; CREATE ROLE stranger LOGIN; CREATE ROLE masked LOGIN;
	GRANT USAGE ON SCHEMA "Ext" TO stranger});
my $subject = 's3://lake/orders';
my ($script) = slurp_file('docs/outside.md') =~ /^```sh\n(#!.*?)^```/ms;
my $step = write_file('step.sh', $script);

sub avro
{
	my (@names) = @_;

	return '{"type": "record", "name": "r", "fields": [' . join(',', map { qq({"name": "$_", "type": "long"}) } @names) . ']}';
}

my ($wide, $narrow) = (write_file('wide.avsc', avro(qw(id total))), write_file('narrow.avsc', avro('id')));

sub step
{
	my (@arguments) = @_;
	local $ENV{PGUSER} = 'loader';

	IPC::Run::run([ 'sh', '-e', $step, @arguments ], \undef, \my $out, \my $err);
	return ($? >> 8, $out . $err);
}

sub entries { my ($run) = @_; return @{ etlantic_json('report', $run)->{subjects} } }

sql(qq{SELECT etl_watch(profile => 'production'); SELECT etl_grant('loader', 'record', 's3://*')});
my ($status, $output) = step('monday', $wide);
is($status, 0, 'a first run passes') or diag $output;
like($output, qr/is open.*Loading.*\Q$subject\E +1 /s, 'loads, and prints its report');

sql(qq{SELECT etl_contract_register('@{[ avro(qw(id total)) ]}', 'avro', subject => '$subject');
	SELECT etl_sink_add('$subject', 'public.orders');
	SELECT etl_lineage_load('{"consumers": [{"name": "revenue", "kind": "dashboard",
		"reads": [{"subject": "$subject", "fields": ["total"]}]}]}', 'manual', 'bi')});
step('tuesday', $wide) for 1, 2;
my ($same, @more) = entries('tuesday');
is_deeply([ scalar @more, !!$same->{changed}, @$same{qw(version changes impact)} ],
	[ 0, !!0, 1, [], undef ], 'a run that changed nothing is reported, once for all its tries');
is_deeply([ @$same{qw(declared_fingerprint previous_fingerprint)} ], [ ($same->{observed_fingerprint}) x 2 ],
	'with equal fingerprints');
is((entries('monday'))[0]{declared_fingerprint}, undef, 'the earlier run had no contract');

($status, $output) = step('wednesday', $narrow);
is($status, 1, 'a breaking change stops the step');
unlike($output, qr/Loading/, 'before it loads');
like($output, qr/is closed.*require_approval.*field_removed +total/s, 'and the report says why');
is((etlantic('record', $subject, $narrow, '--fail-on=breaking'))[0], 1, 'record itself fails only on request');

etlantic('acknowledge', "$subject\@2", '--note', 'Agreed.');
sql('CALL etl_sink_sync()');
is((step('wednesday', $narrow))[0], 0, 'once that is acknowledged, a retry passes');
my ($changed) = entries('wednesday');
is_deeply(
	[ @$changed{qw(version impact state previous_fingerprint)}, $changed->{changes}[0]{path},
		$changed->{decision}{action}, $changed->{acknowledgements}[0]{note}, $changed->{proposals}[0]{sink},
		$changed->{provenance}{inspector}, $changed->{context}{pipeline}, $changed->{actor},
		scalar grep { $_->{consumer} eq 'revenue' } @{ $changed->{consumers} } ],
	[ 2, 'breaking', 'acknowledged', $same->{observed_fingerprint}, 'total', 'require_approval', 'Agreed.',
		'public.orders', 'avro', 'billing', 'loader', 1 ],
	'and the report has all that came of the change');
is((etlantic('report', 'wednesday', "--format=$_"))[0], 0, "it is written as $_") for qw(markdown sarif html);
like((etlantic('report', 'wednesday', '-U', 'stranger'))[2], qr/nothing that you may read/, 'a stranger sees none of it');
is((etlantic('gate', $subject, '-U', 'stranger'))[0], 2, 'a gate that cannot be asked is an error, and not closed');
is((etlantic('gate', 's3://lake/odrers'))[0], 2, 'nor does a misspelt subject pass');
is((etlantic('record', $subject, $wide, '--context', $_))[0], 2, "the context $_ is refused") for '[]', '{', '{"rnu": 1}';

sub record_in
{
	my ($environment, $file) = @_;

	return etlantic('record', 's3://eu', $file, '--context', qq({"contract": "orders", "environment": $environment}));
}

is((record_in('"prod"', $wide))[0], 0, 'a subject starts in an environment');
like((record_in('"test"', $_))[2], qr/belongs to the environment "prod"/, 'and takes no other') for $wide, $narrow;
record_in('null', $narrow);
is(sql(q{SELECT array_agg(environment) FROM etlantic.history WHERE subject = 's3://eu'}), '{prod,prod}', 'which it keeps');

# Of two transactions that count the same event, neither waits.
my $check = qq{SELECT count(*) FROM etl_schema_check('$subject');};
sql("$check SELECT etl_contract_export('$subject'); SELECT etl_schema_monitor();") for 1 .. 3;
my $other = $node->background_psql('postgres');
$other->query_safe(qq{SET search_path = "Ext"; BEGIN; $check});
sql("SET lock_timeout = '10s'; $check");
$other->query_safe('COMMIT');
$other->quit;
sql("BEGIN READ ONLY; $check COMMIT; $check");
is( sql(qq{SELECT string_agg(concat_ws(' ', event, version, times), ', ' ORDER BY id) FROM etlantic.audit
		WHERE event ~ '^schema_|exported' AND (event = 'schema_recorded') = (actor = 'loader')}),
	'schema_recorded 1 3, schema_recorded 2 2, schema_checked 2 6, contract_exported 2 3, schema_monitored 3',
	'audit events are listed once, and counted');
is(sql('SELECT count(*) = count(DISTINCT event) FROM etlantic.audit_counts'), 't', 'in one row each');

sql(q{SELECT etl_grant('masked', 'redacted', '*'); SELECT etl_classify('s3://lake/*')});
my $masked = sql('SET ROLE masked; SELECT json_agg(r) FROM etlantic_redacted.runs r');
is(scalar @{ decode_json($masked) }, 3, 'a masked role sees the runs');
unlike($masked, qr/lake|\Q$same->{observed_fingerprint}\E/, 'without the name or fingerprint of a classified subject');

sql(q{SELECT etl_history_prune('0')});
is(sql(q{SELECT count(*) FROM etlantic.runs WHERE run <> 'wednesday'}), 0, 'old runs are pruned');
is(sql('SELECT count(*) FROM etl_history_verify()'), 0, 'and the evidence still verifies');

done_testing();
