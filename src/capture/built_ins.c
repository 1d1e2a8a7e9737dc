/*
 * A role's default privileges for the whole database, and the privileges on the server's own
 * objects, are subjects only while they differ from the built-in ones.  So such a subject comes and
 * goes by a grant or a revocation, and is judged as that.
 */
#include "postgres.h"

#include "capture/built_ins.h"
#include "diff/diff.h"
#include "inspect/object.h"
#include "inspect/object_lookup.h"
#include "model/object_names.h"
#include "utils/acl.h"

static EtlShape *
shape_of(const EtlVersion *version)
{
	return etl_observation_shape(etl_version_observation(version));
}

/* Returns the shape that is recorded under a former name of the role, or NULL. */
static EtlShape *
shape_before_rename(EtlPlan *plan, const EtlShape *shape)
{
	ListCell *cell;

	foreach(cell, etl_recorded_subjects())
	{
		const EtlVersion *head =
			etl_is_only_privileges(lfirst(cell)) ? etl_plan_head(plan, lfirst(cell)) : NULL;

		if (etl_version_is_present(head) && shape_of(head)->source_scope == shape->source_scope)
			return shape_of(head);
	}
	return NULL;
}

static EtlShape *
without_properties(const EtlShape *shape)
{
	EtlShape *blank = etl_shape_create();

	blank->revision = shape->revision;
	blank->kind = shape->kind;
	blank->source_scope = shape->source_scope;
	return blank;
}

/* Returns what was granted and revoked to make the first shape of such a subject. */
List *
etl_changes_from_built_in(EtlPlan *plan, const EtlObject *object, EtlShape *shape)
{
	EtlShape *before;

	Assert(etl_is_only_privileges(object->subject));
	if (object->class == InitPrivsRelationId)
		return etl_diff_shapes(without_properties(shape), shape);
	before = shape_before_rename(plan, shape);
	return etl_diff_shapes(before != NULL ? before : etl_built_in_default_privileges(object->oid),
						   shape);
}

/*
 * Returns the changes of privileges that are no longer a subject: a removal that breaks nothing,
 * and what was granted and revoked.  "head" is their last version.
 */
List *
etl_changes_to_built_in(const EtlVersion *head)
{
	EtlChange *removal = etl_subject_change(ETL_SUBJECT_REMOVED, NULL, NULL);
	Oid role = get_role_oid(etl_name_parse(head->subject, NULL).name, true);

	removal->risks = 0;
	removal->breaks_readers = removal->breaks_writers = false;
	etl_change_set_impact(removal, ETL_INFORMATIONAL);
	if (strcmp(head->subject, ETL_CATALOG_PRIVILEGES) == 0)
	{
		removal->note = "The server's own objects have their built-in privileges again.";
		return lcons(removal, etl_diff_shapes(shape_of(head), without_properties(shape_of(head))));
	}
	removal->note = OidIsValid(role) ? "The role has the built-in default privileges again."
									 : "The role was renamed or dropped.";
	if (!OidIsValid(role))
		return list_make1(removal);
	return lcons(removal, etl_diff_shapes(shape_of(head), etl_built_in_default_privileges(role)));
}
