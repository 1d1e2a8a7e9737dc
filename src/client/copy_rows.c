/* Filling a scratch copy: some tables' rows, all tables' sizes, and what the policy goes by. */
#include "postgres_fe.h"

#include "client/copy_rows.h"
#include "client/database.h"
#include "client/options.h"
#include "client/scratch.h"
#include "client/terminal.h"

/* Where migration tools note what they have run.  All of the schema "sqitch" is such. */
#define TOOL_TABLES                                                                                \
	"'{schema_migrations, ar_internal_metadata, django_migrations, alembic_version,"               \
	" knex_migrations, knex_migrations_lock, flyway_schema_history, schema_version, schema_info,"  \
	" databasechangelog, databasechangeloglock, _prisma_migrations, goose_db_version,"             \
	" pgmigrations, gorp_migrations, SequelizeMeta, migrations, typeorm_metadata,"                 \
	" __diesel_schema_migrations, _sqlx_migrations, __EFMigrationsHistory, __drizzle_migrations,"  \
	" kysely_migration, kysely_migration_lock, doctrine_migration_versions, phinxlog,"             \
	" atlas_schema_revisions, mikro_orm_migrations, refinery_schema_history, seaql_migrations,"    \
	" _yoyo_migration, _yoyo_version, _yoyo_log}'::name[]"

#define NAME_OF_C                                                                                  \
	"format('%I.%I', (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace), c.relname)"

/* What copy_rows() takes, for each relation "c" that the rest of the query selects. */
#define TABLES                                                                                     \
	"SELECT c.oid, " NAME_OF_C " AS name, c.relkind = 'p' AS is_partitioned,"                      \
	" (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute"            \
	"  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')"          \
	"  AS columns FROM pg_class c WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND "

/* The sequences that the tables in the JSON $1 own or have in a default, with their values. */
#define SEQUENCES                                                                                  \
	ROWS(                                                                                          \
		"SELECT " NAME_OF_C " AS name, pg_sequence_last_value(c.oid) AS value FROM pg_class c"     \
		" WHERE CASE WHEN c.relkind = 'S' THEN has_sequence_privilege(c.oid, 'SELECT, USAGE') END" \
		" AND c.oid IN (SELECT unnest(ARRAY("                                                      \
		"   SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass"                      \
		"    AND refclassid = classid AND refobjid = t.oid UNION ALL"                              \
		"   SELECT refobjid FROM pg_attrdef a JOIN pg_depend ON classid = a.tableoid"              \
		"    AND objid = a.oid WHERE adrelid = t.oid))"                                            \
		"  FROM json_to_recordset($1) t (oid oid))")

/*
 * A table whose rows were all deleted, and that was not vacuumed since, counts as having some.  The
 * JSON $1 has the OIDs of --with-data.
 */
#define SIZES                                                                                      \
	ROWS(                                                                                          \
		"SELECT " NAME_OF_C " AS name, pg_table_size(c.oid) AS bytes,"                             \
		" coalesce(pg_partition_root(c.oid), c.oid) IN (SELECT json_array_elements_text($1)::oid)" \
		"  AS is_copied FROM pg_class c"                                                           \
		" WHERE CASE WHEN c.relkind IN ('r', 'm') AND c.relpersistence <> 't'"                     \
		"  AND c.relnamespace NOT IN ('pg_catalog'::regnamespace, 'etlantic'::regnamespace,"       \
		"   'information_schema'::regnamespace) THEN pg_relation_size(c.oid) > 0 END")

#define REMOVED "subject IN (SELECT subject FROM etlantic.subjects WHERE NOT present)"

/* The age of the newest row that could define a consumer. */
#define NEWEST_DEFINITION                                                                          \
	"SELECT min(age(x)) FROM (SELECT xmin FROM pg_depend UNION ALL SELECT xmin FROM pg_proc"       \
	" UNION ALL SELECT xmin FROM etlantic.lineage_uses"                                            \
	" UNION ALL SELECT xmin FROM etlantic.contract_log) d (x) WHERE age(x) >= 0"

/*
 * The approvals that are unused, and the open windows of the connected role.
 *
 * One that lists no consumers is void for those defined after it, and the copy cannot tell when
 * any was.  So if anything that could be one is newer, it gets an empty list, and is void for all.
 */
#define APPROVALS                                                                                  \
	"WITH RECURSIVE mine (role) AS (SELECT oid FROM pg_roles WHERE rolname = session_user"         \
	"  UNION SELECT roleid FROM pg_auth_members, mine WHERE member = role)"                        \
	" SELECT jsonb_agg(to_jsonb(l) || CASE WHEN l.consumers IS NULL"                               \
	"  AND age(l.xmin) > (" NEWEST_DEFINITION ")"                                                  \
	"  THEN '{\"consumers\": []}' ELSE '{}' END::jsonb)"                                           \
	" FROM etlantic.approvals a JOIN etlantic.approval_log l USING (id)"                           \
	" WHERE a.status = 'unused' AND NOT ($1 AND a.actor = session_user)"                           \
	"  OR a.status = 'open' AND etlantic.role_oid(l.grantee) IN (TABLE mine)"

/* Exits with the error of a result, unless it has the status that was expected. */
static void
expect_status(PGconn *connection, PGresult *result, ExecStatusType status, const char *table)
{
	if (PQresultStatus(result) != status)
	{
		report_result(connection, result, psprintf("could not copy %s", table));
		exit(EXIT_ERROR);
	}
	PQclear(result);
}

/* Copies the rows that meet a condition, of a table that is a row of TABLES. */
static void
copy_rows(const Copy *copy, json_object *table, const char *condition)
{
	const char *name = text_of(table, "name");
	const char *columns = text_of(table, "columns");
	const char *out =
		psprintf("COPY (SELECT %s FROM %s%s WHERE %s) TO STDOUT", or_else(columns, ""),
				 is_true(table, "is_partitioned") ? "" : "ONLY ", name, condition);
	const char *in =
		psprintf("COPY %s%s FROM STDIN", name, columns ? psprintf(" (%s)", columns) : "");
	size_t count = 0;
	char *row;

	expect_status(database, send_statement(database, out, NO_PARAMS), PGRES_COPY_OUT, name);
	expect_status(copy->superuser, send_statement(copy->superuser, in, NO_PARAMS), PGRES_COPY_IN,
				  name);
	for (int length; (length = PQgetCopyData(database, &row, false)) > 0; PQfreemem(row))
	{
		if (interrupted)
			fail("interrupted");
		if (++count % 10000 == 0)
			progress("copying rows: %zu", count);
		PQputCopyData(copy->superuser, row, length);
	}
	PQputCopyEnd(copy->superuser, NULL);
	expect_status(database, await_result(database), PGRES_COMMAND_OK, name);
	expect_status(copy->superuser, await_result(copy->superuser), PGRES_COMMAND_OK, name);
}

/* Copies the rows that meet a condition, of those of the extension's tables that the array names.
 */
static void
copy_our_rows(const Copy *copy, const char *names, const char *condition)
{
	foreach_item(table, query(ROWS(TABLES "c.relnamespace = 'etlantic'::regnamespace"
										  " AND c.relname = ANY ($1)"),
							  PARAMS(names)))
		copy_rows(copy, table, condition);
}

/*
 * Returns the OIDs of the tables that --with-data names, or exits if a pattern matches none.  It
 * looks names up by the session's search path.
 */
json_object *
tables_with_data(void)
{
	json_object *tables = json_object_new_array();

	for (int i = 0; i < options.nwith_data; i++)
	{
		json_object *matches = query("SELECT pg_catalog.json_agg(relation::pg_catalog.oid)"
									 " FROM etlantic.watched_relations(etlantic.patterns($1))",
									 PARAMS(array_of(options.with_data[i])));

		if (matches == NULL)
			fail("--with-data: no table matches \"%s\"", options.with_data[i]);
		foreach_item(table, matches)
			add_shared(tables, table);
	}
	return tables;
}

/*
 * Copies the rows of migration tools' tables and of those from tables_with_data(), with their
 * sequences.  No trigger fires, so no foreign key is checked.
 */
void
copy_table_rows(const Copy *copy, json_object *with_data)
{
	json_object *tables = query(
		ROWS(TABLES "NOT c.relispartition AND (c.oid IN (SELECT json_array_elements_text($1)::oid)"
					" OR (c.relname = ANY (" TOOL_TABLES
					") OR c.relnamespace = to_regnamespace('sqitch'))"
					"  AND has_table_privilege(c.oid, 'SELECT'))"),
		PARAMS(json_text(with_data)));

	if (length_of(tables) == 0)
		return;
	execute_on(copy->superuser, "SET session_replication_role = replica", NO_PARAMS);
	foreach_item(table, tables)
		copy_rows(copy, table, "true");
	execute_on(copy->superuser, "RESET session_replication_role", NO_PARAMS);
	execute_on(copy->superuser,
			   "SELECT setval(name::regclass, value)"
			   " FROM json_to_recordset($1) s (name text, value bigint)",
			   PARAMS(json_text(query(SEQUENCES, PARAMS(json_text(tables))))));
}

/* Fills etlantic.copied_tables, which capture/scratch_copy.h describes. */
void
copy_table_sizes(const Copy *copy, json_object *with_data)
{
	execute_on(copy->superuser,
			   "INSERT INTO etlantic.copied_tables SELECT to_regclass(name), bytes,"
			   " NOT is_copied AND pg_relation_size(to_regclass(name)) = 0"
			   " FROM json_to_recordset($1) s (name text, bytes bigint, is_copied boolean)"
			   " WHERE to_regclass(name) IS NOT NULL",
			   PARAMS(json_text(query(SIZES, PARAMS(json_text(with_data))))));
}

/*
 * Copies the history of the subjects that are gone, because one that returns is judged against
 * its last shape.  Call it before the copy is watched, which gives the others a history.
 */
void
copy_removed_subjects(const Copy *copy)
{
	copy_our_rows(copy, "{former_partitions}", "true");
	if (query("SELECT 1 FROM etlantic.version_log WHERE digest IS NULL LIMIT 1", NO_PARAMS) == NULL)
		return;
	copy_our_rows(copy, "{version_log, review_log, checkpoint_log}", REMOVED);
	copy_our_rows(copy, "{shapes}",
				  "digest IN (SELECT digest FROM etlantic.version_log WHERE " REMOVED ")");
	copy_our_rows(copy, "{shape_groups, shape_chunks}", "true");
}

/*
 * Gives the copy the original's grants, which count for approvals.  A superuser has every right.  A
 * role that sees few grants still knows that an approver may review what a stored request has.
 */
static void
copy_grants(const Copy *copy)
{
	json_object *grants =
		query(ROWS("SELECT role, \"right\", subjects FROM etlantic.grants UNION ALL"
				   " SELECT rolname::text, 'admin', '*' FROM pg_roles WHERE rolsuper UNION"
				   " SELECT a.actor_role, 'review', r.subject FROM etlantic.approvals a"
				   " JOIN (SELECT request, subject FROM etlantic.release_log"
				   "  UNION SELECT request, subject FROM etlantic.refusal_log) r USING (request)"
				   " WHERE NOT $1 AND a.status = 'unused' AND a.consumers IS NOT NULL"
				   "  AND a.actor_role IN (SELECT rolname FROM pg_roles)"),
			  PARAMS(is_true(copy->facts, "reads_all") ? "true" : "false"));

	execute_on(copy->superuser,
			   "SELECT @ext@.etl_grant(role, \"right\", subjects)"
			   " FROM json_to_recordset($1) g (role text, \"right\" text, subjects text)",
			   PARAMS(json_text(grants)));
}

/* Gives the copy the approvals and windows that the migration could use in the original. */
static void
copy_approvals(const Copy *copy)
{
	/* Where another role stands in for the user's, the copy could not tell the user's own. */
	bool omits_own =
		!scratch_is_private() && is_true(member(copy->facts, "policy"), "separate_approver");
	json_object *approvals = query(APPROVALS, PARAMS(omits_own ? "true" : "false"));
	json_object *here;

	if (approvals == NULL)
		return;

	/* A window of our own shows what ties an approval to this database and its policy. */
	execute_on(copy->superuser, "BEGIN", NO_PARAMS);
	execute_on(copy->superuser,
			   "SELECT @ext@.etl_schema_approve_window($1::text, '*'::text, '1 hour'::interval)",
			   PARAMS(copy->role));
	here = query_on(copy->superuser,
					ROW("SELECT database, policy_revision, grantee FROM etlantic.approval_log"),
					NO_PARAMS);
	execute_on(copy->superuser, "ROLLBACK", NO_PARAMS);
	execute_on(copy->superuser,
			   "INSERT INTO etlantic.approval_log"
			   " SELECT r.* FROM jsonb_array_elements($1) a, jsonb_populate_record("
			   "  NULL::etlantic.approval_log, a || CASE a ->> 'request' WHEN '' THEN $2::jsonb"
			   "  ELSE $2::jsonb - 'grantee' END) r",
			   PARAMS(json_text(approvals), json_text(here)));
}

/* Copies what the policy goes by besides the schema: contracts, lineage, grants and approvals. */
void
copy_grounds_of_decisions(const Copy *copy)
{
	copy_our_rows(copy,
				  "{contract_document_log, contract_log, adapter_log, lineage_loads, lineage_uses}",
				  "true");
	copy_our_rows(copy, "{release_log}",
				  "request IN (SELECT request FROM etlantic.approvals WHERE status = 'unused')");
	copy_our_rows(copy, "{release_use_log}",
				  "approval IN (SELECT id FROM etlantic.approvals WHERE status = 'unused')");
	copy_grants(copy);
	copy_approvals(copy);
}
