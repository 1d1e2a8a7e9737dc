/* The statements that make the objects which have only a definition, such as casts and operators.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_language.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_transform.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_ts_parser.h"
#include "catalog/pg_ts_template.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "inspect/definition.h"
#include "mb/pg_wchar.h"
#include "tsearch/ts_public.h"
#include "utils/builtins.h"

/* How the objects of a catalog are made. */
typedef struct Statement
{
	Oid class;

	/* Either its words before the name, and its clauses in parentheses or without them... */
	const char *words;
	bool has_parentheses;
	const EtlClause *clauses;

	/* ...or a function that writes it. */
	const char *(*write)(EtlDefinition *definition, const char *name);
} Statement;

static const char *
type_sql(const EtlDefinition *definition, Oid type)
{
	return OidIsValid(type) ? etl_mention(definition, TypeRelationId, type) : "NONE";
}

/* Returns "head" followed by the object's clauses, with spaces between them. */
static const char *
with_clauses(const EtlDefinition *definition, const char *head, const EtlClause *clauses)
{
	return etl_join(
		etl_add_clauses(etl_append_text(NIL, head), definition, definition->row, clauses), " ");
}

static const char *
write_access_method(EtlDefinition *definition, const char *name)
{
	Form_pg_am method = definition->row->form;

	return psprintf("CREATE ACCESS METHOD %s TYPE %s HANDLER %s", name,
					method->amtype == AMTYPE_INDEX ? "INDEX" : "TABLE",
					etl_mention(definition, ProcedureRelationId, method->amhandler));
}

static const char *
write_cast(EtlDefinition *definition, const char *name)
{
	Form_pg_cast cast = definition->row->form;
	const char *method =
		cast->castmethod == COERCION_METHOD_INOUT ? "WITH INOUT" : "WITHOUT FUNCTION";

	if (OidIsValid(cast->castfunc))
		method = psprintf("WITH FUNCTION %s", etl_mention_signature(definition, cast->castfunc));
	return psprintf("CREATE CAST (%s AS %s) %s%s", type_sql(definition, cast->castsource),
					type_sql(definition, cast->casttarget), method,
					cast->castcontext == COERCION_CODE_IMPLICIT		? " AS IMPLICIT"
					: cast->castcontext == COERCION_CODE_ASSIGNMENT ? " AS ASSIGNMENT"
																	: "");
}

/* The version is left out, as pg_dump leaves it out: it is that of the machine's library. */
static const char *
write_collation(EtlDefinition *definition, const char *name)
{
	Form_pg_collation collation = definition->row->form;
	List *options = etl_add_clauses(NIL, definition, definition->row,
									ETL_CLAUSES({"LC_COLLATE = ", "collcollate", ETL_CLAUSE_TEXT},
												{"LC_CTYPE = ", "collctype", ETL_CLAUSE_TEXT},
												{"LOCALE = ", "colliculocale", ETL_CLAUSE_TEXT},
												{"LOCALE = ", "colllocale", ETL_CLAUSE_TEXT},
												{"RULES = ", "collicurules", ETL_CLAUSE_TEXT}));

	if (!collation->collisdeterministic)
		options = etl_append_text(options, "DETERMINISTIC = false");
	return psprintf("CREATE COLLATION %s (PROVIDER = %s, %s)", name,
					collation->collprovider == COLLPROVIDER_ICU	   ? "icu"
					: collation->collprovider == COLLPROVIDER_LIBC ? "libc"
																   : "builtin",
					etl_join(options, ", "));
}

static const char *
write_conversion(EtlDefinition *definition, const char *name)
{
	Form_pg_conversion conversion = definition->row->form;

	return psprintf("CREATE %sCONVERSION %s FOR '%s' TO '%s' FROM %s",
					conversion->condefault ? "DEFAULT " : "", name,
					pg_encoding_to_char(conversion->conforencoding),
					pg_encoding_to_char(conversion->contoencoding),
					etl_mention(definition, ProcedureRelationId, conversion->conproc));
}

static const char *
write_event_trigger(EtlDefinition *definition, const char *name)
{
	Form_pg_event_trigger trigger = definition->row->form;
	List *tags = etl_row_texts(definition->row, "evttags");
	const char *sql;
	ListCell *cell;

	foreach(cell, tags)
		lfirst(cell) = quote_literal_cstr(lfirst(cell));
	sql = psprintf("CREATE EVENT TRIGGER %s ON %s%s EXECUTE FUNCTION %s", name,
				   NameStr(trigger->evtevent),
				   tags != NIL ? psprintf(" WHEN TAG IN (%s)", etl_list_sql(tags)) : "",
				   etl_mention_signature(definition, trigger->evtfoid));
	if (trigger->evtenabled == TRIGGER_FIRES_ON_ORIGIN)
		return sql;
	return psprintf("%s;\nALTER EVENT TRIGGER %s %s", sql, name,
					trigger->evtenabled == TRIGGER_DISABLED		  ? "DISABLE"
					: trigger->evtenabled == TRIGGER_FIRES_ALWAYS ? "ENABLE ALWAYS"
																  : "ENABLE REPLICA");
}

static const char *
write_language(EtlDefinition *definition, const char *name)
{
	bool is_trusted = ((Form_pg_language) definition->row->form)->lanpltrusted;

	return with_clauses(definition,
						psprintf("CREATE %sLANGUAGE %s", is_trusted ? "TRUSTED " : "", name),
						ETL_CLAUSES({"HANDLER ", "lanplcallfoid", ProcedureRelationId},
									{"INLINE ", "laninline", ProcedureRelationId},
									{"VALIDATOR ", "lanvalidator", ProcedureRelationId}));
}

static const char *
operator_member_sql(const EtlDefinition *definition, Form_pg_amop member)
{
	const char *order = etl_mention(definition, OperatorFamilyRelationId, member->amopsortfamily);

	return psprintf("OPERATOR %d %s(%s, %s)%s%s", member->amopstrategy,
					etl_mention(definition, OperatorRelationId, member->amopopr),
					type_sql(definition, member->amoplefttype),
					type_sql(definition, member->amoprighttype),
					order != NULL ? " FOR ORDER BY " : "", order != NULL ? order : "");
}

static const char *
function_member_sql(const EtlDefinition *definition, Form_pg_amproc member)
{
	return psprintf("FUNCTION %d (%s, %s) %s", member->amprocnum,
					type_sql(definition, member->amproclefttype),
					type_sql(definition, member->amprocrighttype),
					etl_mention_signature(definition, member->amproc));
}

/* Returns the operators and functions that are bound to a class, or loose in a family, sorted. */
static List *
members_of(EtlDefinition *definition)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, definition->object->class},
								  (EtlOidKey){Anum_pg_depend_refobjid, definition->object->oid});
	List *members = NIL;
	Form_pg_depend dependency;

	while ((dependency = etl_scan_next(&scan)) != NULL)
	{
		bool is_operator = dependency->classid == AccessMethodOperatorRelationId;
		ListCell *cell;

		if (!is_operator && dependency->classid != AccessMethodProcedureRelationId)
			continue;
		foreach(cell, is_operator
						  ? etl_rows_with(dependency->classid, AccessMethodOperatorOidIndexId,
										  Anum_pg_amop_oid, dependency->objid)
						  : etl_rows_with(dependency->classid, AccessMethodProcedureOidIndexId,
										  Anum_pg_amproc_oid, dependency->objid))
		{
			void *member = ((EtlRow *) lfirst(cell))->form;

			/* An ordering operator also depends on the family by which it sorts. */
			if (is_operator && definition->object->class == OperatorFamilyRelationId &&
				((Form_pg_amop) member)->amopfamily != definition->object->oid)
				continue;
			members =
				etl_append_text(members, is_operator ? operator_member_sql(definition, member)
													 : function_member_sql(definition, member));
			etl_define_part(definition, dependency->classid, dependency->objid);
		}
	}
	return etl_sorted_set(members);
}

static const char *
write_operator_class(EtlDefinition *definition, const char *name)
{
	Form_pg_opclass class = definition->row->form;
	List *members = members_of(definition);

	/* The statement needs one item, and to store the type itself changes nothing. */
	if (OidIsValid(class->opckeytype) || members == NIL)
		members = lappend(members,
						  psprintf("STORAGE %s", type_sql(definition, OidIsValid(class->opckeytype)
																		  ? class->opckeytype
																		  : class->opcintype)));
	return psprintf("CREATE OPERATOR CLASS %s %sFOR TYPE %s USING %s FAMILY %s AS %s", name,
					class->opcdefault ? "DEFAULT " : "", type_sql(definition, class->opcintype),
					etl_mention(definition, AccessMethodRelationId, class->opcmethod),
					etl_mention(definition, OperatorFamilyRelationId, class->opcfamily),
					etl_list_sql(members));
}

static const char *
write_operator_family(EtlDefinition *definition, const char *name)
{
	const char *family = with_clauses(definition, psprintf("OPERATOR FAMILY %s", name),
									  ETL_CLAUSES({"USING ", "opfmethod", AccessMethodRelationId}));
	List *members = members_of(definition);

	if (members == NIL)
		return psprintf("CREATE %s", family);
	return psprintf("CREATE %s;\nALTER %s ADD %s", family, family, etl_list_sql(members));
}

static const char *
write_transform(EtlDefinition *definition, const char *name)
{
	Form_pg_transform transform = definition->row->form;
	List *functions = NIL;

	if (OidIsValid(transform->trffromsql))
		functions =
			lappend(functions, psprintf("FROM SQL WITH FUNCTION %s",
										etl_mention_signature(definition, transform->trffromsql)));
	if (OidIsValid(transform->trftosql))
		functions =
			lappend(functions, psprintf("TO SQL WITH FUNCTION %s",
										etl_mention_signature(definition, transform->trftosql)));
	return psprintf(
		"CREATE TRANSFORM FOR %s LANGUAGE %s (%s)", type_sql(definition, transform->trftype),
		etl_mention(definition, LanguageRelationId, transform->trflang), etl_join(functions, ", "));
}

/* Only a superuser can make a parser, and its function that lists the tokens is written in C. */
static const char *
write_text_search_configuration(EtlDefinition *definition, const char *name)
{
	Form_pg_ts_config configuration = definition->row->form;
	Form_pg_ts_parser parser = etl_row_need(TSParserRelationId, configuration->cfgparser)->form;
	const LexDescr *tokens =
		(LexDescr *) DatumGetPointer(OidFunctionCall1(parser->prslextype, (Datum) 0));
	List *map = etl_rows_with(TSConfigMapRelationId, TSConfigMapIndexId,
							  Anum_pg_ts_config_map_mapcfg, configuration->oid);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "CREATE TEXT SEARCH CONFIGURATION %s (PARSER = %s)", name,
					 etl_mention(definition, TSParserRelationId, parser->oid));
	for (; tokens != NULL && tokens->lexid != 0; tokens++)
	{
		List *dictionaries = NIL;
		ListCell *cell;

		foreach(cell, map)
		{
			Form_pg_ts_config_map entry = ((EtlRow *) lfirst(cell))->form;

			if (entry->maptokentype == tokens->lexid)
				dictionaries = etl_append_text(
					dictionaries, etl_mention(definition, TSDictionaryRelationId, entry->mapdict));
		}
		if (dictionaries != NIL)
			appendStringInfo(&out,
							 ";\nALTER TEXT SEARCH CONFIGURATION %s ADD MAPPING FOR %s WITH %s",
							 name, etl_name_sql(tokens->alias), etl_list_sql(dictionaries));
	}
	return out.data;
}

static const char *
write_text_search_dictionary(EtlDefinition *definition, const char *name)
{
	Oid template = ((Form_pg_ts_dict) definition->row->form)->dicttemplate;
	const char *options = etl_row_text(definition->row, "dictinitoption");

	return psprintf("CREATE TEXT SEARCH DICTIONARY %s (TEMPLATE = %s%s%s)", name,
					etl_mention(definition, TSTemplateRelationId, template),
					options != NULL ? ", " : "", options != NULL ? options : "");
}

/* clang-format off */
static const Statement statements[] = {
	{AccessMethodRelationId, .write = write_access_method},
	{CastRelationId, .write = write_cast},
	{CollationRelationId, .write = write_collation},
	{ConversionRelationId, .write = write_conversion},
	{EventTriggerRelationId, .write = write_event_trigger},
	{ForeignDataWrapperRelationId, "FOREIGN DATA WRAPPER", false, ETL_CLAUSES(
		{"HANDLER ", "fdwhandler", ProcedureRelationId},
		{"VALIDATOR ", "fdwvalidator", ProcedureRelationId})},
	{ForeignServerRelationId, "SERVER", false, ETL_CLAUSES(
		{"TYPE ", "srvtype", ETL_CLAUSE_TEXT},
		{"VERSION ", "srvversion", ETL_CLAUSE_TEXT},
		{"FOREIGN DATA WRAPPER ", "srvfdw", ForeignDataWrapperRelationId})},
	{LanguageRelationId, .write = write_language},
	{OperatorRelationId, "OPERATOR", true, ETL_CLAUSES(
		{"FUNCTION = ", "oprcode", ProcedureRelationId},
		{"LEFTARG = ", "oprleft", TypeRelationId},
		{"RIGHTARG = ", "oprright", TypeRelationId},
		{"COMMUTATOR = ", "oprcom", OperatorRelationId},
		{"NEGATOR = ", "oprnegate", OperatorRelationId},
		{"RESTRICT = ", "oprrest", ProcedureRelationId},
		{"JOIN = ", "oprjoin", ProcedureRelationId},
		{"HASHES", "oprcanhash", ETL_CLAUSE_FLAG},
		{"MERGES", "oprcanmerge", ETL_CLAUSE_FLAG})},
	{OperatorClassRelationId, .write = write_operator_class},
	{OperatorFamilyRelationId, .write = write_operator_family},
	{TransformRelationId, .write = write_transform},
	{TSConfigRelationId, .write = write_text_search_configuration},
	{TSDictionaryRelationId, .write = write_text_search_dictionary},
	{TSParserRelationId, "TEXT SEARCH PARSER", true, ETL_CLAUSES(
		{"START = ", "prsstart", ProcedureRelationId},
		{"GETTOKEN = ", "prstoken", ProcedureRelationId},
		{"END = ", "prsend", ProcedureRelationId},
		{"LEXTYPES = ", "prslextype", ProcedureRelationId},
		{"HEADLINE = ", "prsheadline", ProcedureRelationId})},
	{TSTemplateRelationId, "TEXT SEARCH TEMPLATE", true, ETL_CLAUSES(
		{"INIT = ", "tmplinit", ProcedureRelationId},
		{"LEXIZE = ", "tmpllexize", ProcedureRelationId})},
};
/* clang-format on */

static const char *
statement_sql(EtlDefinition *definition, const Statement *statement)
{
	const char *name = etl_row_name(definition->row) != NULL
						   ? etl_mention(definition, statement->class, definition->object->oid)
						   : NULL;

	if (statement->write != NULL)
		return statement->write(definition, name);
	if (!statement->has_parentheses)
		return with_clauses(definition, psprintf("CREATE %s %s", statement->words, name),
							statement->clauses);
	return psprintf(
		"CREATE %s %s (%s)", statement->words, name,
		etl_list_sql(etl_add_clauses(NIL, definition, definition->row, statement->clauses)));
}

/* Adds the definition of an object of the kind "other". */
void
etl_define_other(EtlDefinition *definition)
{
	Oid class = definition->object->class;
	bool has_members = class == OperatorClassRelationId || class == OperatorFamilyRelationId ||
					   class == TSConfigRelationId;
	EtlProperty *property = etl_define(definition, &etl_definition_property, NULL,
									   has_members ? NULL : definition->row);
	const Statement *statement = statements;

	while (statement->class != class)
	{
		if (++statement == statements + lengthof(statements))
			elog(ERROR, "no statement makes the objects of catalog %u", class);
	}
	etl_property_set(property, "sql", statement_sql(definition, statement));
	if (class == ForeignDataWrapperRelationId)
		etl_property_set(property, "options",
						 etl_options_sql(etl_row_column(definition->row, "fdwoptions"), " "));
}
