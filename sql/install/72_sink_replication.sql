-- Sinks that logical replication loads.  None of these tables is evidence.

CREATE OR REPLACE FUNCTION etlantic.publication_survey(name text) RETURNS void
    AS 'MODULE_PATHNAME', 'etl_publication_survey' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION etlantic.publication_barrier(name text, barrier bigint) RETURNS void
    AS 'MODULE_PATHNAME', 'etl_publication_barrier' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION etlantic.publication_receipt(name text, slot text, applied bigint) RETURNS void
    AS 'MODULE_PATHNAME', 'etl_publication_receipt' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION etlantic.publication_gate_is_open(name text, subject text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_publication_gate_is_open' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION etlantic.publication_number(name text, subject text) RETURNS integer
    AS 'MODULE_PATHNAME', 'etl_publication_number' LANGUAGE c STRICT;

-- A table that the caller has locked, unless it has changed since the caller's snapshot.
CREATE OR REPLACE FUNCTION etlantic.unchanged_table(name text, subject text)
    RETURNS TABLE (content bytea, estimated_rows bigint, partitioned boolean)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT t.content, s.estimated_rows, c.relkind = 'p'
    FROM etlantic.published_tables t JOIN pg_class c ON c.oid = t.relation,
         LATERAL (SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint,
                         bool_and(relfilenode IS NOT DISTINCT FROM pg_relation_filenode(oid))
                  FROM pg_class
                  WHERE relkind = 'r' AND oid IN (
                      SELECT t.relation UNION
                      SELECT p.relation FROM etlantic.published_partitions p
                      WHERE (p.publication, p.subject) = (t.publication, t.subject))
                 ) s (estimated_rows, same_storage)
    WHERE t.publication = unchanged_table.name AND t.subject = unchanged_table.subject
      AND t.obstacle IS NULL AND c.oid = to_regclass(t.subject) AND s.same_storage IS NOT FALSE
      AND t.number = etlantic.publication_number(t.publication, t.subject);
END;

-- The slots of a publication's destinations, with their sizes in bytes.  max_wal counts from where
-- a slot stands, so that a long transaction before that point costs no destination its slot.
CREATE OR REPLACE FUNCTION etlantic.sink_slots(name text)
    RETURNS TABLE (slot_name text, active boolean, retained bigint, lag bigint, allowance bigint,
                   lost boolean, confirmed bigint, receipt bigint)
    LANGUAGE sql STRICT
BEGIN ATOMIC
    SELECT s.slot_name, s.active,
           coalesce(pg_current_wal_lsn() - s.restart_lsn, 0)::bigint,
           coalesce(pg_current_wal_lsn() - s.confirmed_flush_lsn, 0)::bigint,
           least((SELECT max_wal FROM etlantic.sink_publications p WHERE p.name = sink_slots.name)
                     + coalesce(s.confirmed_flush_lsn - s.restart_lsn, 0)::bigint,
                 nullif(pg_size_bytes(current_setting('max_slot_wal_keep_size')), -1)),
           s.wal_status IS NOT DISTINCT FROM 'lost',
           coalesce(s.confirmed_flush_lsn - '0/0', 0)::bigint,
           (SELECT coalesce(max(applied), 0) FROM etlantic.slot_receipts WHERE slot = s.slot_name)
    FROM pg_replication_slots s
    WHERE s.database = current_database() AND s.slot_name ~ ('^etl_' || name || '_[0-9a-f]{18}$');
END;

-- Drops the idle slots that are past their allowance, whoever left them.  One that was catching up
-- may only be restarting, so it gets a sixteenth of max_wal more.  "marks" is the last call's
-- result: for each slot its position, and its lag when it was first seen there.
CREATE OR REPLACE FUNCTION etlantic.drop_overdue_slots(marks jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next_marks jsonb := '{}';
    first_lag  bigint;
    slot       record;
BEGIN
    FOR slot IN SELECT s.*, p.max_wal, marks -> s.slot_name AS mark
                FROM etlantic.sink_publications p, etlantic.sink_slots(p.name) s
    LOOP
        first_lag := CASE WHEN slot.mark IS NULL AND NOT slot.active THEN 0
                          WHEN slot.mark[0]::bigint = slot.confirmed THEN slot.mark[1]::bigint
                          ELSE slot.lag END;
        next_marks[slot.slot_name] := jsonb_build_array(slot.confirmed, first_lag);
        CONTINUE WHEN slot.active OR NOT (
            slot.lost OR slot.retained > slot.allowance AND slot.lag - first_lag > slot.max_wal / 16);
        BEGIN
            PERFORM pg_drop_replication_slot(slot.slot_name);
            RAISE LOG 'etlantic dropped slot %, which kept % of WAL', slot.slot_name,
                pg_size_pretty(slot.retained);
        EXCEPTION WHEN object_in_use OR undefined_object THEN
            CONTINUE;
        END;
    END LOOP;
    RETURN next_marks;
END
$$;

-- Starts the worker that calls that every second, if it is missing.  False if none is free.
CREATE OR REPLACE FUNCTION etlantic.guard_slots() RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_guard_slots' LANGUAGE c;

CREATE OR REPLACE FUNCTION etlantic.wal_bound_advice(max_wal bigint) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_wal_bound_advice' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION etlantic.drop_slots(name text, prefix text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A sender outlives its subscription by a moment.
    FOR attempt IN 1 .. 100 LOOP
        EXIT WHEN NOT EXISTS (SELECT FROM etlantic.sink_slots(name)
                              WHERE starts_with(slot_name, prefix) AND active);
        PERFORM pg_sleep(0.05);
    END LOOP;
    PERFORM pg_drop_replication_slot(slot_name) FROM etlantic.sink_slots(name)
    WHERE starts_with(slot_name, prefix);
END
$$;

CREATE OR REPLACE FUNCTION etl_sink_publish(name text, include text[], options jsonb DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_publish IS 'Offers tables, with their schema changes, to destinations';

CREATE OR REPLACE FUNCTION etl_sink_unpublish(name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_unpublish IS 'Drops a publication of sinks, and any slots that are left';

-- At a destination.

CREATE OR REPLACE FUNCTION etl_sink_subscribe(name text, conninfo text, options jsonb DEFAULT '{}')
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_subscribe IS 'Makes a sink of each table that a source publishes';

CREATE OR REPLACE FUNCTION etl_sink_unsubscribe(name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_unsubscribe IS
    'Drops a subscription of sinks, and its slots; the tables and rows stay';

CREATE OR REPLACE FUNCTION etl_sink_verify(sink text)
    RETURNS TABLE (difference text, first_key text[], last_key text[], rows bigint)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION etl_sink_verify IS 'The ranges of keys in which a replicated sink differs from its source';

CREATE OR REPLACE FUNCTION etl_sink_repair(sink text, delete_extra boolean DEFAULT false) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_repair IS 'Copies again the rows in which a replicated sink differs';

CREATE OR REPLACE FUNCTION etl_sink_recopy(sink text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_recopy IS 'Starts to rebuild a sink, even a live one';

CREATE OR REPLACE FUNCTION etlantic.note_local_write() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_on_local_write' LANGUAGE c;

-- Which lock a process waits for, and who has it.  A query shows only as in pg_stat_activity.
CREATE OR REPLACE FUNCTION etlantic.lock_wait(process integer) RETURNS text
    LANGUAGE sql STRICT
BEGIN ATOMIC
    SELECT format('waits for %s, which %s holds%s',
                  coalesce('table ' || (pg_identify_object('pg_class'::regclass, l.relation, 0)).identity,
                           'a lock'),
                  CASE WHEN holder = 0 THEN 'a prepared transaction' ELSE 'process ' || holder END,
                  ' for ' || quote_literal(left(nullif(a.query, '<insufficient privilege>'), 200)))
    FROM pg_locks l CROSS JOIN unnest(pg_blocking_pids(l.pid)) holder
         LEFT JOIN pg_stat_activity a ON a.pid = holder
    WHERE l.pid = process AND NOT l.granted
    ORDER BY a.xact_start LIMIT 1;
END;

-- Rows of etl_status().
CREATE OR REPLACE FUNCTION etlantic.replication_status(has_worker boolean)
    RETURNS TABLE (item text, ok boolean, detail text)
    LANGUAGE sql
BEGIN ATOMIC
    SELECT 'wal_level', current_setting('wal_level') = 'logical',
           format('It is %s; publishing needs logical.', current_setting('wal_level'))
    WHERE EXISTS (SELECT FROM etlantic.sink_publications)
    UNION ALL
    SELECT 'replication_slots', free > 0, format('%s are free; a backfill needs one, and so do the tables that pause together.', free)
    FROM (SELECT current_setting('max_replication_slots')::int - count(*)
          FROM pg_replication_slots) s (free)
    WHERE EXISTS (SELECT FROM etlantic.sink_publications)
    UNION ALL
    SELECT 'wal_guard', guarded AND advice IS NULL,
           CASE WHEN NOT guarded THEN 'No background worker is free for it: raise max_worker_processes.'
                WHEN advice IS NOT NULL THEN 'A restart would leave the slots unguarded. ' || advice
                ELSE 'An idle slot is dropped once it keeps more than max_wal.' END
    FROM etlantic.guard_slots() guarded,
         etlantic.wal_bound_advice((SELECT min(max_wal) FROM etlantic.sink_publications)) advice
    WHERE EXISTS (SELECT FROM etlantic.sink_publications)
    UNION ALL
    SELECT 'sink_worker', has_worker OR is_synced,
           CASE WHEN has_worker THEN 'It syncs the sinks.'
                WHEN is_synced THEN 'None runs, but etl_sink_sync() is being called.'
                ELSE 'None runs: preload etlantic, or CALL etl_sink_sync() every minute.' END
    FROM (SELECT EXISTS (SELECT FROM etlantic.sink_streams
                         WHERE synced_at > clock_timestamp() - interval '3 minutes')) s (is_synced)
    WHERE EXISTS (SELECT FROM etlantic.sink_feeds) AND NOT pg_is_in_recovery()
    UNION ALL
    SELECT 'subscription ' || name, error IS NULL AND clashes IS NULL,
           coalesce(error,
                    'It leaves out ' || clashes || ', because another sink has the name here. '
                        || 'Subscribe again with the option "schemas".',
                    'The source answers.')
    FROM etlantic.sink_feeds, LATERAL (SELECT nullif(array_to_string(left_out, ', '), '')) l (clashes)
    UNION ALL
    SELECT 'apply_worker ' || s.name, (w.pid IS NOT NULL OR s.active) AND NOT s.failing,
           CASE WHEN s.failing THEN 'It fails, as on a row that is refused here: see the log.'
                WHEN w.pid IS NOT NULL THEN 'It runs.'
                WHEN s.active THEN 'It is about to start.'
                ELSE 'None runs: see the log, and max_logical_replication_workers.' END
    FROM etlantic.sink_streams s LEFT JOIN pg_stat_subscription w ON w.subname = s.name
    WHERE s.state = 'flowing' AND s.feed IN (SELECT name FROM etlantic.sink_feeds)
      AND NOT pg_is_in_recovery()
    UNION ALL
    SELECT 'sink ' || s.sink, false, s.reason
    FROM etlantic.sinks s LEFT JOIN etlantic.sink_proposals p ON p.id = s.proposal
    WHERE s.subscription IS NOT NULL
      AND (s.status = 'behind'
           OR s.status = 'paused' AND (p.id IS NULL OR p.error IS NOT NULL OR s.slot IS NULL));
END;
