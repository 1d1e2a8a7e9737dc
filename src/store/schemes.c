/* The columns that each signature scheme covers, and where a table has them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "model/map.h"
#include "store/schemes.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* Columns that are signed from some scheme on. */
typedef struct SchemePart
{
	int32 scheme;
	const char *table;	 /* NULL for every signed table */
	const char *columns; /* separated by blanks */
} SchemePart;

/*
 * Columns are signed in this order, whatever their order in the table.  Stored
 * signatures depend on every word here, so a release only appends.
 */
static const SchemePart parts[] = {
	{1, NULL, "id recorded_at lane key_id actor actor_role"},
	{1, "adapter_log", "subject adapter since presents shape"},
	{1, "approval_log",
	 "request expires_at database profile policy_revision risks consumers grantee subjects "
	 "note"},
	{1, "approval_use_log", "approval revoked"},
	{1, "audit_log", "event subject version request detail"},
	{1, "checkpoint_log", "subject first_version last_version remnants"},
	{1, "classification_log", "subjects fields classified"},
	{1, "contract_document_log", "subjects document"},
	{1, "contract_log",
	 "subject revision document retired format object version document_hash fingerprint "
	 "promise"},
	{1, "grant_log", "grantee right subjects granted"},
	{1, "impact_log", "subject version guards results results_hash"},
	{1, "import_log", "origin position rows"},
	{1, "notification_log",
	 "event subject version environment profile policy_revision action impact request message "
	 "once"},
	{1, "policy_log", "profile revision policy"},
	{1, "refusal_log",
	 "request subject application environment action profile policy_revision rule impact prior "
	 "fingerprint changes blockers consumers"},
	{1, "refusal_name_log", "refusal guards consumers"},
	{1, "review_log", "subject version confirmed_by reopens state action note link"},
	{1, "run_block_log", "run subject version"},
	{1, "setting_log", "watching include exclude profile environment triggers trigger_xmin"},
	{1, "sink_log",
	 "sink subject options removed relation owner version shape_version storage kept pending "
	 "shadow resync sponsor sponsor_role built belongings parts naming decided_from decided_to "
	 "decided_version decider decider_role feed stream phase schema position verdicts note "
	 "expected_rows"},
	{1, "sink_proposal_log",
	 "proposal sink subject from_version to_version status needs_resync refused reason error "
	 "ddl changes old_schema new_schema"},
	{1, "version_log",
	 "subject version lsn since predecessor open_from gated_from policy_revision starts_tenure "
	 "owner application mode environment context link prior fingerprint digest provenance "
	 "identity changes impact state action profile rule reason request approval grace_until "
	 "deferred_action"},

	{2, NULL, ETL_SCHEME_COLUMN},
	{2, "checkpoint_log", "absent_since pruned_table pruned_lane pruned_id"},
	{2, "partition_log", "subject version name content"},
	{2, "proposal_decision_log", "proposal accepted note"},
	{2, "proposal_log", "subject kind proposal contract_revision"},
	{2, "release_log", "request step subject before after changes consumers"},
	{2, "release_use_log", "approval subject step"},
	{2, "sink_proposal_log", "decider statements ran"},
	{2, "run_log", "run subject version changed declared previous observed context provenance"},
};

static EtlCache layout_cache;

static void *
create_layout_map(void)
{
	return etl_id_map_create();
}

/* Appends the columns of a part to the layout, except those that the table lacks. */
static void
add_part(EtlSignedLayout *layout, TupleDesc descriptor, const SchemePart *part)
{
	for (const char *name = part->columns; *name != '\0'; name += strspn(name, " "))
	{
		size_t length = strcspn(name, " ");

		for (int i = 0; i < descriptor->natts; i++)
		{
			Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
			const char *candidate = NameStr(attribute->attname);

			if (strncmp(candidate, name, length) != 0 || candidate[length] != '\0')
				continue;
			Assert(layout->ncolumns < descriptor->natts);
			layout->columns[layout->ncolumns++] = (EtlSignedColumn){i, part->scheme};
			if (attribute->atttypid == INT4OID && strcmp(candidate, ETL_SCHEME_COLUMN) == 0)
				layout->scheme_position = i;
		}
		name += length;
	}
}

/*
 * Returns the columns of a signed table that any scheme covers.  The caller holds a lock on
 * the table.  The result is cached, and lasts until the transaction ends at least.
 */
const EtlSignedLayout *
etl_signed_layout(Relation table)
{
	EtlIdMap *layouts = etl_cached(&layout_cache, create_layout_map);
	TupleDesc descriptor = RelationGetDescr(table);
	EtlSignedLayout *layout = etl_id_map_get(layouts, RelationGetRelid(table));

	if (layout != NULL && layout->natts == descriptor->natts)
		return layout;
	layout =
		MemoryContextAlloc(layout_cache.memory, offsetof(EtlSignedLayout, columns) +
													sizeof(EtlSignedColumn) * descriptor->natts);
	layout->natts = descriptor->natts;
	layout->scheme_position = -1;
	layout->ncolumns = 0;
	for (size_t i = 0; i < lengthof(parts); i++)
	{
		Assert(parts[i].scheme <= ETL_CURRENT_SCHEME);
		if (parts[i].table == NULL || strcmp(parts[i].table, RelationGetRelationName(table)) == 0)
			add_part(layout, descriptor, &parts[i]);
	}
	*etl_id_map_slot(layouts, RelationGetRelid(table)) = layout;
	return layout;
}

/* Returns the scheme that a row claims.  Rows of the first scheme state none. */
int32
etl_scheme_of(const EtlRecord *record, const EtlSignedLayout *layout)
{
	if (layout->scheme_position < 0 || record->nulls[layout->scheme_position])
		return ETL_FIRST_SCHEME;
	return DatumGetInt32(record->values[layout->scheme_position]);
}

/*
 * Returns true if the row's scheme exists, and each column that only a later scheme signs is
 * null.  The row's signature says nothing of such a column, but readers trust it, so a value
 * there counts as forged.
 */
bool
etl_row_fits_scheme(const EtlRecord *record, const EtlSignedLayout *layout)
{
	int32 scheme = etl_scheme_of(record, layout);

	if (scheme < ETL_FIRST_SCHEME || scheme > ETL_CURRENT_SCHEME)
		return false;
	for (int i = layout->ncolumns - 1; i >= 0 && layout->columns[i].scheme > scheme; i--)
	{
		if (!record->nulls[layout->columns[i].position])
			return false;
	}
	return true;
}

/* Returns the names of all signed tables, in alphabetical order. */
List *
etl_evidence_tables(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, etl_store_tables())
	{
		char *name = get_rel_name(lfirst_oid(cell));

		if (name != NULL && pg_str_endswith(name, ETL_EVIDENCE_SUFFIX))
			names = lappend(names, name);
	}
	return names;
}
