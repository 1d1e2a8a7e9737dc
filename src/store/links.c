/*
 * A role's link cannot be signed, because a restore changes it.  Its origin is, and
 * whatever is renamed, dropped or restored:
 *
 * - in the installation that wrote it, the link is the OID of its origin;
 * - in any other, links of one origin lead to one role, and those of two origins
 *   in one installation lead to two.
 */
#include "postgres.h"

#include "model/map.h"
#include "store/links.h"
#include "store/schemes.h"
#include "utils/rel.h"

struct EtlLinks
{
	MemoryContext memory;
	uint32 stamp;
	Oid role_type;
	EtlIdMap *by_origin; /* each gives the first EtlRoleLink that was seen */
	EtlIdMap *by_role;
	EtlMap *reported;
};

EtlLinks *
etl_links_begin(void)
{
	EtlLinks *links = palloc(sizeof(EtlLinks));

	*links = (EtlLinks){CurrentMemoryContext, etl_store_stamp(),   etl_store_type("role"),
						etl_id_map_create(),  etl_id_map_create(), etl_map_create(4)};
	return links;
}

/* The link to a dropped role is its old OID at first, and invalid after a restore. */
static bool
same_role(Oid a, Oid b)
{
	return a == b || (!etl_role_exists(a) && !etl_role_exists(b));
}

static const EtlRoleLink *
first_seen(EtlLinks *links, EtlIdMap *map, Oid key, EtlRoleLink link)
{
	void **slot = etl_id_map_slot(map, etl_id_pair(link.stamp, key));

	if (*slot == NULL)
		*slot = memcpy(MemoryContextAlloc(links->memory, sizeof(link)), &link, sizeof(link));
	return *slot;
}

static bool
agrees_with_others(EtlLinks *links, EtlRoleLink link)
{
	return same_role(first_seen(links, links->by_origin, link.first_oid, link)->oid, link.oid) &&
		   (!OidIsValid(link.oid) ||
			first_seen(links, links->by_role, link.oid, link)->first_oid == link.first_oid);
}

/* Either side of a disagreement may be the wrong one, so all the rows of one side are too many. */
static bool
is_news(EtlLinks *links, EtlRoleLink link)
{
	const char *key = psprintf("%u %u %u", link.stamp, link.first_oid, link.oid);

	return etl_map_get(links->reported, key) == NULL &&
		   etl_map_add(links->reported, MemoryContextStrdup(links->memory, key));
}

const char *
etl_links_check(EtlLinks *links, const EtlRecord *record)
{
	TupleDesc columns = RelationGetDescr(record->table);
	const EtlSignedLayout *layout = etl_signed_layout(record->table);

	for (int n = 0; n < layout->ncolumns; n++)
	{
		int i = layout->columns[n].position;
		Form_pg_attribute column = TupleDescAttr(columns, i);
		EtlRoleLink link;

		if (column->atttypid != links->role_type || record->nulls[i])
			continue;
		link = etl_role_link(record->values[i]);
		if (link.stamp == links->stamp ? !same_role(link.oid, link.first_oid)
									   : !agrees_with_others(links, link) && is_news(links, link))
			return psprintf(link.stamp == links->stamp
								? "Its %s, %s, no longer leads to the role that it did."
								: "Restored rows disagree on which role its %s, %s, is.",
							NameStr(column->attname), etl_role_from_datum(record->values[i]).name);
	}
	return NULL;
}
