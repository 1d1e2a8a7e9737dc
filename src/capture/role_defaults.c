/*
 * A role's default privileges for the whole database are a subject only while they differ from the
 * built-in ones.  So that subject comes and goes by a grant or a revocation, and is judged as that.
 */
#include "postgres.h"

#include "capture/role_defaults.h"
#include "diff/diff.h"
#include "inspect/object.h"
#include "inspect/object_lookup.h"
#include "model/object_names.h"
#include "utils/acl.h"

/* Returns whether a local subject is a role's default privileges for the whole database. */
bool
etl_is_role_defaults(const char *subject)
{
	const char *const prefix = ETL_DEFAULT_PRIVILEGES_WORD ":";

	return strncmp(subject, prefix, strlen(prefix)) == 0;
}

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
			etl_is_role_defaults(lfirst(cell)) ? etl_plan_head(plan, lfirst(cell)) : NULL;

		if (etl_version_is_present(head) && shape_of(head)->source_scope == shape->source_scope)
			return shape_of(head);
	}
	return NULL;
}

/* Returns what was granted and revoked to make the first shape of a role's default privileges. */
List *
etl_first_role_defaults(EtlPlan *plan, const EtlObject *object, EtlShape *shape)
{
	EtlShape *before = shape_before_rename(plan, shape);

	Assert(etl_is_role_defaults(object->subject));
	return etl_diff_shapes(before != NULL ? before : etl_built_in_default_privileges(object->oid),
						   shape);
}

/*
 * Returns the changes of a role's default privileges that are no longer a subject: a removal that
 * breaks nothing, and what was granted and revoked.  "head" is their last version.
 */
List *
etl_last_role_defaults(const EtlVersion *head)
{
	EtlChange *removal = etl_subject_change(ETL_SUBJECT_REMOVED, NULL, NULL);
	Oid role = get_role_oid(etl_name_parse(head->subject, NULL).name, true);

	removal->risks = 0;
	removal->breaks_readers = removal->breaks_writers = false;
	etl_change_set_impact(removal, ETL_INFORMATIONAL);
	removal->note = OidIsValid(role) ? "The role has the built-in default privileges again."
									 : "The role was renamed or dropped.";
	if (!OidIsValid(role))
		return list_make1(removal);
	return lcons(removal, etl_diff_shapes(shape_of(head), etl_built_in_default_privileges(role)));
}
