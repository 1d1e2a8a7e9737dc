/*
 * What every file that works on a sink needs.
 *
 * A sink is a table that follows a subject.  It moves from version to version in steps
 * (step.h), each of which compares two projections of the subject's schema (projection.h) and
 * gives DDL (ddl.h).  Safe DDL runs by itself, and any other becomes a proposal (follow.h).  A
 * sink's lock orders all of this.
 */
#ifndef ETL_SINK_SINK_H
#define ETL_SINK_SINK_H

#include "sink/projection.h"
#include "store/sink_proposals.h"
#include "store/sinks.h"

#endif
