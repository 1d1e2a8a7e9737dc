/*
 * The functions that carry out the commands.
 *
 * They read their arguments from "options" and need the connection "database".  Those that
 * return an int return the exit status, and may exit after an error.
 */
#ifndef ETL_CLIENT_ACTIONS_H
#define ETL_CLIENT_ACTIONS_H

#include "client/client.h"

/* schema.c */
extern int run_inspect(void), run_diff(void), run_impact(void), run_check(void);
extern int run_history(void), run_propose(void);

/* pipeline.c */
extern int run_record(void), run_gate(void), run_report(void);

/* export.c */
extern int run_export(void);

/* requests.c */
extern int run_requests(void), run_submit(void), run_approve(void);
extern void submit_release(json_object *outcome);

/* plan.c, which connects by itself */
extern int run_plan(void);

/* review.c */
extern int run_acknowledge(void);
extern int run_verify(void), run_seal(void), run_status(void);

/* sinks.c */
extern int run_sink_list(void), run_sink_sync(void), run_sink_apply(void);
extern int run_sink_reject(void), run_sink_resync(void), run_sink_swap(void), run_sink_ran(void);
extern int run_sink_verify(void), run_sink_repair(void), run_sink_recopy(void);
extern bool sync_sinks(void);

/* call.c */
extern int run_call(void);
extern void print_operations(void);

/* serve/serve.c */
extern int run_serve(void);

/* monitor.c */
extern int run_monitor(void);

/* migration.c and snapshot.c */
extern int check_migration(void), check_snapshot(void), write_snapshot(void);
extern void read_snapshot_folder(const char *folder, const char **names, const char **contents);

#endif
