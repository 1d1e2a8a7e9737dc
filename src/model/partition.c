/*
 * The names and the stored form of partitions.
 *
 * partition: parent, bound, the content of its shape, the identity of its shape
 * section:   a count; then for each partition, in the order of their names, its name and itself
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/codec.h"
#include "model/map.h"
#include "model/partition.h"
#include "model/property_forms.h"
#include "model/relation_properties.h"

/* Validates and encodes a partition's shape, and returns the partition.  No string is copied. */
EtlPartition *
etl_partition_create(const char *name, const char *parent, const char *bound, EtlShape *shape)
{
	EtlPartition *partition = palloc(sizeof(EtlPartition));
	StringInfoData content;
	StringInfoData identity;

	etl_shape_validate(shape);
	initStringInfo(&content);
	initStringInfo(&identity);
	etl_shape_encode(shape, &content, &identity);
	*partition =
		(EtlPartition){name, parent, bound, etl_bytes_of(&content), etl_bytes_of(&identity)};
	return partition;
}

/* Decodes a partition's shape.  Each call returns a new one, which the caller may change. */
EtlShape *
etl_partition_shape(const EtlPartition *partition)
{
	return etl_shape_decode(partition->content, partition->identity);
}

/* Returns whether two partitions are the same but for their ids. */
bool
etl_partitions_equal(const EtlPartition *a, const EtlPartition *b)
{
	return strcmp(a->name, b->name) == 0 && etl_same_text(a->parent, b->parent) &&
		   etl_same_text(a->bound, b->bound) && a->content.length == b->content.length &&
		   memcmp(a->content.data, b->content.data, a->content.length) == 0;
}

/* Returns the length of a name's schema with the dot after it, or 0 if it names no schema. */
static size_t
schema_length(const char *name)
{
	bool is_quoted = false;

	for (const char *c = name; *c != '\0'; c++)
	{
		if (*c == '.' && !is_quoted)
			return c - name + 1;
		is_quoted ^= *c == '"';
	}
	return 0;
}

/* Returns the name that a relation has as a partition.  Both arguments are canonical subjects. */
const char *
etl_partition_name(const char *root, const char *subject)
{
	size_t length = schema_length(root);

	return strncmp(root, subject, length) == 0 ? subject + length : subject;
}

/* Returns a partition's name with its schema, as a canonical subject.  NULL gives the root. */
const char *
etl_partition_subject(const char *root, const char *name)
{
	if (name == NULL)
		return root;
	return schema_length(name) > 0 ? name
								   : psprintf("%.*s%s", (int) schema_length(root), root, name);
}

/* Returns a partition's name and place as one side of a change. */
const EtlValue *
etl_value_of_partition(const EtlPartition *partition)
{
	EtlProperty *place = etl_property_create(&etl_partition_property, NULL, partition->name);

	etl_property_set(place, "parent", partition->parent);
	etl_property_set(place, "bound", partition->bound);
	return etl_value_of_property(place, ETL_ALL_ATTRIBUTES);
}

static void
put_partition(StringInfo out, const EtlPartition *partition)
{
	etl_put_optional_string(out, partition->parent);
	etl_put_string(out, partition->bound);
	etl_put_section(out, partition->content);
	etl_put_section(out, partition->identity);
}

static EtlPartition *
get_partition(const char *name, EtlBytes *in)
{
	EtlPartition *partition = palloc(sizeof(EtlPartition));

	partition->name = name;
	partition->parent = etl_get_optional_string(in);
	partition->bound = etl_get_string(in);
	partition->content = etl_get_section(in);
	partition->identity = etl_get_section(in);
	return partition;
}

/* Returns the stored form of all of a partition but its name. */
EtlBytes
etl_partition_bytes(const EtlPartition *partition)
{
	StringInfoData out;
	EtlBytes bytes;

	initStringInfo(&out);
	put_partition(&out, partition);
	bytes = etl_bytes_copy(etl_bytes_of(&out));
	pfree(out.data);
	return bytes;
}

/* Reads what etl_partition_bytes() wrote.  The result points into the bytes. */
EtlPartition *
etl_partition_from_bytes(const char *name, EtlBytes bytes)
{
	EtlPartition *partition = get_partition(name, &bytes);

	etl_get_end(&bytes);
	return partition;
}

/* Returns whether the catalog inspector found a partition key, and records partitions. */
bool
etl_shape_is_partitioned(const EtlShape *shape)
{
	return shape->revision > 0 && etl_shape_constraint(shape, ETL_PARTITION_KEY) != NULL;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlPartition *) lfirst(a))->name, ((EtlPartition *) lfirst(b))->name);
}

/* Has an observation state that these are all its partitions.  It sorts the list by name. */
void
etl_observation_set_partitions(EtlObservation *observation, List *partitions)
{
	StringInfoData out;
	ListCell *cell;

	list_sort(partitions, compare_names);
	initStringInfo(&out);
	etl_put_uint(&out, list_length(partitions));
	foreach(cell, partitions)
	{
		etl_put_string(&out, ((EtlPartition *) lfirst(cell))->name);
		put_partition(&out, lfirst(cell));
	}
	observation->partitions = etl_bytes_of(&out);
}

/*
 * Returns an observation's EtlPartitions in the order of their names, so a parent may come after
 * its partitions.  Returns NIL if it has none, or does not state them.
 */
List *
etl_observation_partitions(const EtlObservation *observation)
{
	List *partitions = NIL;
	EtlBytes in;

	if (!etl_observation_states_partitions(observation))
		return NIL;
	in = observation->partitions;
	for (int left = etl_get_count(&in); left > 0; left--)
	{
		const char *name = etl_get_string(&in);

		CHECK_FOR_INTERRUPTS();
		partitions = lappend(partitions, get_partition(name, &in));
	}
	etl_get_end(&in);
	return partitions;
}

static void
reject(const EtlPartition *partition, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid partition %s", partition->name), errdetail("%s", problem));
}

/* Returns whether a text is a relation's name, with or without a schema, in its one spelling. */
static bool
is_canonical(const char *name)
{
	const char *subject = etl_partition_subject("s.t", name);
	List *parts = etl_subject_parts(subject);

	return strcmp(etl_subject_name(linitial(parts), llast(parts)), subject) == 0;
}

/* Raises an error unless the partitions have proper names, and form a tree below their root. */
void
etl_partitions_validate(const List *partitions)
{
	EtlMap *by_name = etl_map_create(list_length(partitions));
	ListCell *cell;

	foreach(cell, partitions)
	{
		EtlPartition *partition = lfirst(cell);

		if (!is_canonical(partition->name))
			reject(partition, "Its name is not spelled as a subject is.");
		if (etl_map_get(by_name, partition->name) != NULL)
			reject(partition, "Another partition has the same name.");
		*etl_map_slot(by_name, partition->name) = partition;
	}
	foreach(cell, partitions)
	{
		const EtlPartition *above = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		for (int depth = 0; above->parent != NULL; depth++)
		{
			if ((above = etl_map_get(by_name, above->parent)) == NULL || depth == ETL_MAX_DEPTH)
				reject(lfirst(cell), "Its parents do not lead to the root.");
		}
	}
}
