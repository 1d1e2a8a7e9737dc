# A history with rows in every kind of table, for the tests of signatures, dumps and rights.
package Evidence;

use strict;
use warnings;

use EtlanticTest qw(error_of);
use Exporter qw(import);

our @EXPORT_OK = qw(fill_evidence evidence_tables);

# Gives a new role a schema and a history. Every name and text in them contains the role's name.
sub fill_evidence
{
	my ($node, $database, $role) = @_;
	my $table = "$role.${role}_orders";
	my $items = "$role.${role}_items";
	my $drop = "ALTER TABLE $table DROP ${role}_total";
	my $schema = '{"type": "record", "name": "r", "fields": [{"name": "%s", "type": "int"}]}';
	my $contract = sprintf($schema, "${role}_sku") =~ s/"type": "int"/"doc": "$role knows", "type": "int"/r;
	my $record = qq{SELECT etl_schema_record('kafka://$role', etl_schema_parse('$schema', 'avro'),
		'{"run": "${role}_run"}');};

	$node->safe_psql(
		$database, qq{
		CREATE ROLE $role LOGIN;
		CREATE SCHEMA $role AUTHORIZATION $role;
		SELECT etl_grant('$role', 'admin', '$role.*'), etl_grant('$role', 'record', 'kafka://$role');
		SELECT etl_policy_set('strict', '{"rules": [
			{"subject": "kafka://*", "impact": "breaking", "action": "block_run"},
			{"kind": "field_renamed", "action": "notify"},
			{"kind": "field_removed", "action": "require_approval"}]}');
		SELECT etl_watch(profile => 'strict');});
	$node->safe_psql(
		$database, qq{
		SET SESSION AUTHORIZATION $role;
		SET client_min_messages = error;
		CREATE TABLE $table (id int PRIMARY KEY, ${role}_total int, ${role}_old text DEFAULT '$role');
		CREATE VIEW $role.${role}_totals AS SELECT id FROM $table;
		SELECT etl_lineage_load('{"consumers": [{"name": "${role}_board", "kind": "dashboard",
			"reads": [{"subject": "$table", "fields": ["${role}_old"]}]}]}', 'manual', '$role');
		ALTER TABLE $table RENAME ${role}_old TO ${role}_new;
		SELECT etl_schema_acknowledge('$table', note => '$role knows');
		CREATE TABLE $role.${role}_events (day int) PARTITION BY LIST (day);
		CREATE TABLE $role.${role}_monday PARTITION OF $role.${role}_events FOR VALUES IN (1);
		ALTER TABLE $role.${role}_events DETACH PARTITION $role.${role}_monday;}
		  . sprintf($record, "${role}_a")
		  . sprintf($record, "${role}_b"));
	$node->safe_psql(
		$database, qq{
		SET SESSION AUTHORIZATION $role;
		SET client_min_messages = error;
		CREATE TABLE $items (${role}_sku int NOT NULL);
		SELECT format('ALTER TABLE $items ADD ${role}_%s int', n) FROM generate_series(1, 3) n \\gexec
		SELECT etl_history_prune('0', '$items');
		SELECT etl_contract_register('$contract', 'avro', subject => '$items');
		SELECT etl_sink_add('$items', '${items}_copy');
		CREATE VIEW ${items}_before AS TABLE $items;
		SELECT etl_adapter_register('$items', '${items}_before');
		ALTER TABLE $items ADD ${role}_4 int;
		CALL etl_sink_sync()});
	error_of($node, $database, $drop, $role);
	$node->safe_psql(
		$database, qq{
		SELECT etl_schema_approve(request, note => 'for $role') FROM etlantic.refusals
		WHERE subject = '$table';
		SET SESSION AUTHORIZATION $role;
		SET client_min_messages = error;
		$drop});
	return;
}

# The names of the signed tables, as the catalogs list them.
sub evidence_tables
{
	my ($node, $database) = @_;

	return split /\n/, $node->safe_psql(
		$database, q{SELECT tablename FROM pg_tables
					 WHERE schemaname = 'etlantic' AND tablename LIKE '%\_log' ORDER BY 1});
}

1;
