/* The stored form of edits to partitions, which is each name and content in turn, and their effect.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/map.h"
#include "model/partition_edits.h"

/* Appends an edit to a list, and returns that.  Nothing is copied. */
List *
etl_add_partition_edit(List *edits, const char *name, EtlBytes content)
{
	EtlPartitionEdit *edit = palloc(sizeof(EtlPartitionEdit));

	*edit = (EtlPartitionEdit){name, content};
	return lappend(edits, edit);
}

/* Appends the stored form of an edit that gives a name this partition, or none for NULL. */
void
etl_put_partition_edit(StringInfo out, const char *name, const EtlPartition *partition)
{
	etl_put_string(out, name);
	etl_put_section(out, partition != NULL ? etl_partition_bytes(partition) : (EtlBytes){"", 0});
}

/* Returns the edits that etl_put_partition_edit() wrote, which point into the bytes. */
List *
etl_partition_edits_decode(EtlBytes bytes)
{
	List *edits = NIL;

	while (bytes.length > 0)
	{
		const char *name = etl_get_string(&bytes);

		edits = etl_add_partition_edit(edits, name, etl_get_section(&bytes));
	}
	return edits;
}

/* Returns the partition that an edit gives its name, or NULL if it gives none. */
EtlPartition *
etl_partition_of_edit(const EtlPartitionEdit *edit)
{
	return edit->content.length > 0 ? etl_partition_from_bytes(edit->name, edit->content) : NULL;
}

/* Returns the partitions that are left when the edits are made in turn, in no particular order. */
List *
etl_partitions_after_edits(const List *edits)
{
	EtlMap *seen = etl_map_create(list_length(edits));
	List *partitions = NIL;

	for (int i = list_length(edits) - 1; i >= 0 && !etl_edit_starts_anew(list_nth(edits, i)); i--)
	{
		const EtlPartitionEdit *edit = list_nth(edits, i);

		CHECK_FOR_INTERRUPTS();
		if (etl_map_add(seen, edit->name) && edit->content.length > 0)
			partitions = lappend(partitions, etl_partition_of_edit(edit));
	}
	return partitions;
}
