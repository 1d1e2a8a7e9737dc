/* The publications that the extension makes. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_publication.h"
#include "commands/extension.h"
#include "store/publication.h"
#include "utils/lsyscache.h"

/*
 * Makes the named publication depend on the extension.  DROP EXTENSION then neither leaves
 * it behind nor, without CASCADE, takes it from subscribers whose slots would keep WAL.
 */
void
etl_publication_adopt(const char *name)
{
	ObjectAddress publication = {PublicationRelationId, get_publication_oid(name, false)};
	ObjectAddress extension = {ExtensionRelationId, get_extension_oid("etlantic", false)};

	deleteDependencyRecordsForClass(publication.classId, publication.objectId, extension.classId,
									DEPENDENCY_NORMAL);
	recordDependencyOn(&publication, &extension, DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}
