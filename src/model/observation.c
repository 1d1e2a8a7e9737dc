/*
 * The stored form of a schema_observation.
 *
 * After the varlena header: a format version, the fingerprint and the digest at
 * fixed places, then the subject, and three sections that are decoded only on
 * demand: provenance, identity and the shape's content.  A fourth follows if it
 * states partitions.
 */
#include "postgres.h"

#include "model/codec.h"
#include "model/observation.h"

#define STORED_VERSION 1

static const char *const confidence_words[] = {"exact", "inferred"};

const EtlVocabulary etl_confidences = ETL_VOCABULARY("confidence", confidence_words);

/*
 * Validates, encodes and hashes a shape, and returns it as an observation.  The shape must not
 * change afterwards.
 */
EtlObservation *
etl_observe(const char *subject, EtlShape *shape, const EtlProvenance *provenance)
{
	EtlObservation *observation = palloc0(sizeof(EtlObservation));
	StringInfoData content;
	StringInfoData identity;

	etl_shape_validate(shape);
	initStringInfo(&content);
	initStringInfo(&identity);
	etl_shape_encode(shape, &content, &identity);

	observation->subject = subject;
	observation->shape = shape;
	observation->content = etl_bytes_of(&content);
	observation->identity = etl_bytes_of(&identity);
	observation->digest = etl_hash(observation->content);
	observation->fingerprint = etl_shape_fingerprint(shape);
	etl_observation_set_provenance(observation, provenance);
	return observation;
}

/*
 * Returns an observation's shape.  The first call decodes it in the current memory context, which
 * must last as long as the observation is used.
 */
EtlShape *
etl_observation_shape(EtlObservation *observation)
{
	if (observation->shape == NULL)
		observation->shape = etl_shape_decode(observation->content, observation->identity);
	return observation->shape;
}

/* Replaces an observation's provenance, which is in neither of its hashes. */
void
etl_observation_set_provenance(EtlObservation *observation, const EtlProvenance *provenance)
{
	StringInfoData out;

	initStringInfo(&out);
	etl_put_string(&out, provenance->inspector);
	etl_put_string(&out, provenance->inspector_version);
	etl_put_string(&out, provenance->method);
	etl_put_uint(&out, provenance->confidence);
	etl_put_strings(&out, provenance->limitations);
	etl_put_optional_string(&out, provenance->source_revision);
	observation->provenance = etl_bytes_of(&out);
}

/* Decodes and returns an observation's provenance. */
EtlProvenance
etl_observation_provenance(const EtlObservation *observation)
{
	EtlBytes in = observation->provenance;
	EtlProvenance provenance;

	provenance.inspector = etl_get_string(&in);
	provenance.inspector_version = etl_get_string(&in);
	provenance.method = etl_get_string(&in);
	provenance.confidence = (EtlConfidence) etl_get_uint(&in, ETL_INFERRED);
	provenance.limitations = etl_get_strings(&in);
	provenance.source_revision = etl_get_optional_string(&in);
	etl_get_end(&in);
	return provenance;
}

/*
 * Initializes a buffer with the header of both stored types: room for the varlena's length, a
 * format version and two hashes.
 */
void
etl_begin_stored_value(StringInfo out, const EtlHash *first, const EtlHash *second)
{
	initStringInfo(out);
	appendStringInfoSpaces(out, VARHDRSZ);
	appendStringInfoChar(out, STORED_VERSION);
	etl_put_hash(out, first);
	etl_put_hash(out, second);
}

/* Returns a buffer that etl_begin_stored_value() began as a varlena datum. */
Datum
etl_end_stored_value(StringInfo out)
{
	Assert(out->len > VARHDRSZ);
	SET_VARSIZE(out->data, out->len);
	return PointerGetDatum(out->data);
}

/* Checks the header of a stored value's data, gives its two hashes, and moves past it. */
void
etl_open_stored_value(EtlBytes *in, EtlHash *first, EtlHash *second)
{
	const size_t header = 1 + 2 * sizeof(EtlHash);

	if (in->length < header)
		etl_report_damage("The value is shorter than its header.");
	if (in->data[0] != STORED_VERSION)
		etl_report_damage("The value has a format version that this release does not know.");
	memcpy(first->bytes, in->data + 1, ETL_HASH_LENGTH);
	memcpy(second->bytes, in->data + 1 + ETL_HASH_LENGTH, ETL_HASH_LENGTH);
	in->data += header;
	in->length -= header;
}

/* Returns an observation as a value of the type schema_observation. */
Datum
etl_observation_datum(const EtlObservation *observation)
{
	StringInfoData out;

	etl_begin_stored_value(&out, &observation->fingerprint, &observation->digest);
	etl_put_optional_string(&out, observation->subject);
	etl_put_section(&out, observation->provenance);
	etl_put_section(&out, observation->identity);
	etl_put_section(&out, observation->content);
	if (observation->partitions.data != NULL)
		etl_put_section(&out, observation->partitions);
	return etl_end_stored_value(&out);
}

/*
 * Splits the data of a schema_observation into its parts, which point into the bytes.  The shape is
 * not decoded yet.
 */
EtlObservation *
etl_observation_from_bytes(EtlBytes bytes)
{
	EtlObservation *observation = palloc0(sizeof(EtlObservation));

	etl_open_stored_value(&bytes, &observation->fingerprint, &observation->digest);
	observation->subject = etl_get_optional_string(&bytes);
	observation->provenance = etl_get_section(&bytes);
	observation->identity = etl_get_section(&bytes);
	observation->content = etl_get_section(&bytes);
	if (bytes.length > 0)
		observation->partitions = etl_get_section(&bytes);
	etl_get_end(&bytes);
	return observation;
}

/* Detoasts a schema_observation, and returns it as etl_observation_from_bytes() does. */
EtlObservation *
etl_observation_from_datum(Datum datum)
{
	return etl_observation_from_bytes(etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(datum)));
}
