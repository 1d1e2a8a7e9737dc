/*
 * Which foreign keys keep a contract's relationships.  A relationship is given the form of a
 * foreign key that has no name, so that both are read by one function.
 */
#include "postgres.h"

#include "contract/promises.h"
#include "formats/odcs.h"
#include "formats/schema_parts.h"
#include "miscadmin.h"

/* A foreign key, with its names spelled as in a path. */
typedef struct ForeignKey
{
	List *from;
	List *table; /* its name, after its schema if that is stated; NIL for the table itself */
	List *to;
	const char *clauses; /* what follows the referenced columns */
} ForeignKey;

/* Reads names up to the character "end", and moves *text past it.  $1 gives that field's path. */
static List *
read_names(const char **text, char end, const List *fields)
{
	List *names = NIL;
	const char *c = *text;

	while (*c != '\0' && *c != end)
	{
		const char *start = c;
		long number = *c == '$' ? strtol(c + 1, NULL, 10) : 0;

		for (bool is_quoted = false; *c != '\0' && (is_quoted || strchr(".,() ", *c) == NULL); c++)
			is_quoted ^= *c == '"';
		if (c == start)
			c++;
		else
			names = lappend(names, number >= 1 && number <= list_length(fields)
									   ? etl_field_path(list_nth(fields, (int) number - 1))
									   : pnstrdup(start, c - start));
	}
	*text = c + (*c != '\0');
	return names;
}

/* Reads a foreign key as the catalog inspector writes it.  Returns false for anything else. */
static bool
read_foreign_key(const EtlConstraint *constraint, ForeignKey *key)
{
	const char *text = etl_after_prefix(constraint->body.logical, "FOREIGN KEY (");

	if (constraint->kind != ETL_FOREIGN_KEY || text == NULL)
		return false;
	key->from = read_names(&text, ')', constraint->body.fields);
	if ((text = etl_after_prefix(text, " REFERENCES ")) == NULL)
		return false;
	key->table = read_names(&text, '(', NIL);
	if (list_length(key->table) == 1 && strcmp(linitial(key->table), "SELF") == 0)
		key->table = NIL;
	key->to = read_names(&text, ')', constraint->body.fields);
	key->clauses = text;
	return list_length(key->from) == list_length(key->to);
}

/* A schema counts only where both state it: a table's own is left out, and a contract can move. */
static bool
is_same_table(const List *a, const List *b)
{
	if (a == NIL || b == NIL)
		return a == b;
	return strcmp(llast(a), llast(b)) == 0 &&
		   (list_length(a) == 1 || list_length(b) == 1 || strcmp(linitial(a), linitial(b)) == 0);
}

static bool
has_pair(const ForeignKey *key, const char *from, const char *to)
{
	for (int i = 0; i < list_length(key->from); i++)
	{
		if (strcmp(list_nth(key->from, i), from) == 0 && strcmp(list_nth(key->to, i), to) == 0)
			return true;
	}
	return false;
}

/* Returns what one constraint makes of a relationship from these fields of the actual schema. */
static EtlVerdict
judge_constraint(const EtlConstraint *actual, const ForeignKey *promised, const List *fields)
{
	ForeignKey key;

	if (!read_foreign_key(actual, &key) || !is_same_table(key.table, promised->table) ||
		strstr(key.clauses, " NOT ENFORCED") != NULL)
		return ETL_VIOLATED;
	for (int i = 0; i < list_length(fields); i++)
	{
		if (!has_pair(&key, etl_field_path(list_nth(fields, i)), list_nth(promised->to, i)))
			return ETL_VIOLATED;
	}
	if (strstr(key.clauses, " NOT VALID") != NULL)
		return ETL_UNVERIFIABLE;

	/* A wider key checks no row that has a null in one of its further columns. */
	for (int i = 0; i < Min(list_length(key.from), list_length(actual->body.fields)); i++)
	{
		const EtlField *field = list_nth(actual->body.fields, i);

		if (!list_member_ptr(fields, field) && field->nullability != ETL_NOT_NULL &&
			strstr(key.clauses, " MATCH FULL") == NULL)
			return ETL_UNVERIFIABLE;
	}
	return ETL_HOLDS;
}

/*
 * Returns the foreign key that comes nearest to keeping a relationship, or NULL, and sets *verdict.
 * "fields" are those of the actual schema that stand for the relationship's, in their order.
 */
const EtlConstraint *
etl_foreign_key_for(const EtlComparison *comparison, const EtlConstraint *relationship,
					const List *fields, EtlVerdict *verdict)
{
	const EtlConstraint *best = NULL;
	ForeignKey promised;
	ListCell *cell;

	*verdict = ETL_VIOLATED;
	if (fields == NIL || !read_foreign_key(relationship, &promised) ||
		list_length(promised.to) != list_length(fields))
		return NULL;
	foreach(cell, comparison->match->after->constraints)
	{
		EtlVerdict found = judge_constraint(lfirst(cell), &promised, fields);

		CHECK_FOR_INTERRUPTS();
		if (found == ETL_VIOLATED)
			continue;
		best = lfirst(cell);
		*verdict = found;
		if (found == ETL_HOLDS)
			break;
	}
	return best;
}

/* Returns a stored relationship as a constraint, or NULL if the contract lacks a column of it. */
static EtlConstraint *
as_constraint(const EtlShape *shape, const EtlJson *json)
{
	EtlConstraint *constraint = palloc0(sizeof(EtlConstraint));
	const char *schema = etl_json_get_string(json, "schema");
	const char *table = etl_json_need_string(json, "table");
	List *from = NIL;
	List *to = NIL;
	ListCell *cell;

	foreach(cell, etl_json_get_strings(json, "from"))
	{
		EtlField *field = etl_field_child(&shape->root, lfirst(cell));

		if (field == NULL)
			return NULL;
		constraint->body.fields = lappend(constraint->body.fields, field);
		from = lappend(from, psprintf("$%d", list_length(from) + 1));
	}
	foreach(cell, etl_json_get_strings(json, "to"))
		to = lappend(to, etl_path_of_name(lfirst(cell)));
	constraint->kind = ETL_FOREIGN_KEY;
	constraint->body.logical = constraint->body.printed =
		psprintf("FOREIGN KEY (%s) REFERENCES %s(%s)", etl_join(from, ", "),
				 etl_json_get_bool(json, "self", false) ? "SELF"
				 : schema != NULL						? etl_subject_name(schema, table)
														: etl_path_of_name(table),
				 etl_join(to, ", "));
	return constraint;
}

/* Returns the relationships that a contract promises, each as a new EtlConstraint. */
List *
etl_promised_relationships(const EtlShape *shape)
{
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, lcons(unconstify(EtlField *, &shape->root), list_copy(shape->root.children)))
	{
		const char *text = etl_field_detail(lfirst(cell), ETL_ODCS_RELATIONSHIPS);
		EtlJson listed;

		if (text == NULL)
			continue;
		listed = etl_json_parse_text(text, "list of relationships", ETL_BAD_DOCUMENT);
		for (int i = 0; i < etl_json_length(&listed); i++)
		{
			EtlJson json = etl_json_item(&listed, i);
			EtlConstraint *constraint = as_constraint(shape, &json);

			CHECK_FOR_INTERRUPTS();
			if (constraint != NULL)
				constraints = lappend(constraints, constraint);
		}
	}
	return constraints;
}
