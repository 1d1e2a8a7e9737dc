/* Which rows of a source's catalogs are read, and what stands in for the code of its extensions. */
#include "postgres_fe.h"

#include "client/source_queries.h"
#include "compat.h"

/* Temporary objects are no subjects, and would move the stamp all the time. */
#define TEMPORARY_RELATIONS "(SELECT oid FROM pg_class WHERE relpersistence = 't')"
#define TEMPORARY_TYPES                                                                            \
	"(SELECT unnest(ARRAY[oid, typarray]) FROM pg_type WHERE typrelid IN " TEMPORARY_RELATIONS ")"
#define LASTS(relation) relation " NOT IN " TEMPORARY_RELATIONS
#define DEPENDENCY_LASTS                                                                           \
	"(classid <> 'pg_class'::regclass OR objid NOT IN " TEMPORARY_RELATIONS ")"                    \
	" AND (refclassid <> 'pg_class'::regclass OR refobjid NOT IN " TEMPORARY_RELATIONS ")"         \
	" AND (classid <> 'pg_type'::regclass OR objid NOT IN " TEMPORARY_TYPES ")"

/* Of these, even the rows that are compiled into the server are read. */
#define EVERY_ROW "true"

const SourceCatalog source_catalogs[] = {
	{"pg_collation", "oid", EVERY_ROW},
	{"pg_authid", "oid", EVERY_ROW},
	{"pg_opclass", "oid", EVERY_ROW},
	{"pg_aggregate", "aggfnoid"},
	{"pg_am", "oid"},
	{"pg_amop", "oid"},
	{"pg_amproc", "oid"},
	{"pg_attrdef", "oid", LASTS("adrelid")},
	{"pg_attribute", "attrelid", LASTS("attrelid")},
	{"pg_cast", "oid"},
	{"pg_class", "oid", "relpersistence <> 't'"},
	{"pg_constraint", "oid", LASTS("conrelid")},
	{"pg_conversion", "oid"},
	{"pg_default_acl", "oid"},
	{"pg_depend", "objid", DEPENDENCY_LASTS},
	{"pg_description", "objoid"},
	{"pg_enum", "oid"},
	{"pg_event_trigger", "oid"},
	{"pg_extension", "oid"},
	{"pg_foreign_data_wrapper", "oid"},
	{"pg_foreign_server", "oid"},
	{"pg_foreign_table", "ftrelid"},
	{"pg_index", "indexrelid", LASTS("indrelid")},
	{"pg_inherits", "inhrelid", LASTS("inhrelid")},
	{"pg_init_privs", "objoid"},
	{"pg_language", "oid"},
	{"pg_namespace", "oid", "nspname !~ '^pg_(toast_)?temp_'"},
	{"pg_operator", "oid"},
	{"pg_opfamily", "oid"},
	{"pg_partitioned_table", "partrelid", LASTS("partrelid")},
	{"pg_policy", "oid", LASTS("polrelid")},
	{"pg_proc", "oid", "NOT pg_is_other_temp_schema(pronamespace)"},
	{"pg_publication", "oid"},
	{"pg_publication_namespace", "oid"},
	{"pg_publication_rel", "oid"},
	{"pg_range", "rngtypid"},
	{"pg_rewrite", "oid", LASTS("ev_class")},
	{"pg_seclabel", "objoid"},
	{"pg_sequence", "seqrelid", LASTS("seqrelid")},
	{"pg_statistic_ext", "oid", LASTS("stxrelid")},
	{"pg_tablespace", "oid"},
	{"pg_transform", "oid"},
	{"pg_trigger", "oid", LASTS("tgrelid")},
	{"pg_ts_config", "oid"},
	{"pg_ts_config_map", "mapcfg"},
	{"pg_ts_dict", "oid"},
	{"pg_ts_parser", "oid"},
	{"pg_ts_template", "oid"},
	{"pg_type", "oid", "oid NOT IN " TEMPORARY_TYPES},
	{NULL},
};

#define EXTENSION_FUNCTIONS                                                                        \
	"(SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')"
#define OF_EXTENSION(function) function " IN " EXTENSION_FUNCTIONS
#define TYPES_WITH(column, function)                                                               \
	"(SELECT " column "::oid FROM pg_type WHERE " OF_EXTENSION(function) ")"

/* An extension's type, and a domain over one, is presented as text. */
#define IS_TEXT OF_EXTENSION("typoutput")
#define HOLDS_TEXT "atttypid IN " TYPES_WITH("oid", "typoutput")
#define HAS_MODIFIERS(type, typmod) typmod " >= 0 AND " type " IN " TYPES_WITH("oid", "typmodout")
#define MODIFIERS(type, typmod) "substring(format_type(" type ", " typmod ") FROM '.*(\\(.*\\))')"
#define READS_MODIFIERS "oid IN " TYPES_WITH("typmodin", "typmodout")
#define PRINTS_MODIFIERS "oid IN " TYPES_WITH("typmodout", "typmodout")

/* Where a condition holds, a column gets another value.  See inspect/source_code.h. */
static const struct
{
	const char *column;
	const char *condition;
	const char *value;
} stand_ins[] = {
	{"amhandler", "amtype = 'i' AND " OF_EXTENSION("amhandler"), "'bthandler'::regproc::oid"},
	{"amhandler", OF_EXTENSION("amhandler"), "'heap_tableam_handler'::regproc::oid"},
	{"attalign", HOLDS_TEXT, "'i'"},
	{"attbyval", HOLDS_TEXT, "false"},
	{"attlen", HOLDS_TEXT, "-1"},
	{"atttypmod", HAS_MODIFIERS("atttypid", "atttypmod"), MODIFIERS("atttypid", "atttypmod")},
	{"probin", READS_MODIFIERS " OR " PRINTS_MODIFIERS, "'etlantic'"},
	{"prolang", READS_MODIFIERS " OR " PRINTS_MODIFIERS,
	 "(SELECT oid FROM pg_language WHERE lanname = 'c')"},
	{"prosrc", READS_MODIFIERS, "'etl_source_typmod_in'"},
	{"prosrc", PRINTS_MODIFIERS, "'etl_source_typmod_out'"},
	{"typalign", IS_TEXT, "'i'"},
	{"typbyval", IS_TEXT, "false"},
	{"typinput", "typtype = 'b' AND " IS_TEXT, "'textin'::regproc::oid"},
	{"typlen", IS_TEXT, "-1"},
	{"typoutput", IS_TEXT, "'textout'::regproc::oid"},
	{"typtypmod", HAS_MODIFIERS("typbasetype", "typtypmod"), MODIFIERS("typbasetype", "typtypmod")},

	/* This is the value that old rows have in a column which was added later. */
	{"atthasmissing", "true", "false"},
	{"attmissingval", "true", "NULL"},

	/* Newer versions write null for the default. */
	{"attstattarget", "attstattarget = -1", "NULL"},
	{"stxstattarget", "stxstattarget = -1", "NULL"},
};

/* Columns that other versions have, and the one that each is made from. */
static const char *const derived_columns[][3] = {
	{"colllocale", "colliculocale", "colliculocale"},
	{"colliculocale", "colllocale", "colllocale"},
	{"typsubscript", "typelem", "CASE WHEN typlen = -1 AND typelem <> 0 THEN 6179 ELSE 0 END"},
};

/*
 * For each tree: the call that prints it as SQL, or else the column with the relation that
 * pg_get_expr() needs.
 */
static const char *const trees[][3] = {
	{"adbin", NULL, "adrelid"},			  {"conbin", NULL, "conrelid"},
	{"ev_action", "pg_get_ruledef(oid)"}, {"ev_qual", "pg_get_ruledef(oid)"},
	{"indexprs", NULL, "indrelid"},		  {"indpred", NULL, "indrelid"},
	{"partexprs", NULL, "partrelid"},	  {"polqual", NULL, "polrelid"},
	{"polwithcheck", NULL, "polrelid"},	  {"prosqlbody", "pg_get_function_sqlbody(oid)"},
	{"prqual", NULL, "prrelid"},		  {"stxexprs", NULL, "stxrelid"},
	{"tgqual", "pg_get_triggerdef(oid)"},
};

static bool
holds_roles(const SourceCatalog *catalog)
{
	return strcmp(catalog->name, "pg_authid") == 0;
}

/* 12000 is the first OID that is not compiled into a server, and 2200 is the schema "public". */
static void
append_from(PQExpBuffer out, const SourceCatalog *catalog)
{
	appendPQExpBuffer(out, " FROM %s", holds_roles(catalog) ? "pg_roles" : catalog->name);
	if (!same_text(catalog->condition, EVERY_ROW))
		appendPQExpBuffer(out, " WHERE (%s::oid >= 12000 OR %s::oid = 2200) AND %s", catalog->key,
						  catalog->key, or_else(catalog->condition, "true"));
}

/*
 * Appends the query for a text that changes with any of the rows that append_rows_query() reads.
 * A row that is written gets a new place, or else the id of a new transaction.
 */
void
append_stamp_query(PQExpBuffer out, const SourceCatalog *catalog)
{
	appendPQExpBuffer(out, "SELECT concat(count(*), '/', sum(%s))",
					  holds_roles(catalog) ? "hashtextextended(rolname, oid::bigint)"
										   : "hashtidextended(ctid, xmin::text::bigint)");
	append_from(out, catalog);
}

static void
append_value(PQExpBuffer out, const char *column, const char *type)
{
	/* A newer source may have granted MAINTAIN, whose letter is "m". */
	if (strcmp(type, "_aclitem") == 0 && !ETL_HAS_MAINTAIN_PRIVILEGE)
		appendPQExpBuffer(out, "regexp_replace(%s::text, '(=[a-zA-Z*]*)m[*]?/', '\\1/', 'g')",
						  column);
	else if (strcmp(type, "pg_node_tree") == 0)
		appendPQExpBuffer(out,
						  "CASE WHEN %s::text = '<>' THEN '<>'"
						  " ELSE hashtextextended(%s::text COLLATE \"C\", 0)::text END",
						  column, column);
	else
		appendPQExpBuffer(out, "%s%s::text", column, strcmp(type, "regproc") == 0 ? "::oid" : "");
}

static void
append_column(PQExpBuffer out, const char *column, const char *type)
{
	bool has_stand_in = false;

	for (size_t i = 0; i < lengthof(stand_ins); i++)
	{
		if (strcmp(stand_ins[i].column, column) != 0)
			continue;
		appendPQExpBuffer(out, "%s WHEN %s THEN (%s)::text", has_stand_in ? "" : "CASE",
						  stand_ins[i].condition, stand_ins[i].value);
		has_stand_in = true;
	}
	appendPQExpBufferStr(out, has_stand_in ? " ELSE " : "");
	append_value(out, column, type);
	appendPQExpBuffer(out, "%s AS %s", has_stand_in ? " END" : "", column);
}

/*
 * Appends the query for a catalog's rows.  "columns" has the type of each that the source has.  The
 * key comes first, and a row's place last.  In place of a tree there is its hash.
 */
void
append_rows_query(PQExpBuffer out, const SourceCatalog *catalog, json_object *columns)
{
	appendPQExpBuffer(out, "SELECT %s::oid AS %s, ", catalog->key, catalog->key);
	json_object_object_foreach(columns, column, type)
	{
		if (strcmp(column, catalog->key) == 0 || holds_roles(catalog))
			continue;
		append_column(out, column, json_object_get_string(type));
		appendPQExpBufferStr(out, ", ");
	}
	for (size_t i = 0; i < lengthof(derived_columns); i++)
	{
		if (!member(columns, derived_columns[i][0]) && member(columns, derived_columns[i][1]))
			appendPQExpBuffer(out, "%s AS %s, ", derived_columns[i][2], derived_columns[i][0]);
	}
	appendPQExpBufferStr(out, holds_roles(catalog) ? "rolname" : "ctid");
	append_from(out, catalog);
}

/*
 * Appends the query for the SQL of one tree in each row whose place is in the array $1, in that
 * order.  An expression that uses no column is printed without its relation, and so without a lock.
 */
void
append_tree_query(PQExpBuffer out, const SourceCatalog *catalog, const char *column)
{
	const char *call = NULL;
	const char *relation = "0";

	for (size_t i = 0; i < lengthof(trees); i++)
	{
		if (strcmp(trees[i][0], column) == 0)
		{
			call = trees[i][1];
			relation = trees[i][2];
		}
	}
	if (call != NULL)
		appendPQExpBuffer(out, "SELECT (SELECT %s", call);
	else
		appendPQExpBuffer(out,
						  "SELECT (SELECT pg_get_expr(%s,"
						  " CASE WHEN strpos(%s::text, '{VAR ') > 0 THEN %s ELSE 0::oid END)",
						  column, column, relation);
	appendPQExpBuffer(out, " FROM %s WHERE ctid = place) FROM unnest($1::tid[]) place",
					  catalog->name);
}
