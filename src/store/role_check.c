/*
 * Checking the present OIDs of the roles in signed rows.
 *
 * A role's present OID cannot be signed, because a restore changes it.  Its origin is: the
 * installation that wrote it, and its OID there.  Whatever is renamed, dropped or restored,
 * the two OIDs are equal in that installation.  In any other, values of one origin lead to
 * one role, and those of two origins in one installation lead to two.
 */
#include "postgres.h"

#include "model/map.h"
#include "store/role_check.h"
#include "store/schemes.h"
#include "utils/rel.h"

struct EtlRoleCheck
{
	MemoryContext memory;
	uint32 stamp;
	Oid role_type;
	EtlIdMap *by_origin; /* each gives the first EtlRoleIds that was seen */
	EtlIdMap *by_role;
	EtlMap *reported;
};

/* Starts a check, whose state lives in the current memory context. */
EtlRoleCheck *
etl_role_check_begin(void)
{
	EtlRoleCheck *check = palloc(sizeof(EtlRoleCheck));

	*check = (EtlRoleCheck){CurrentMemoryContext, etl_store_stamp(),   etl_store_type("role"),
							etl_id_map_create(),  etl_id_map_create(), etl_map_create(4)};
	return check;
}

/* Returns true for equal OIDs, and for two of dropped roles: a restore makes those invalid. */
static bool
same_role(Oid a, Oid b)
{
	return a == b || (!etl_role_exists(a) && !etl_role_exists(b));
}

/* Returns the first ids that were seen for an installation and key, which may be these. */
static const EtlRoleIds *
first_seen(EtlRoleCheck *check, EtlIdMap *map, Oid key, EtlRoleIds ids)
{
	void **slot = etl_id_map_slot(map, etl_id_pair(ids.stamp, key));

	if (*slot == NULL)
		*slot = memcpy(MemoryContextAlloc(check->memory, sizeof(ids)), &ids, sizeof(ids));
	return *slot;
}

/*
 * Returns true unless an earlier row gives this origin another role, or this role another
 * origin.
 */
static bool
agrees_with_others(EtlRoleCheck *check, EtlRoleIds ids)
{
	return same_role(first_seen(check, check->by_origin, ids.first_oid, ids)->oid, ids.oid) &&
		   (!OidIsValid(ids.oid) ||
			first_seen(check, check->by_role, ids.oid, ids)->first_oid == ids.first_oid);
}

/*
 * Returns true the first time that it is given these ids.  Either side of a disagreement may
 * be the wrong one, so reporting every row of one side would mislead.
 */
static bool
is_first_report(EtlRoleCheck *check, EtlRoleIds ids)
{
	const char *key = psprintf("%u %u %u", ids.stamp, ids.first_oid, ids.oid);

	return etl_map_get(check->reported, key) == NULL &&
		   etl_map_add(check->reported, MemoryContextStrdup(check->memory, key));
}

/*
 * Returns a sentence on what is wrong with the roles of a row whose signature is good, or
 * NULL if nothing is.
 */
const char *
etl_role_check_row(EtlRoleCheck *check, const EtlRecord *record)
{
	TupleDesc columns = RelationGetDescr(record->table);
	const EtlSignedLayout *layout = etl_signed_layout(record->table);

	for (int n = 0; n < layout->ncolumns; n++)
	{
		int i = layout->columns[n].position;
		Form_pg_attribute column = TupleDescAttr(columns, i);
		EtlRoleIds ids;

		if (column->atttypid != check->role_type || record->nulls[i])
			continue;
		ids = etl_role_ids(record->values[i]);
		if (ids.stamp == check->stamp
				? !same_role(ids.oid, ids.first_oid)
				: !agrees_with_others(check, ids) && is_first_report(check, ids))
			return psprintf(ids.stamp == check->stamp
								? "Its %s, %s, no longer leads to the role that it did."
								: "Restored rows disagree on which role its %s, %s, is.",
							NameStr(column->attname), etl_role_from_datum(record->values[i]).name);
	}
	return NULL;
}
