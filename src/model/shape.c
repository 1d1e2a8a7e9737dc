/* Building, reading and validating shapes. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/map.h"
#include "model/shape.h"

/* These words are part of the frozen spelling of changes. */
static const char *const nullability_words[] = {"nullable", "not null", "unstated"};
static const char *const generation_words[] = {NULL, "identity by default", "identity always",
											   "stored", "virtual"};

static const char *const constraint_words[] = {
	"primary_key", "unique",		"foreign_key",		"check",
	"exclusion",   "partition_key", "replica_identity", "index"};
static const char *const facet_words[] = {"defaults",	 "collations",	 "key",
										  "constraints", "partitioning", "replica_identity"};

const EtlVocabulary etl_nullabilities = ETL_VOCABULARY("nullability", nullability_words);
static const char *const subject_kind_words[] = {
	"table", "view",   "materialized_view", "foreign_table", "function", "sequence",
	"type",	 "schema", "extension",			"publication",	 "other",	 "outside"};

const EtlVocabulary etl_subject_kinds = ETL_VOCABULARY("kind of subject", subject_kind_words);
const EtlVocabulary etl_generations = ETL_VOCABULARY("generation", generation_words);
const EtlVocabulary etl_constraint_kinds = ETL_VOCABULARY("constraint kind", constraint_words);
const EtlVocabulary etl_facets = ETL_VOCABULARY("facet", facet_words);

/*
 * Returns a shape without fields.  The functions that build a shape do not copy the strings that
 * they are given.
 */
EtlShape *
etl_shape_create(void)
{
	EtlShape *shape = palloc0(sizeof(EtlShape));

	shape->root.type = etl_type(ETL_TYPE_STRUCT);
	shape->root.index = -1;
	return shape;
}

/* One by one, rounding would waste a third.  A memory context recycles blocks of these sizes. */
static EtlField *
allocate_field(EtlShape *shape)
{
	if (shape->nspare == 0)
	{
		Size bytes = list_length(shape->fields) < 24 ? 2048 : 8192;

		shape->spare = palloc(bytes);
		shape->nspare = (int) (bytes / sizeof(EtlField));
	}
	shape->nspare--;
	return shape->spare++;
}

/*
 * Adds and returns a last child of "parent", which is nullable and has no stated type.  Every
 * inspector adds its fields here, so the limits on depth and number bound them all.
 */
EtlField *
etl_shape_add_field(EtlShape *shape, EtlField *parent, const char *name)
{
	/* Copying this is quicker than the code that compilers make to clear a field. */
	static const EtlField blank = {.type = {ETL_TYPE_ANY, ETL_UNBOUNDED}};
	EtlField *field;

	CHECK_FOR_INTERRUPTS();
	if (parent->depth >= ETL_MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema is nested more than %d levels deep", ETL_MAX_DEPTH),
				errdetail("The limit is passed at %s.", etl_field_path(parent)));
	if (list_length(shape->fields) >= ETL_MAX_FIELDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema has more than %d fields", ETL_MAX_FIELDS),
				parent->parent ? errdetail("The limit is passed at %s.", etl_field_path(parent))
							   : 0);

	field = allocate_field(shape);
	*field = blank;
	field->name = name;
	field->parent = parent;
	field->position = list_length(parent->children) + 1;
	field->depth = parent->depth + 1;
	field->index = list_length(shape->fields);
	shape->fields = lappend(shape->fields, field);
	parent->children = lappend(parent->children, field);
	return field;
}

/* Adds a constraint, whose name may be NULL, and returns it. */
EtlConstraint *
etl_shape_add_constraint(EtlShape *shape, EtlConstraintKind kind, const char *name,
						 EtlExpression body)
{
	EtlConstraint *constraint = palloc(sizeof(EtlConstraint));

	*constraint = (EtlConstraint){.kind = kind, .name = name, .body = body};
	shape->constraints = lappend(shape->constraints, constraint);
	return constraint;
}

/*
 * Adds and returns a primary key, unique constraint or partition key that is a plain list of
 * fields.
 */
EtlConstraint *
etl_shape_add_key(EtlShape *shape, EtlConstraintKind kind, const char *name, List *fields)
{
	List *placeholders = NIL;
	const char *text;

	Assert(kind == ETL_PRIMARY_KEY || kind == ETL_UNIQUE || kind == ETL_PARTITION_KEY);
	for (int i = 1; i <= list_length(fields); i++)
		placeholders = lappend(placeholders, psprintf("$%d", i));
	text = psprintf("%s (%s)",
					kind == ETL_PRIMARY_KEY ? "PRIMARY KEY"
					: kind == ETL_UNIQUE	? "UNIQUE"
											: "PARTITION BY LIST",
					etl_join(placeholders, ", "));
	return etl_shape_add_constraint(
		shape, kind, name, (EtlExpression){.logical = text, .printed = text, .fields = fields});
}

/* Where the key stands among the details, or where it would. */
static int
detail_position(const EtlField *field, const char *key, bool *found)
{
	int low = 0;
	int high = list_length(field->details) / 2;

	Assert(list_length(field->details) % 2 == 0);
	*found = false;
	while (low < high)
	{
		int middle = (low + high) / 2;
		int order = strcmp(etl_to_utf8(list_nth(field->details, 2 * middle)), etl_to_utf8(key));

		*found |= order == 0;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return 2 * low;
}

/*
 * Sets a backend detail of a field, keeping the details in order.  A NULL value sets nothing, so
 * that optional facts need no test by the caller.
 */
void
etl_field_set_detail(EtlField *field, const char *key, const char *value)
{
	bool found;
	int position;

	if (value == NULL)
		return;
	position = detail_position(field, key, &found);
	if (!found)
	{
		field->details = list_insert_nth(field->details, position, NULL);
		field->details = list_insert_nth(field->details, position, unconstify(char *, key));
	}
	lfirst(list_nth_cell(field->details, position + 1)) = unconstify(char *, value);
}

/* Returns a backend detail of a field, or NULL if it has none by that key. */
const char *
etl_field_detail(const EtlField *field, const char *key)
{
	bool found;
	int position = detail_position(field, key, &found);

	return found ? list_nth(field->details, position + 1) : NULL;
}

/* Returns an expression that uses no field. */
EtlExpression *
etl_expression(const char *logical, const char *printed)
{
	EtlExpression *expression = palloc0(sizeof(EtlExpression));

	expression->logical = logical;
	expression->printed = printed;
	return expression;
}

/*
 * Returns the expression for a constant whose text is, for instance, 42, true or new.  A string is
 * printed in quotes.
 */
EtlExpression *
etl_constant(const char *value, bool is_string)
{
	const char *literal = etl_literal(value);

	return etl_expression(literal, is_string ? literal : value);
}

/*
 * Returns the child with this name, or NULL.  The search is linear: build an EtlMap to look up many
 * names.
 */
EtlField *
etl_field_child(const EtlField *parent, const char *name)
{
	ListCell *cell;

	foreach(cell, parent->children)
	{
		if (etl_same_text(((EtlField *) lfirst(cell))->name, name))
			return lfirst(cell);
	}
	return NULL;
}

/* Returns a field's default, or NULL if it has none.  A generation expression is no default. */
const EtlExpression *
etl_field_default(const EtlField *field)
{
	return field->generation == ETL_NOT_GENERATED ? field->expression : NULL;
}

/* Returns the shape's first constraint of a kind, or NULL. */
const EtlConstraint *
etl_shape_constraint(const EtlShape *shape, EtlConstraintKind kind)
{
	ListCell *cell;

	foreach(cell, shape->constraints)
	{
		if (((EtlConstraint *) lfirst(cell))->kind == kind)
			return lfirst(cell);
	}
	return NULL;
}

static void
append_path(StringInfo out, const EtlField *field)
{
	if (field->parent == NULL)
		return;
	append_path(out, field->parent);
	if (field->name != NULL)
	{
		if (field->depth > 1)
			appendStringInfoChar(out, '.');
		etl_append_name_part(out, field->name);
	}
	else if (field->parent->type.kind == ETL_TYPE_MAP)
		appendStringInfoString(out, field->position == 1 ? "{key}" : "{}");
	else
		appendStringInfoString(out, "[]");
}

/* Returns a field's path, such as stops[].lon.  The root's is empty. */
char *
etl_field_path(const EtlField *field)
{
	StringInfoData out;
	char *path;

	initStringInfo(&out);
	append_path(&out, field);
	path = pstrdup(out.data);
	pfree(out.data);
	return path;
}

/*
 * Returns the end of the quoted string or name that starts here, or the same place if none does.  A
 * doubled quote reads as two quoted runs side by side, which serves every caller.
 */
const char *
etl_skip_quoted(const char *text)
{
	const char *close;

	if (*text != '\'' && *text != '"')
		return text;
	close = strchr(text + 1, *text);
	return close != NULL ? close + 1 : text + strlen(text);
}

/*
 * Copies an expression's text to "out" as far as the next unquoted placeholder from $1 to
 * $nfields, and moves *text past that.  Returns the placeholder's number, or 0 at the end.
 */
int
etl_copy_to_placeholder(StringInfo out, const char **text, int nfields)
{
	while (**text != '\0')
	{
		const char *at = *text;
		char *end = NULL;
		long number = at[0] == '$' && isdigit((unsigned char) at[1]) ? strtol(at + 1, &end, 10) : 0;

		if (number >= 1 && number <= nfields)
		{
			*text = end;
			return (int) number;
		}
		*text = Max(etl_skip_quoted(at), at + 1);
		appendBinaryStringInfo(out, at, (int) (*text - at));
	}
	return 0;
}

/*
 * Returns an expression's printed text, with each field as "name_field" writes it, or as its path
 * if that is NULL.
 */
const char *
etl_expression_render(const EtlExpression *expression, EtlFieldNamer name_field, void *context)
{
	const char *text = expression->printed;
	StringInfoData out;
	int number;

	if (expression->fields == NIL)
		return text;
	initStringInfo(&out);
	while ((number = etl_copy_to_placeholder(&out, &text, list_length(expression->fields))) > 0)
	{
		const EtlField *field = list_nth(expression->fields, number - 1);

		appendStringInfoString(&out,
							   name_field ? name_field(field, context) : etl_field_path(field));
	}
	return out.data;
}

/* Returns an expression's printed text with the paths of its fields, or NULL for NULL. */
const char *
etl_expression_text(const EtlExpression *expression)
{
	return expression != NULL ? etl_expression_render(expression, NULL, NULL) : NULL;
}

static const char *
label_problem(const List *labels)
{
	EtlMap *seen = etl_map_create(list_length(labels));
	ListCell *cell;

	foreach(cell, labels)
	{
		void **slot = etl_map_slot(seen, lfirst(cell));

		if (*slot != NULL)
			return psprintf("Label %s stands twice.", etl_literal(lfirst(cell)));
		*slot = lfirst(cell);
	}
	return NULL;
}

static const char *
field_problem(const EtlField *field)
{
	static const int children_needed[] = {
		[ETL_SCALAR] = 0, [ETL_HAS_ELEMENT] = 1, [ETL_HAS_ENTRIES] = 2};
	EtlNesting nesting = etl_type_nesting(&field->type);
	const char *problem = etl_type_problem(&field->type);
	bool is_identity =
		field->generation == ETL_IDENTITY_ALWAYS || field->generation == ETL_IDENTITY_BY_DEFAULT;

	if (problem != NULL)
		return problem;
	if (nesting != ETL_HAS_MEMBERS && list_length(field->children) != children_needed[nesting])
		return psprintf("Type %s holds %d fields, not %d.", etl_type_text(&field->type),
						children_needed[nesting], list_length(field->children));
	if ((field->name != NULL) != (etl_type_nesting(&field->parent->type) == ETL_HAS_MEMBERS))
		return field->name != NULL ? "An element, key or value takes no name." : "It needs a name.";
	if (is_identity && field->expression != NULL)
		return "An identity field takes no expression.";
	return field->type.labels != NIL ? label_problem(field->type.labels) : NULL;
}

/* Raises an error unless the shape obeys every rule of the model. */
void
etl_shape_validate(const EtlShape *shape)
{
	const uint32 only_one =
		1U << ETL_PRIMARY_KEY | 1U << ETL_PARTITION_KEY | 1U << ETL_REPLICA_IDENTITY;
	uint32 seen = 0;
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		const char *problem = field_problem(lfirst(cell));

		if (problem != NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid field %s in a schema", etl_field_path(lfirst(cell))),
					errdetail("%s", problem));
	}
	foreach(cell, shape->constraints)
	{
		EtlConstraintKind kind = ((EtlConstraint *) lfirst(cell))->kind;

		if (seen & only_one & (1U << kind))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a schema cannot have more than one %s", constraint_words[kind]));
		seen |= 1U << kind;
	}
}
