/* Sets of privileges as text, and what a change says about them. */
#include "postgres.h"

#include "model/property_forms.h"
#include "model/property_privileges.h"
#include "model/relation_properties.h"
#include "nodes/parsenodes.h"
#include "utils/varlena.h"

/* The order is part of the stored text. */
static const struct
{
	uint32 bit;
	const char *word;
} privilege_words[] = {
	{ACL_SELECT, "SELECT"},	  {ACL_INSERT, "INSERT"},	  {ACL_UPDATE, "UPDATE"},
	{ACL_DELETE, "DELETE"},	  {ACL_TRUNCATE, "TRUNCATE"}, {ACL_REFERENCES, "REFERENCES"},
	{ACL_TRIGGER, "TRIGGER"}, {ETL_MAINTAIN, "MAINTAIN"}, {ACL_EXECUTE, "EXECUTE"},
	{ACL_USAGE, "USAGE"},	  {ACL_CREATE, "CREATE"},	  {ACL_CREATE_TEMP, "TEMPORARY"},
	{ACL_CONNECT, "CONNECT"},
};

StaticAssertDecl(ETL_ALL_ON_TABLE == (ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE |
									  ACL_TRUNCATE | ACL_REFERENCES | ACL_TRIGGER),
				 "the privileges of a table are the lowest bits");

/* Returns a set of privileges as GRANT takes it, or NULL if it is empty. */
const char *
etl_privileges_text(uint32 privileges)
{
	List *words = NIL;

	if ((privileges & ETL_ALL_ON_TABLE) == ETL_ALL_ON_TABLE)
		return "ALL";
	for (size_t i = 0; i < lengthof(privilege_words); i++)
	{
		if (privileges & privilege_words[i].bit)
			words = etl_append_text(words, privilege_words[i].word);
	}
	return words != NIL ? etl_join(words, ", ") : NULL;
}

/* Reads what etl_privileges_text() returned.  It passes over words that it does not know. */
uint32
etl_privileges_from_text(const char *text)
{
	uint32 privileges = 0;

	if (etl_same_text(text, "ALL"))
		return ETL_ALL_ON_TABLE;
	for (size_t i = 0; text != NULL && i < lengthof(privilege_words); i++)
	{
		/* No word is a part of another. */
		if (strstr(text, privilege_words[i].word) != NULL)
			privileges |= privilege_words[i].bit;
	}
	return privileges;
}

/* Fills in who gained or lost what.  Returns false if the change is not one of privileges. */
bool
etl_change_of_grant(const EtlChange *change, EtlGrantChange *grant)
{
	bool gained = change->kind == ETL_PRIVILEGE_GRANTED;
	const EtlValue *side = gained ? change->after : change->before;
	const char *grantee = etl_value_attribute(side, "grantee");
	List *names;

	if (grantee == NULL ||
		(!gained && change->kind != ETL_PRIVILEGE_REVOKED && change->kind != ETL_PRIVILEGE_LOST) ||
		!SplitGUCList(pstrdup(grantee), ',', &names) || list_length(names) != 1)
		return false;
	*grant = (EtlGrantChange){
		.role = strcmp(grantee, ETL_PUBLIC) != 0 ? linitial(names) : NULL,
		.gained = gained,
		.privileges = etl_privileges_from_text(etl_value_attribute(side, "privileges")),
		.grant_options = etl_privileges_from_text(etl_value_attribute(side, "grantable")),
		.on_subject = strcmp(side->text, etl_privilege_property.word) == 0};
	return true;
}
