/*
 * How a change is worded for people.  No hash and no stored form depends on etl_value_display()
 * or etl_change_summary(), so they can be improved freely.
 */
#include "postgres.h"

#include "model/change.h"
#include "model/property_forms.h"
#include "model/property_privileges.h"
#include "model/relation_properties.h"
#include "model/strip.h"

const char *etl_secret_replacement;

/* The words around an attribute's value.  A flag has no "after", and its value is not shown. */
typedef struct Phrase
{
	const char *kind; /* NULL for any that tables and views have */
	const char *key;
	const char *before;
	const char *after;
	const char *usual; /* a value that goes without saying, where the whole property is shown */
} Phrase;

/* The first row that fits is used.  Attributes come in the order of their kind. */
static const Phrase phrases[] = {
	{"owner", "role", "", ""},
	{"row_security", "enabled", "enabled"},
	{"row_security", "forced", "FORCE"},
	{"policy", "as", "AS ", "", "PERMISSIVE"},
	{"policy", "command", "FOR ", "", "ALL"},
	{"policy", "roles", "TO ", "", ETL_PUBLIC},
	{"policy", "using", "USING ", ""},
	{"policy", "check", "WITH CHECK ", ""},
	{"trigger", "timing", "", ""},
	{"trigger", "events", "", ""},
	{"trigger", "from", "FROM ", ""},
	{"trigger", "deferral", "", ""},
	{"trigger", "referencing", "REFERENCING ", ""},
	{"trigger", "for_each", "FOR EACH ", ""},
	{"trigger", "when", "WHEN ", ""},
	{"trigger", "function", "EXECUTE FUNCTION ", ""},
	{"trigger", "arguments", "with arguments ", ""},
	{"rule", "event", "ON ", ""},
	{"rule", "where", "WHERE ", ""},
	{"rule", "do", "DO ", ""},
	{"rule", "actions", "", ""},
	{"view", "security_invoker", "security_invoker=", ""},
	{"view", "security_barrier", "security_barrier=", ""},
	{"view", "check_option", "check_option=", ""},
	{"storage", "access_method", "USING ", ""},
	{"parents", "tables", "", ""},
	{"of_type", "type", "", ""},
	{"foreign_options", "options", "", ""},
	{"security_label", "label", "IS ", ""},
	{"column", "storage", "STORAGE ", ""},
	{"column", "compression", "COMPRESSION ", ""},
	{"not_null", "also_local", "also defined here"},
	{"owned_sequence", "identity", "of an identity"},
	{"owned_sequence", "type", "AS ", ""},
	{"owned_sequence", "start", "START ", ""},
	{"owned_sequence", "increment", "INCREMENT ", ""},
	{"owned_sequence", "minimum", "MINVALUE ", ""},
	{"owned_sequence", "maximum", "MAXVALUE ", ""},
	{"owned_sequence", "cache", "CACHE ", ""},
	{"owned_sequence", "cycle", "CYCLE"},
	{"owned_sequence", "unlogged", "UNLOGGED"},
	{"owned_sequence", "security_labels", "SECURITY LABEL FOR ", ""},
	{"index", "incomplete", "", ", which a partition lacks"},
	{"index", "standalone", "without a constraint"},
	{"index", "clustered", "clustered"},
	{"index", "replica_identity", "as replica identity"},
	{"partition_key", "collation", "COLLATE ", ""},
	{"partition", "parent", "OF ", ""},
	{"partition", "bound", "", ""},
	{"inherited_index", "parent", "attached to ", ""},
	{"statistics", "kinds", "(", ")"},
	{"statistics", "on", "ON ", ""},
	{"statistics", "owner", "OWNER ", ""},
	{NULL, "comment", "COMMENT ", ""},
	{NULL, "depends_on", "DEPENDS ON EXTENSION ", ""},
	{NULL, "inherited", "inherited"},
	{NULL, "name", "", ""},
	{NULL, "no_inherit", "NO INHERIT"},
	{NULL, "operator_class", "", ""},
	{NULL, "options", "WITH (", ")"},
	{NULL, "revoked", "whose owner lacks ", ""},
	{NULL, "state", "", "", "ENABLE"},
	{NULL, "statistics", "STATISTICS ", ""},
	{NULL, "tablespace", "TABLESPACE ", ""},
};

/* Returns how an attribute is worded, or NULL if it is written as "key = value". */
static const Phrase *
phrase_for(const EtlPropertyKind *kind, const char *key)
{
	const EtlPropertyKind *const *known = etl_relation_properties;

	while (*known != NULL && *known != kind)
		known++;
	for (size_t i = 0; *known != NULL && i < lengthof(phrases); i++)
	{
		if (strcmp(phrases[i].key, key) == 0 &&
			(phrases[i].kind == NULL || strcmp(phrases[i].kind, kind->word) == 0))
			return &phrases[i];
	}
	return NULL;
}

/* Returns true for the attributes that append_grant() words. */
static bool
is_grant_attribute(const char *key)
{
	return etl_attribute_named(&etl_system_column_privilege_property, key) != NULL;
}

/* Appends a text such as "GRANT SELECT TO bi". */
static void
append_grant(StringInfo out, const EtlPropertyKind *kind, const EtlValue *value)
{
	const char *privileges = etl_value_attribute(value, "privileges");
	const char *grantable = etl_value_attribute(value, "grantable");
	const char *grantor = etl_value_attribute(value, "grantor");
	const char *column = etl_value_attribute(value, "column");

	if (strcmp(kind->word, ETL_DEFAULT_PRIVILEGE_WORD) == 0)
		appendStringInfoString(out, "by default ");
	if (privileges == NULL && grantable != NULL)
		appendStringInfo(out, "GRANT OPTION FOR %s", grantable);
	else
		appendStringInfo(out, "GRANT %s", privileges != NULL ? privileges : "nothing");
	if (kind == &etl_system_column_privilege_property && column != NULL)
		appendStringInfo(out, " (%s)", column);
	if (kind == &etl_sequence_privilege_property)
		appendStringInfoString(out, " ON SEQUENCE");
	appendStringInfo(out, " TO %s", etl_value_attribute(value, "grantee"));
	if (privileges != NULL && grantable != NULL)
		appendStringInfo(out, " WITH GRANT OPTION%s",
						 strcmp(privileges, grantable) == 0 ? "" : psprintf(" FOR %s", grantable));
	if (grantor != NULL)
		appendStringInfo(out, " GRANTED BY %s", grantor);
}

/* Appends a text such as "policy own".  Without attributes it adds that those are the defaults. */
static void
append_heading(StringInfo out, const EtlPropertyKind *kind, const EtlValue *value)
{
	for (const char *c = value->text; *c != '\0'; c++)
		appendStringInfoChar(out, *c == '_' ? ' ' : *c);
	if (value->name != NULL)
		appendStringInfo(out, " %s", value->name);
	if (kind == &etl_row_security_property && etl_value_attribute(value, "enabled") == NULL)
		appendStringInfoString(out, " disabled");
	else if (value->fields == NIL && kind != NULL &&
			 (kind->added == ETL_BY_ATTRIBUTES || kind == &etl_owned_sequence_property))
		appendStringInfoString(out, kind == &etl_parents_property || kind == &etl_of_type_property
										? " (none)"
										: " (default)");
}

/* Tells a whole property from the changed part of one, which seldom has its first attribute. */
static bool
is_whole(const EtlPropertyKind *kind, const EtlValue *value)
{
	return list_length(value->fields) > 2 &&
		   strcmp(linitial(value->fields), kind->attributes[0].key) == 0;
}

/* Returns a text such as "policy own USING (a > 0)". */
static const char *
word_property(const EtlValue *value)
{
	const EtlPropertyKind *kind = etl_property_kind_named(value->text);
	bool is_grant = kind != NULL && kind->added == ETL_PRIVILEGE_GRANTED &&
					etl_value_attribute(value, "grantee") != NULL;
	const char *separator = ": ";
	StringInfoData out;

	initStringInfo(&out);
	if (is_grant)
		append_grant(&out, kind, value);
	else
		append_heading(&out, kind, value);
	for (int i = 0; i + 1 < list_length(value->fields); i += 2)
	{
		const char *key = list_nth(value->fields, i);
		const char *text = list_nth(value->fields, i + 1);
		const Phrase *phrase = phrase_for(kind, key);

		if (is_grant && is_grant_attribute(key))
			continue;
		if (phrase == NULL)
		{
			appendStringInfo(&out, "%s%s = %s", separator, key, text);
			separator = ", ";
		}
		else if (phrase->after == NULL)
			appendStringInfo(&out, " %s", phrase->before);
		else if (!is_whole(kind, value) || !etl_same_text(text, phrase->usual))
			appendStringInfo(&out, " %s%s%s", phrase->before, text, phrase->after);
	}
	return out.data;
}

/*
 * Returns the text that people see for one side of a change, or NULL for NULL.  Most are the
 * spelling.  A type and a path should stay as the manual writes them: masking shows a type only if
 * it recognizes it, and queries join paths with those of other views.
 */
const char *
etl_value_display(const EtlValue *value)
{
	if (etl_secret_replacement != NULL)
		value = etl_value_without_secrets(value, etl_secret_replacement);
	if (value != NULL && value->kind == ETL_VALUE_PROPERTY)
		return word_property(value);
	return etl_value_spelling(value);
}

/* Like etl_value_display(), for a message: it leaves out the attributes that can hold a secret. */
static const char *
display_without_secrets(const EtlValue *value)
{
	return etl_value_display(etl_value_without_secrets(value, ETL_NOT_SHOWN));
}

/* Returns one line for a person, such as "type_narrowed total: int64 -> int32 (breaking)". */
char *
etl_change_summary(const EtlChange *change)
{
	/* A hazard's impact is on readers of the schema, and says nothing of how grave it is. */
	if (change->kind == ETL_HAZARD && change->after != NULL)
		return psprintf("hazard %s", etl_value_display(change->after));
	return etl_change_line(change, display_without_secrets);
}
