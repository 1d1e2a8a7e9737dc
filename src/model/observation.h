/* An observation: a shape, whose it is, and how we came to know it. */
#ifndef ETL_OBSERVATION_H
#define ETL_OBSERVATION_H

#include "fmgr.h"
#include "model/json.h"
#include "model/shape.h"
#include "model/version.h"

typedef enum EtlConfidence
{
	ETL_EXACT,
	ETL_INFERRED
} EtlConfidence;

extern const EtlVocabulary etl_confidences;

typedef struct EtlProvenance
{
	const char *inspector;
	const char *inspector_version;
	const char *method;
	EtlConfidence confidence;
	List *limitations; /* sentences */
	const char *source_revision;
} EtlProvenance;

/*
 * The parts of a stored observation, which history keeps in separate columns.
 * The hashes and the subject are had without touching the shape.
 */
typedef struct EtlObservation
{
	const char *subject; /* may be NULL */
	EtlHash fingerprint;
	EtlHash digest;
	EtlBytes provenance;
	EtlBytes identity;
	EtlBytes content;
	EtlShape *shape;	 /* read it through etl_observation_shape() */
	EtlBytes partitions; /* in neither hash; see model/partition.h */
} EtlObservation;

/* observation.c */
extern EtlObservation *etl_observe(const char *subject, EtlShape *shape,
								   const EtlProvenance *provenance);
extern EtlShape *etl_observation_shape(EtlObservation *observation);
extern EtlProvenance etl_observation_provenance(const EtlObservation *observation);
extern void etl_observation_set_provenance(EtlObservation *observation,
										   const EtlProvenance *provenance);
extern Datum etl_observation_datum(const EtlObservation *observation);
extern EtlObservation *etl_observation_from_datum(Datum datum);
extern EtlObservation *etl_observation_from_bytes(EtlBytes bytes);

#define ETL_GETARG_OBSERVATION(n) etl_observation_from_datum(PG_GETARG_DATUM(n))

/* observation_json.c */
extern char *etl_provenance_json(const EtlObservation *observation);
extern char *etl_observation_json(EtlObservation *observation);
extern EtlObservation *etl_observation_from_json(const EtlJson *json);

/* observation.c */
extern void etl_begin_stored_value(StringInfo out, const EtlHash *first, const EtlHash *second);
extern Datum etl_end_stored_value(StringInfo out);
extern void etl_open_stored_value(EtlBytes *in, EtlHash *first, EtlHash *second);

#endif
