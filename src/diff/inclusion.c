/*
 * Whether every value that one JSON Schema allows is valid under another.
 *
 * The writer's schema is split into sets: one for each branch of its choices, and within that for
 * each kind of value, or each value that it lists.  Every set must then keep within every keyword
 * of the reader's schema.  A keyword of the writer that is not understood only makes a set seem
 * larger, so ETL_INCLUDED is always proved.  What is not proved within a number of steps that
 * grows with the documents is undecided.
 */
#include "postgres.h"

#include "diff/inclusion_limits.h"
#include "diff/resolve.h"

#define BASE_STEPS 4000000
#define STEPS_PER_BYTE 8
#define STEPS_PER_CHECK 16
#define PATH_BYTES_PER_STEP 16

/* A comparison that is under way.  Meeting it again, further inside a value, proves nothing new. */
typedef struct Assumption
{
	const struct Assumption *outer;
	const List *written;
	EtlJsonValue *read;
} Assumption;

typedef struct Comparison
{
	EtlSchemaPair pair;
	EtlJsonValue *booleans;
	EtlMap *reported;
	List *problems;
} Comparison;

/* Where in a value the comparison is. */
typedef struct Place
{
	Comparison *comparison;
	const Assumption *assumed;
	const char *path; /* NULL in a trial, which reports nothing */
	const char *via;  /* the keyword that holds the reader's schema */
	bool is_doubtful; /* the writer may allow less than is known */
	bool is_undeclared;
} Place;

static EtlInclusion check_set(Place place, const EtlValueSet *set, EtlJsonValue *read);
static EtlInclusion check_schemas(Place place, const List *written, EtlJsonValue *read);

static EtlInclusion
both(EtlInclusion a, EtlInclusion b)
{
	return Max(a, b);
}

static Place
trial(Place place)
{
	place.path = NULL;
	return place;
}

/* Counts the work of copying a place's path.  Without steps left, all is reported at the root. */
static bool
can_copy_path(Place *place)
{
	if (place->path == NULL)
		return false;
	if (etl_take_steps(&place->comparison->pair, (int) (strlen(place->path) / PATH_BYTES_PER_STEP)))
		return true;
	place->path = "";
	return false;
}

/* Returns the place of a property, whose name is in UTF-8. */
static Place
property_place(Place place, const char *name, const char *via)
{
	StringInfoData path;

	place.via = via;
	if (!can_copy_path(&place))
		return place;
	initStringInfo(&path);
	appendStringInfo(&path, "%s%s", place.path, *place.path != '\0' ? "." : "");
	etl_append_name_part(&path, etl_from_utf8(name, strlen(name)));
	place.path = pstrdup(path.data);
	pfree(path.data);
	return place;
}

/* Returns the place of an array's items or a map's values.  The root has no path for those. */
static Place
inner_place(Place place, const char *suffix, const char *via)
{
	place.via = via;
	if (can_copy_path(&place) && *place.path != '\0')
		place.path = psprintf("%s%s", place.path, suffix);
	return place;
}

/* Records a problem with a keyword, unless the answer is ETL_INCLUDED, and returns the answer. */
static EtlInclusion
report(Place place, EtlInclusion answer, const char *keyword)
{
	static const char *const sentences[] = {
		[ETL_DATA_REFUSED] = "The data can have values that the reader's \"%s\" refuses.",
		[ETL_UNDECLARED_REFUSED] = "The data can have any value here, as its schema allows other "
								   "properties, and the reader's \"%s\" refuses some.",
		[ETL_DATA_UNDECIDED] =
			"Whether the reader's \"%s\" allows all the data cannot be decided."};
	Comparison *comparison = place.comparison;
	EtlProblemKind kind = place.is_undeclared ? ETL_UNDECLARED_REFUSED
						  : answer == ETL_MAYBE_INCLUDED || place.is_doubtful ? ETL_DATA_UNDECIDED
																			  : ETL_DATA_REFUSED;
	EtlReadProblem *problem;

	if (answer == ETL_INCLUDED || place.path == NULL)
		return answer;
	if (!can_copy_path(&place))
	{
		kind = ETL_DATA_UNDECIDED;
		keyword = "schema";
	}
	if (!etl_map_add(comparison->reported,
					 psprintf("%d %s %s", kind, place.is_undeclared ? "" : keyword, place.path)))
		return answer;
	problem = palloc(sizeof(EtlReadProblem));
	keyword = pstrdup(keyword);
	*problem =
		(EtlReadProblem){kind, place.path, place.path, psprintf(sentences[kind], keyword), keyword};
	comparison->problems = lappend(comparison->problems, problem);
	return answer;
}

static EtlAllOf
all_of(EtlSchemaPair *pair, EtlJsonValue *document, const List *schemas)
{
	EtlAllOf all = {.kinds = ETL_JSON_ANY};
	ListCell *cell;

	foreach(cell, schemas)
		etl_all_of_add(pair, &all, document, lfirst(cell));
	return all;
}

/* Returns whether one of the writer's schemas has the same as the reader's for these keywords. */
static bool
writer_has_same(Place place, const EtlValueSet *set, EtlJsonValue *read, const char *const *words)
{
	ListCell *cell;

	foreach(cell, set->all->schemas)
	{
		int i = 0;

		while (words[i] != NULL &&
			   etl_same_assertions(&place.comparison->pair, etl_keyword(lfirst(cell), words[i]),
								   etl_keyword(read, words[i])))
			i++;
		if (words[i] == NULL)
			return true;
	}
	return false;
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns whether a property that the writer requires can have no value that the reader allows. */
static bool
property_excludes(Place place, const EtlAllOf *written, const EtlAllOf *read, const char *name)
{
	EtlSchemaPair *pair = &place.comparison->pair;
	EtlAllOf ours = all_of(pair, pair->written, etl_all_of_property(written, name));
	List *theirs = etl_all_of_property(read, name);
	List *values;
	ListCell *cell;

	if ((ours.kinds & all_of(pair, pair->read, theirs).kinds) == 0)
		return true;
	if (theirs == NIL || !etl_all_of_values(pair, &ours, &values))
		return false;
	foreach(cell, values)
	{
		EtlValueSet single = {&ours, etl_kind_of_value(lfirst(cell)), true, lfirst(cell)};

		if (single.kind >= ETL_JSON_ARRAY ||
			check_set(trial(place), &single, linitial(theirs)) != ETL_NOT_INCLUDED)
			return false;
	}
	return true;
}

/* Returns true if it is proved that a schema of the reader allows no value of a set. */
static bool
excludes(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	EtlSchemaPair *pair = &place.comparison->pair;
	EtlAllOf theirs = all_of(pair, pair->read, list_make1(read));
	List *values;
	ListCell *cell;

	if ((theirs.kinds &= set->kind) == 0 ||
		(etl_all_of_values(pair, &theirs, &values) && values == NIL))
		return true;
	if (set->is_single && set->kind < ETL_JSON_ARRAY)
		return check_set(trial(place), set, read) == ETL_NOT_INCLUDED;
	if (set->kind != ETL_JSON_OBJECT)
		return false;

	/* A property that either side requires can tell the two apart. */
	values = list_concat_copy(set->all->schemas, theirs.schemas);
	foreach(cell, values)
	{
		EtlJsonValue *required = etl_keyword(lfirst(cell), "required");

		for (int i = 0; i < etl_count_of(required) && etl_take_steps(pair, STEPS_PER_CHECK); i++)
		{
			const char *name = json_object_get_string(etl_item_of(required, i));

			if (name != NULL && property_excludes(place, set->all, &theirs, name))
				return true;
		}
	}
	return false;
}

/* Checks "anyOf" or "oneOf".  One branch must take the whole set. */
static EtlInclusion
check_choice(Place place, const EtlValueSet *set, EtlJsonValue *read, const char *keyword)
{
	EtlJsonValue *branches = etl_keyword(read, keyword);
	bool needs_one = strcmp(keyword, "oneOf") == 0;
	List *possible = NIL;
	int including = 0;
	ListCell *cell;

	if (branches == NULL || writer_has_same(place, set, read, WORDS(keyword)))
		return ETL_INCLUDED;
	for (int i = 0; i < etl_count_of(branches); i++)
	{
		if (!etl_take_steps(&place.comparison->pair, STEPS_PER_CHECK))
			return report(place, ETL_MAYBE_INCLUDED, keyword);
		if (!excludes(place, set, etl_item_of(branches, i)))
			possible = lappend(possible, etl_item_of(branches, i));
	}
	if (list_length(possible) == 1)
		return check_set(place, set, linitial(possible));
	foreach(cell, possible)
	{
		including += check_set(trial(place), set, lfirst(cell)) == ETL_INCLUDED;
		if (including > 0 && !needs_one)
			return ETL_INCLUDED;
	}
	return report(place, possible == NIL || including > 1 ? ETL_NOT_INCLUDED : ETL_MAYBE_INCLUDED,
				  keyword);
}

/* Checks "not", and "if" with its "then" and "else". */
static EtlInclusion
check_conditions(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	EtlJsonValue *refused = etl_keyword(read, "not");
	EtlJsonValue *condition = etl_keyword(read, "if");
	EtlInclusion answer = ETL_INCLUDED;

	if (refused != NULL && !writer_has_same(place, set, read, WORDS("not")) &&
		!excludes(place, set, refused))
		answer = report(place,
						check_set(trial(place), set, refused) == ETL_INCLUDED ? ETL_NOT_INCLUDED
																			  : ETL_MAYBE_INCLUDED,
						"not");
	if (condition == NULL || writer_has_same(place, set, read, WORDS("if", "then", "else")))
		return answer;
	if (excludes(place, set, condition))
		return both(answer, check_set(place, set, etl_keyword(read, "else")));
	if (check_set(trial(place), set, condition) == ETL_INCLUDED)
		return both(answer, check_set(place, set, etl_keyword(read, "then")));
	if (check_set(trial(place), set, etl_keyword(read, "then")) != ETL_INCLUDED ||
		check_set(trial(place), set, etl_keyword(read, "else")) != ETL_INCLUDED)
		answer = both(answer, report(place, ETL_MAYBE_INCLUDED, "if"));
	return answer;
}

/* Checks keywords that are only known to hold if the writer has the same. */
static EtlInclusion
check_unchanged(Place place, const EtlValueSet *set, EtlJsonValue *read, const char *const *words)
{
	if (etl_keyword(read, words[0]) == NULL || writer_has_same(place, set, read, words))
		return ETL_INCLUDED;
	return report(place, ETL_MAYBE_INCLUDED, words[0]);
}

/* What these keywords apply to depends on all that stands beside them. */
static EtlInclusion
check_unevaluated(Place place, EtlJsonValue *read, const char *keyword)
{
	if (etl_keyword(read, keyword) == NULL ||
		check_schemas(trial(place), NIL, etl_keyword(read, keyword)) == ETL_INCLUDED)
		return ETL_INCLUDED;
	return report(place, ETL_MAYBE_INCLUDED, keyword);
}

/* Returns the schema for an array's item at this position, or NULL. */
static EtlJsonValue *
item_schema(EtlJsonValue *schema, int index)
{
	EtlJsonValue *item = etl_item_of(etl_keyword(schema, "prefixItems"), index);

	return item != NULL ? item : etl_keyword(schema, "items");
}

static EtlInclusion
check_array(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	int last = etl_count_of(etl_keyword(read, "prefixItems"));
	long double most = etl_size_limit(set, "maxItems");
	EtlInclusion answer =
		both(check_unchanged(place, set, read, WORDS("contains", "minContains", "maxContains")),
			 check_unevaluated(place, read, "unevaluatedItems"));
	ListCell *cell;

	foreach(cell, set->all->schemas)
		last = Max(last, etl_count_of(etl_keyword(lfirst(cell), "prefixItems")));
	place = inner_place(place, "[]", "items");
	for (int i = 0; i <= last && i < most; i++)
	{
		List *written = NIL;

		foreach(cell, set->all->schemas)
		{
			if (item_schema(lfirst(cell), i) != NULL)
				written = lappend(written, item_schema(lfirst(cell), i));
		}
		answer = both(answer, check_schemas(place, written, item_schema(read, i)));
	}
	return answer;
}

/* Checks the reader's "properties" and "required". */
static EtlInclusion
check_named_properties(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	EtlJsonValue *required = etl_keyword(read, "required");
	EtlInclusion answer = ETL_INCLUDED;

	for (int i = 0; i < etl_count_of(required); i++)
	{
		EtlJsonValue *name = etl_item_of(required, i);

		if (name != NULL && !etl_set_requires(&place.comparison->pair, set, name))
			answer = report(property_place(place, json_object_get_string(name), "required"),
							ETL_NOT_INCLUDED, "required");
	}
	for (struct lh_entry *m = etl_first_member(etl_keyword(read, "properties")); m; m = m->next)
	{
		List *written = etl_all_of_property(set->all, lh_entry_k(m));
		Place inner = property_place(place, lh_entry_k(m), "properties");

		inner.is_undeclared |= written == NIL || (list_length(written) == 1 &&
												  json_object_get_boolean(linitial(written)));
		answer = both(answer, check_schemas(inner, written, lh_entry_v(m)));
	}
	return answer;
}

/* Checks the reader's "patternProperties" against the writer's with the same pattern. */
static EtlInclusion
check_patterns(Place place, const EtlValueSet *set, EtlJsonValue *patterns)
{
	EtlInclusion answer = ETL_INCLUDED;
	ListCell *cell;

	for (struct lh_entry *m = etl_first_member(patterns); m != NULL; m = m->next)
	{
		Place inner = inner_place(place, "{}", "patternProperties");
		List *written = NIL;

		foreach(cell, set->all->schemas)
		{
			EtlJsonValue *same =
				etl_keyword(etl_keyword(lfirst(cell), "patternProperties"), lh_entry_k(m));

			written = same != NULL ? lappend(written, same) : written;
		}
		inner.is_doubtful |= written == NIL;
		answer = both(answer, check_schemas(inner, written, lh_entry_v(m)));
	}
	return answer;
}

/* Checks the reader's "additionalProperties", for the names that the writer declares and the rest.
 */
static EtlInclusion
check_other_properties(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	const char *keyword = "additionalProperties";
	EtlJsonValue *others = etl_keyword(read, keyword);
	EtlJsonValue *patterns = etl_keyword(read, "patternProperties");
	EtlInclusion answer = ETL_INCLUDED;
	List *written = NIL;
	ListCell *cell;

	if (others == NULL)
		return answer;
	foreach(cell, set->all->schemas)
	{
		EtlJsonValue *schema = lfirst(cell);
		struct lh_entry *m;

		for (m = etl_first_member(etl_keyword(schema, "properties")); m != NULL; m = m->next)
		{
			Place inner;

			if (etl_keyword(etl_keyword(read, "properties"), lh_entry_k(m)) != NULL)
				continue;
			inner = property_place(place, lh_entry_k(m), keyword);
			inner.is_doubtful |= patterns != NULL;
			answer = both(
				answer, check_schemas(inner, etl_all_of_property(set->all, lh_entry_k(m)), others));
		}

		/* A name that matches none of the reader's patterns matches none of the same ones here. */
		m = etl_first_member(etl_keyword(schema, "patternProperties"));
		while (m != NULL && etl_keyword(patterns, lh_entry_k(m)) != NULL)
			m = m->next;
		if (m == NULL && etl_keyword(schema, keyword) != NULL)
			written = lappend(written, etl_keyword(schema, keyword));
	}
	place.via = keyword;
	if (etl_kinds_of_schema(others) != 0)
		place = inner_place(place, "{}", keyword);
	return both(answer, check_schemas(place, written, others));
}

static EtlInclusion
check_object(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	static const char *const unchanged[] = {"dependencies", "dependentRequired", "dependentSchemas",
											"propertyNames"};
	EtlInclusion answer = check_named_properties(place, set, read);

	answer = both(answer, check_patterns(place, set, etl_keyword(read, "patternProperties")));
	answer = both(answer, check_other_properties(place, set, read));
	for (size_t i = 0; i < lengthof(unchanged); i++)
		answer = both(answer, check_unchanged(place, set, read, WORDS(unchanged[i])));
	return both(answer, check_unevaluated(place, read, "unevaluatedProperties"));
}

/* Checks the reader's "$ref" and "allOf".  Another document is the same if its URI is. */
static EtlInclusion
check_parts(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	EtlJsonValue *references = etl_keyword(read, "$ref");
	EtlJsonValue *parts = etl_keyword(read, "allOf");
	EtlInclusion answer = ETL_INCLUDED;

	for (int i = 0; i < etl_count_of(references); i++)
	{
		EtlJsonValue *target =
			etl_reference_target(place.comparison->pair.read, etl_item_of(references, i));

		answer = both(answer, target != NULL ? check_set(place, set, target)
											 : check_unchanged(place, set, read, WORDS("$ref")));
	}
	for (int i = 0; i < etl_count_of(parts); i++)
		answer = both(answer, check_set(place, set, etl_item_of(parts, i)));
	return answer;
}

/* Checks one set of the writer's values against a schema of the reader. */
static EtlInclusion
check_set(Place place, const EtlValueSet *set, EtlJsonValue *read)
{
	EtlSchemaPair *pair = &place.comparison->pair;
	EtlInclusion answer = ETL_INCLUDED;
	ListCell *cell;

	if (!etl_take_steps(pair, STEPS_PER_CHECK))
		return report(place, ETL_MAYBE_INCLUDED, place.via);
	if ((etl_kinds_of_schema(read) & set->kind) == 0)
		return report(place, ETL_NOT_INCLUDED, etl_keyword(read, "type") ? "type" : place.via);
	if (etl_first_member(read) == NULL)
		return ETL_INCLUDED;
	if (!set->is_single)
	{
		foreach(cell, set->all->schemas)
		{
			if (etl_same_assertions(pair, lfirst(cell), read))
				return ETL_INCLUDED;
		}
	}
	for (struct lh_entry *m = etl_first_member(read); m != NULL; m = m->next)
		answer =
			both(answer, report(place, etl_within_limit(pair, set, lh_entry_k(m), lh_entry_v(m)),
								lh_entry_k(m)));
	answer = both(answer, check_parts(place, set, read));
	answer = both(answer, check_choice(place, set, read, "anyOf"));
	answer = both(answer, check_choice(place, set, read, "oneOf"));
	answer = both(answer, check_conditions(place, set, read));

	/* The members of a listed array or object are known only as far as schemas describe them. */
	place.is_doubtful |= set->is_single;
	if (set->kind == ETL_JSON_ARRAY)
		answer = both(answer, check_array(place, set, read));
	else if (set->kind == ETL_JSON_OBJECT)
		answer = both(answer, check_object(place, set, read));
	return answer;
}

/* Splits a conjunction into sets, from its choice number "next" on, and checks each. */
static EtlInclusion
check_all_of(Place place, const EtlAllOf *all, int next, EtlJsonValue *read)
{
	EtlSchemaPair *pair = &place.comparison->pair;
	EtlInclusion answer = ETL_INCLUDED;
	List *values;
	ListCell *cell;

	if (!etl_take_steps(pair, STEPS_PER_CHECK + list_length(all->schemas)))
		return report(place, ETL_MAYBE_INCLUDED, place.via);
	if (next < list_length(all->choices))
	{
		EtlJsonValue *branches = list_nth(all->choices, next);

		for (int i = 0; i < etl_count_of(branches); i++)
		{
			EtlAllOf chosen = {list_copy(all->schemas), list_copy(all->choices), all->kinds,
							   all->has_unread};

			etl_all_of_add(pair, &chosen, pair->written, etl_item_of(branches, i));
			answer = both(answer, check_all_of(place, &chosen, next + 1, read));
			list_free(chosen.schemas);
			list_free(chosen.choices);
		}
		return answer;
	}
	place.is_doubtful |= all->has_unread;
	if (!etl_all_of_values(pair, all, &values))
	{
		for (uint32 kind = ETL_JSON_INTEGER; kind <= ETL_JSON_OBJECT; kind <<= 1)
		{
			if (all->kinds & kind)
				answer = both(answer, check_set(place, &(EtlValueSet){all, kind}, read));
		}
		if (all->kinds & ETL_JSON_NULL)
			values = lappend(values, NULL);
		for (int i = 0; i < 2 && (all->kinds & ETL_JSON_BOOLEAN); i++)
			values = lappend(values, etl_item_of(place.comparison->booleans, i));
	}
	foreach(cell, values)
	{
		EtlValueSet single = {all, etl_kind_of_value(lfirst(cell)), true, lfirst(cell)};

		answer = both(answer, check_set(place, &single, read));
	}
	return answer;
}

/* Returns what a schema refers to if it has nothing but that reference, or else the schema. */
static EtlJsonValue *
referred(EtlJsonValue *document, EtlJsonValue *schema)
{
	EtlJsonValue *references = etl_keyword(schema, "$ref");
	EtlJsonValue *target = etl_reference_target(document, etl_item_of(references, 0));

	return target != NULL && etl_count_of(references) == 1 && json_object_object_length(schema) == 1
			   ? target
			   : schema;
}

/* Checks the values that all the writer's schemas allow against one of the reader's. */
static EtlInclusion
check_schemas(Place place, const List *written, EtlJsonValue *read)
{
	EtlSchemaPair *pair = &place.comparison->pair;
	Assumption self = {place.assumed, NIL, referred(pair->read, read)};
	List *schemas = NIL;
	EtlAllOf all;
	ListCell *cell;

	if (read == NULL)
		return ETL_INCLUDED;
	foreach(cell, written)
	{
		if (etl_same_assertions(pair, lfirst(cell), read))
			return ETL_INCLUDED;
		schemas = list_append_unique_ptr(schemas, referred(pair->written, lfirst(cell)));
	}
	for (const Assumption *outer = place.assumed; outer != NULL; outer = outer->outer)
	{
		if (outer->read == self.read && list_difference_ptr(outer->written, schemas) == NIL)
			return ETL_INCLUDED;
	}
	self.written = schemas;
	place.assumed = &self;
	all = all_of(pair, pair->written, schemas);
	return check_all_of(place, &all, 0, self.read);
}

static EtlJsonValue *
parse(const char *text)
{
	return etl_json_parse_text(text, "assertions of a JSON Schema", ERRCODE_INVALID_PARAMETER_VALUE)
		.value;
}

/*
 * Returns a list of EtlReadProblem, which is empty only if the reader's schema allows every value
 * that the writer's does.  Both are given as their detail ETL_JSONSCHEMA_ASSERTIONS.
 */
List *
etl_inclusion_problems(const char *written, const char *read)
{
	Comparison comparison = {0};
	Place place = {.comparison = &comparison, .via = "schema"};
	EtlJsonValue *document;

	if (strcmp(written, read) == 0)
		return NIL;
	document = parse(read);
	comparison.pair =
		(EtlSchemaPair){etl_keyword(parse(written), "schemas"), etl_keyword(document, "schemas"),
						etl_id_map_create(), etl_id_map_create(),
						BASE_STEPS + STEPS_PER_BYTE * (int64) (strlen(written) + strlen(read))};
	comparison.booleans = parse("[false, true]");
	comparison.reported = etl_map_create(8);
	place.path = json_object_get_string_len(etl_keyword(document, "path")) > 0 ? "value" : "";
	check_schemas(place, list_make1(etl_item_of(comparison.pair.written, 0)),
				  etl_item_of(comparison.pair.read, 0));
	return comparison.problems;
}
