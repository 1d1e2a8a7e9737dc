"""Every public function, view and command, on a small input, a usual one and ten times that.

Each call's row is of the dimension in which it comes nearest to its limit. ONLY, a regular
expression, picks rows and shows every dimension. SCALE multiplies the numbers of tables, versions
and functions.
"""
import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator

from harness import Figure, Server, alternate, expect
from workload.calls import CALLS, LEFT_OUT, Call
from workload.databases import USUAL, Database, Size, sizes

ONLY = re.compile(os.environ.get("ONLY", ""))
COLD = {"cold": "tables", "cold_functions": "functions"}
SECONDS_FOR_A_CALL = 0.02
TITLE_WIDTH = 100

numbers = itertools.count(10_000)


def public_names() -> list[str]:
    server = Server()
    server.execute("CREATE EXTENSION etlantic CASCADE")
    in_sql = server.value(r"""
        SELECT ARRAY(SELECT concat_ws('.', nullif(pronamespace::regnamespace::text, 'public'),
                                      proname)
                     FROM pg_proc WHERE proname LIKE 'etl\_%')
            || ARRAY(SELECT schemaname || '.' || viewname FROM pg_views
                     WHERE schemaname ^@ 'etlantic')""")
    server.stop()
    usage = subprocess.check_output(["etlantic", "--help"], text=True)
    commands = usage.partition("Commands:\n")[2].partition("\n\n")[0].splitlines()
    expect("the help lists commands", bool(commands), True)
    return in_sql + ["etlantic " + line.strip().split("  ")[0] for line in commands]


def is_covered(name: str) -> bool:
    return (any(re.search(rf"(?<![\w.]){re.escape(name)}\b", call.text) for call in CALLS)
            or any(re.fullmatch(pattern, name) for pattern in LEFT_OUT))


def prepare(call: Call, side: Database, session) -> dict[str, object]:
    """Runs `before`: in the call's own transaction if it has one, and gives the values."""
    values = {"n": next(numbers)}
    for statement in call.before:
        if session is not None:
            cursor = session
        else:
            cursor = side.session("postgres" if statement.startswith(("SELECT", "CALL")) else "app")
        cursor.execute(statement, values)
        if cursor.description:
            values.update(zip((column.name for column in cursor.description), cursor.fetchone()))
    return values


def time_command(call: Call, side: Database) -> float:
    arguments = (call.text % prepare(call, side, None)).split()
    arguments += ["-h", side.folder, "-p", "5432", "-U", call.role, "-d", call.database]
    started = time.perf_counter()
    result = subprocess.run(arguments, cwd=side.folder, capture_output=True, text=True)
    elapsed = time.perf_counter() - started
    expect(f"{call.text} works ({result.stderr})", result.returncode in (0, 1), True)
    return elapsed


def processor_time(pid: int) -> float:
    """Python lacks clock_getcpuclockid(), so this makes the id as Linux does."""
    return time.clock_gettime(~pid << 3 | 2)


def time_sql(call: Call, side: Database, cold: bool) -> float:
    session = (side.connect(call.role, call.database).cursor() if cold
               else side.session(call.role, call.database))
    if not call.commits:
        session.execute("BEGIN")
    try:
        statement = session.mogrify(call.text, prepare(call, side, session))
        started = processor_time(session.connection.get_backend_pid())
        session.execute(statement)
        return processor_time(session.connection.get_backend_pid()) - started
    finally:
        if not call.commits:
            session.execute("ROLLBACK")
        if cold:
            session.connection.close()


def best_times(call: Call, dimension: str, sides: list[Database]) -> list[float]:
    """In milliseconds. The best of several calls, because other work only ever adds time."""
    def measure(side: Database) -> float:
        if call.is_command:
            return time_command(call, side)
        return time_sql(call, side, dimension in COLD)

    rounds = alternate(sides, measure, SECONDS_FOR_A_CALL, warm_up=0, at_least=2)
    return [min(rounds.results[side]) * 1000 for side in sides]


def title(call: Call, dimension: str) -> str:
    text = re.sub(r"^SELECT |count\(\S+\) FROM |(FROM )?given,? ?| IS NULL| v\b", "", call.text)
    return f"{dimension}: {'masked ' if call.role == 'assistant' else ''}{text.strip()}"


def chosen(size: str) -> list[tuple[Call, str]]:
    """A command always has a new connection."""
    return [(call, dimension) for call in CALLS for dimension in call.growth
            if COLD.get(dimension, dimension) == size and ONLY.search(title(call, dimension))
            and not (dimension in COLD and call.is_command)]


def time_on_small_input() -> dict[tuple[Call, bool], float]:
    """By the call, and whether its connection is new."""
    wanted = {(call, dimension in COLD): dimension
              for size in USUAL for call, dimension in chosen(size)}
    small = Database(Size())
    times = {key: best_times(key[0], wanted[key], [small])[0]
             for key in itertools.product(CALLS, (False, True)) if key in wanted}
    small.stop()
    return times


def run() -> Iterator[Figure]:
    expect("neither timed nor left out",
           [name for name in public_names() if not is_covered(name)], [])
    small = time_on_small_input()
    figures = {call: [] for call in CALLS}
    for size in filter(chosen, USUAL):
        print(f"timing {size}", file=sys.stderr, flush=True)
        sides = [Database(each) for each in sizes(size)]
        for call, dimension in chosen(size):
            usual, large = best_times(call, dimension, sides)
            name = (f"{title(call, dimension):{TITLE_WIDTH}.{TITLE_WIDTH}}"
                    f"{small[call, dimension in COLD]:7.1f}{usual:8.1f}{large:8.1f} ms")
            figures[call].append(Figure(name, large / usual, "x", call.growth[dimension]))
        for side in sides:
            side.stop()
    for rows in filter(None, figures.values()):
        yield from rows if ONLY.pattern else [max(rows, key=lambda row: row.value / row.at_most)]
    rows = list(itertools.chain(*figures.values()))
    yield Figure(f"missed, of {len(rows)}", sum(row.value > row.at_most for row in rows), "", 0)
