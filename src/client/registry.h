/*
 * Reading a schema registry that speaks Confluent's API.
 *
 * These functions return NULL or false after reporting an error.  The caller owns what they give.
 */
#ifndef ETL_CLIENT_REGISTRY_H
#define ETL_CLIENT_REGISTRY_H

#include "client/http.h"

typedef struct Registry
{
	Http *http;
	bool is_down; /* further requests would fail too */
} Registry;

extern Registry open_registry(const char *url);
extern json_object *registry_subjects(Registry *registry);
extern json_object *registry_versions(Registry *registry, const char *subject);
extern bool registry_schema(Registry *registry, const char *subject, const char *version,
							json_object **schema);
extern bool resolve_references(Registry *registry, json_object *schema);

#endif
