/*
 * The difference between two texts, as the hunks of a unified diff.
 *
 * This is Myers's greedy algorithm.  Its work is bounded: past the bound, all lines between the
 * first and the last that differ count as replaced, which is longer than need be but still right.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "model/line_diff.h"
#include "model/map.h"

#define CONTEXT_LINES 3
#define MAX_EDITS 2000
#define MAX_COMPARISONS 50000000

/* One of the two texts. */
typedef struct Lines
{
	int count;
	const char **text; /* equal lines of both texts share one pointer */
	bool *is_changed;
} Lines;

/* Splits a text into lines.  A line break at its end starts no further line. */
static Lines
split_lines(const char *text, EtlMap *known)
{
	Lines lines = {0};
	char *rest = pstrdup(text);
	Size most = 1;

	for (const char *c = text; *c != '\0'; c++)
		most += *c == '\n';
	lines.text = palloc(most * sizeof(char *));
	lines.is_changed = palloc0(most * sizeof(bool));
	while (*rest != '\0')
	{
		char *line = rest;
		void **slot;

		CHECK_FOR_INTERRUPTS();
		rest += strcspn(rest, "\n");
		if (*rest != '\0')
			*rest++ = '\0';
		if (*(slot = etl_map_slot(known, line)) == NULL)
			*slot = line;
		lines.text[lines.count++] = *slot;
	}
	return lines;
}

/* Returns the lines that are left without some at the start and at the end. */
static Lines
middle_of(const Lines *lines, int head, int tail)
{
	return (Lines){lines->count - head - tail, lines->text + head, lines->is_changed + head};
}

/* Returns true if diagonal "k" is best reached by adding a line, given the round before. */
static bool
comes_by_adding(const int *previous, int edits, int k)
{
	return k == -edits || (k != edits && previous[k - 1] < previous[k + 1]);
}

/* Follows the rounds back from the end of both texts, and marks the line of each edit. */
static void
mark_edits(Lines *a, Lines *b, int *const *rounds, int edits)
{
	for (int k = a->count - b->count; edits > 0; edits--)
	{
		const int *previous = rounds[edits - 1];

		if (comes_by_adding(previous, edits, k))
		{
			k++;
			b->is_changed[previous[k] - k] = true;
		}
		else
			a->is_changed[previous[--k]] = true;
	}
}

/*
 * Marks as few lines as possible as removed or added.  Returns false, with none marked, if that
 * is too much work.  rounds[d][k] is how far into "a" one gets with d edits, k lines ahead of "b".
 */
static bool
mark_fewest(Lines *a, Lines *b)
{
	int **rounds = palloc((MAX_EDITS + 1) * sizeof(int *));
	int64 comparisons = 0;

	for (int edits = 0; edits <= MAX_EDITS && comparisons < MAX_COMPARISONS; edits++)
	{
		const int *previous = edits > 0 ? rounds[edits - 1] : NULL;

		CHECK_FOR_INTERRUPTS();
		rounds[edits] = (int *) palloc((2 * edits + 1) * sizeof(int)) + edits;
		for (int k = -edits; k <= edits && comparisons < MAX_COMPARISONS; k += 2)
		{
			int x = 0;

			if (previous != NULL)
				x = comes_by_adding(previous, edits, k) ? previous[k + 1] : previous[k - 1] + 1;
			for (; x < a->count && x - k < b->count && a->text[x] == b->text[x - k]; x++)
				comparisons++;
			rounds[edits][k] = x;
			if (x == a->count && x - k == b->count)
			{
				mark_edits(a, b, rounds, edits);
				return true;
			}
		}
	}
	return false;
}

static void
mark_changes(const Lines *before, const Lines *after)
{
	int shorter = Min(before->count, after->count);
	int head = 0;
	int tail = 0;
	Lines a;
	Lines b;

	while (head < shorter && before->text[head] == after->text[head])
		head++;
	while (head + tail < shorter &&
		   before->text[before->count - 1 - tail] == after->text[after->count - 1 - tail])
		tail++;
	a = middle_of(before, head, tail);
	b = middle_of(after, head, tail);
	if (!mark_fewest(&a, &b))
	{
		memset(a.is_changed, true, a.count * sizeof(bool));
		memset(b.is_changed, true, b.count * sizeof(bool));
	}
}

/* Returns how many lines from these places on are the same in both texts. */
static int
common_run(const Lines *a, int x, const Lines *b, int y)
{
	int length = 0;

	while (x + length < a->count && y + length < b->count && !a->is_changed[x + length] &&
		   !b->is_changed[y + length])
		length++;
	return length;
}

/* Appends the hunk that starts at lines "x" and "y", and moves them past it. */
static void
append_hunk(StringInfo out, const Lines *a, int *x, const Lines *b, int *y)
{
	int first_x = *x;
	int first_y = *y;
	bool is_last = false;
	StringInfoData body;

	initStringInfo(&body);
	while (!is_last)
	{
		int run = common_run(a, *x, b, *y);

		is_last = body.len > 0 &&
				  (run > 2 * CONTEXT_LINES || (*x + run == a->count && *y + run == b->count));
		for (run = is_last ? Min(run, CONTEXT_LINES) : run; run > 0; run--, (*y)++)
			appendStringInfo(&body, " %s\n", a->text[(*x)++]);
		while (!is_last && *x < a->count && a->is_changed[*x])
			appendStringInfo(&body, "-%s\n", a->text[(*x)++]);
		while (!is_last && *y < b->count && b->is_changed[*y])
			appendStringInfo(&body, "+%s\n", b->text[(*y)++]);
	}
	appendStringInfo(out, "@@ -%d,%d +%d,%d @@\n%s", first_x + (*x > first_x), *x - first_x,
					 first_y + (*y > first_y), *y - first_y, body.data);
	pfree(body.data);
}

/* Returns the hunks that turn one text into the other.  It is empty if no line differs. */
char *
etl_diff_of_lines(const char *before, const char *after)
{
	EtlMap *known = etl_map_create(64);
	Lines a = split_lines(before, known);
	Lines b = split_lines(after, known);
	StringInfoData out;

	mark_changes(&a, &b);
	initStringInfo(&out);
	for (int x = 0, y = 0;;)
	{
		int run = common_run(&a, x, &b, y);

		CHECK_FOR_INTERRUPTS();
		if (x + run == a.count && y + run == b.count)
			return out.data;
		x += Max(run - CONTEXT_LINES, 0);
		y += Max(run - CONTEXT_LINES, 0);
		append_hunk(&out, &a, &x, &b, &y);
	}
}
