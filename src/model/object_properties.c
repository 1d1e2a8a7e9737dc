/* The description of each kind of property that defines a subject other than a table or view. */
#include "postgres.h"

#include "model/object_properties.h"

const EtlPropertyKind *const etl_object_properties[] = {NULL};
