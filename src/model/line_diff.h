/* The difference between two texts, line by line. */
#ifndef ETL_LINE_DIFF_H
#define ETL_LINE_DIFF_H

extern char *etl_diff_of_lines(const char *before, const char *after);

#endif
