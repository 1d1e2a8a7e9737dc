/*
 * The parts of the JSON Schema reader.
 *
 * JSON Schema says which values are valid, not what type they have, so it is read in steps.  A
 * rule (EtlRule) is the set of schemas that apply to one value.  jsonschema_facts.c sums a rule
 * up as facts (EtlFacts), with jsonschema_refs.c to follow references and jsonschema_merge.c to
 * combine the facts of two schemas.  jsonschema.c turns the facts into a field.
 * jsonschema_rules.c then gives the rule for each child, and the steps repeat.
 *
 * An EtlJson that is stored in a rule or a reference's target outlives the call that found it,
 * so none of its parents may be on the stack of that call; see etl_json_keep().
 */
#ifndef ETL_JSONSCHEMA_H
#define ETL_JSONSCHEMA_H

#include "formats/budget.h"
#include "formats/schema_parts.h"
#include "model/map.h"

/* Bit numbers.  A "number" allows both of the numeric kinds. */
typedef enum EtlValueKind
{
	ETL_VALUE_NULL,
	ETL_VALUE_BOOLEAN,
	ETL_VALUE_INTEGER,
	ETL_VALUE_NUMBER,
	ETL_VALUE_STRING,
	ETL_VALUE_ARRAY,
	ETL_VALUE_OBJECT
} EtlValueKind;

#define ETL_VALUE(kind) (1U << ETL_VALUE_##kind)
#define ETL_NUMERIC_VALUES (ETL_VALUE(INTEGER) | ETL_VALUE(NUMBER))
#define ETL_ANY_VALUE ((ETL_VALUE(OBJECT) << 1) - 1)

/* For a length or a number of items. */
#define ETL_NO_LIMIT PG_INT32_MAX

extern const EtlVocabulary etl_value_kinds;

typedef enum EtlRuleKind
{
	ETL_RULE_SCHEMA, /* one schema, and no parts */
	ETL_RULE_ALL,	 /* all of its parts hold */
	ETL_RULE_ANY,	 /* at least one of its parts holds */
	ETL_RULE_MAYBE	 /* its one part holds only under some condition */
} EtlRuleKind;

/* Schemas, and how they combine.  NULL allows everything. */
typedef struct EtlRule
{
	EtlRuleKind kind;
	List *parts;
	EtlJson json; /* the schema, or that of the first part */
} EtlRule;

/* A named property of an object.  "rule" is NULL if it is required but not declared. */
typedef struct EtlProperty
{
	const char *name;
	EtlRule *rule;
	int declared; /* by how many of the rules that are being merged */
	int required; /* likewise */
} EtlProperty;

/* What is known of a value.  Each group counts only if the value can be of that kind. */
typedef struct EtlFacts
{
	uint32 kinds;		 /* ETL_VALUE() bits of the kinds that are allowed */
	uint32 implied;		 /* the kinds that keywords such as "properties" suggest */
	bool is_conditional; /* these facts hold only under some condition */

	const char *number_format;
	double minimum, maximum;

	const char *string_format;
	bool has_labels;
	List *labels;
	int32 max_length;

	EtlRule *array; /* the schemas that speak of items */
	int32 max_items;

	EtlRule *object; /* the schemas that speak of properties */

	const char *description;
	EtlJson default_value;
	const char *definition; /* the name of the first definition that was referred to */
	const char *remote;		/* the first reference that leads out of the document */
} EtlFacts;

/* Returns the kinds that the facts allow or, if they allow all, those that their keywords imply. */
static inline uint32
etl_likely_kinds(const EtlFacts *facts)
{
	return facts->kinds == ETL_ANY_VALUE && facts->implied != 0 ? facts->implied : facts->kinds;
}

/* Returns "a", or "b" if "a" is NULL. */
static inline const char *
etl_first_of(const char *a, const char *b)
{
	return a != NULL ? a : b;
}

/* The state of reading one document. */
typedef struct EtlJsonSchema
{
	EtlParsedSchema *schema;
	EtlJson root;
	List *references;	  /* EtlJson: the other documents that a registry gave, by their key */
	const EtlJson *start; /* the schema that is being read */
	int draft;			  /* its number or year; PG_INT32_MAX if the document names none */
	const char *id_keyword;
	bool ref_stands_alone; /* as it does up to draft 7 */
	EtlMap *targets;	   /* EtlRefTarget, by the text of the reference */
	EtlMap *identified;	   /* schemas by URI and by anchor; made when first needed */
	EtlMap *dynamic;	   /* lists of schemas by dynamic anchor; made with that */
	bool has_unstated_size;
	bool allows_missing_targets; /* a reference to nothing counts as one to another document */
	const char *root_path;		 /* of the field that stands for the whole value */
	int depth;					 /* of the schemas whose facts are being gathered */
	EtlBudget budget;
} EtlJsonSchema;

/* What a "$ref" leads to. */
typedef struct EtlRefTarget
{
	const EtlJson *json; /* NULL if it lies in another document */
	const char *uri;	 /* tells such targets apart */
	const char *name;
	bool is_open; /* its facts are being gathered */
} EtlRefTarget;

/* jsonschema_refs.c */
extern EtlRefTarget *etl_resolve_ref(EtlJsonSchema *reader, const EtlJson *ref);
extern const EtlJson *etl_follow_pointer(const EtlJson *from, const char *pointer);

/* jsonschema_rules.c */
extern EtlRule *etl_rule_of(const EtlJson *json);
extern EtlRule *etl_rule_maybe(EtlRule *rule);
extern EtlRule *etl_rule_combine(EtlRuleKind kind, EtlRule *first, EtlRule *second);
extern List *etl_rule_properties(EtlJsonSchema *reader, const EtlRule *rule);
extern EtlRule *etl_rule_elements(EtlJsonSchema *reader, const EtlRule *rule);
extern EtlRule *etl_rule_entries(EtlJsonSchema *reader, const EtlRule *rule);

/* jsonschema_merge.c */
extern void etl_facts_intersect(EtlFacts *a, const EtlFacts *b);
extern void etl_facts_unite(EtlFacts *a, const EtlFacts *b);
extern void etl_facts_add_conditional(EtlFacts *a, const EtlFacts *b);

/* jsonschema_assertions.c */
extern bool etl_is_assertion_keyword(const char *word);
extern bool etl_is_schema_keyword(const char *word);
extern void etl_keep_assertions(EtlJsonSchema *reader, const EtlJson *json);

/* jsonschema_facts.c */
extern void etl_gather_facts(EtlJsonSchema *reader, const EtlRule *rule, EtlFacts *facts);

#endif
