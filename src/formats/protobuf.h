/*
 * The parts of a Protobuf descriptor set that describe messages.  protobuf_descriptors.c decodes
 * them, and protobuf.c builds the shape.  The enums have the numbers of descriptor.proto.
 */
#ifndef ETL_PROTOBUF_H
#define ETL_PROTOBUF_H

#include "formats/binary.h"
#include "model/map.h"

#define ETL_DESCRIPTOR_SET "protobuf descriptor set"

typedef enum EtlProtoLabel
{
	ETL_PROTO_REQUIRED = 2,
	ETL_PROTO_REPEATED
} EtlProtoLabel;

/* The types that are no scalars, and the last of all. */
enum
{
	ETL_PROTO_GROUP = 10,
	ETL_PROTO_MESSAGE,
	ETL_PROTO_ENUM = 14,
	ETL_PROTO_LAST_TYPE = 18
};

/* The features of an edition that bear on the wire.  proto2 and proto3 stand for fixed ones. */
typedef struct EtlProtoFeatures
{
	enum
	{
		ETL_PROTO_EXPLICIT = 1,
		ETL_PROTO_IMPLICIT,
		ETL_PROTO_LEGACY_REQUIRED
	} presence;
	bool enums_are_closed;
	bool messages_are_delimited;
} EtlProtoFeatures;

/* A field, an extension, or an enum's value, which has only a name and a number. */
typedef struct EtlProtoMember
{
	const char *name; /* an extension's is its full name */
	const char *scope;
	int32 number;
	int32 label;
	int32 type; /* 0 if only "type_name" tells */
	const char *type_name;
	const char *extendee;
	const char *default_value;
	const char *oneof; /* not the one that stands for proto3's "optional" */
	EtlProtoFeatures features;
} EtlProtoMember;

/* A message or an enum. */
typedef struct EtlProtoType
{
	const char *name;
	const char *full_name;
	bool is_enum;
	bool is_map_entry;
	EtlProtoFeatures features;
	List *members;
	const char *reserved;		/* as ETL_PROTOBUF_RESERVED has it, or NULL */
	const char *reserved_names; /* likewise */
	bool is_open;				/* its fields are being read, so a use of it is recursive */
	bool is_used;
} EtlProtoType;

typedef struct EtlProtoSet
{
	EtlMap *by_full_name;
	List *types;
	List *top_messages; /* of the last file, which protoc puts after its imports */
	List *extensions;
	int nmembers;
} EtlProtoSet;

extern EtlProtoSet etl_protobuf_read_descriptors(EtlBytes document);

#endif
