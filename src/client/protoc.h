/* Compiling a .proto file to a descriptor set, which is what the format "protobuf" reads. */
#ifndef ETL_CLIENT_PROTOC_H
#define ETL_CLIENT_PROTOC_H

#include "client/client.h"

extern bool compile_proto(const char *path, PQExpBuffer descriptors);
extern bool compile_proto_text(const char *text, json_object *imports, PQExpBuffer descriptors);

#endif
