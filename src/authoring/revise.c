/*
 * The next text of an ODCS contract.  The author's tree is edited in place, and
 * only where a promise is broken or a field is new.
 */
#include "postgres.h"

#include "authoring/writing.h"
#include "formats/formats.h"
#include "formats/odcs.h"
#include "formats/reader.h"
#include "formats/yaml.h"
#include "miscadmin.h"
#include "store/rights.h"

typedef struct Editor
{
	const EtlComparison *comparison;
	uint32 *broken;		 /* by promised field: a bit for each EtlAspect */
	bool *changed_below; /* likewise: whether anything inside it calls for an edit */
	bool has_new_key;
} Editor;

#define BROKEN(aspect) (1U << (aspect))

static void revise_property(const Editor *editor, EtlJsonValue *json, const EtlField *promised);

/* NULL unless the object has such a member, of this type. */
static EtlJsonValue *
member(EtlJsonValue *object, const char *key, json_type type)
{
	EtlJsonValue *value = NULL;

	json_object_object_get_ex(object, key, &value);
	return json_object_is_type(value, type) ? value : NULL;
}

static int
length_of(EtlJsonValue *array)
{
	return array != NULL ? (int) json_object_array_length(array) : 0;
}

static bool
says(EtlJsonValue *object, const char *key, const char *word)
{
	EtlJsonValue *text = member(object, key, json_type_string);

	return text != NULL && pg_strcasecmp(json_object_get_string(text), word) == 0;
}

/* The keys end with NULL. */
static void
forget(EtlJsonValue *object, const char *const *keys)
{
	for (; object != NULL && *keys != NULL; keys++)
		json_object_object_del(object, *keys);
}

#define FORGET(object, ...) forget(object, (const char *const[]){__VA_ARGS__, NULL})

static StringInfo
begin_object(void)
{
	StringInfo out = makeStringInfo();

	etl_json_open(out, NULL, '{');
	return out;
}

static EtlJsonValue *
end_object(StringInfo out)
{
	appendStringInfoChar(out, '}');
	return etl_json_parse_text(out->data, "contract", ETL_BAD_DOCUMENT).value;
}

/* A member that the object has keeps its place; a list of rules or properties grows. */
static void
merge(EtlJsonValue *object, StringInfo members)
{
	for (struct lh_entry *at = json_object_get_object(end_object(members))->head; at; at = at->next)
	{
		EtlJsonValue *list = member(object, lh_entry_k(at), json_type_array);

		if (list == NULL)
			json_object_object_add(object, lh_entry_k(at), json_object_get(lh_entry_v(at)));
		for (int i = 0; list != NULL && i < length_of(lh_entry_v(at)); i++)
			json_object_array_add(list,
								  json_object_get(json_object_array_get_idx(lh_entry_v(at), i)));
	}
}

static void
set_text(EtlJsonValue *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(etl_to_utf8(text)));
}

/* Gives a list of values that the object has new ones, or none.  Returns whether it had one. */
static bool
replace_list(EtlJsonValue *object, const char *key, const List *values)
{
	StringInfo members;

	if (member(object, key, json_type_array) == NULL)
		return false;
	members = begin_object();
	etl_json_put_strings(members, key, values);
	if (values == NIL)
		json_object_object_del(object, key);
	else
		json_object_object_add(object, key,
							   json_object_get(member(end_object(members), key, json_type_array)));
	return true;
}

/* In every place where the reader looks for them.  NIL removes the rules that held them. */
static void
replace_values(EtlJsonValue *json, const List *values)
{
	EtlJsonValue *rules = member(json, "quality", json_type_array);
	EtlJsonValue *custom = member(json, "customProperties", json_type_array);

	replace_list(json, "enum", values);
	replace_list(member(json, "logicalTypeOptions", json_type_object), "enum", values);
	for (int i = length_of(rules) - 1; i >= 0; i--)
	{
		EtlJsonValue *rule = json_object_array_get_idx(rules, i);

		if ((replace_list(member(rule, "arguments", json_type_object), "validValues", values) ||
			 replace_list(rule, "validValues", values)) &&
			values == NIL)
			json_object_array_del_idx(rules, i, 1);
	}
	for (int i = length_of(custom) - 1; i >= 0; i--)
	{
		EtlJsonValue *entry = json_object_array_get_idx(custom, i);

		if (says(entry, "property", "enum") && replace_list(entry, "value", values) &&
			values == NIL)
			json_object_array_del_idx(custom, i, 1);
	}
}

static void
replace_type(const Editor *editor, EtlJsonValue *json, const EtlField *actual)
{
	EtlJsonValue *custom = member(json, "customProperties", json_type_array);
	EtlJsonValue *options = member(json, "logicalTypeOptions", json_type_object);
	StringInfo members = begin_object();
	EtlJsonValue *fresh;
	EtlJsonValue *logical;

	etl_odcs_put_type(members, editor->comparison, actual);
	fresh = etl_json_parse_text(psprintf("%s}", members->data), "contract", ETL_BAD_DOCUMENT).value;
	logical = member(fresh, "logicalType", json_type_string);

	/* The author's bounds, patterns and lists of values outlast a change of size. */
	if (logical != NULL && says(json, "logicalType", json_object_get_string(logical)))
	{
		FORGET(options, "maxLength", "timezone", "required");
		if (etl_type_is_number(&actual->type))
			FORGET(options, "format");
	}
	else
	{
		replace_values(json, NIL);
		FORGET(json, "logicalTypeOptions");
	}
	if (options != NULL && member(json, "logicalTypeOptions", json_type_object) != NULL &&
		json_object_object_length(options) == 0)
		FORGET(json, "logicalTypeOptions");
	if (member(fresh, "quality", json_type_array) != NULL)
		replace_values(json, NIL);
	if (logical == NULL)
		FORGET(json, "logicalType");
	if (member(fresh, "physicalType", json_type_string) == NULL)
		FORGET(json, "physicalType");
	for (int i = length_of(custom) - 1; i >= 0; i--)
	{
		if (says(json_object_array_get_idx(custom, i), "property", ETL_ODCS_EXACT_TYPE))
			json_object_array_del_idx(custom, i, 1);
	}
	if (custom != NULL && length_of(custom) == 0)
		FORGET(json, "customProperties");
	FORGET(json, "items", "properties");
	merge(json, members);
}

static void
set_key(const Editor *editor, EtlJsonValue *json, const EtlField *actual)
{
	StringInfo members;

	if (!editor->has_new_key)
		return;
	members = begin_object();
	FORGET(json, "primaryKey", "isPrimaryKey", "primaryKeyPosition");
	etl_odcs_put_key(members, editor->comparison, actual);
	merge(json, members);
}

/* An object's options may list its required members by name. */
static void
revise_required_list(const Editor *editor, EtlJsonValue *json, const EtlField *parent)
{
	EtlJsonValue *options = member(json, "logicalTypeOptions", json_type_object);
	List *names = NIL;
	ListCell *cell;

	if (options != NULL)
	{
		foreach(cell, parent->children)
		{
			const EtlField *promised = lfirst(cell);
			const EtlField *actual = etl_successor(editor->comparison->match, promised);

			if (actual != NULL && promised->nullability == ETL_NOT_NULL &&
				!(editor->broken[promised->index] & BROKEN(ETL_OF_NULLS)))
				names = etl_append_text(names, actual->name);
		}
	}
	replace_list(options, "required", names);
}

/* The reader made one child for each entry of "properties", in order. */
static void
revise_members(const Editor *editor, EtlJsonValue *json, const EtlField *parent)
{
	const EtlMatch *match = editor->comparison->match;
	EtlJsonValue *properties = member(json, "properties", json_type_array);
	ListCell *cell;

	if (properties == NULL)
		json_object_object_add(json, "properties", properties = json_object_new_array());
	for (int i = list_length(parent->children) - 1; i >= 0; i--)
	{
		const EtlField *promised = list_nth(parent->children, i);

		if (etl_successor(match, promised) != NULL)
			revise_property(editor, json_object_array_get_idx(properties, i), promised);
		else if (editor->broken[promised->index] != 0)
			json_object_array_del_idx(properties, i, 1);
	}
	revise_required_list(editor, json, parent);
	foreach(cell, etl_successor(match, parent)->children)
	{
		StringInfo members;
		EtlJsonValue *added;

		if (etl_predecessor(match, lfirst(cell)) != NULL)
			continue;
		members = begin_object();
		etl_odcs_put_property(members, editor->comparison, lfirst(cell));
		added = end_object(members);
		set_key(editor, added, lfirst(cell));
		json_object_array_add(properties, json_object_get(added));
	}
}

/* False if only the name of its type tells what is inside. */
static bool
revise_inside(const Editor *editor, EtlJsonValue *json, const EtlField *promised)
{
	EtlJsonValue *items = member(json, "items", json_type_object);
	const EtlField *element;

	if (promised->children == NIL)
		return false;
	element = linitial(promised->children);
	if (items != NULL)
	{
		revise_property(editor, items, element);
		if (member(json, "physicalType", json_type_string) != NULL &&
			(editor->broken[element->index] & BROKEN(ETL_OF_TYPE)))
			set_text(json, "physicalType", "array");
		return true;
	}
	if (length_of(member(json, "properties", json_type_array)) == 0 ||
		(promised->type.kind == ETL_TYPE_LIST && editor->broken[element->index] != 0))
		return false;
	revise_members(editor, json, promised->type.kind == ETL_TYPE_LIST ? element : promised);
	return true;
}

static void
revise_property(const Editor *editor, EtlJsonValue *json, const EtlField *promised)
{
	const EtlComparison *comparison = editor->comparison;
	const EtlField *actual = etl_successor(comparison->match, promised);
	uint32 broken = editor->broken[promised->index];

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (broken & BROKEN(ETL_OF_PRESENCE))
	{
		bool has_both = member(json, "physicalName", json_type_string) != NULL;

		if (has_both)
			set_text(json, "physicalName", actual->name);
		if (!has_both || etl_field_detail(promised, ETL_ODCS_NAME) == NULL)
			set_text(json, "name", actual->name);
	}
	if (broken & BROKEN(ETL_OF_LABELS))
		replace_values(json, etl_closed_values(comparison, actual));
	if ((broken & BROKEN(ETL_OF_TYPE)) ||
		(editor->changed_below[promised->index] && !revise_inside(editor, json, promised)))
		replace_type(editor, json, actual);
	if (broken & BROKEN(ETL_OF_NULLS))
	{
		FORGET(json, "isNullable");
		json_object_object_add(json, "required", json_object_new_boolean(false));
	}
	if ((broken & BROKEN(ETL_OF_CONSTRAINT)) && !etl_is_unique(comparison, actual))
		FORGET(json, "unique", "isUnique");
	set_key(editor, json, actual);
}

/* Returns whether a contract has to be edited for this deviation: a violation, or a new field. */
bool
etl_calls_for_revision(const EtlDeviation *deviation)
{
	return deviation->verdict == ETL_VIOLATED || deviation->change->kind == ETL_FIELD_ADDED;
}

static void
note_deviation(Editor *editor, const EtlDeviation *deviation)
{
	const EtlConstraint *constraint = deviation->constraint;
	const EtlField *field =
		constraint != NULL ? linitial(constraint->body.fields) : deviation->promised;

	if (constraint != NULL && constraint->kind == ETL_PRIMARY_KEY)
		editor->has_new_key = true;
	if (deviation->change->kind != ETL_FIELD_ADDED)
	{
		editor->broken[field->index] |= BROKEN(deviation->aspect);
		field = field->parent;
	}
	for (; field->parent != NULL; field = field->parent)
		editor->changed_below[field->index] = true;
}

static Editor
plan_edits(const EtlComparison *comparison)
{
	const EtlShape *promised = comparison->match->before;
	const EtlConstraint *key = etl_shape_constraint(promised, ETL_PRIMARY_KEY);
	Editor editor = {comparison, palloc0(sizeof(uint32) * list_length(promised->fields)),
					 palloc0(list_length(promised->fields))};
	ListCell *cell;

	foreach(cell, comparison->deviations)
	{
		if (etl_calls_for_revision(lfirst(cell)))
			note_deviation(&editor, lfirst(cell));
	}

	/* What is left of a key that lost a field is no key. */
	if (key != NULL)
	{
		foreach(cell, key->body.fields)
			editor.has_new_key |= etl_successor(comparison->match, lfirst(cell)) == NULL;
	}
	return editor;
}

/*
 * The contract's place among the document's schemas.  An earlier release may have read fewer
 * details from the document, so the fingerprint decides where no digest matches.
 */
static int
position_of(const EtlContract *contract, EtlBytes document)
{
	EtlReading reading = {"odcs", document, .every_table = true, .was_accepted = true};
	int position = -1;
	ListCell *cell;

	etl_reading_require_text(&reading);
	etl_read_odcs(&reading);
	foreach(cell, reading.schemas)
	{
		EtlParsedSchema *schema = lfirst(cell);
		const EtlObservation *read;

		if (!etl_same_text(schema->name, contract->object))
			continue;
		read = etl_observe(NULL, schema->shape, &schema->provenance);
		if (etl_hash_equal(&read->digest, &contract->promise->digest))
			return foreach_current_index(cell);
		if (position < 0 && etl_hash_equal(&read->fingerprint, &contract->promise->fingerprint))
			position = foreach_current_index(cell);
	}
	if (position < 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the contract of %s no longer reads as when it was registered",
					   contract->subject),
				errhint("Register it again."));
	return position;
}

static bool
may_read_all(const List *subjects, TimestampTz registered_at)
{
	EtlHistoryReader *reader = etl_history_reader();
	ListCell *cell;

	foreach(cell, subjects)
	{
		if (!etl_holder_may_read_at(reader, lfirst(cell), registered_at, false))
			return false;
	}
	return subjects != NIL || etl_has_right_over(GetUserId(), ETL_RIGHT_READ, "*");
}

/* An alias shares its anchor's value, and editing one place must not change the other. */
static EtlJson
parse_unshared(EtlBytes document)
{
	EtlJson shared = etl_yaml_parse(document, "odcs document", ETL_BAD_DOCUMENT);
	const char *utf8 = json_object_to_json_string_ext(shared.value, JSON_C_TO_STRING_PLAIN);

	etl_check_allocated(utf8 != NULL);
	return etl_json_parse((EtlBytes){utf8, strlen(utf8)}, "odcs document", ETL_BAD_DOCUMENT);
}

/* The next text has no anchors, so it could not be registered with the keys that held them. */
static void
remove_anchor_keys(const EtlJson *contract, EtlBytes document, List **notes)
{
	ListCell *cell;

	foreach(cell, etl_odcs_anchor_keys(contract, document))
	{
		json_object_object_del(contract->value, etl_to_utf8(lfirst(cell)));
		if (!etl_output_is_masked)
			*notes = lappend(*notes, psprintf("The key \"%s\" is left out: the standard lacks it, "
											  "and anchors are written out.",
											  (char *) lfirst(cell)));
	}
}

/*
 * Returns the text of an ODCS contract, edited to describe the comparison's actual schema.  Unless
 * the current role may read all of its subjects, the other schemas are left out, and a sentence is
 * added to *notes.
 */
const char *
etl_odcs_revise(const EtlContract *contract, const EtlComparison *comparison, const char *version,
				List **notes)
{
	List *subjects;
	EtlBytes document = etl_contract_document(contract, &subjects);
	int position = position_of(contract, document);
	EtlJson root = parse_unshared(document);
	EtlJsonValue *tree = root.value;
	EtlJsonValue *objects = member(tree, "schema", json_type_array);
	Editor editor = plan_edits(comparison);
	bool hides_others = length_of(objects) > 1 &&
						(etl_output_is_masked || !may_read_all(subjects, contract->registered_at));

	/* A comment can speak of any schema, wherever it stands. */
	EtlYamlComments *comments =
		hides_others || etl_output_is_masked ? NULL : etl_yaml_comments(document, tree);

	revise_members(&editor, json_object_array_get_idx(objects, position),
				   &comparison->match->before->root);
	set_text(tree, "version", version);
	remove_anchor_keys(&root, document, notes);
	if (hides_others)
	{
		for (int i = length_of(objects) - 1; i >= 0; i--)
		{
			if (i != position)
				json_object_array_del_idx(objects, i, 1);
		}
		*notes = lappend(*notes, "The contract's other schemas are left out: you may not read "
								 "all of them.");
	}
	return comments != NULL ? etl_yaml_write_commented(tree, comments) : etl_yaml_write(tree);
}
